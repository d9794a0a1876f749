"""Changes to what is on the bench. Clicks and lessons both go through these."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from urllib.parse import quote

import msgspec
import numpy as np

from cnnviz.core import edits
from cnnviz.core.analysis.bottleneck import bottleneck, can_shift, with_code_shifted
from cnnviz.core.analysis.spots import has_spots
from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array
from cnnviz.core.conventions import as_two_classes
from cnnviz.core.data import checksums
from cnnviz.core.network import Network
from cnnviz.core.terms import PICTURE, ArrayRef, Cell
from cnnviz.errors import UserError
from cnnviz.files.prepare.strokes import Strokes
from cnnviz.files.samples import Sample, sample, samples_for
from cnnviz.workbench.explore.bench import Place, Workbench
from cnnviz.workbench.explore.sandbox import CONV, WHOLE_CHAIN, Sandbox, sandbox_setup
from cnnviz.workbench.explore.setup import Label, Setup, Source, label_of
from cnnviz.workbench.explore.spot_commands import with_aim_kept


def first_setup(network: Network, teaches: bool = False) -> Setup:
    """A network with a sample that suits it, as nothing should open on an empty screen.

    One that teaches has a digit of which `digits` is unsure. Lessons quote the neat 3.
    """
    samples = samples_for(network)
    wanted = ("mnist-test-18", "drawn-3") if teaches and network.class_count else ("drawn-3",)
    first = next((each for id in wanted for each in samples if each.id == id), samples[0])
    return Setup(network, teaches=teaches).with_sample(first)


def open_network(bench: Workbench, network: Network) -> None:
    """The user's own picture stays. A sample or a drawing stays only if it suits the network."""
    setup = replace(bench.setup.with_network(network), teaches=bench.teaches)
    was, now = ({s.id for s in samples_for(n)} for n in (bench.setup.network, network))
    to_photos = (
        network.training and network.input_shape[0] == 3 != bench.setup.network.input_shape[0]
    )
    is_drawn = isinstance(setup.source, tuple)
    if setup.source_name in was - now or (is_drawn and (to_photos or not setup.source)):
        setup = replace(first_setup(network, bench.teaches), optimizer=setup.optimizer)
    elif setup.source_name in now and setup.truth is None and has_spots(network):
        setup = replace(setup, truth=setup.with_sample(sample(setup.source_name)).truth)
    bench.put(f"Open {network.name}", setup, at="forward")


def choose_label(bench: Workbench, label: int | None) -> None:
    """The right answer, or with None, no choice."""
    teaches = bench.setup.teaches or (label is None and bench.teaches)
    bench.change("Right answer", label=label, label_is_chosen=label is not None, teaches=teaches)


def read_as_two_classes(bench: Workbench) -> None:
    open_network(bench, as_two_classes(bench.setup.network))


def open_input(bench: Workbench, source: Source, name: str, label: Label = None) -> None:
    """With no name, it is the user's own recording."""
    if (sandbox := bench.setup.sandbox) and not sandbox.photo:
        open_sandbox(bench, msgspec.structs.replace(sandbox, photo="cat", height=64, width=64))
    label = bench.setup.label if sandbox else label
    setup = replace(bench.setup.with_source(source, name, label), teaches=bench.teaches)
    bench.put(f"Open {name}" if name else "Record", setup, at=_same_topic(bench))


def open_sample(bench: Workbench, sample: Sample) -> None:
    open_input(bench, sample.source, sample.id, label_of(sample, bench.setup.network))


def open_sandbox(bench: Workbench, sandbox: Sandbox, gesture: object = None) -> None:
    at = _same_topic(bench) if bench.setup.sandbox else "forward"
    bench.put("Change the sandbox", sandbox_setup(sandbox, bench.setup), gesture, at)


def return_to_sandbox(bench: Workbench) -> None:
    """As it was left, or the first time, with every part."""
    if not bench.setup.sandbox:
        bench.put(
            "Open the sandbox", bench.last_sandbox or sandbox_setup(WHOLE_CHAIN), at="forward"
        )


def paste_whole_grid(bench: Workbench, start: Cell, block: Array) -> bool:
    """In the sandbox, the input or the filters take the size of a block that is pasted over them.

    False if it is pasted within the grid instead, or the network cannot have that size.
    """
    sandbox, (rows, columns) = bench.setup.sandbox, block.shape
    is_filter = start.tensor == ArrayRef(CONV, "param", "weight") and rows == columns
    if not (sandbox and (start.tensor == PICTURE or is_filter)) or 1 in block.shape:
        return False
    sizes = {"size": rows} if is_filter else {"height": rows, "width": columns}
    is_larger = any(side > getattr(sandbox, name) for name, side in sizes.items())
    if any(start.at[-2:]) and not is_larger:
        return False
    try:
        resized = msgspec.convert(msgspec.to_builtins(sandbox) | sizes, Sandbox)
        setup = sandbox_setup(resized, bench.setup)
    except (msgspec.ValidationError, UserError):
        return False
    cells = {Cell(start.tensor, (*start.at[:-2], *at)): float(n) for at, n in np.ndenumerate(block)}
    pasted, gesture = _with_numbers(setup, cells), object()
    bench.put("Paste numbers", setup, gesture, _same_topic(bench))
    bench.put("Paste numbers", pasted, gesture)
    return True


def draw(bench: Workbench, strokes: Strokes, gesture: object = None) -> None:
    """The strokes are all that is on the pad. A new drawing forgets the old right answer."""
    setup = bench.setup
    if setup.source_name or setup.strokes is None or not strokes:
        setup = setup.with_source(())
    topic = _same_topic(bench)
    at = topic if topic.startswith("forward") else "forward"
    setup = replace(
        setup, source=strokes, truth=None, pixels=(), code_shifts=(), teaches=bench.teaches
    )
    bench.put("Draw" if strokes else "Clear", setup, gesture, at)


def write(bench: Workbench, text: str, gesture: object = None) -> None:
    """The text is all that is in the box. Changing it forgets the old right answer."""
    setup = replace(bench.setup.with_source(text or ()), teaches=bench.teaches)
    topic = _same_topic(bench)
    bench.put("Type", setup, gesture, topic if topic.startswith("forward") else "forward")


def drag_code(bench: Workbench, unit: int, value: float, gesture: object = None) -> None:
    """Make one of the numbers in an autoencoder's middle this value, until the input changes."""
    middle = bottleneck(bench.setup.network)
    if not (bench.story and middle and can_shift(middle)):
        raise UserError("This network has no numbers in its middle to drag.")
    shifts = dict(bench.setup.code_shifts)
    shifts[unit] = (
        shifts.get(unit, 0) + value - float(bench.story.trace[middle.name].output.flat[unit])
    )
    bench.change(f"Drag {middle.name}[{unit}]", gesture, code_shifts=tuple(shifts.items()))


def erased(strokes: Strokes, centre: Array, radius: float) -> Strokes:
    """What is left of the strokes outside a circle. They stay vectors, so tidying still works."""
    kept = []
    for stroke in strokes:
        along = np.append(0, np.hypot(*np.diff(stroke, axis=0).T).cumsum())
        marks = np.linspace(0, along[-1], int(along[-1] / 0.01) + 2)
        points = np.stack([np.interp(marks, along, axis) for axis in stroke.T], axis=1)
        outside = np.flatnonzero(np.hypot(*(points - centre).T) > radius)
        if len(outside) == len(points):
            kept.append(stroke)
        elif len(outside):
            kept += np.split(points[outside], np.flatnonzero(np.diff(outside) > 1) + 1)
    return tuple(kept)


def set_number(bench: Workbench, cell: Cell, value: float, gesture: object = None) -> None:
    """A weight, a bias, a pixel, or in the sandbox a cell of the target."""
    bench.put(f"Set {cell}", _with_numbers(bench.setup, {cell: value}), gesture)


def set_numbers(bench: Workbench, values: Mapping[Cell, float]) -> None:
    """As one change, and either all of them or none."""
    title = f"Set {next(iter(values))}" if len(values) == 1 else "Paste numbers"
    bench.put(title, _with_numbers(bench.setup, values))


def _with_numbers(setup: Setup, values: Mapping[Cell, float]) -> Setup:
    pixels, given = dict(setup.pixels), dict(setup.given)
    for cell, value in values.items():
        if not setup.can_set(cell):
            raise UserError(
                f"{cell} is worked out, so it cannot be set. Change a weight or a pixel."
            )
        edits.require_float32(value)
        if cell.tensor == PICTURE:
            pixels[cell.at] = value
        elif cell.tensor == setup.given_array:
            given[cell] = value
        else:
            setup = _with_weight(setup, cell, value)
    return replace(setup, pixels=tuple(pixels.items()), given=tuple(given.items()))


def _with_weight(setup: Setup, cell: Cell, value: float) -> Setup:
    """Its channel comes on again, if it was switched off."""
    network = edits.with_weight(setup.network, cell, value)
    architecture = setup.network.architecture
    channel = channel_of(architecture, cell)
    off = setup.off - {(layer, channel) for layer in architecture.uses(cell.tensor.layer)}
    return replace(setup.with_weights(network), off=off)


def channel_of(architecture: Architecture, cell: Cell) -> int:
    """The channel of its layer's output that a value is in, or that a weight helps to make."""
    layer, role, key = cell.tensor
    node = architecture[layer]
    if role not in ("param", "param_grad") or key not in node.learned:
        return cell.at[0]

    def is_made_by_it(channel: int) -> bool:
        part = node.layer.channel_params(channel, node.input_shapes)[key]
        return all(
            at in range(side)[wanted] if isinstance(wanted, slice) else at == wanted
            for at, side, wanted in zip(cell.at, node.param_shapes[key], part, strict=False)
        )

    # It is nearly always the first index, but not in a transposed convolution or an embedding.
    channels = range(node.shape[0])
    return next(filter(is_made_by_it, chain(channels[cell.at[0] :], channels)))


def use_classic_filter(bench: Workbench, layer: str, filter: int, name: str) -> None:
    network = edits.with_classic_filter(bench.setup.network, layer, filter, name)
    setup = bench.setup.with_weights(network, by="classic filter")
    bench.put(name, replace(setup, off=setup.off - {(layer, filter)}))


def switch_channel(bench: Workbench, layer: str, channel: int, on: bool) -> None:
    makers = edits.channel_makers(bench.setup.network.architecture, layer, channel)
    if not makers:
        raise UserError(f"No weights make {layer}'s channels, so they cannot be switched off.")
    off = bench.setup.off - makers if on else bench.setup.off | makers
    bench.change(f"Switch {layer} {channel} {'on' if on else 'off'}", off=off)


def is_off(setup: Setup, layer: str, channel: int) -> bool:
    makers = edits.channel_makers(setup.network.architecture, layer, channel)
    return bool(makers) and makers <= setup.off


def open_adversarial(bench: Workbench, x: Array, target: int | None) -> None:
    """With the target as the right answer, backward shows the gradient that the steps follow."""
    setup = bench.setup.with_source(x, "an adversarial example", target)
    setup = replace(setup, label_is_chosen=target is not None)
    bench.look(mode="arithmetic")
    first = quote(setup.network.layers[0].name, safe="")
    bench.put("Open the changed picture", setup, at=f"forward/{first}")


def randomise(bench: Workbench) -> None:
    """The old weights seed the new: others each time, but in the same order in every run."""
    old = bench.setup.network
    arrays = [values for params in old.params.values() for values in params.values()]
    network = old.with_random_weights(seed=int(checksums(arrays).sum()))
    label = bench.setup.label
    if (story := bench.story) is not None:
        label = story.trace.prediction if story.is_supposed else story.trace.label
    setup = with_aim_kept(bench).with_weights(network, by="random weights")
    bench.put("Random weights", replace(setup, label=label, optimizer_state=None))


def keep_update(bench: Workbench, at: str | None = None) -> None:
    """Adopt the new weights. The pass then shows the next step."""
    if not (bench.story and bench.story.timeline.find("update")):
        return
    setup, update = with_aim_kept(bench), bench.story.update
    if update.after.overflowed:
        raise UserError("That step makes the numbers too large for float32. Lower the rate.")
    network = with_code_shifted(update.network, {unit: -by for unit, by in setup.code_shifts})
    off = set(setup.off)
    for layer, channel in setup.off:
        old, new = setup.network.params[layer], network.params[layer]
        node = network.architecture[layer]
        parts = node.layer.channel_params(channel, node.input_shapes).items()
        if any(new[key][part].any() for key, part in parts):
            off.remove((layer, channel))  # The step has moved it from 0, so it is on again.
            continue
        # It keeps its old weights for when it is switched on.
        restored = {key: edits.with_cell(new[key], part, old[key][part]) for key, part in parts}
        network = network.with_params({layer: restored})
    label = bench.story.trace.label
    kept = replace(
        setup.with_weights(network, by="update"), optimizer_state=update.memory, label=label
    )
    bench.put("Update", replace(kept, off=frozenset(off), label_is_chosen=True), at=at)


def _same_topic(bench: Workbench) -> str:
    """The present segment's address, with no step: a new input has its own lively places."""
    frame = bench.frame
    if bench.place.address == Place().address:
        return bench.place.address  # Nobody has stepped yet.
    return frame.story.timeline.segment_address(frame.segment) if frame else bench.place.address
