"""An MP4, by way of the ffmpeg on the PATH."""

import functools
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from cnnviz.errors import UserError
from cnnviz.export.figure import Record, record_text, theme_of
from cnnviz.export.frames import Frames

# The comment goes on a command line, which has little room on Windows.
LONGEST_COMMENT = 8000
# The H.264 encoders that an ffmpeg may have, best first. All but the first need a bit rate.
ENCODERS = ("libx264", "libopenh264", "h264_videotoolbox", "h264_mf", "h264_nvenc", "h264_qsv")
BITS_PER_PIXEL = 0.25
# Through the usual 64 KB, the two programs would take fifty turns for each frame.
PIPE_BYTES = 2**20
# Windows would open a console for ffmpeg when cnnviz has none.
NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)


def write_mp4(frames: Frames, path: Path) -> None:
    """In two runs of ffmpeg, as the record is whole only once every frame has been painted."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        bare = f"file:{Path(folder, 'bare.mp4')}"
        with _ffmpeg(*_encoding(frames), bare) as pipe:
            for _ in frames.encoded(pipe.write, (frame.data for frame in frames), threads=1):
                pass
        comment = f"comment={_comment(frames.animation.record())}"
        copying = ["-c:v", "copy", "-movflags", "+faststart", "-f", "mp4"]
        with _ffmpeg("-i", bare, *copying, "-metadata", comment, f"file:{path}"):
            pass


def h264_encoder() -> str:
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


@contextmanager
def _ffmpeg(*arguments: str) -> Iterator[IO[bytes]]:
    """Gives its input, and on leaving waits for it to end."""
    command = ["ffmpeg", "-v", "error", "-y", *arguments]
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=errors,
            stderr=errors,
            creationflags=NO_CONSOLE,
            pipesize=PIPE_BYTES,
        ) as ffmpeg,
    ):
        assert ffmpeg.stdin is not None
        try:
            # If ffmpeg has gone, its own message says why.
            with suppress(OSError), ffmpeg.stdin as pipe:
                yield pipe
        except BaseException:
            ffmpeg.kill()
            raise
        status = ffmpeg.wait()
        errors.seek(0)
        # Some versions report a full disk and still exit with 0.
        message = errors.readline().decode(errors="replace").strip()
        if status or message:
            raise OSError(f"ffmpeg failed ({message or status})")


@functools.cache
def _can_encode(ffmpeg: str, encoder: str) -> bool:
    """Tried on one frame, as ffmpeg also lists encoders for hardware that is not there."""
    arguments = f"-v error -f rawvideo -pix_fmt yuv420p -s 256x256 -i - -c:v {encoder} -f null -"
    try:
        trial = subprocess.run(
            [ffmpeg, *arguments.split()],
            input=bytes(256 * 256 * 3 // 2),
            capture_output=True,
            timeout=30,
            check=False,
            creationflags=NO_CONSOLE,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0


def _encoding(frames: Frames) -> list[str]:
    # Most players need even sides, and this kind of colour.
    filters = (
        f"pad=ceil(iw/2)*2:ceil(ih/2)*2:color={theme_of(frames.look).panel},"
        "scale=out_color_matrix=bt709,format=yuv420p"
    )
    encoder, fps = h264_encoder(), frames.video.fps
    # The quickest setting also needs the least memory. Its files are half as large again.
    quality = "-crf 18 -preset ultrafast -tune zerolatency"
    if encoder != "libx264":
        quality = f"-b:v {round(BITS_PER_PIXEL * frames.width * frames.height * fps)}"
    return (
        f"-f rawvideo -pix_fmt bgr0 -s {frames.width}x{frames.height} -r {fps} -i - "
        f"-vf {filters} -colorspace bt709 -color_primaries bt709 -color_trc iec61966-2-1 "
        f"-c:v {encoder} {quality} -threads 2"
    ).split()


def _comment(record: Record) -> str:
    if len(record_text(record)) > LONGEST_COMMENT:
        record = {**record, "colour_ranges": None}
    return record_text(record)[:LONGEST_COMMENT]
