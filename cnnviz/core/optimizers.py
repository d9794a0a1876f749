"""The three optimizers' settings. Their formulas are PyTorch's."""

from typing import Literal

import msgspec

from cnnviz.errors import UserError

OptimizerName = Literal["sgd", "momentum", "adam"]

TITLES: dict[OptimizerName, str] = {"sgd": "SGD", "momentum": "Momentum", "adam": "Adam"}
MOMENTUM = 0.9
BETAS = (0.9, 0.999)
EPSILON = 1e-8


class Optimizer(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: OptimizerName = "sgd"
    # None: one that suits. In training that depends on the optimizer, in Explore on the picture.
    rate: float | None = None

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate <= 1e10:
            raise UserError("The rate must be above 0, and no more than 1e10.")
