"""The close-up's scenes: one for each shape of arithmetic, whatever the layer kind."""

from collections.abc import Callable

from PySide6.QtCore import QRectF

from cnnviz.paint.canvas import Canvas
from cnnviz.paint.scales import Scales
from cnnviz.paint.scenes import (
    cellwise,
    conv_backward,
    dense,
    loss,
    pooling,
    result,
    update,
    window,
)
from cnnviz.paint.scenes.stage import Stage
from cnnviz.story.story import Frame

SCENES: dict[str, Callable[[Stage], None]] = {
    "window": window.slide,
    "turn": window.turn,
    "turned": window.slide_turned,
    "filter gradient": conv_backward.filter_gradient,
    "running total": conv_backward.running_total,
    "stamp": conv_backward.stamp,
    "pool": pooling.pool,
    "route": pooling.route,
    "curve": cellwise.curve,
    "cellwise": cellwise.cellwise,
    "rearrange": cellwise.rearrange,
    "dense": dense.dense,
    "outer product": dense.outer_product,
    "softmax": dense.softmax,
    "loss": loss.loss,
    "update": update.update,
    "result": result.result,
}


def draw_arithmetic(canvas: Canvas, rect: QRectF, frame: Frame, scales: Scales) -> None:
    SCENES[frame.segment.topic.scene](Stage(canvas, rect, frame, scales))
