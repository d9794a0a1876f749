"""Something that can be painted, and the PNG, SVG and PDF files that it becomes."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image
from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSize, QSizeF
from PySide6.QtGui import QColor, QImage, QPageSize, QPaintDevice, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from cnnviz.core.arrays import Array
from cnnviz.errors import UserError
from cnnviz.export.choices import Look
from cnnviz.export.painters import FileCanvas, KeptBands, PixelPainter, VectorPainter
from cnnviz.export.png import encode_png
from cnnviz.export.svg import portable_svg
from cnnviz.files.samples import is_sample
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.scales import ARGB, image_of
from cnnviz.paint.theme import DARK, LIGHT, Theme
from cnnviz.version import __version__

RECORD_VERSION = 1
SOFTWARE = f"cnnviz {__version__}"
MOST_PIXELS, LONGEST_SIDE = 80_000_000, 32_000
# Units to an inch. Fixed, so that no export depends on the screen.
DPI = 96
INCH = 0.0254  # In metres.

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Figure:
    # In the window's units, before any scaling.
    width: float
    height: float
    draw: Callable[[Canvas], object]
    title: str
    # The network, the picture, the layer and the colour ranges that made it.
    record: Record


def theme_of(look: Look) -> Theme:
    return DARK if look.ground == "dark" else LIGHT


def origin_record(network: str, picture: str) -> Record:
    """A record names a sample, but never the user's own file."""
    if not is_sample(picture):
        return {"network": network}
    return {"network": network, "picture": picture}


def record_text(record: Record) -> str:
    """JSON in plain ASCII, which every format can hold."""
    return json.dumps({"version": RECORD_VERSION, "software": SOFTWARE, **record})


def pixel_size(figure: Figure, scale: float) -> tuple[int, int]:
    return max(1, round(figure.width * scale)), max(1, round(figure.height * scale))


def check_size(figure: Figure, format: str, scale: float) -> None:
    """A drawing has no pixels of its own, but holds its small cells as pictures."""
    width, height = pixel_size(figure, scale if format == "png" else min(scale, 2))
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise UserError(
            f"{figure.title}: {width:,} × {height:,} pixels is too large. The most is "
            f"{MOST_PIXELS // 10**6} megapixels, and {LONGEST_SIDE:,} a side. "
            "Lower the scale or the cell size, or export less at a time."
        )


def painted_pixels(
    figure: Figure, look: Look, scale: float, bands: KeptBands | None = None
) -> Array:
    """Premultiplied 0xAARRGGBB by row and column."""
    check_size(figure, "png", scale)
    width, height = pixel_size(figure, scale)
    ground = 0 if look.ground == "transparent" else QColor(theme_of(look).panel).rgba()
    pixels = np.full((height, width), ground, np.uint32)
    image = QImage(pixels.data, width, height, ARGB)
    image.setDotsPerMeterX(round(DPI / INCH))
    image.setDotsPerMeterY(round(DPI / INCH))
    with PixelPainter(image) as painter:
        painter.scale(scale, scale)
        figure.draw(FileCanvas(painter, theme_of(look), bands))
    return pixels


def rendered(figure: Figure, look: Look, scale: float | None = None) -> QImage:
    return image_of(painted_pixels(figure, look, scale or look.scale))


def to_image(figure: Figure, look: Look, scale: float | None = None) -> Image.Image:
    pixels = painted_pixels(figure, look, scale or look.scale)
    mode, layout = ("RGBA", "BGRa") if look.ground == "transparent" else ("RGB", "BGRX")
    image = Image.frombytes(mode, pixels.shape[::-1], pixels.data, "raw", layout)
    image.info["Description"] = record_text(figure.record)
    return image


def encode(figure: Figure, format: str, look: Look) -> bytes:
    check_size(figure, format, look.scale)
    return {"png": _png, "svg": _svg, "pdf": _pdf}[format](figure, look)


def xmp_packet(title: str, record: Record) -> bytes:
    fields = "".join(
        f'<dc:{key}><rdf:Alt><rdf:li xml:lang="x-default">{escape(text)}</rdf:li></rdf:Alt>'
        f"</dc:{key}>"
        for key, text in (("title", _printable(title)), ("description", record_text(record)))
    )
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/">{fields}'
        "</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def pdf_writer(buffer: QBuffer, page: QPageSize, title: str) -> QPdfWriter:
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setResolution(DPI)
    writer.setPageSize(page)
    writer.setPageMargins(QMarginsF())
    writer.setTitle(title)
    writer.setCreator(SOFTWARE)
    return writer


def _png(figure: Figure, look: Look) -> bytes:
    return png_bytes(to_image(figure, look), figure, DPI * look.scale)


def png_bytes(image: Image.Image, figure: Figure, dpi: float = DPI) -> bytes:
    """With the figure's title and record."""
    texts = {"Title": _printable(figure.title), "Description": record_text(figure.record)}
    return encode_png(image, texts | {"Software": SOFTWARE}, round(dpi / INCH))


def _svg(figure: Figure, look: Look) -> bytes:
    buffer, generator = QBuffer(), QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)
    generator.setOutputDevice(buffer)
    generator.setResolution(DPI)
    generator.setSize(QSize(*pixel_size(figure, 1)))
    generator.setViewBox(QRectF(0, 0, figure.width, figure.height))
    generator.setTitle(figure.title)
    generator.setDescription(record_text(figure.record))
    _paint_vectors(generator, figure, look)
    text = _printable(bytes(buffer.data().data()).decode(errors="replace"))
    return portable_svg(text, figure.width, figure.height).encode()


def _pdf(figure: Figure, look: Look) -> bytes:
    # A page is a whole number of points.
    points = QSizeF(math.ceil(figure.width * 72 / DPI), math.ceil(figure.height * 72 / DPI))
    exact = QPageSize.SizeMatchPolicy.ExactMatch
    page, buffer = QPageSize(points, QPageSize.Unit.Point, matchPolicy=exact), QBuffer()
    writer = pdf_writer(buffer, page, figure.title)
    writer.setDocumentXmpMetadata(xmp_packet(figure.title, figure.record))
    _paint_vectors(writer, figure, look)
    return bytes(buffer.data().data())


def _paint_vectors(device: QPaintDevice, figure: Figure, look: Look) -> None:
    with VectorPainter(device) as painter:
        painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
        if look.ground != "transparent":
            page = QRectF(0, 0, figure.width + 2, figure.height + 2)
            painter.fillRect(page, QColor(theme_of(look).panel))
        figure.draw(FileCanvas(painter, theme_of(look)))


def _printable(text: str) -> str:
    """Without the characters that XML forbids."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)
