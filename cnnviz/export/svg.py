"""Mending the SVG that Qt writes, so that it looks the same in every viewer."""

import html
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from PySide6.QtGui import QPainterPath

from cnnviz.paint.theme import MONO, font

# Qt escapes the quotes and brackets in all text, so these patterns only ever meet markup.
SIZE = re.compile('<svg width="[^"]*" height="[^"]*"')
TEXT = re.compile("<text (?P<attributes>[^>]*)>(?P<text>[^<]*)</text>")
ATTRIBUTE = re.compile(r'([\w:-]+)="([^"]*)"')

# The letter before each point of a path. A curve's second and third points have none.
COMMANDS = {
    QPainterPath.ElementType.MoveToElement: "M",
    QPainterPath.ElementType.LineToElement: "L",
    QPainterPath.ElementType.CurveToElement: "C",
    QPainterPath.ElementType.CurveToDataElement: " ",
}


def portable_svg(svg: str, width: float, height: float) -> str:
    # Qt gives the size in millimetres, which comes back as a fraction more in pixels.
    svg = SIZE.sub(f'<svg width="{width:.7g}" height="{height:.7g}"', svg, count=1)
    svg = svg.replace("<image ", '<image style="image-rendering:pixelated" ')
    return TEXT.sub(_outlined, svg)


def _outlined(element: re.Match[str]) -> str:
    """The letters' shapes, which need no font, under unseen text that can be found and copied.

    Embedding the font would not do: most viewers other than browsers ignore it.
    """
    style = dict(ATTRIBUTE.findall(element["attributes"]))
    outline = _outline(
        html.unescape(element["text"]),
        size=round(float(style["font-size"])),
        bold=int(style["font-weight"]) > 400,
        mono=style["font-family"] == MONO,
    )
    opacity = f'fill-opacity="{style["fill-opacity"]}"'
    return (
        f'<path transform="translate({style["x"]},{style["y"]})" fill="{style["fill"]}" {opacity} '
        f'fill-rule="nonzero" stroke="none" d="{outline}"/>\n'
    ) + element[0].replace(opacity, 'fill-opacity="0"', 1)


@lru_cache(maxsize=1024)
def _outline(text: str, size: int, bold: bool, mono: bool) -> str:
    path = QPainterPath()
    path.addText(0, 0, font(size, bold, mono), text)
    points: Iterator[Any] = map(path.elementAt, range(path.elementCount()))
    return "".join(f"{COMMANDS[point.type]}{point.x:.2f} {point.y:.2f}" for point in points)
