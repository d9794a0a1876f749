"""The close-up's scenes: one for each shape of arithmetic, whatever the layer kind."""

from collections.abc import Callable

from PySide6.QtCore import QRectF

from cnnviz.core.layers.topic import Scene
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.scales import Scales
from cnnviz.paint.scenes import (
    cellwise,
    conv_backward,
    dense,
    frozen,
    gate,
    lookup,
    pooling,
    resample,
    tasks,
    terms,
    update,
    uses,
    window,
    words,
)
from cnnviz.paint.scenes.stage import Stage
from cnnviz.story.frame import Frame

PAINTERS: dict[Scene, Callable[[Stage], None]] = {
    Scene.TERMS: terms.terms,
    Scene.WINDOW: window.slide,
    Scene.TURN: window.turn,
    Scene.TURNED: window.slide_turned,
    Scene.FILTER_GRADIENT: conv_backward.filter_gradient,
    Scene.RUNNING_TOTAL: conv_backward.running_total,
    Scene.STAMP: conv_backward.stamp,
    Scene.POOL: pooling.pool,
    Scene.ROUTE: pooling.route,
    Scene.CURVE: cellwise.curve,
    Scene.CELLWISE: cellwise.cellwise,
    Scene.REARRANGE: cellwise.rearrange,
    Scene.RESAMPLE: resample.resample,
    Scene.LOOKUP: lookup.lookup,
    Scene.GATE: gate.gate,
    Scene.USES: uses.uses,
    Scene.FROZEN: frozen.frozen,
    Scene.DENSE: dense.dense,
    Scene.OUTER_PRODUCT: dense.outer_product,
    Scene.SOFTMAX: dense.softmax,
    Scene.LOSS: tasks.draw_loss,
    Scene.UPDATE: update.update,
    Scene.RESULT: tasks.draw_result,
}


def draw_arithmetic(canvas: Canvas, rect: QRectF, frame: Frame, scales: Scales) -> None:
    scene = frame.segment.scene
    if scene is Scene.WINDOW and words.slides_along_words(frame):
        words.slide(Stage(canvas, rect, frame, scales))
        return
    if scene is not Scene.TURN and (cell := words.map_under_words(frame)):
        words.draw_band(Stage(canvas, rect, frame, scales), cell)
        rect = rect.adjusted(0, words.BAND, 0, 0)
    PAINTERS[scene](Stage(canvas, rect, frame, scales))
