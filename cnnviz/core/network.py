"""A network is an architecture with its weights, and a trace is one pass through it.

Neither ever changes: an edit gives a new network.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cnnviz.core import passes
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Params, Progress, Shape, frozen, no_progress, shape_text
from cnnviz.core.layers import Layer
from cnnviz.core.losses import require_loss
from cnnviz.core.notebook import Pictured
from cnnviz.core.preparation import Preparation
from cnnviz.core.tasks import AnyTask, Classification, Regression, Segmentation, evident_task
from cnnviz.core.terms import INPUT
from cnnviz.core.trace import LossName, Recording
from cnnviz.errors import UserError


@dataclass(frozen=True, eq=False, repr=False)
class Network(Pictured):
    architecture: Architecture
    # By layer, then by name: params["conv1"]["weight"]. Read-only float32.
    # A layer that shares another's weights has the very same arrays.
    params: Mapping[str, Params]
    name: str = "network"
    # Empty where the names are not known.
    classes: tuple[str, ...] = ()
    # None where it is not known how the network's input was scaled.
    preparation: Preparation | None = field(default_factory=Preparation)
    loss: LossName = "cross_entropy"
    description: str = ""
    # How it was trained, as plain JSON values. Empty for random weights.
    training: Mapping[str, Any] = field(default_factory=dict)
    # Only where the task is not evident from how the network ends.
    stated_task: AnyTask | None = None

    def __post_init__(self) -> None:
        checked: dict[str, Params] = {}
        for node in self.architecture:
            checked[node.name] = checked.get(node.owner) or MappingProxyType(
                {
                    key: self._checked(node.name, key, shape)
                    for key, shape in node.param_shapes.items()
                }
            )
        object.__setattr__(self, "params", MappingProxyType(checked))
        require_loss(self.loss)
        self.task.check(self.architecture.last.shape)
        if self.classes and len(self.classes) != self.class_count:
            raise UserError(
                f"There are {len(self.classes)} class names for {self.class_count or 'no'} classes."
            )

    def __repr__(self) -> str:
        return f"<Network {self.name!r}: {self.architecture.parameters:,} weights>"

    @classmethod
    def untrained(
        cls,
        architecture: Architecture,
        seed: int = 0,
        progress: Progress = no_progress,
        **details: Any,
    ) -> "Network":
        random, done = np.random.default_rng(seed), 0
        params = {}
        for node in architecture:
            if node.owner != node.name:
                continue
            progress(done / max(1, architecture.parameters))
            drawn = node.layer.initial_params(node.input_shapes, random)
            params[node.name] = {
                key: frozen(values.astype(np.float32, copy=False)) for key, values in drawn.items()
            }
            done += node.parameters
        return cls(architecture, params, **details)

    @property
    def input_shape(self) -> Shape:
        return self.architecture.input_shape

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.architecture.layers

    @property
    def task(self) -> AnyTask:
        return self.stated_task or evident_task(self.architecture)

    @property
    def class_count(self) -> int:
        return self.task.class_count(self.architecture.last.shape)

    @property
    def class_names(self) -> tuple[str, ...]:
        """The names, or the classes' numbers where they have none. Empty if it has no classes."""
        return self.classes or tuple(map(str, range(self.class_count)))

    def with_frozen(self, names: Iterable[str]) -> "Network":
        """Just these layers keep their weights in training and in an update."""
        return replace(self, architecture=self.architecture.with_frozen(names))

    def with_params(self, changes: Mapping[str, Params]) -> "Network":
        for name, params in changes.items():
            known = self.architecture[name].param_shapes
            if not isinstance(params, Mapping):
                raise UserError(f'Name the arrays, as in {{"{name}": {{"weight": array}}}}.')
            if unknown := params.keys() - known.keys():
                has = ", ".join(known) or "no weights"
                raise UserError(f"{name} has no {unknown.pop()!r}. It has {has}.")
        merged = {name: dict(old) for name, old in self.params.items()}
        # Backward, so that where several users of one array are changed, its owner decides.
        for node in reversed(self.architecture.nodes.values()):
            merged[node.owner] |= changes.get(node.name, {})
        return replace(self, params=merged)

    def with_input(self, shape: Shape) -> "Network":
        """The same weights on another size. Only a network with no dense layer can do that."""
        if shape == self.input_shape:
            return self
        return replace(self, architecture=Architecture(shape, self.layers))

    def up_to(self, layer: str) -> "Network":
        """The network as far as a layer, with no classes."""
        layers = [node.layer for node in self.architecture.up_to(layer)]
        front = Architecture(self.input_shape, layers)
        return Network(front, self.params, preparation=self.preparation)

    def with_random_weights(self, seed: int = 0) -> "Network":
        return replace(self, params=self.untrained(self.architecture, seed).params, training={})

    def trace(
        self,
        x: ArrayLike,
        label: Any = None,
        *,
        target: ArrayLike | None = None,
        loss: LossName | None = None,
        gradient: tuple[str, ArrayLike] | None = None,
        dropout_seed: int | None = None,
    ) -> "Trace":
        """Record a pass on one (C, H, W) input.

        It also goes backward if given a label, a target for the output, or a layer's name with
        the gradient to start from there. Dropout is off unless it is given a seed.
        """
        if loss is not None:
            require_loss(loss)
        if sum(start is not None for start in (label, target, gradient)) > 1:
            raise UserError("Give only one of label, target and gradient.")
        values = passes.checked(x, self.input_shape, "input")
        for node, _ in self.architecture.readers(INPUT):
            node.layer.check_input(values)
        trace = self.forward(values, dropout_seed)
        if gradient is not None:
            if not isinstance(gradient, tuple | list) or len(gradient) != 2:
                raise UserError('Give the gradient with its layer: gradient=("conv1", array).')
            return passes.backward_from(trace, *gradient)
        if label is None and target is None:
            return trace
        task = self.task
        # Maps of scores with no softmax after them show their task only by their label.
        if isinstance(task, Regression) and np.ndim(label) == 2 and len(trace.output) > 1:
            task = Segmentation()
        loss = loss or task.loss_for(self.loss)
        return passes.backward(passes.with_loss(trace, loss, label, target, task))

    def forward(
        self,
        x: Array,
        dropout_seed: int | None = None,
        params: Mapping[str, Params] | None = None,
        stop_at: str | None = None,
    ) -> "Trace":
        """The forward pass alone, on a read-only input that has been checked."""
        blank = Trace(
            network=self,
            architecture=self.architecture,
            input=x,
            layers={},
            dropout_seed=dropout_seed,
        )
        return passes.run_forward(blank, params or self.params, stop_at)

    def _checked(self, layer: str, key: str, shape: Shape) -> Array:
        values = self.params.get(layer, {}).get(key)
        if values is None:
            raise UserError(f"{layer} has no {key}.")
        values = np.asanyarray(values)
        if values.shape != shape:
            raise UserError(
                f"{layer}'s {key} is {shape_text(values.shape)}, but should be {shape_text(shape)}."
            )
        if values.dtype == np.float32 and not values.flags.writeable and values.flags.aligned:
            return frozen(values)
        return frozen(values.astype(np.float32))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trace(Recording, Pictured):
    """The numbers of a pass, with the network that gave them and so with their meaning."""

    network: Network

    def __repr__(self) -> str:
        loss = "" if self.loss is None else f", loss {self.loss:.4g}"
        return f"<Trace of {self.network.name!r}: {len(self.layers)} layers{loss}>"

    @cached_property
    def probabilities(self) -> Array:
        return self.network.task.probabilities(self)

    @cached_property
    def answer(self) -> Any:
        """A class's number, a mask, boxes, or the output itself: whatever the task asks for."""
        return self.network.task.decode(self)

    @property
    def prediction(self) -> int:
        """The winning class's number."""
        if isinstance(self.network.task, Classification):
            return int(self.answer)
        if self.probabilities.ndim > 1:
            raise UserError("This network answers for each pixel or cell. See trace.answer.")
        return int(self.probabilities.argmax())
