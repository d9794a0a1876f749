"""Typeset formulas, with symbols coloured like the grids."""

from functools import lru_cache

from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtSvg import QSvgRenderer

from cnnviz.paint.canvas import Canvas
from cnnviz.paint.per_thread import cached_per_thread
from cnnviz.paint.theme import Theme


@lru_cache(maxsize=256)
def formula_svg(latex: str, theme: Theme, size: int = 22, inline: bool = False) -> bytes:
    r"""\V{…}, \W{…} and \G{…} take the colours of values, weights and gradients."""
    # Slow to import, and not needed for the first screen.
    from ziamath.config import config
    from ziamath.zmath import Latex

    config.svg2 = False  # Qt garbles SVG 2's symbols.
    for macro, quantity in (("V", "value"), ("W", "weight"), ("G", "gradient")):
        latex = latex.replace(rf"\{macro}{{", rf"{{\color{{{theme.of_quantity(quantity)}}} ")
    return str(Latex(latex, size=size, color=theme.text, inline=inline).svg()).encode()


@cached_per_thread
def _renderer(latex: str, theme: Theme) -> QSvgRenderer:
    # In SVG and PDF, Qt would outline every symbol, unless the outline is said to be clear.
    clear = b'<svg stroke="black" stroke-opacity="0" '
    return QSvgRenderer(formula_svg(latex, theme).replace(b"<svg ", clear, 1))


def draw_formula(canvas: Canvas, area: QRectF, latex: str) -> None:
    renderer = _renderer(latex, canvas.theme)
    natural = renderer.viewBoxF().size()
    zoom = min(1.2, area.width() / natural.width(), area.height() / natural.height())
    rect = QRectF(area.topLeft(), QSizeF(natural.width() * zoom, natural.height() * zoom))
    rect.moveCenter(area.center())
    renderer.render(canvas.painter, rect)
