"""The input's shape: from the code where it says, and else from what suits the layers."""

import bisect
import math
from collections.abc import Iterable
from enum import Enum, auto
from typing import Any

from cnnviz import limits
from cnnviz.core.arrays import Shape, shape_text
from cnnviz.core.layers import Dense, Flatten, Rescale
from cnnviz.files.interop.layouts import full_shape
from cnnviz.files.pasted.choosing import Program, framework_of
from cnnviz.files.pasted.problems import Problem
from cnnviz.files.pasted.tensors.layout import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    GREY,
    ROW,
    WORDS,
    Axes,
    AxisOrder,
)
from cnnviz.files.pasted.tensors.settings import by_name
from cnnviz.files.pasted.transforms import picture_shapes
from cnnviz.files.pasted.trials import Trial, run_trial
from cnnviz.files.pasted.values import Instance, Model, is_model, parts_of

SIDES = (32, 28, 224, 64, 128, 227, 256, 96, 48, 150, 299)
# A digit's first. Colour pictures are more often 32 × 32.
USUAL = [(1, 28, 28), *((channels, side, side) for side in SIDES for channels in (1, 3))]
USUAL_LENGTHS = (100, 128, 200, 256, 500, 1000, 28, 32, 64, 784)
LARGEST_GUESS = 1024
# Maps that would have to be longer than this, for their width, are likelier a mistake in the code.
MOST_OBLONG = 8
MOST_CHANNELS = 4
NO_SHAPE = "its input shape is not that of a picture, or not set here."
UNUSUAL = "No usual size of picture fits this line, so {} is used. If yours differ, check it."


class Basis(Enum):
    """How the input's shape came to be chosen."""

    GIVEN = auto()
    USUAL = auto()
    # No usual one fits the layers, so it is the smallest that does.
    SMALLEST = auto()


class InputSearch:
    def __init__(self, program: Program, model: Model) -> None:
        self.program, self.model = program, model
        data_format = program.interpreter.library.data_format
        is_first = framework_of(model) == "torch" or data_format == "channels_first"
        self.ways = [CHANNELS_FIRST, CHANNELS_LAST][:: 1 if is_first else -1]
        # On any input, the first layer that is particular shows what kind of input it is for.
        self.first = self._run(USUAL[0], self.ways[0][3])
        particular = (
            step
            for step in self.first.steps
            if step.expects or step.layer.param_axes or step.layer.along_a_row
        )
        self.opening = next(particular, None)
        layer = self.opening and self.opening.layer
        self.is_words = bool(layer and layer.reads_numbering)
        self.is_sequence = self.is_words or bool(layer and layer.along_a_row)
        self.is_row = isinstance(layer, Dense | Flatten)

    def best(self, wanted: Shape | None = None) -> tuple[Trial, Basis]:
        sides = self._sides_given()
        given = self._on_sides(tuple(sides)) if sides and all(map(_is_side, sides)) else None
        channels = given.shape[0] if given else self._channels(sides)
        if wanted:
            return self.on(full_shape(wanted, channels or 1, self.is_sequence)), Basis.GIVEN
        if given:
            return given, Basis.GIVEN
        trial, basis = self._guess(channels)
        if self.first.declared and basis is not Basis.GIVEN:
            call = self.first.declared[0]
            trial.notes.add(Problem(call.line, f"{call.kind}: {NO_SHAPE}"))
        return trial, basis

    def on(self, shape: Shape) -> Trial:
        """The code may take its input with other axes than cnnviz's, and rearrange it first."""
        forms = [way[3] for way in self.ways] + [GREY] * (shape[0] == 1) + [ROW]
        if shape[1] == 1:
            sequences = [way[2] for way in self.ways] + [WORDS] * (shape[0] == 1)
            forms = sequences + forms if self.is_sequence else forms + sequences
        return _best(self._run(shape, axes) for axes in forms)

    def _run(self, shape: Shape, axes: Axes) -> Trial:
        layout = AxisOrder.as_row(shape) if axes == ROW else AxisOrder.of_shape(shape, axes)
        return run_trial(self.program, self.model, layout)

    def _on_sides(self, sides: Shape) -> Trial:
        if len(sides) == 1:
            return self._run((1, 1, *sides) if self.is_sequence else _picture_of(*sides), ROW)
        forms = [way[len(sides)] for way in self.ways]
        if len(sides) == 2:
            forms.insert(len(forms) if self.is_sequence else 0, GREY)
        return _best(self._run(AxisOrder.of_sides(sides, axes).shape, axes) for axes in forms)

    def _sides_given(self) -> Any:
        """By an Input, by an example that the model is tried on, or by a first reshape."""
        declared = self.first.declared and self.first.declared[1]
        sides = [declared] if isinstance(declared, int) else declared
        if not isinstance(sides, list | tuple):
            examples = self.program.found.examples
            sides = next((each for part, each in examples if self._is_like(part)), ())
        if len(sides) < 2:
            return self._first_reshape() or sides
        return sides if len(sides) <= 3 else ()

    def _is_like(self, part: Any) -> bool:
        """Whether it is this model, a copy of it, or another that is made in the same way."""
        return is_model(part) and _outline(part) == _outline(self.model)

    def _first_reshape(self) -> Any:
        """Such as x.view(-1, 1, 28, 28), for pictures that come as rows."""
        for tensor in self.first.tensors[1:]:
            call, step = tensor.call, tensor.signal.step
            if call.kind in ("view", "reshape", "Reshape", "Unflatten"):
                given = list(by_name(call).values()) if call.makes_layer else call.given[1:]
                sides = next((each for each in given if isinstance(each, list | tuple)), given)
                sides = sides if call.makes_layer else sides[1:]
                return sides if len(sides) in (2, 3) and all(map(_is_side, sides)) else None
            if step and not isinstance(step.layer, Rescale):
                break
        return None

    def _channels(self, sides: Any) -> int | None:
        if len(sides) > 1 and _is_side(given := sides[self.ways[0][len(sides)].index(0)]):
            return int(given)
        expected = self.opening.expects if self.opening else None
        return expected if _is_side(expected) and not self.is_row else None

    def _guess(self, channels: int | None) -> tuple[Trial, Basis]:
        measured, said = self._measured(), self._said(channels)
        trials: list[Trial] = []
        for shape in dict.fromkeys([*measured, *(said or self._usual(channels))]):
            trials.append(self._again(trials[0], shape) if trials else self.on(shape))
            # Some of what is not understood, such as a reshape, may be so at another size.
            is_settled = not trials[-1].faults or any(
                each.notes == trials[-1].notes for each in trials[:-1]
            )
            if is_settled and not trials[-1].misfits:
                break
        best = _best(trials)
        if said or (best.shape in measured and not best.misfits):
            return best, Basis.GIVEN
        if best.misfits and (unusual := self._smallest_that_fits(best)):
            unusual.notes.add(
                Problem(best.misfits[0].line, UNUSUAL.format(shape_text(unusual.shape)))
            )
            return unusual, Basis.SMALLEST
        return best, Basis.USUAL

    def _again(self, earlier: Trial, shape: Shape) -> Trial:
        """Which axes the code takes does not depend on their lengths."""
        layout = earlier.tensors[0].signal.layout
        forms = [axes for way in self.ways for axes in way.values()] + [GREY, WORDS]
        fitting = (a for a in forms if a != ROW and AxisOrder.of_shape(earlier.shape, a) == layout)
        axes = next(fitting, ROW)
        is_whole = AxisOrder.of_shape(shape, axes).size == math.prod(shape) or axes == ROW
        return self._run(shape, axes) if is_whole else self.on(shape)

    def _measured(self) -> list[Shape]:
        """Examples that its first layer is tried on, as is done to find the size of a later one."""
        return [
            self._on_sides(sides).shape
            for part, sides in self.program.found.examples[:4]
            if self.opening
            and self.opening.call in parts_of(part)
            and len(sides) <= 3
            and all(map(_is_side, sides))
        ]

    def _said(self, channels: int | None) -> list[Shape]:
        """By the script's transforms and data sets."""
        shapes = [] if self.is_sequence else picture_shapes(self.program.found.calls)
        return [
            (each, height, width)
            for known, height, width in shapes
            for each in ([channels] if channels else [known] if known else [3, 1])
        ]

    def _usual(self, channels: int | None) -> list[Shape]:
        """The shape that the code gives to its data, and then the usual ones."""
        if self.is_sequence:
            return [(channels or 1, 1, length) for length in USUAL_LENGTHS]
        shapes = []
        for call in self.program.found.calls:
            sides = next((each for each in call.given if isinstance(each, list | tuple)), call.args)
            is_for_pictures = len(sides) == 4 and all(map(_is_side, sides[1:]))
            if call.kind in ("view", "reshape") and is_for_pictures:
                shapes.append(AxisOrder.of_sides(tuple(sides[1:]), self.ways[0][3]).shape)
        shapes = [shape for shape in shapes if shape[0] <= MOST_CHANNELS][:1]
        sizes = USUAL if channels in (None, 1) else USUAL[1:]
        shapes += [(channels or usual, height, width) for usual, height, width in sizes]
        expected = self.opening.expects if self.opening else None
        return shapes + (
            [_picture_of(expected)] if expected and self.is_row and _is_side(expected) else []
        )

    def _smallest_that_fits(self, near: Trial) -> Trial | None:
        """The number that the first dense layer expects gives the size of the maps before it."""
        place = next(
            (n for n, step in enumerate(near.steps) if isinstance(step.layer, Flatten)), None
        )
        if place is None or not (maps := _maps_before(near, place)):
            return None
        expected = next((step.expects for step in near.steps[place:] if step.expects), 0)
        cells, left_over = divmod(expected, maps[0])
        if left_over or not cells:
            return None
        columns = max(side for side in range(1, math.isqrt(cells) + 1) if cells % side == 0)
        channels = near.shape[0]

        def smallest(axis: int, wanted: int) -> int:
            def is_enough(side: int) -> bool:
                trial = self._again(near, (channels, 1 if self.is_sequence else side, side))
                return _maps_before(trial, place)[axis:][:1] >= (wanted,)

            sides = range(1, limits.SIDE if self.is_sequence else LARGEST_GUESS)
            return 1 + bisect.bisect_left(sides, True, key=is_enough)

        if self.is_sequence:
            trial = self._again(near, (channels, 1, smallest(2, cells)))
        elif cells <= MOST_OBLONG * columns**2:
            trial = self._again(
                near, (channels, smallest(1, cells // columns), smallest(2, columns))
            )
        else:
            return None
        return None if trial.misfits else trial


def _outline(model: Model) -> list[str]:
    """Where and from what each of its parts is made."""
    return [
        repr(
            part.attributes if isinstance(part, Instance) else (part.line, getattr(part, "args", 0))
        )
        for part in parts_of(model)
    ]


def _maps_before(trial: Trial, place: int) -> Shape:
    """Empty if the layers before this place cannot work."""
    return trial.shapes.get(trial.steps[place].sources[0], ()) if place < len(trial.steps) else ()


def _picture_of(pixels: int) -> Shape:
    """The square picture that a row of this length is, if any."""
    squares = [(n, math.isqrt(pixels // n), math.isqrt(pixels // n)) for n in (1, 3)]
    return next((shape for shape in squares if math.prod(shape) == pixels), (1, 1, pixels))


def _best(trials: Iterable[Trial]) -> Trial:
    """The first with no fault, or else the one that blames the fewest lines."""
    tried = []
    for trial in trials:
        if not trial.faults:
            return trial
        tried.append(trial)
    return min(tried, key=lambda each: (len(each.steps) - len(each.shapes), each.faults))


def _is_side(value: Any) -> bool:
    return type(value) is int and 1 <= value <= limits.SIDE
