"""The words around a close-up."""

from cnnviz.core.arrays import shape_text
from cnnviz.core.trace import Trace
from cnnviz.story.numbers import significant
from cnnviz.story.others import on_other_pictures
from cnnviz.story.story import Frame


def title(frame: Frame) -> str:
    segment = frame.segment
    return f"{segment.layer} · {segment.phase}" if segment.layer else segment.phase.capitalize()


def whereabouts(frame: Frame) -> str:
    """Such as: filter 0, row 20, column 10."""
    segment, at = frame.segment, frame.at
    if segment.phase == "update":
        names = {1: ("number",), 2: ("unit", "input"), 4: ("filter", "channel", "row", "column")}
        axes = names.get(len(at), ())
    elif len(segment.topic.loops) == len(at):
        axes = segment.topic.loops
    else:
        axes = ("channel", "row", "column")[: len(at)]
    return ", ".join(f"{name} {axis}" for name, axis in zip(axes, at, strict=True))


def status(frame: Frame) -> str:
    segment, loss = frame.segment, frame.trace.loss
    parts = [segment.layer] if segment.layer else []
    if segment.phase != "forward" and loss is not None:
        parts.insert(0, f"loss {loss_text(frame.trace)}")
    if segment.steps > 1:
        parts.append(f"step {frame.step + 1:,} of {segment.steps:,}")
    return " · ".join(parts)


def loss_text(trace: Trace) -> str:
    """Cross-entropy is never 0, though it can be too small for a float."""
    if trace.loss == 0 and trace.loss_name == "cross_entropy":
        return "<1e−300"
    return significant(trace.loss or 0)


def sentence(frame: Frame) -> str:
    segment = frame.segment
    if segment.part == "result":
        return _verdict(frame)
    text = segment.topic.sentence
    if segment.phase == "forward":
        window = frame.record.layer.window(frame.record.input_shapes)
        if window and any(a.left_over and a.length <= 128 for a in (window.rows, window.columns)):
            text += " The hatched cells are left over: no whole window reaches them."
    return text


def _verdict(frame: Frame) -> str:
    update = frame.story.update
    others = on_other_pictures(update)
    if update.lowers_loss and others and others.harmed:
        return "This picture's loss is lower, but the step overshot: other pictures now go wrong."
    if update.lowers_loss and update.rate > 10 and frame.story.is_sure:
        return "The loss is lower, but it took a huge rate, as the gradients are nearly zero."
    if update.lowers_loss:
        return "The same picture, through the new weights: the loss is lower. That is learning."
    if update.after.loss == update.before.loss:
        return "The loss has not changed: the gradients are too small to move any weight."
    if update.old_memory.steps and update.memory.optimizer != "sgd":
        return "The loss went up: the rate is too large, or earlier steps carried it too far."
    return "The loss went up: the step overshot. Gradients only hold nearby, so lower the rate."


def symbols(frame: Frame) -> str:
    """What the letters in the formula stand for, and what they are in this step."""
    segment = frame.segment
    if segment.phase == "update":
        return "w is a weight, L the loss, and ∂L/∂w the gradient: how fast L rises with w."
    if segment.topic.scene == "loss":
        return "L is the loss, t the target, p a probability, x a score and y an output."
    text = "x is the layer's input and y its output"
    if segment.phase == "backward":
        text += "; ∂L/∂x is how fast the loss L rises with x"
    record = frame.trace.layers.get(segment.layer)
    if record and record.params and segment.part != "sum":
        text += "; w is a weight and b a bias"
    window = record and segment.part != "sum" and record.layer.window(record.input_shapes)
    if not window or not frame.at:
        return text + "."
    first = "f" if segment.topic.loops[0] == "filter" else "k"
    text += f". Here {first} = {frame.at[0]}, row r = {frame.at[1]} and column c = {frame.at[2]}"
    text += "; k counts channels, f filters, and i and j the window's rows and columns"
    if segment.part == "turned":
        text += "; g is the padded gradient, and the filter is H × W"
    stride, dilation = (
        shape_text(pair[: len(set(pair))]) for pair in (window.stride, window.dilation)
    )
    return f"{text}. The stride s is {stride} and the dilation d is {dilation}."
