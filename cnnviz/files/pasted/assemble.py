"""Putting pasted calls in order as a list of layers, and finding their input's shape."""

import math
from typing import Any

from msgspec.structs import replace

from cnnviz import limits
from cnnviz.core.architecture import connect, with_names
from cnnviz.core.arrays import Shape
from cnnviz.core.layers import Conv, Dense, Flatten, Layer
from cnnviz.core.terms import INPUT
from cnnviz.errors import UserError
from cnnviz.files.foreign.keras_layers import short
from cnnviz.files.pasted.signatures import INPUTS
from cnnviz.files.pasted.translate import Translated, translate
from cnnviz.files.pasted.values import Call, Flow, Problem, Unknown

WEIGHTED = ("conv", "dense", "norm")
USUAL_SIDES = (28, 32, 224, 64, 128, 227, 256, 96, 48, 150, 299)


class Assembly:
    def __init__(self, output: Flow, is_torch: bool) -> None:
        self.is_torch = is_torch
        self.problems: list[Problem] = []
        self.input_shape: Shape | None = None
        self._layers: list[Layer] = []
        # For each layer, the places of those that it reads; −1 is the input.
        self._sources: list[list[int]] = []
        # Places of layers whose code says how many channels or numbers they get.
        self._widths: dict[int, tuple[Call, int]] = {}
        self._places: dict[Flow, int] = {}
        self._margins: dict[Flow, tuple[int, ...]] = {}
        self._channels: tuple[int, ...] = (1, 3)
        self._is_row = False
        self._used: set[Call] = set()
        for flow in _in_order(output):
            self._add(flow)
        self._unused_margins(output)
        named = with_names(self._layers)
        names = [*(layer.name for layer in named), INPUT]
        self.layers = tuple(
            layer if read == [place - 1] else replace(layer, inputs=tuple(names[n] for n in read))
            for place, (layer, read) in enumerate(zip(named, self._sources, strict=True))
        )

    def likely_input(self) -> Shape | None:
        """The first usual size of picture on which the layers work, and get what they expect."""
        return next((shape for shape in self._usual() if self._widths_on(shape) == []), None)

    def _usual(self) -> list[Shape]:
        return [(channels, side, side) for side in USUAL_SIDES for channels in self._channels]

    def check_widths(self, shape: Shape | None) -> None:
        """cnnviz works these out, so it would hide a mistake on which PyTorch stops."""
        if shape is None:
            # Blame the fewest lines: those that are wrong on the size that suits best.
            tried = map(self._widths_on, self._usual())
            working = [faults for faults in tried if faults is not None]
            fewest = min(working or [[]], key=len)
            self.problems += fewest
        else:
            self.problems += self._widths_on(shape) or []

    def _widths_on(self, shape: Shape) -> list[Problem] | None:
        try:
            nodes = list(connect(shape, self.layers))
        except UserError:
            return None
        picture = " × ".join(map(str, shape))
        return [
            Problem(
                call.line,
                f"{call.kind} expects {width:,} inputs, but with a {picture} picture it gets "
                f"{nodes[place].input_shapes[0][0]:,}. cnnviz uses what it gets.",
            )
            for place, (call, width) in self._widths.items()
            if nodes[place].input_shapes[0][0] != width
        ]

    def _add(self, flow: Flow) -> None:
        call, found = flow.call, Translated()
        sources = [self._places[source] for source in flow.sources] or [-1]
        if flow.sources or call.kind in INPUTS:
            try:
                translate(call, self.is_torch, found)
                self._shape(flow, found, sources[0] < 0)
            except UserError as error:
                found.notes.append(f"{error} It is left out.")
                found.layers, found.margins = [], ()
            except (TypeError, ValueError, KeyError, ArithmeticError):
                found.notes.append("its arguments are not understood. It is left out.")
                found.layers, found.margins = [], ()
        elif call.args and not (
            isinstance(call.args[0], Unknown) and call.args[0].text.isidentifier()
        ):
            self.problems.append(Problem(call.line, "What this layer reads is not understood."))
        if call in self._used and any(layer.stem in WEIGHTED for layer in found.layers):
            found.notes.append("it is used twice; here each use has its own weights.")
        self._used.add(call)
        self.problems += [Problem(call.line, f"{call.kind}: {note}") for note in found.notes]
        self._pad(flow, found)
        if sources == [-1] and found.layers and isinstance(found.layers[0], Dense):
            sources = self._flatten_input(found)
        if type(found.width) is int and found.layers:
            self._widths[len(self._layers)] = call, found.width
        for number, layer in enumerate(found.layers):
            taken = {INPUT, *(earlier.name for earlier in self._layers)}
            name = found.name if number == 0 and found.name not in taken else ""
            self._layers.append(replace(layer, name=name))
            self._sources.append(sources)
            sources = [len(self._layers) - 1]
        if len(self._layers) > limits.LAYERS:
            raise UserError(f"It has more than {limits.LAYERS:,} layers, which is the limit.")
        self._places[flow] = sources[0]

    def _shape(self, flow: Flow, found: Translated, at_start: bool) -> None:
        if found.shape is not None and at_start:
            self.input_shape = picture_shape(found.shape, found.channels_first)
            self._is_row = not isinstance(found.shape, list | tuple) or len(found.shape) == 1
            if self.input_shape is None:
                last = found.shape[-1:] if isinstance(found.shape, list | tuple) else ()
                self._channels = (3,) if 3 in last else self._channels
                found.notes.append("its input shape is not that of a picture, or not set here.")
        elif found.channels_first and at_start and self.input_shape and not found.reshape:
            channels, height, width = self.input_shape  # The Input was read as channels last.
            self.input_shape = height, width, channels
        if found.reshape is None:
            return
        if len(found.reshape) == 1:
            found.layers = [Flatten()]
        elif at_start and (shape := picture_shape(found.reshape, found.channels_first)):
            self.input_shape, self._is_row = shape, False
        else:
            raise UserError("cnnviz reshapes only the input, or maps into one row.")

    def _flatten_input(self, found: Translated) -> list[int]:
        """Code that starts from a row of 784 pixels needs a flatten layer to start from 28 × 28."""
        if not (self._is_row or (self.is_torch and picture_shape(found.width, True))):
            return [-1]
        self._layers.append(Flatten())
        self._sources.append([-1])
        return [len(self._layers) - 1]

    def _pad(self, flow: Flow, found: Translated) -> None:
        """A padding layer becomes the padding of the convolution after it."""
        if found.margins:
            self._margins[flow] = found.margins
        for source in flow.sources:
            first = found.layers[0] if found.layers else None
            margins = self._margins.get(source)
            if margins and isinstance(first, Conv) and first.padding in (0, "valid"):
                even = margins[0] == margins[1] and margins[2] == margins[3]
                found.layers[0] = replace(first, padding=short(margins[::2]) if even else margins)
            else:
                self._unused_margins(source)

    def _unused_margins(self, flow: Flow) -> None:
        if flow in self._margins:
            text = "cnnviz pads only before a convolution with no padding. It is left out."
            self.problems.append(Problem(flow.call.line, f"{flow.call.kind}: {text}"))


def picture_shape(given: Any, channels_first: bool) -> Shape | None:
    sides = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(type(side) is int and 1 <= side <= limits.SIDE for side in sides):
        return None
    if len(sides) == 1 and math.isqrt(sides[0]) ** 2 == sides[0]:
        return 1, math.isqrt(sides[0]), math.isqrt(sides[0])
    if len(sides) == 2:
        return 1, *sides
    if len(sides) == 3:
        return sides if channels_first else (sides[2], *sides[:2])
    return None


def _in_order(output: Flow) -> list[Flow]:
    """Those that lead to the output, each after what it reads."""
    done: dict[Flow, None] = {}
    waiting = [output]
    while waiting:
        missing = [source for source in waiting[-1].sources if source not in done]
        if missing:
            waiting.append(missing[0])
        else:
            done[waiting.pop()] = None
    return list(done)
