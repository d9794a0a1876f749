"""The pieces of a pass that belong to no layer kind."""

from collections.abc import Callable

from cnnviz.core.kernels import cellwise, updates
from cnnviz.core.layers.base import Topic
from cnnviz.core.optimizers import OptimizerName

GRADIENT = r"\G{\frac{\partial L}{\partial w}}"

GATHER = Topic(
    "Gradients meet",
    "cellwise",
    "output",
    "This output fed several layers, so the gradients that come back from them are added.",
    r"\G{\frac{\partial L}{\partial y}} = \sum_n \G{\frac{\partial L}{\partial x^{(n)}}}",
    cellwise.add_into,
    ("cell",),
)

_STEPS: dict[str, tuple[str, str, Callable[..., None]]] = {
    "sgd": (
        "Each weight takes a small step against its gradient, the direction in which the loss "
        "falls. The rate sets the size of the step.",
        r"\W{w} \leftarrow \W{w} - \text{rate} \cdot " + GRADIENT,
        updates.sgd_step,
    ),
    "momentum": (
        "The step follows a velocity: most of the last velocity plus the new gradient. "
        "Repeat the step to see it build up.",
        r"\G{v} \leftarrow \mu \G{v} + " + GRADIENT + r", \;\;\;\; \W{w} \leftarrow \W{w} -"
        r" \text{rate} \cdot \G{v}",
        updates.momentum_step,
    ),
    "adam": (
        "Adam divides the gradient's running mean by its running size, so large and small "
        "gradients move their weights by about the same amount.",
        r"\G{m} \leftarrow \beta_1 \G{m} + (1 - \beta_1) \G{g}, \;\;\; \G{v} \leftarrow \beta_2"
        r" \G{v} + (1 - \beta_2) \G{g}^2, \;\;\; \W{w} \leftarrow \W{w} - \text{rate} \cdot"
        r" \frac{\G{m} / (1 - \beta_1^t)}{\sqrt{\G{v} / (1 - \beta_2^t)} + \epsilon}",
        updates.adam_step,
    ),
}


def update(optimizer: OptimizerName, key: str) -> Topic:
    title = {"weight": "Weights", "bias": "Biases"}[key]
    return Topic(title, "update", key, *_STEPS[optimizer], ("cell",))


def result(optimizer: OptimizerName) -> Topic:
    return Topic(
        "Result",
        "result",
        "output",
        "The same picture has gone through the new weights.",
        r"L(\W{w_{\text{new}}}) \;\;\text{against}\;\; L(\W{w_{\text{old}}})",
        _STEPS[optimizer][2],
        (),
    )
