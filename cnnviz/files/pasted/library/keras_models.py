"""Looking inside a Keras model: its `layers`, `get_layer`, and what each gets and gives."""

from contextlib import suppress
from typing import Any

from cnnviz.files.pasted.calls import Call, Origin, Unknown
from cnnviz.files.pasted.library.passes import Passes
from cnnviz.files.pasted.python.constants import NOT_KNOWN, is_same
from cnnviz.files.pasted.recording import LayerLog
from cnnviz.files.pasted.tensors.layers import INPUTS
from cnnviz.files.pasted.tensors.settings import SHAPES, by_name
from cnnviz.files.pasted.values import Chain, Graph, Tensor, base_of, is_part, parts_of


class KerasModels:
    def __init__(self, found: LayerLog, passes: Passes) -> None:
        self.found, self.passes = found, passes
        # The layers with which each of Keras's Sequentials was last built, and its input then.
        self._built: dict[Chain, tuple[list[Any], Tensor]] = {}

    def ends(self, part: Any) -> tuple[Any, Any] | None:
        """What a Keras layer or model gets and gives."""
        if isinstance(part, Graph):
            return part.inputs[0] if len(part.inputs) == 1 else part.inputs, part.outputs
        if isinstance(part, Chain):
            self._build(part)
        return self.passes.first_uses.get(part)

    def _build(self, chain: Chain) -> None:
        """Keras runs a Sequential on its Input as soon as it has one."""
        layers = list(chain.layers.values())
        known, start = self._built.get(chain, ([], None))
        if chain.framework != "keras" or not layers or is_same(known, layers):
            return
        if start is None:
            first = layers[0].call if isinstance(layers[0], Tensor) else layers[0]
            given = by_name(first) if isinstance(first, Call) else {}
            sides = {key: given[key] for key in SHAPES[:2] if key in given}
            start = self.passes.start(
                Call("Input", [], sides, chain.line, "keras", True), *(sides.values() or [None])
            )
        self._built[chain] = layers, start
        for part in (chain, *layers):
            if is_part(part):
                self.passes.first_uses.pop(part, None)
        last_tensor = self.found.last_tensor
        self.passes.through(chain, [start], {}, chain.line)
        self.found.last_tensor = last_tensor

    def layers(self, model: Chain | Graph) -> Any:
        if isinstance(model, Chain):
            self._build(model)
            layers = [each for each in model.layers.values() if not _is_input(each)]
            # Keras gives a copy, and Keras 2 did not.
            return tuple(layers)
        # Where there are branches, only Keras knows how it numbers the layers.
        layers, tensor = [], model.outputs
        makers = self.passes.makers
        while isinstance(tensor, Tensor) and tensor in makers and tensor not in model.inputs:
            part, tensor = makers[tensor]
            layers.append(part)
            self.found.step()
        if [tensor] != model.inputs:
            return Unknown("the model's layers", Origin.MODEL)
        self.passes.first_uses.setdefault(tensor.call, (tensor, tensor))
        return (tensor.call, *reversed(layers))

    def get_layer(self, model: Any, call: Call) -> Any:
        given = dict(zip(("name", "index"), call.args, strict=False)) | call.keywords
        base = base_of(model)
        layers = self.layers(base) if isinstance(base, Chain | Graph) else None
        if isinstance(given.get("index"), int) and isinstance(layers, tuple):
            with suppress(IndexError):
                return layers[given["index"]]
        for part in parts_of(model):
            if isinstance(part, Call) and part.keywords.get("name", NOT_KNOWN) == given.get("name"):
                return part
        return Unknown("get_layer(…)", Origin.MODEL)


def _is_input(layer: Any) -> bool:
    return isinstance(layer, Tensor) or (isinstance(layer, Call) and layer.kind in INPUTS)
