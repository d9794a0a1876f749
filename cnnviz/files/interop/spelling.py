"""Between our layers and other frameworks' settings, by the spellings that each kind gives."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec

from cnnviz.core.layers import KINDS, Layer, ReLU, ReLU6, Rescale
from cnnviz.core.layers.spelling import Framework, Spelling
from cnnviz.errors import UserError
from cnnviz.files.interop.refusals import Lacking
from cnnviz.files.networks.architectures import make_layer

Settings = Mapping[str, Any]
FORMS = {"torch": "PyTorch code", "keras": "Keras code", "onnx": "ONNX"}
# A bound past this is float32's way to say that there is none.
NO_BOUND = 1e38


def spelling_of(kind: type[Layer], framework: Framework) -> Spelling | None:
    """Only its own: a kind that is built on another computes something else."""
    spelling: Spelling | None = vars(kind).get("spellings", {}).get(framework)
    return spelling


def spelled_kinds(framework: Framework, name: str) -> dict[str, Spelling]:
    """The kinds that this framework calls so, by their tags."""
    spellings = {tag: spelling_of(kind, framework) for tag, kind in KINDS.items()}
    return {tag: each for tag, each in spellings.items() if each and each.name == name}


def spelled_arguments(framework: Framework, name: str) -> tuple[str, ...] | None:
    """Their names for the settings, in order. None if no kind is spelled so."""
    spellings = spelled_kinds(framework, name).values()
    names = [
        key for each in spellings for key in (each.width, *each.settings.values(), *each.fixed)
    ]
    return tuple(dict.fromkeys(filter(None, names))) if spellings else None


def without_rank(kind: str) -> str:
    """Conv for Keras's Conv2D, and for PyTorch's Conv1d."""
    return kind[:-2] if kind.lower().endswith(("1d", "2d")) else kind


def read_spelled(framework: Framework, name: str, theirs: Settings, **ours: Any) -> Any:
    """The layer for their class and settings.

    `ours` are settings that the caller has worked out by hand, and may give the `kind`.
    """
    kinds = spelled_kinds(framework, name)
    if "kind" in ours:
        kinds = {ours["kind"]: kinds[ours["kind"]]}
    if not kinds:
        raise Lacking("cnnviz has no such layer.")
    # One that is fixed to just these settings comes before one that takes any.
    tag, spelling = min(
        kinds.items(),
        key=lambda item: (bool(_misfits(item[1], theirs)), -len(item[1].fixed.keys() & theirs)),
    )
    if misfits := _misfits(spelling, theirs):
        raise Lacking(f"cnnviz cannot do {misfits}.")
    settings = {}
    for field in msgspec.structs.fields(KINDS[tag]):
        key = spelling.settings.get(field.name, "")
        value = spelling.defaults.get(key) if theirs.get(key) is None else theirs[key]
        if value is not None:
            is_switch = isinstance(field.default, bool) and value in (0, 1)
            settings[field.name] = bool(value) if is_switch else short(value)
    return make_layer(settings | ours | {"kind": tag})


def _misfits(spelling: Spelling, theirs: Settings) -> str:
    given = {**spelling.fixed, **spelling.defaults, **theirs}
    wrong = [key for key, value in spelling.fixed.items() if short(given[key]) != short(value)]
    return ", ".join(f"{key}={given[key]!r}" for key in wrong)


def spelling_for(layer: Layer, framework: Framework, by_hand: Collection[str] = ()) -> Spelling:
    """For a writer. It refuses a layer with a setting that is neither spelled nor done by hand."""
    spelling = spelling_of(type(layer), framework)
    if spelling is None:
        raise cannot_write(layer, framework)
    written = {*Layer.__struct_fields__, *spelling.settings, *by_hand}
    for field in msgspec.structs.fields(layer):
        if field.name not in written and short(getattr(layer, field.name)) != field.default:
            raise cannot_write(layer, framework, field.name)
    return spelling


def cannot_write(layer: Layer, framework: Framework, setting: str = "") -> UserError:
    having = f" with {setting} = {getattr(layer, setting)!r}" if setting else ""
    return UserError(
        f"{layer.name}: cnnviz cannot write {layer.title}{having} as {FORMS[framework]}."
    )


def layer_of(kind: str, **settings: Any) -> Layer:
    """With its settings' types checked, as they come from outside."""
    return make_layer({"kind": kind, **settings})


def clipping(low: float, high: float) -> list[Layer]:
    """Layers that keep numbers between two bounds: a ReLU or ReLU6, moved and stretched."""
    if not low < high:
        raise Lacking(f"it keeps numbers from {low:g} to {high:g}, which leaves one number.")
    if low < -NO_BOUND and high > NO_BOUND:
        return []
    is_open = low < -NO_BOUND or high > NO_BOUND
    middle = ReLU() if is_open else ReLU6()
    start, step = (high, -1.0) if low < -NO_BOUND else (low, 1.0 if is_open else (high - low) / 6)
    if (start, step) == (0, 1):
        return [middle]
    before = Rescale(scale=1 / step, offset=0 - start / step)
    return [before, middle, Rescale(scale=step, offset=float(start))]


def require_default(settings: Settings, **defaults: Any) -> None:
    given = {key: settings.get(key, default) for key, default in defaults.items()}
    if wrong := [f"{key}={value!r}" for key, value in given.items() if value != defaults[key]]:
        raise Lacking(f"cnnviz cannot do {', '.join(wrong)}.")


def short(setting: Any) -> Any:
    """3 for (3, 3) or (3,)."""
    if not isinstance(setting, list | tuple):
        return setting
    return setting[0] if len(setting) in (1, 2) and setting[0] == setting[-1] else tuple(setting)


def padding_setting(margins: Sequence[int]) -> int | tuple[int, ...]:
    """Top, bottom, left and right, in the fewest numbers."""
    top, bottom, left, right = margins
    if (top, left) != (bottom, right):
        return top, bottom, left, right
    return top if top == left else (top, left)
