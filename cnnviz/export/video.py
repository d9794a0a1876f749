"""Writing a film as GIF, WebP or MP4. Frames are painted as they are needed, and not kept."""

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
from cnnviz.export.choices import FILM_FORMATS, SECONDS, Look, Pace
from cnnviz.export.figure import pil_image, record_text, rendered, theme_of, xmp_packet
from cnnviz.export.films import Film
from cnnviz.export.gif import Palette, write_gif
from cnnviz.export.writing import make_room_for
from cnnviz.files.saving import saving

PALETTE_SAMPLES = 24
# The WebP library keeps the whole compressed file in memory, and several whole frames.
WEBP_PIXELS, LARGE_FRAME = 8_000_000_000, 2560 * 1600


class Reel:
    """A film at one size and frame rate."""

    def __init__(self, film: Film, look: Look, pace: Pace, progress: Progress) -> None:
        self.film, self.look, self.pace, self.progress = film, look, pace, progress
        self.count, self.size = film.frames(pace), film.pixels(pace)

    def frame(self, number: int, counted: bool = True) -> QImage:
        self.progress(number / self.count * counted)
        figure, scale = self.film.figure(number / (self.count - 1), self.pace)
        return rendered(figure, self.look, scale)

    def colours(self, number: int, counted: bool = True) -> Array:
        image = self.frame(number, counted)
        return np.frombuffer(image.constBits(), np.uint32).reshape(self.size[::-1]) & 0xFFFFFF


def film_format(path: Path, look: Look) -> str:
    """Raises UserError if it could not be written, so that this can be asked before any work."""
    format = path.suffix.lower().removeprefix(".")
    if format not in FILM_FORMATS:
        raise UserError(f"{path}: an animation's name must end in .gif, .webp or .mp4.")
    check_format(format, look)
    return format


def check_format(format: str, look: Look) -> None:
    if look.ground == "transparent" and format != "webp":
        raise UserError("Of the animations, only WebP can have a transparent ground.")
    if format == "mp4" and not shutil.which("ffmpeg"):
        raise UserError("MP4 needs ffmpeg on the PATH. Install it, or use GIF or WebP.")


def check_film(film: Film, format: str, pace: Pace) -> None:
    seconds, (width, height) = pace.seconds or film.seconds, film.pixels(pace)
    if seconds > SECONDS[1]:
        raise UserError(
            f"That would last {seconds:,.0f} s, and the most is {SECONDS[1]}. Set a length."
        )
    pixels = width * height
    if format == "webp" and (pixels > LARGE_FRAME or pixels * film.frames(pace) > WEBP_PIXELS):
        raise UserError(
            f"A WebP of {film.frames(pace):,} frames at {width} × {height} could need over 500 MB "
            "of memory. Make it smaller or shorter, or use GIF or MP4."
        )


def save_film(
    film: Film, path: Path, look: Look, pace: Pace, progress: Progress = no_progress
) -> None:
    format = film_format(path, look)
    check_film(film, format, pace)
    make_room_for(path)
    with saving(path) as temporary:
        temporary.touch()  # A folder that cannot be written is found before the work.
        write = {"gif": _gif, "webp": _webp, "mp4": _mp4}[format]
        write(Reel(film, look, pace, progress), temporary)
        progress(1)


def _gif(reel: Reel, path: Path) -> None:
    numbers = np.unique(np.linspace(0, reel.count - 1, PALETTE_SAMPLES).astype(int)).tolist()
    palette = Palette(reel.colours(number, counted=False)[::2, ::2] for number in numbers)
    with path.open("wb") as file:
        frames = map(reel.colours, range(reel.count))
        write_gif(file, frames, palette, reel.pace.fps, record_text(reel.film.record))


class _Frames(Image.Image):
    """Passes for an animation that Pillow has opened, which it reads a frame at a time."""

    def __init__(self, reel: Reel) -> None:
        super().__init__()
        self.reel, self.n_frames = reel, reel.count
        self.seek(0)

    def seek(self, frame: int) -> None:
        image = pil_image(self.reel.frame(frame), self.reel.look)
        self.im, self._mode, self._size = image.im, image.mode, image.size


def _webp(reel: Reel, path: Path) -> None:
    _Frames(reel).save(
        path,
        "WEBP",
        save_all=True,
        duration=1000 / reel.pace.fps,
        lossless=True,
        method=1,
        quality=20,
        # No whole frames along the way: each holds only what has changed.
        kmin=0,
        kmax=0,
        xmp=xmp_packet(reel.film.title, reel.film.record),
    )


def _mp4(reel: Reel, path: Path) -> None:
    width, height = reel.size
    # Most players need even sides, and this kind of colour.
    filters = (
        f"pad=ceil(iw/2)*2:ceil(ih/2)*2:color={theme_of(reel.look).panel},"
        "scale=out_color_matrix=bt709,format=yuv420p"
    )
    # The quickest setting also needs the least memory, which matters for very large frames.
    preset = "ultrafast" if width * height > LARGE_FRAME else "veryfast"
    arguments = (
        f"-v error -y -f rawvideo -pix_fmt bgr0 -s {width}x{height} -r {reel.pace.fps} -i - "
        f"-vf {filters} -colorspace bt709 "
        f"-color_primaries bt709 -color_trc iec61966-2-1 -crf 18 -preset {preset} -threads 2 "
        "-tune zerolatency -movflags +faststart -f mp4"
    ).split()
    # A command line has little room on Windows.
    comment = record_text(reel.film.record)[:8000]
    command = ["ffmpeg", *arguments, "-metadata", f"comment={comment}", f"file:{path}"]
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors) as ffmpeg,
    ):
        assert ffmpeg.stdin is not None
        try:
            # If ffmpeg has gone, its own message says why.
            with suppress(OSError), ffmpeg.stdin as pipe:
                for number in range(reel.count):
                    image = reel.frame(number)
                    pipe.write(image.constBits())
                    del image  # Or two would be held while the next is painted.
        except BaseException:
            ffmpeg.kill()
            raise
        failed = ffmpeg.wait()
        errors.seek(0)
        # Some versions report a full disk and still exit with 0.
        said = errors.read().decode(errors="replace").strip()
        if failed or said:
            raise OSError(f"ffmpeg failed ({said.splitlines()[0] if said else failed})")
