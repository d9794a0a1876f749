"""How a network, a trace and a layer of it show themselves in Jupyter."""

from PySide6.QtCore import QRectF

from cnnviz.core.layers import LayerTrace
from cnnviz.core.network import Network, Trace
from cnnviz.core.terms import INPUT
from cnnviz.errors import UserError
from cnnviz.export.arrays import filters_array, layers_with_weights, output_array
from cnnviz.export.block import Block, Room
from cnnviz.export.choices import Look
from cnnviz.export.diagram import TALLEST_ROW
from cnnviz.export.figure import Figure, encode
from cnnviz.export.headless import ensure_application
from cnnviz.export.posters import HEADING, HEIGHT, WIDTH, stages_poster
from cnnviz.export.sheets import MARGIN, draw_heading, sheet
from cnnviz.export.stills import summary_of
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.scales import Scales
from cnnviz.paint.volumes import Volumes
from cnnviz.story.numbers import significant
from cnnviz.workbench.board.draft import Draft
from cnnviz.workbench.board.survey import Survey

LOOK = Look(scale=1)
FILTERS_HEIGHT = 130


def notebook_png(shown: object) -> bytes | None:
    """None leaves the notebook to show the text instead."""
    ensure_application()
    try:
        match shown:
            case Trace() if not shown.overflowed:
                figure = _trace_figure(shown)
            case Network():
                figure = _network_figure(shown)
            case LayerTrace():
                figure = sheet(output_array(shown), LOOK)
            case _:
                return None
        return encode(figure, "png", LOOK)
    except UserError:  # Too large to draw.
        return None


def _trace_figure(trace: Trace) -> Figure:
    note = summary_of(trace)
    if trace.loss is not None:
        note += f" · loss {significant(trace.loss)}"
    return stages_poster(Scales(trace), "maps", LOOK, trace.network.name, note, folded=True)


def _network_figure(network: Network) -> Figure:
    """Its volumes, and below them the filters that read the input."""
    width, filters = WIDTH - 2 * MARGIN, None
    if names := layers_with_weights(network):
        first = network.architecture[names[0]]
        if first.sources == (INPUT,) and first.window:
            filters = Block(filters_array(network, first.name), LOOK, Room(width, FILTERS_HEIGHT))
    room = HEIGHT - HEADING - MARGIN
    if filters and (filters.height > room / 2 or filters.width > width):
        filters = None
    height = min(room - (filters.height + MARGIN if filters else 0), TALLEST_ROW)
    volumes = Volumes.fitting(Survey(Draft.of_network(network)), width, height)

    def draw(canvas: Canvas) -> None:
        draw_heading(canvas, width, network.name, f"{network.architecture.parameters:,} weights")
        with canvas.zoomed(QRectF(MARGIN, HEADING, width, height), width / volumes.width):
            volumes.draw(canvas)
        if filters:
            filters.draw(canvas, MARGIN, HEADING + height + MARGIN)

    record = {"network": network.name, "layer": None, "shows": "overview"}
    return Figure(WIDTH, HEIGHT, draw, network.name, record)
