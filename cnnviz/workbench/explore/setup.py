"""Everything that decides the numbers of a pass, and the pass that follows from it."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal

import numpy as np
from PIL.Image import Image

from cnnviz.core import edits, passes
from cnnviz.core.analysis.bottleneck import is_autoencoder, with_code_shifted
from cnnviz.core.analysis.spots import detects, has_spots, supposed_boxes
from cnnviz.core.arrays import Array, Index, frozen, shape_text
from cnnviz.core.edits import Distortion
from cnnviz.core.network import Network, Trace
from cnnviz.core.optimizers import Optimizer
from cnnviz.core.preparation import medium_of
from cnnviz.core.terms import PICTURE, TARGET, ArrayRef, Cell
from cnnviz.core.update import OptimizerState
from cnnviz.errors import UserError
from cnnviz.files.prepare import Adjustments, Input, Prepared, prepare_input, scaled
from cnnviz.files.prepare.regions import WHOLE, Region
from cnnviz.files.prepare.strokes import Strokes, pad_of
from cnnviz.files.samples import Sample
from cnnviz.story.story import Story, is_sure_of, runner_up
from cnnviz.story.timeline import Phase
from cnnviz.workbench.explore.truth import Pose, Truth

if TYPE_CHECKING:
    from cnnviz.workbench.explore.sandbox import Sandbox, TypedNumbers

# An array is an input that is already prepared.
Source = Input | Array
# A class, or true boxes or a true mask.
Label = int | Array | None
Overwrite = Literal["random weights", "classic filter", "update"]
# The tuned kernels go forward and backward through so many multiplications in about 5 ms.
QUICK = 60_000_000
# By medium: what to say when there is no input yet, and when it has nothing in it.
NO_INPUT = {
    "picture": "Draw on the pad, open a picture or pick a sample.",
    "sound": "Record a word, open a sound or pick a sample.",
    "text": "Type a sentence, open a text or pick a sample.",
}
BLANK = {
    "picture": "This picture is blank: there is nothing to classify.",
    "sound": "This sound is silent: there is nothing to classify.",
    "text": "This text has no words yet.",
}


@dataclass(frozen=True, eq=False)
class Setup:
    """A network, an input and every choice about the pass. Undo is a list of these."""

    network: Network
    source: Source = ()
    # A sample's id or a file's name. Empty for what the user drew, typed or recorded.
    source_name: str = ""
    adjustments: Adjustments = field(default_factory=Adjustments)
    distortion: Distortion = field(default_factory=Distortion)
    # Pixels set by hand, after everything else.
    pixels: tuple[tuple[Index, float], ...] = ()
    # What has been added to each of the numbers in an autoencoder's middle, by dragging them.
    code_shifts: tuple[tuple[int, float], ...] = ()
    # None: take the network's own answer as the right one.
    label: int | None = None
    # The user chose that label. Otherwise it came with a sample.
    label_is_chosen: bool = False
    # In place of a label, for a network that finds boxes or masks.
    truth: Truth | None = None
    # Keep backward worth watching: unless a label is chosen, go back from the runner-up where the
    # network is sure, and pick no rate over 1. Lessons quote their numbers, and so do without it.
    teaches: bool = False
    # Channels that are switched off, each as a layer with weights and a channel of it.
    off: frozenset[tuple[str, int]] = frozenset()
    optimizer: Optimizer = field(default_factory=Optimizer)
    optimizer_state: OptimizerState | None = None
    # None: dropout is off, as in testing.
    dropout_seed: int | None = None
    # The weights differ from those that were opened.
    edited: bool = False
    sandbox: "Sandbox | None" = None
    # In the sandbox, cells of the target, or of the gradient that backward starts from, as typed.
    given: tuple[tuple[Cell, float], ...] = ()
    # What was typed into the sandbox at other settings, and comes back with those.
    typed_earlier: "TypedNumbers | None" = None
    # The same for as long as each edit builds on the weights before it.
    origin: object = field(default_factory=object)
    # What last wrote many weights at once, unless one has been typed since.
    overwritten_by: Overwrite | None = None
    # A lesson ends the timeline with its own topic.
    last_phase: Phase = "update"

    @cached_property
    def live_network(self) -> Network:
        """The network that runs: with its switched-off channels at 0, and its code shifted."""
        network = edits.with_channels_off(self.network, sorted(self.off))
        return with_code_shifted(network, dict(self.code_shifts))

    @property
    def kind(self) -> object:
        """What the window's pages and buttons depend on. Drawing and editing leave it equal."""
        network = self.network
        purpose = network.preparation, network.classes, network.stated_task
        return network.architecture, purpose, self.sandbox

    @property
    def strokes(self) -> Strokes | None:
        return self.source if isinstance(self.source, tuple) else None

    @property
    def has_own_input(self) -> bool:
        """The user drew, typed or recorded it."""
        is_made = not isinstance(self.source, np.ndarray | Image) and bool(self.source)
        return is_made and not self.source_name

    @property
    def has_work(self) -> bool:
        """Whether the user made any of it."""
        return bool(self.edited or self.off or self.pixels or self.given or self.has_own_input)

    @property
    def given_array(self) -> ArrayRef | None:
        """What can be typed in the sandbox, besides pixels and weights."""
        if self.sandbox is None or self.sandbox.loss == "cross_entropy":
            return None
        last = self.network.architecture.last.name
        return TARGET if self.sandbox.loss else ArrayRef(last, "output_grad")

    def can_set(self, cell: Cell) -> bool:
        return cell.tensor in (PICTURE, self.given_array) or cell.tensor.role == "param"

    @property
    def is_heavy(self) -> bool:
        """Whether a pass may take too long to run between two frames."""
        return self.network.architecture.is_large

    @property
    def is_quick(self) -> bool:
        """Whether, though heavy, it follows the pen once its kernels are compiled."""
        architecture = self.network.architecture
        work = architecture.multiplications + 50 * architecture.parameters
        return detects(self.network) and work < QUICK

    @property
    def pose(self) -> Pose:
        crop, rotate, move = self.adjustments.crop, self.adjustments.rotate, self.distortion
        return crop, rotate % 360, move.right, move.down, move.turn, move.scale

    def true_label(self, region: Region) -> Array | None:
        """The true boxes or mask, for an input that shows this region."""
        if self.truth is None or self.truth.pose != self.pose:
            return None
        return self.truth.label_for(region, self.network.architecture.last.shape)

    def with_source(self, source: Source, name: str = "", label: Label = None) -> "Setup":
        """A new input, without the changes that were made to the old one."""
        return replace(
            self,
            source=source,
            source_name=name,
            label=None if isinstance(label, np.ndarray) else label,
            truth=Truth(label) if isinstance(label, np.ndarray) else None,
            label_is_chosen=False,
            adjustments=Adjustments(tidy=self.adjustments.tidy),
            distortion=Distortion(),
            pixels=(),
            code_shifts=(),
        )

    def with_sample(self, sample: Sample) -> "Setup":
        return self.with_source(sample.source, sample.id, label_of(sample, self.network))

    def with_network(self, network: Network) -> "Setup":
        """Another network on the same input, as far as that makes sense for it."""
        old = self.network
        same_input = (old.input_shape, old.preparation) == (
            network.input_shape,
            network.preparation,
        )
        fresh = Setup(network, optimizer=Optimizer(self.optimizer.name), teaches=self.teaches)
        if medium_of(old.preparation) != medium_of(network.preparation):
            return fresh
        if (self.sandbox or isinstance(self.source, np.ndarray)) and not same_input:
            return fresh
        if self.strokes and not _suits_drawing(network, old):
            return fresh
        is_alike = type(old.task) is type(network.task) and old.class_names == network.class_names
        return replace(
            fresh,
            truth=self.truth if is_alike else None,
            source=self.source,
            source_name=self.source_name,
            adjustments=self.adjustments if same_input else Adjustments(),
            distortion=self.distortion if same_input else Distortion(),
            pixels=self.pixels if same_input else (),
            label=self.label if is_alike else None,
            label_is_chosen=self.label_is_chosen and is_alike,
        )

    def with_weights(self, network: Network, by: Overwrite | None = None) -> "Setup":
        """The user has typed a weight, or has had many written over `by` a command.

        That would wipe out what was typed, so the new weights are of a new origin. The same
        command again goes on from there: ten updates in a row are one piece of work.
        """
        origin = self.origin if by in (None, self.overwritten_by) else object()
        return replace(self, network=network, edited=True, origin=origin, overwritten_by=by)

    def prepares_like(self, other: "Setup") -> bool:
        mine, theirs = (
            (setup.adjustments, setup.network.input_shape, setup.network.preparation)
            for setup in (self, other)
        )
        return self.source is other.source and mine == theirs


@dataclass(frozen=True, eq=False)
class Outcome:
    """What running a setup gave: its pass, or the reason why there is none."""

    setup: Setup
    prepared: Prepared | None = None
    # None if there is nothing to show; then `problem` says why.
    story: Story | None = None
    problem: str = ""


def label_of(sample: Sample, network: Network) -> Label:
    return sample.marks_for(network) if has_spots(network) else sample.label_for(network)


def _suits_drawing(network: Network, drawn_for: Network) -> bool:
    """A wide drawing does not fit the square pad, and no drawing is an aerial picture."""
    if network.preparation and network.preparation.scale:
        return False
    return pad_of(drawn_for.preparation) in (WHOLE, pad_of(network.preparation))


def run(setup: Setup, earlier: Outcome | None = None) -> Outcome:
    """The pass for a setup. An earlier outcome's prepared input is reused where it can be."""
    medium = medium_of(setup.network.preparation)
    if medium != "picture" and setup.strokes == ():
        return Outcome(setup, problem=NO_INPUT[medium])
    try:
        if earlier and earlier.prepared and setup.prepares_like(earlier.setup):
            prepared = earlier.prepared
        else:
            prepared = prepared_input(setup)
    except UserError as error:
        return Outcome(setup, problem=str(error))
    if prepared.blank:
        problem = (BLANK if setup.strokes is None else NO_INPUT)[medium]
        return Outcome(setup, prepared, problem=problem)
    truth = setup.true_label(prepared.region)
    try:
        trace, is_supposed = _trace(setup, _poked(setup, prepared.x), truth)
    except UserError as error:  # An embedding, for one, takes only whole numbers.
        return Outcome(setup, prepared, problem=str(error))
    if trace.overflowed:
        problem = f"The numbers in {trace.overflowed} are too large for float32. Try Undo."
        return Outcome(setup, prepared, problem=problem)
    story = Story(
        trace,
        setup.optimizer,
        setup.optimizer_state,
        setup.last_phase,
        setup.teaches,
        is_supposed,
        aims_at_itself=has_spots(setup.network) and truth is None and not is_supposed,
    )
    return Outcome(setup, prepared, story)


def input_range(network: Network, x: Array) -> tuple[Array, Array, Array]:
    """For each channel: blank ground, the lowest value and the highest."""
    ones = np.ones((len(x), 1, 1))
    preparation = network.preparation
    if preparation is None:
        return 0 * ones, min(0, x.min()) * ones, max(1, x.max()) * ones
    ends = scaled(0 * ones, preparation), scaled(ones, preparation)
    is_dark = preparation.tidy or preparation.dark_ground or preparation.sound
    ground = ends[0] if is_dark else (ends[0] + ends[1]) / 2
    return ground, np.minimum(*ends), np.maximum(*ends)


@lru_cache(maxsize=1)
def given_gradient(shape: tuple[int, ...]) -> Array:
    """Small whole numbers to go backward from, for a network that has no loss."""
    return frozen(np.random.default_rng(3).choice([-2, -1, 0, 1, 1, 2], shape))


def prepared_input(setup: Setup) -> Prepared:
    source, network = setup.source, setup.network
    if isinstance(source, np.ndarray):
        x = passes.checked(source, network.input_shape, "input")
        return Prepared(x, False, (), f"{shape_text(x.shape[1:])} numbers, as given")
    if network.preparation is None:
        raise UserError(
            f"{network.name} does not say how pictures were scaled for it. "
            "Set that under Network ▸ Input and classes."
        )
    return prepare_input(source, network, setup.adjustments)


def _poked(setup: Setup, x: Array) -> Array:
    if setup.distortion != Distortion():
        x = edits.distorted(x, setup.distortion, *input_range(setup.network, x))
    for at, value in setup.pixels:
        x = edits.with_cell(x, at, value)
    return frozen(x)


def _trace(setup: Setup, x: Array, truth: Array | None) -> tuple[Trace, bool]:
    """The pass, and whether its label is only supposed."""
    network = setup.live_network
    forward = network.forward(x, setup.dropout_seed)
    if setup.sandbox:
        return _sandbox_pass(setup, forward), False
    if is_autoencoder(network):
        return passes.backward(passes.with_loss(forward, "squared_error", None, x)), False
    if has_spots(network) and not forward.overflowed:
        return _spots_pass(setup, forward, truth)
    if network.architecture.class_count is None:
        last = network.architecture.last
        return passes.backward_from(forward, last.name, given_gradient(last.shape)), False
    label = forward.prediction if setup.label is None else setup.label
    is_supposed = setup.teaches and not setup.label_is_chosen and is_sure_of(forward, label)
    label = runner_up(forward) if is_supposed else label
    return passes.backward(passes.with_loss(forward, network.loss, label, None)), is_supposed


def _spots_pass(setup: Setup, forward: Trace, truth: Array | None) -> tuple[Trace, bool]:
    """A mask's own doubts are worth watching, but a detector has next to none."""
    network, label = forward.network, truth
    can_suppose = setup.teaches and detects(network) and network.class_count > 1
    is_supposed = truth is None and can_suppose and len(forward.answer) > 0
    if truth is None:
        label = supposed_boxes(forward) if is_supposed else forward.answer
    judged = passes.with_loss(
        forward, network.task.loss_for(network.loss), label, None, network.task
    )
    return passes.backward(judged), is_supposed


def _sandbox_pass(setup: Setup, forward: Trace) -> Trace:
    """Backward from the right answer, from a target, or with no loss from a given gradient."""
    last, tensor = forward.architecture.last, setup.given_array
    if tensor is None:
        return passes.backward(passes.with_loss(forward, "cross_entropy", setup.label or 0, None))
    given = given_gradient(last.shape).astype(np.float32)
    if tensor == TARGET:
        given = np.eye(1, given.size, dtype=np.float32).reshape(last.shape)
    for cell, value in setup.given:
        fits = len(cell.at) == given.ndim and all(np.less(cell.at, given.shape))
        if cell.tensor == tensor and fits:
            given[cell.at] = value
    if tensor == TARGET:
        return passes.backward(passes.with_loss(forward, "squared_error", None, given))
    return passes.backward_from(forward, last.name, given)
