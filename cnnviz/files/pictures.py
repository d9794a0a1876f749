"""Opening pictures as people save them."""

from os import PathLike
from pathlib import Path

from PIL import Image, ImageOps

from cnnviz.files.reading import reading

PICTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".avif", ".heic", ".heif"),
    *(".gif", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".pbm"),
)


def open_picture(path: str | PathLike[str]) -> Image.Image:
    """Upright, with 8 bits a channel, in mode L, LA, RGB or RGBA."""
    with reading(Path(path)), Image.open(path) as image:
        return plain_picture(image)


def plain_picture(image: Image.Image) -> Image.Image:
    """The same for a picture that is already open."""
    image = ImageOps.exif_transpose(image)
    return image.convert("RGBA" if image.has_transparency_data else "RGB")
