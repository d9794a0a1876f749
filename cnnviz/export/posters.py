"""A whole pass on one slide, in the stages of the overview."""

from PySide6.QtCore import QRectF

from cnnviz.core.analysis.spots import detects
from cnnviz.export.arrays import layer_array
from cnnviz.export.choices import Look
from cnnviz.export.figure import Figure, origin_record
from cnnviz.export.sheets import MARGIN, draw_heading
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.found import draw_answer
from cnnviz.paint.overview import Overview
from cnnviz.paint.overview.stacks import scales_for
from cnnviz.paint.scales import Scales
from cnnviz.story.stages import stages_of

WIDTH, HEIGHT, HEADING = 1280, 720, 84


def stages_poster(
    scales: Scales,
    what: str,
    look: Look,
    heading: str,
    note: str,
    picture: str = "",
    folded: bool = False,
) -> Figure:
    """Of maps or their gradients. Unless `folded`, every layer is shown if all the maps fit."""
    network, size = scales.trace.network, (WIDTH - 2 * MARGIN, HEIGHT - HEADING - MARGIN)
    everything = stages_of(network.architecture).down_to("run", "block", "unit")
    for opened in [frozenset()] if folded else [everything, frozenset()]:
        overview = Overview(
            network,
            scales,
            size,
            opened,
            evidence=what == "maps",
            is_still=True,
            backward=what == "gradients",
        )
        is_whole = not any(column.is_partial and not column.bars for column in overview.columns)
        if is_whole and overview.width <= size[0]:
            break
    zoom = min(1, size[0] / overview.width)

    def draw(canvas: Canvas) -> None:
        draw_heading(canvas, size[0], heading, note)
        with canvas.zoomed(QRectF(MARGIN, HEADING, *size), zoom):
            overview.draw_frames(canvas)
            overview.draw_numbers(canvas, look.legend)
            if what == "maps" and detects(network):
                draw_answer(canvas, overview.columns[0].maps[0], scales.trace)

    arrays = [
        layer_array(scales_for(scales, column), what, column.name)
        for column in overview.columns
        if what == "maps" or column.name in overview.gradients
    ]
    record = {
        **origin_record(network.name, picture),
        "layer": None,
        "shows": what,
        "colour_ranges": {array.title: array.colour_range for array in arrays},
    }
    return Figure(WIDTH, HEIGHT, draw, heading, record)
