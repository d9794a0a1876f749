"""Writing an animation as GIF, WebP or MP4. Frames are painted as they are needed, and not kept."""

import functools
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtGui import QImage

from cnnviz.core.arrays import Array, Progress, no_progress
from cnnviz.errors import UserError
from cnnviz.export.animations import Animation
from cnnviz.export.choices import ANIMATION_FORMATS, SECONDS, Look, VideoOptions, format_of
from cnnviz.export.figure import pil_image, record_text, rendered, theme_of, xmp_packet
from cnnviz.export.gif import Palette, write_gif
from cnnviz.export.writing import saving_with_folders

PALETTE_SAMPLES = 24
# The WebP library keeps the whole compressed file in memory, and several whole frames.
WEBP_PIXELS, LARGE_FRAME = 8_000_000_000, 2560 * 1600
# An MP4's comment goes on a command line, which has little room on Windows.
LONGEST_COMMENT = 8000
# The H.264 encoders that an ffmpeg may have, best first. All but the first need a bit rate.
ENCODERS = ("libx264", "libopenh264", "h264_videotoolbox", "h264_mf", "h264_nvenc", "h264_qsv")
# Windows would open a console for ffmpeg when cnnviz has none.
NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)
BITS_PER_PIXEL = 0.25


class Frames:
    """An animation at one size and frame rate."""

    def __init__(
        self, animation: Animation, look: Look, video: VideoOptions, progress: Progress
    ) -> None:
        self.animation, self.look, self.video, self.progress = animation, look, video, progress
        self.count = animation.frame_count(video)
        self.width, self.height = animation.pixels(video)

    def at(self, share: float) -> QImage:
        figure, scale = self.animation.figure(share, self.video)
        return rendered(figure, self.look, scale)

    def numbered(self, number: int) -> QImage:
        self.progress(number / self.count)
        return self.at(number / (self.count - 1))


def save_animation(
    animation: Animation,
    path: Path,
    look: Look,
    video: VideoOptions,
    progress: Progress = no_progress,
) -> None:
    format = format_of(path, ANIMATION_FORMATS)
    check_format(format, look)
    check_length(animation, format, video)
    with saving_with_folders(path) as temporary:
        temporary.touch()  # A folder that cannot be written is found before the work.
        write = {"gif": _gif, "webp": _webp, "mp4": _mp4}[format]
        write(Frames(animation, look, video, progress), temporary)
        progress(1)


def check_format(format: str, look: Look) -> None:
    """This needs no animation, so it can be asked before any work."""
    if look.ground == "transparent" and format != "webp":
        raise UserError("Of the animations, only WebP can have a transparent ground.")
    if format == "mp4":
        _h264_encoder()


def check_length(animation: Animation, format: str, video: VideoOptions) -> None:
    seconds, longest = video.seconds or animation.seconds, SECONDS[1]
    if seconds > longest:
        raise UserError(
            f"That would last {seconds:,.0f} s, and the most is {longest}. Set a length."
        )
    (width, height), count = animation.pixels(video), animation.frame_count(video)
    if format == "webp" and (width * height > LARGE_FRAME or width * height * count > WEBP_PIXELS):
        raise UserError(
            f"A WebP of {count:,} frames at {width} × {height} could need over 500 MB "
            "of memory. Make it smaller or shorter, or use GIF or MP4."
        )


def _gif(frames: Frames, path: Path) -> None:
    def sample(number: int) -> Array:
        frames.progress(0)  # So that Cancel is heard.
        return _colours(frames.at(number / (frames.count - 1)))[::2, ::2]

    numbers = np.unique(np.linspace(0, frames.count - 1, PALETTE_SAMPLES).astype(int))
    palette = Palette(map(sample, numbers.tolist()))
    colours = (_colours(frames.numbered(number)) for number in range(frames.count))
    comment = record_text(frames.animation.record)
    with path.open("wb") as file:
        write_gif(file, colours, frames.count, palette, frames.video.fps, comment)


def _colours(image: QImage) -> Array:
    """0xRRGGBB for each pixel."""
    return np.frombuffer(image.constBits(), np.uint32).reshape(image.height(), -1) & 0xFFFFFF


class _PillowFrames(Image.Image):
    """Passes for an animation that Pillow has opened, which it reads a frame at a time."""

    def __init__(self, frames: Frames) -> None:
        super().__init__()
        self.frames, self.n_frames = frames, frames.count
        self.seek(0)

    def seek(self, frame: int) -> None:
        image = pil_image(self.frames.numbered(frame), self.frames.look)
        self.im, self._mode, self._size = image.im, image.mode, image.size


def _webp(frames: Frames, path: Path) -> None:
    _PillowFrames(frames).save(
        path,
        "WEBP",
        save_all=True,
        duration=1000 / frames.video.fps,
        lossless=True,
        method=1,
        quality=20,
        # No whole frames along the way: each holds only what has changed.
        kmin=0,
        kmax=0,
        xmp=xmp_packet(frames.animation.title, frames.animation.record),
    )


def _mp4(frames: Frames, path: Path) -> None:
    command = _ffmpeg_command(frames, path)
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=errors, stderr=errors, creationflags=NO_CONSOLE
        ) as ffmpeg,
    ):
        assert ffmpeg.stdin is not None
        try:
            # If ffmpeg has gone, its own message says why.
            with suppress(OSError), ffmpeg.stdin as pipe:
                for number in range(frames.count):
                    image = frames.numbered(number)
                    pipe.write(image.constBits())
                    del image  # Or two would be held while the next is painted.
        except BaseException:
            ffmpeg.kill()
            raise
        status = ffmpeg.wait()
        errors.seek(0)
        # Some versions report a full disk and still exit with 0.
        message = errors.readline().decode(errors="replace").strip()
        if status or message:
            raise OSError(f"ffmpeg failed ({message or status})")


def _h264_encoder() -> str:
    """Left to itself, ffmpeg may write MPEG-4 Part 2, which browsers and slides do not play."""
    ffmpeg = shutil.which("ffmpeg")
    if not ffmpeg:
        raise UserError("MP4 needs ffmpeg on the PATH. Install it, or use GIF or WebP.")
    for encoder in ENCODERS:
        if _can_encode(ffmpeg, encoder):
            return encoder
    raise UserError(
        "MP4 needs an H.264 encoder, and this ffmpeg has none that works. Install one with "
        "libx264, or use GIF or WebP."
    )


@functools.cache
def _can_encode(ffmpeg: str, encoder: str) -> bool:
    """Tried on one frame, as ffmpeg also lists encoders for hardware that is not there."""
    arguments = f"-v error -f rawvideo -pix_fmt yuv420p -s 256x256 -i - -c:v {encoder} -f null -"
    frame = bytes(256 * 256 * 3 // 2)
    try:
        trial = subprocess.run(
            [ffmpeg, *arguments.split()],
            input=frame,
            capture_output=True,
            timeout=30,
            check=False,
            creationflags=NO_CONSOLE,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0


def _ffmpeg_command(frames: Frames, path: Path) -> list[str]:
    # Most players need even sides, and this kind of colour.
    filters = (
        f"pad=ceil(iw/2)*2:ceil(ih/2)*2:color={theme_of(frames.look).panel},"
        "scale=out_color_matrix=bt709,format=yuv420p"
    )
    # The quickest setting also needs the least memory, which matters for very large frames.
    preset = "ultrafast" if frames.width * frames.height > LARGE_FRAME else "veryfast"
    encoder = _h264_encoder()
    quality = f"-crf 18 -preset {preset} -tune zerolatency"
    if encoder != "libx264":
        quality = f"-b:v {round(BITS_PER_PIXEL * frames.width * frames.height * frames.video.fps)}"
    arguments = (
        f"-v error -y -f rawvideo -pix_fmt bgr0 -s {frames.width}x{frames.height} "
        f"-r {frames.video.fps} -i - -vf {filters} -colorspace bt709 "
        f"-color_primaries bt709 -color_trc iec61966-2-1 -c:v {encoder} {quality} -threads 2 "
        "-movflags +faststart -f mp4"
    ).split()
    record = frames.animation.record
    if len(record_text(record)) > LONGEST_COMMENT:
        record = {**record, "colour_ranges": None}
    comment = record_text(record)[:LONGEST_COMMENT]
    return ["ffmpeg", *arguments, "-metadata", f"comment={comment}", f"file:{path}"]
