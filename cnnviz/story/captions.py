"""The words around a close-up."""

import math
from collections.abc import Iterator

from cnnviz.core.analysis.spots import segments
from cnnviz.core.arrays import Pair
from cnnviz.core.layers import Pad, Upsample
from cnnviz.core.layers.topic import Scene
from cnnviz.core.network import Network, Trace
from cnnviz.core.optimizers import BETAS, EPSILON, MOMENTUM
from cnnviz.core.preparation import medium_of
from cnnviz.core.update import Update
from cnnviz.core.window import Window
from cnnviz.story.channels import class_name, rgb_channels
from cnnviz.story.equations import shown_loss
from cnnviz.story.findings import relabelled
from cnnviz.story.frame import Frame
from cnnviz.story.numbers import number
from cnnviz.story.others import on_other_pictures
from cnnviz.story.records import window_of
from cnnviz.story.story import Story
from cnnviz.story.timeline import uses_of
from cnnviz.story.topics import TURNING, WITH_FILTER

QUESTIONS = {
    Scene.TURN: "another way to the same gradient",
    Scene.TURNED: "another way to the same gradient",
    Scene.USES: "what do all its uses add up to?",
    Scene.FROZEN: "which weights learn?",
    Scene.UPDATE: "which way does each number move?",
    Scene.RESULT: "did it help?",
}
MODES = {
    "zeros": "A margin of zeros is added around each map, so that a filter can reach its edges.",
    "reflect": "A margin is added around each map. It holds the map's mirror image, with the edge "
    "as the mirror.",
    "replicate": "A margin is added around each map. Its cells repeat the nearest edge cell.",
    "nearest": "The map is resized, and nothing is learned. A new cell copies the nearest old one.",
    "bilinear": "The map is resized, and nothing is learned. Each new cell blends the old ones "
    "around it, and a nearer one gets a larger share.",
}


def title(frame: Frame) -> str:
    segment = frame.segment
    return f"{segment.layer} · {segment.phase}" if segment.layer else segment.phase.capitalize()


def question(frame: Frame) -> str:
    """What this piece of the pass is for, in a beginner's words."""
    segment, role = frame.segment, frame.segment.tensor.role
    if segment.scene in QUESTIONS:
        return QUESTIONS[segment.scene]
    if role == "output":
        is_filter = segment.scene is Scene.WINDOW
        return "where does the filter find its pattern?" if is_filter else frame.record.layer.title
    if role == "loss":
        return "how wrong was the answer?"
    if segment.scene is Scene.FILTER_GRADIENT and not frame.record.layer.stamps:
        return f"how much does each weight of filter {frame.at[0]} matter?"
    if role == "param_grad":
        return f"how much does each {segment.tensor.key} matter?"
    if segment.scene is Scene.LOSS:
        return "which way should each output move?"
    return f"how much did each {'input' if role == 'input_grad' else 'output'} matter?"


def whereabouts(frame: Frame) -> str:
    """Such as: filter 0, row 20, column 10."""
    segment, at = frame.segment, frame.at
    axes: tuple[str, ...] = (
        ("channel", "row", "column")[: len(at)] if len(at) > 1 else ("unit",) * len(at)
    )
    if segment.stepped and segment.stepped.role in ("param", "param_grad"):
        axes = frame.record.layer.param_axes.get(segment.stepped.key, ("number",) * len(at))
    elif len(segment.topic.loops) == len(at) and (len(at) == 1 or segment.topic.steps == "output"):
        axes = segment.topic.loops
    places = zip(axes, at, segment.shape, strict=True)
    words = [f"{name} {place}" for name, place, side in places if name != "row" or side > 1]
    label = frame.trace.label
    if frame.story.is_supposed and segment.phase != "forward" and label is not None:
        words.append(f"supposing {called(frame.trace.network, label)}")
    return ", ".join(words)


def called(network: Network, unit: int) -> str:
    """A class within a sentence: an 8, or “tabby”."""
    name = class_name(network, unit)
    if len(name) == 1 and name.isdigit():
        return f"an {name}" if name == "8" else f"a {name}"
    return f"“{name}”"


def supposition(story: Story) -> str:
    """Why backward starts from a class that the network did not name. Empty if it does not."""
    trace = story.trace
    if story.is_supposed and trace.label is None:
        for classes in relabelled(trace):
            said, meant = (called(trace.network, unit) for unit in classes)
            return (
                f"Nobody has given the true boxes, so suppose that you meant {meant}, not {said}."
            )
    if not story.is_supposed or trace.label is None:
        return ""
    said, meant = (called(trace.network, unit) for unit in (trace.prediction, trace.label))
    return f"The network is already sure that this is {said}, so suppose you had meant {meant}."


def loss_text(trace: Trace) -> str:
    return shown_loss(trace).text


def sentence(frame: Frame) -> str:
    segment = frame.segment
    if segment.scene is Scene.RESULT:
        return _verdict(frame)
    own = _forward_sentence(frame) if segment.phase == "forward" else ""
    if (
        segment.tensor.role == "loss"
        and segments(frame.trace.network)
        and frame.trace.loss_name == "cross_entropy"
    ):
        own = (
            "Each pixel has a loss of its own, −ln p of its right class, and the loss is their "
            "mean. A rare class may weigh more in it, or it would be cheapest left out."
        )
    return " ".join([own or segment.topic.sentence, *_remarks(frame)])


def _forward_sentence(frame: Frame) -> str:
    """Where a layer's settings, or its place, allow a plainer sentence than its kind's."""
    record, scene = frame.record, frame.segment.scene
    if isinstance(record.layer, Pad | Upsample):
        return MODES[record.layer.mode]
    if scene is Scene.POOL and record.output.size >= record.input.size:
        return "Each window becomes one number. Every cell has a window, so the map is no smaller."
    if scene is Scene.WINDOW and rgb_channels(frame.trace.network, record.name):
        return (
            "The filter has a slice for each colour. Each slice is multiplied with its own window, "
            "and the three sums add up to one number."
        )
    return ""


def _remarks(frame: Frame) -> Iterator[str]:
    """On what is particular to this layer's settings."""
    segment = frame.segment
    if frame.is_one_use:
        count = len(uses_of(frame.trace, segment.layer))
        yield f"This is just one of {count} uses of these weights."
    if segment.scene in WITH_FILTER and segment.topic.steps == "output":
        seen, total = frame.channels, len(frame.record.input)
        if len(seen) == 1 < total:
            yield f"Filter {frame.at[0]} sees only channel {seen[0]}: a depthwise convolution."
        elif len(seen) < total:
            yield f"Filter {frame.at[0]} sees only its group, channels {seen[0]} to {seen[-1]}."
    if segment.phase != "forward" or not frame.record.layer.window(frame.record.input_shapes):
        return
    window = window_of(frame.record)
    is_left_over = any(a.left_over and a.length <= 128 for a in (window.rows, window.columns))
    if not frame.record.layer.stamps:
        yield from ["The hatched cells are left over: no whole window reaches them."] * is_left_over
    elif is_left_over:
        yield "The hatched cells are added to reach the wanted size: output padding."
    elif window.padded != frame.record.output.shape[1:]:
        yield "What lands outside the dashed line is cut off."


def hardly_changes_loss(update: Update) -> bool:
    """So little that float32 rounding may decide whether it rises or falls."""
    assert update.before.loss is not None and update.after.loss is not None
    return math.isclose(update.before.loss, update.after.loss, rel_tol=1e-4)


def _verdict(frame: Frame) -> str:
    update, noun = frame.story.update, medium_of(frame.trace.network.preparation)
    if hardly_changes_loss(update):
        return "The loss has hardly changed: rate × gradient is too small to make a difference."
    others = on_other_pictures(update)
    if update.lowers_loss and others and others.harmed:
        if frame.story.optimizer.rate is None:
            return (
                f"This {noun}'s loss is lower, but other {noun}s now go wrong. That is why "
                f"training takes small steps, on many {noun}s at once."
            )
        return f"This {noun}'s loss is lower, but the step overshot: other {noun}s now go wrong."
    if update.lowers_loss and update.rate > 10 and frame.story.is_sure:
        return "The loss is lower, but it took a huge rate, as the gradients are nearly zero."
    if update.lowers_loss:
        return f"The same {noun}, through the new weights: the loss is lower. That is learning."
    if update.old_memory.steps and update.memory.optimizer != "sgd":
        return "The loss went up: the rate is too large, or earlier steps carried it too far."
    return "The loss went up: the step overshot. Gradients only hold nearby, so lower the rate."


def code_note(frame: Frame) -> str:
    """Says so where the code on show is not what ran."""
    segment = frame.segment
    if segment.scene in TURNING:
        return "The pass itself stamps. This is the second way, run for this view to compare them."
    if segment.scene is Scene.FROZEN:
        return "Training works out gradients for just the layers that this function finds."
    is_a_sum = (
        segment.scene in (Scene.USES, Scene.RUNNING_TOTAL) or segment.tensor.role == "output_grad"
    )
    if segment.phase not in ("forward", "backward") or is_a_sum:
        return ""
    if frame.record.tuned:
        return (
            "This code defines the result. The network is too large to wait for it, so the same "
            "arithmetic ran on vectors of numbers, in float32."
        )
    return frame.record.layer.code_note(frame.record)


def symbols(frame: Frame) -> str:
    """What the letters in the formula stand for, and what they are in this step."""
    segment = frame.segment
    if segment.phase == "update":
        return _update_symbols(frame)
    if segment.phase == "loss" and frame.trace.loss_name == "detection":
        return (
            "L is the loss over n cells, p a probability and t a target; y is an output, of which "
            "k counts the box's four; and b is 1 in a cell that should see a thing, or else 0."
        )
    if segment.scene is Scene.LOSS:
        return "L is the loss, t the target, p a probability, x a score and y an output."
    if segment.scene is Scene.FROZEN:
        return "w is a frozen weight. The update leaves it as it is."
    if segment.scene is Scene.USES:
        return "w is a shared weight, w⁽ⁿ⁾ the same weight as use n sees it, and L the loss."
    if segment.tensor.role == "output_grad":
        return "y is this output, x the same numbers as the input of reader n, and L the loss."
    record = frame.record
    window = record.layer.window(record.input_shapes)
    # The turned filter's formula counts the input's own cells. The others count padding too.
    has_padding = window and window.padded != (window.rows.length, window.columns.length)
    source = "padded input" if has_padding and segment.scene not in TURNING else "input"
    clauses = [f"x is the {source} and y the output"]
    if has_padding and record.layer.stamps:
        clauses = ["x is the input and y the output before its padding is cut off"]
    if segment.phase == "backward":
        clauses.append("∂L/∂x is how fast the loss L rises with x")
    if "bias" in record.params:
        clauses.append("w is a weight and b a bias")
    elif record.params:
        clauses.append("w is a weight, and there is no bias b")
    sentences = ["; ".join(clauses) + ".", record.layer.letters()]
    if window:
        sentences.append(_window_symbols(frame, window))
    return " ".join(sentence for sentence in sentences if sentence)


def _window_symbols(frame: Frame, window: Window) -> str:
    clauses = ["k counts channels, f filters, and i and j the window's rows and columns"]
    if not frame.record.params:
        clauses = ["k counts channels, and i and j the window's rows and columns"]
    if frame.at:
        is_filter = frame.record.layer.has_filters and frame.segment.topic.steps == "output"
        first = "f" if is_filter else "k"
        map, row, column = frame.at
        clauses.insert(0, f"Here {first} = {map}, row r = {row} and column c = {column}")
    if frame.segment.scene in TURNING:
        clauses.append("g is the padded gradient, and the filter is H × W")
    stride, dilation = _per_axis(window.stride), _per_axis(window.dilation)
    return f"{'; '.join(clauses)}. Stride s = {stride}, dilation d = {dilation}."


def _per_axis(pair: Pair) -> str:
    down, across = pair
    return str(down) if down == across else f"{down} down and {across} across"


def _update_symbols(frame: Frame) -> str:
    text = "w is a weight, L the loss, and ∂L/∂w the gradient: how fast L rises with w."
    optimizer = frame.story.optimizer.name
    if frame.segment.scene is Scene.RESULT or optimizer == "sgd":
        return text
    if optimizer == "momentum":
        return f"{text} v is the velocity, and μ is {MOMENTUM}."
    return (
        f"w is a weight and g its gradient; m and v are the running means of g and g². β₁ is "
        f"{BETAS[0]}, β₂ is {BETAS[1]} and ε is {number(EPSILON, 2)}. This is step "
        f"t = {frame.story.update.memory.steps}; dividing by 1 − βᵗ makes up for starting at 0."
    )
