"""The same step as a formula, and as the code that runs it."""

from functools import cache

from PySide6.QtCore import QRectF

from cnnviz.core.layers.topic import Scene
from cnnviz.paint.canvas import BODY, SMALL, Canvas, text_width
from cnnviz.paint.equations import draw_line
from cnnviz.paint.formulas import draw_formula
from cnnviz.paint.theme import Theme
from cnnviz.story import code
from cnnviz.story.captions import symbols
from cnnviz.story.equations import step_lines
from cnnviz.story.frame import Frame


def draw_formula_view(canvas: Canvas, rect: QRectF, frame: Frame) -> None:
    lines = step_lines(frame)
    spare = max(0, rect.height() - 250) / 2
    rect = rect.adjusted(0, spare, 0, -spare)
    foot = 48 if len(lines) == 1 else 26 * len(lines)
    top = QRectF(rect.left(), rect.top(), rect.width(), rect.height() - foot - 40)
    draw_formula(canvas, top, frame.segment.topic.formula)
    key = QRectF(rect.left(), top.bottom(), rect.width(), 36)
    canvas.paragraph(key, symbols(frame), BODY, canvas.theme.muted, "centre")
    y = key.bottom() + 4
    if len(lines) == 1 and frame.segment.scene is not Scene.RESULT:
        # A stamp or a route is one share of its cell, and the line gives them all.
        gathers = frame.segment.scene in (Scene.STAMP, Scene.ROUTE)
        heading = f"All that {frame.cell} gains:" if gathers else f"For {frame.cell}:"
        canvas.text(QRectF(rect.left(), y, rect.width(), 22), heading, bold=True)
        y += 22
    for number, line in enumerate(lines):
        draw_line(canvas, QRectF(rect.left(), y + 26 * number, rect.width(), 26), line)


def draw_code_view(canvas: Canvas, rect: QRectF, frame: Frame) -> None:
    """The signature goes to the side where the whole function would not fit."""
    theme, listing = canvas.theme, code.listing(frame.segment.topic.kernel)
    values = code.variables(frame)
    first = 0 if len(listing.lines) * 17 <= rect.height() else listing.body
    size = int(min(15, max(9, rect.height() / (len(listing.lines) - first) / 1.15)))
    height = min(1.45 * size, rect.height() / (len(listing.lines) - first))
    letter = text_width("m" * 20, size, mono=True) / 20
    notes: dict[int, list[str]] = {}
    for name, value in values.items():
        if name in listing.set_on:
            notes.setdefault(listing.set_on[name], []).append(f"{name} = {value}")
    if first:
        name = f"from {frame.segment.topic.kernel.__name__}()"
        canvas.text(
            QRectF(rect.right() - 230, rect.top(), 230, 18),
            name,
            SMALL,
            theme.muted,
            align="right",
            mono=True,
        )
    rows = {
        number: QRectF(rect.left(), rect.top() + (number - first) * height, rect.width(), height)
        for number in range(first, len(listing.lines))
    }
    # Before any text, as a tint would cover the underscores of the line above it.
    for number in notes:
        canvas.fill(rows[number], theme.tint(theme.amber, 0.09))
    highlighted = _highlighted(listing.lines, theme)
    for number, row in rows.items():
        for column, word, colour in highlighted[number]:
            place = row.adjusted(letter * column, 0, 0, 0)
            canvas.text(place, word, size, colour, align="left", mono=True)
        if number in notes:
            after = row.adjusted(letter * (len(listing.lines[number]) + 3), 0, 0, 0)
            canvas.text(after, "← " + ", ".join(notes[number]), size, theme.loss, True, "left")


@cache
def _highlighted(lines: tuple[str, ...], theme: Theme) -> list[list[tuple[int, str, str]]]:
    """For each line, its runs of one colour: the column, the text and the colour."""
    from pygments.lexers.python import PythonLexer
    from pygments.token import Comment, Keyword, Name, Number, Operator, String

    colours = {
        Keyword: theme.backward,
        Operator.Word: theme.backward,
        Name.Function: theme.forward,
        Number: theme.update,
        String: theme.muted,
        Comment: theme.muted,
    }
    highlighted = []
    for line in lines:
        runs: list[tuple[int, str, str]] = []
        for column, token, text in PythonLexer().get_tokens_unprocessed(line):
            colour = next((colours[kind] for kind in token.split() if kind in colours), theme.text)
            if runs and runs[-1][2] == colour:
                runs[-1] = (runs[-1][0], runs[-1][1] + text, colour)
            else:
                runs.append((column, text, colour))
        highlighted.append(runs)
    return highlighted
