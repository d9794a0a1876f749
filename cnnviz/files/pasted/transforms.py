"""What a script's torchvision transforms and data sets say about the pictures."""

from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from cnnviz.core.preparation import CLOTHES, HANDWRITING, Preparation
from cnnviz.files.interop.refusals import MALFORMED
from cnnviz.files.pasted.calls import Call, Numbers

Size = tuple[int, int]

DATA_SETS = {
    **dict.fromkeys(("MNIST", "FashionMNIST", "KMNIST", "EMNIST", "QMNIST"), (1, 28, 28)),
    **dict.fromkeys(("CIFAR10", "CIFAR100", "SVHN"), (3, 32, 32)),
    "STL10": (3, 96, 96),
    "USPS": (1, 16, 16),
}
PREPARATIONS = {"MNIST": HANDWRITING, "QMNIST": HANDWRITING, "FashionMNIST": CLOTHES}
CROPS = ("CenterCrop", "RandomCrop", "RandomResizedCrop")
# They give brightness from 0 to 1.
SCALING = ("ToTensor", "ToDtype", "ConvertImageDtype")
# With these, a picture's numbers are still its brightness. So they are with any that is random.
PLAIN = (
    *SCALING,
    *CROPS,
    *("Resize", "Pad", "Grayscale", "Normalize", "ToPILImage", "ToImage", "PILToTensor"),
    *("ColorJitter", "AutoAugment", "TrivialAugmentWide"),
)


def picture_shapes(calls: list[Call]) -> list[tuple[int | None, int, int]]:
    """The channels, if they are known, and the size; those of the pictures for testing first."""
    starts: list[Any] = [DATA_SETS[name] for name in data_sets(calls)] or [(None,)]
    shapes = [_after(steps, *start) for start in starts for steps in _pipelines(calls) or [[]]]
    return [(channels, *size) for channels, size in shapes if size]


def _after(steps: list[Call], channels: int | None, *start: int) -> tuple[int | None, Size | None]:
    size = _pair(start)
    for step in steps:
        first = step.given[0] if step.given else None
        if step.kind in ("Resize", *CROPS):
            size = _pair(step.keywords.get("size", first))
        elif step.kind == "Pad":
            size = _pair([side + 2 * first for side in size or ()]) if type(first) is int else None
        elif step.kind == "Grayscale":
            channels = 3 if first == 3 else 1
    return channels, size


def data_sets(calls: list[Call]) -> list[str]:
    return list(dict.fromkeys(call.kind for call in calls if call.kind in DATA_SETS))


def preparation_of(calls: list[Call], channels: int) -> Preparation | None:
    """None unless the script says it, and says it in one way."""
    pipelines = _pipelines(calls)
    for_testing = [steps for steps in pipelines if not _is_random(steps)] or pipelines
    names = data_sets(calls)
    start = PREPARATIONS.get(names[0], Preparation()) if len(names) == 1 else Preparation()
    found = [_preparation(steps, start, channels) for steps in for_testing]
    scalings = {each and (each.mean, each.std) for each in found}
    return found[0] if len(scalings) == 1 else None


def _pipelines(calls: list[Call]) -> list[list[Call]]:
    """The steps of each transform that a data set is given, or failing those, of every one."""
    given = [call.keywords.get("transform") for call in calls]
    whole = [each for each in given if isinstance(each, Call)] or [
        call for call in calls if call.kind == "Compose"
    ]
    pipelines = []
    for call in dict.fromkeys(whole):
        steps = call.given[0] if call.kind == "Compose" and call.given else [call]
        if isinstance(steps, list | tuple):
            pipelines.append(
                [each if isinstance(each, Call) else Call("?", [], {}, 0) for each in steps]
            )
    return sorted(pipelines, key=_is_random)


def _is_random(steps: list[Call]) -> bool:
    return any(step.kind.startswith("Rand") for step in steps)


def _preparation(steps: list[Call], found: Preparation, channels: int) -> Preparation | None:
    kinds = [step.kind for step in steps]
    is_scaled = any(
        step.kind in SCALING and (step.kind != "ToDtype" or step.keywords.get("scale") is True)
        for step in steps
    )
    if (
        not is_scaled
        or kinds.count("Normalize") > 1
        or not all(kind in PLAIN or kind.startswith("Rand") for kind in kinds)
    ):
        return None
    with suppress(*MALFORMED):
        short_side = None
        for step in steps:
            given = dict(zip(("mean", "std"), step.args, strict=False)) | step.keywords
            first = step.keywords.get("size", step.given[0] if step.given else None)
            if step.kind == "Normalize":
                found = replace(
                    found,
                    mean=_numbers(given["mean"], channels),
                    std=_numbers(given["std"], channels),
                )
            elif step.kind == "Resize" and not (found.tidy or found.dark_ground):
                short_side = min(_pair(first) or ())
                found = replace(found, resize="crop" if isinstance(first, int) else "stretch")
            elif step.kind == "CenterCrop" and short_side:
                found = replace(
                    found, resize="crop", crop_fraction=min(_pair(first) or ()) / short_side
                )
        found.__post_init__()
        return found
    return None


def _numbers(given: Any, channels: int) -> tuple[float, ...]:
    values = np.array(given.values if isinstance(given, Numbers) else given, float).ravel()
    if len(values) not in (1, channels) or not np.isfinite(values).all():
        raise ValueError
    return tuple(values.tolist())


def _pair(size: Any) -> Size | None:
    match size:
        case int(side) | [int(side)] if 0 < side <= 10_000:
            return side, side
        case [int(height), int(width)] if 0 < height <= 10_000 and 0 < width <= 10_000:
            return height, width
    return None
