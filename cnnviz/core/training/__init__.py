"""Training and evaluating on batches. `Run` trains; `predict` and `evaluate` use any network."""

from cnnviz.core.training.engine import all_cores
from cnnviz.core.training.evaluation import (
    Evaluation,
    activations,
    evaluate,
    predict,
    preview,
    warm_up,
)
from cnnviz.core.training.history import Check, Point, Snapshot
from cnnviz.core.training.run import Run, fresh_network
from cnnviz.core.training.settings import RATES, Augmentation, Settings

__all__ = [
    "RATES",
    "Augmentation",
    "Check",
    "Evaluation",
    "Point",
    "Run",
    "Settings",
    "Snapshot",
    "activations",
    "all_cores",
    "evaluate",
    "fresh_network",
    "predict",
    "preview",
    "warm_up",
]
