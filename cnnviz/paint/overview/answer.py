"""The network's answer, as a bar for each class, and where in the picture it was found."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage

from cnnviz.core.analysis.attribution import grad_cam
from cnnviz.core.network import Network, Trace
from cnnviz.core.tasks import Classification
from cnnviz.paint.canvas import BODY, SMALL, Canvas, Hit, text_width
from cnnviz.paint.pictures import heat_over_input
from cnnviz.paint.scales import Scales, image_of
from cnnviz.paint.theme import Theme
from cnnviz.story.caching import cached_while_alive
from cnnviz.story.channels import colour_names, first_name
from cnnviz.story.equations import shown_probability
from cnnviz.story.numbers import full, percent
from cnnviz.story.stages import is_row

# Classes less likely than this go without their number, where every class has a bar.
WORTH_WRITING = 0.005
LONGEST_BESIDE, PERCENT_WIDTH = 3, 50
# Grad-CAM goes back through the dense layers, which must not take longer than a frame.
MOST_DENSE_WEIGHTS = 3_000_000


def answer_names(network: Network) -> tuple[str, ...]:
    """The classes, if the network's answer is one of them. A segmenter's is one for each pixel."""
    is_classifier = isinstance(network.task, Classification) and network.architecture.class_count
    return network.class_names if is_classifier else ()


def has_long_names(names: Sequence[str]) -> bool:
    """Whether the names stand above their bars, and not beside them."""
    return any(len(name) > LONGEST_BESIDE for name in names)


def draw_bar(
    canvas: Canvas, row: QRectF, name: str, share: float | None, wins: bool, above: bool
) -> None:
    """One class. Without a share there is no pass, and the bar is empty."""
    theme, size = canvas.theme, BODY if row.height() >= 16 else SMALL
    number = percent(share) if share is not None and (above or share >= WORTH_WRITING) else ""
    if above:
        words = QRectF(row.left(), row.center().y() - 15, row.width(), 17)
        bar = QRectF(row.left(), round(words.bottom() + 1), row.width(), 9)
        named = words.adjusted(0, 0, -text_width(number, SMALL, wins) - 5, 0)
        canvas.text(named, first_name(name), size, bold=wins, align="left")
    else:
        words, indent = row, max(16, text_width(name, size, True) + 5)
        thickness = min(16, round(0.62 * row.height()))
        bar = QRectF(row.left() + indent, round(row.center().y() - thickness / 2), 0, thickness)
        bar.setRight(row.right() - PERCENT_WIDTH)
        canvas.text(row, name, size, bold=wins, align="left")
    canvas.fill(bar, theme.tint(theme.muted, 0.16))
    if share is not None and share * bar.width() >= 0.25:
        bar.setWidth(max(2, share * bar.width()))
        canvas.fill(bar, theme.forward)
    if number:
        canvas.text(words, number, SMALL, theme.text if wins else theme.muted, wins, "right")


def bar_hit(trace: Trace, unit: int) -> Hit:
    probability, name = shown_probability(trace, unit), trace.network.class_names[unit]
    value = probability.written or full(probability.value)
    return Hit(f"probability of {name} = {value}", probability.cell)


def has_evidence(network: Network) -> bool:
    """Whether it is a trained classifier of photos, for which Grad-CAM takes no time."""
    if not (network.training and colour_names(network) and answer_names(network)):
        return False
    dense = sum(node.parameters for node in network.architecture if is_row(node.shape))
    return dense < min(MOST_DENSE_WEIGHTS, network.architecture.parameters)


@cached_while_alive
def evidence_image(scales: Scales, theme: Theme) -> QImage:
    heat = grad_cam(scales.trace, scales.trace.prediction)
    return image_of(heat_over_input(scales, heat, "value", theme)[0])
