"""A layer's line in the table: what each cell says, and how it is drawn."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF

from cnnviz.core.arrays import shape_text
from cnnviz.core.terms import INPUT
from cnnviz.paint.canvas import BODY, Align, Canvas, text_width
from cnnviz.story.topics import SNOWFLAKE
from cnnviz.workbench.board.layer_settings import summary
from cnnviz.workbench.board.survey import (
    Survey,
    multiplication_working,
    size_working,
    weight_working,
)

# The columns after these hold numbers, which stand at the right.
TEXT_COLUMNS = 2


def cell_texts(survey: Survey, name: str) -> list[tuple[str, str]]:
    """For each column that has any: a result, and the working that stands under it."""
    if name == INPUT:
        shape = shape_text(survey.draft.input_shape)
        return [(INPUT, "The picture"), (shape, "channels × height × width")]
    row = survey.rows[name]
    reads = f" ← {', '.join(row.layer.inputs)}" if row.layer.inputs else ""
    unread = "Nothing reads it. " if row.unread else ""
    about = f"{name}{reads}", f"{unread}{summary(row.layer)}"
    if row.fault:
        return [about, ("cannot work", "")]
    if (node := row.node) is None:
        return [about, ("not known", f"waits for {row.waits_for}")]
    frozen = f"{SNOWFLAKE} frozen  " if node.learned and node.frozen else ""
    return [
        about,
        (shape_text(node.shape), "; ".join(size_working(node))),
        (f"{frozen}{node.parameters:,}", weight_working(node)),
        (f"{node.multiplications:,}", multiplication_working(node)),
        (shape_text(row.field) if row.field else "", ""),
    ]


def draw_line(canvas: Canvas, cells: Sequence[QRectF], survey: Survey, name: str) -> None:
    theme, row = canvas.theme, survey.rows.get(name)
    is_broken, is_unread = bool(row and not row.node), bool(row and row.unread)
    colour = theme.error if row and row.fault else theme.muted if is_broken else theme.text
    for column, (result, working) in enumerate(cell_texts(survey, name)):
        is_first = column == 0
        align: Align = "left" if column < TEXT_COLUMNS else "right"
        line = cells[column].adjusted(9 if is_first else 4, 3, -4, 0)
        line.setHeight(18)
        canvas.text(line, result, BODY, colour, is_first, align)
        if text_width(working) > line.width():
            # Where room is short, the settings matter more than the kind, and digits than spaces.
            if is_first and not is_unread:
                working = working.partition(", ")[2] or working
            elif row and row.node and not is_first:
                working = working.replace(" ", "")
        if working:
            second = theme.loss if is_first and is_unread else theme.muted
            canvas.text(line.translated(0, 17), working, BODY, second, align=align)
