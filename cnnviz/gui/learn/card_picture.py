"""A lesson's picture for the course map. It is drawn on white, and has to suit either theme."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from PIL import Image, ImageColor
from PIL.ImageQt import ImageQt
from PySide6.QtGui import QImage

from cnnviz.core.arrays import Array
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.errors import UserError
from cnnviz.files.pictures import open_picture
from cnnviz.paint.theme import DARK, Theme

LARGEST = 480, 240
# Of 255: the darkest that is still the paper.
PAPER = 240
# What is so many pixels each way, and mostly darker than this, is taken for a photo.
SMALLEST_PHOTO, PALEST_PHOTO = 28, 140
# Each window has its own copies of the course's lessons, but their pictures never change.
_OF_THE_COURSE: dict[tuple[str, str], QImage | None] = {}


def card_picture(lesson: Lesson, theme: Theme) -> QImage | None:
    """None also if it cannot be read, which the checker reports. A worker may ask first."""
    kept = _OF_THE_COURSE if lesson.is_bundled else lesson.loaded
    key = f"{theme.name} card", lesson.id
    if key not in kept:
        made = None
        with suppress(UserError):
            if name := lesson.header.picture:
                made = _suited(open_picture(lesson.file(name)), theme)
        kept[key] = made
    return kept[key]


def _suited(picture: Image.Image, theme: Theme) -> QImage:
    picture.thumbnail(LARGEST)
    white = Image.new("RGBA", picture.size, "white")
    picture = Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    if theme is DARK:
        picture = Image.fromarray(on_dark(np.asarray(picture), theme.panel))
    return QImage(ImageQt(picture)).copy()


def on_dark(pixels: Array, ground: str) -> Array:
    """Light and dark change places, and hues stay. Photos are left as they are."""
    lightest, darkest = pixels.max(axis=2).astype(int), pixels.min(axis=2).astype(int)
    turned = pixels + (255 - lightest - darkest)[..., None]
    floor = np.array(ImageColor.getrgb(ground))
    result: Array = (floor + turned * (255 - floor) // 255).astype(np.uint8)
    is_inked = darkest < PAPER
    for columns in _runs(is_inked.any(axis=0)):
        for rows in _runs(is_inked[:, columns].any(axis=1)):
            shades = (lightest[rows, columns] + darkest[rows, columns]) / 2
            if min(shades.shape) >= SMALLEST_PHOTO and np.median(shades) < PALEST_PHOTO:
                result[rows, columns] = pixels[rows, columns]
    return result


def _runs(flags: Array) -> Iterator[slice]:
    """Each stretch that is True."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return map(slice, edges[::2], edges[1::2])
