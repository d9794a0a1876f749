"""Writing an animation as GIF, WebP or MP4."""

from pathlib import Path

from cnnviz.core.arrays import Progress, no_progress
from cnnviz.errors import UserError
from cnnviz.export.animations import Animation
from cnnviz.export.choices import ANIMATION_FORMATS, SECONDS, Look, VideoOptions, format_of
from cnnviz.export.frames import Frames
from cnnviz.export.gif import write_gif
from cnnviz.export.mp4 import h264_encoder, write_mp4
from cnnviz.export.webp import write_webp
from cnnviz.export.writing import saving_with_folders

WRITERS = {"gif": write_gif, "webp": write_webp, "mp4": write_mp4}


def save_animation(
    animation: Animation,
    path: Path,
    look: Look,
    video: VideoOptions,
    progress: Progress = no_progress,
) -> None:
    format = format_of(path, ANIMATION_FORMATS)
    check_format(format, look)
    check_length(animation, video)
    with saving_with_folders(path) as temporary:
        temporary.touch()  # A folder that cannot be written is found before the work.
        WRITERS[format](Frames(animation, look, video, progress), temporary)
        progress(1)


def check_format(format: str, look: Look) -> None:
    """This needs no animation, so it can be asked before any work."""
    if look.ground == "transparent" and format != "webp":
        raise UserError("Of the animations, only WebP can have a transparent ground.")
    if format == "mp4":
        h264_encoder()


def check_length(animation: Animation, video: VideoOptions) -> None:
    seconds, longest = video.seconds or animation.seconds, SECONDS[1]
    if seconds > longest:
        raise UserError(
            f"That would last {seconds:,.0f} s, and the most is {longest}. Set a length."
        )
