"""What every data set from outside goes through: checks, and the choice of its test pictures."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from cnnviz import limits
from cnnviz.core.arrays import Array
from cnnviz.core.data import DataSet, LeftOut, Split, first_copies
from cnnviz.core.pairing import listed, look_alikes, pair_names
from cnnviz.core.preparation import Preparation
from cnnviz.errors import UserError
from cnnviz.files.ordering import natural_order

TEST_SHARE = 0.2

Role = Literal["train", "val", "test"]
# The field's own terms. They never make a folder a split; they tell splits apart.
ROLE_WORDS: dict[Role, re.Pattern[str]] = {
    "test": re.compile(r"\btest"),
    "val": re.compile(r"\b(val\b|valid|valset|eval|dev\b)"),
    "train": re.compile(r"\btrain"),
}


def check_size(size: int) -> None:
    if size > limits.DATA_SET_BYTES:
        raise UserError(
            f"it comes to {size / 1024**3:,.1f} GiB of data; "
            f"the limit is {limits.DATA_SET_BYTES // 1024**3} GiB."
        )


def check_classes(classes: Sequence[str], noun: str = "picture") -> None:
    if len(classes) < 2:
        found = f"only one class, {classes[0]!r}" if classes else f"no {noun}s that can be read"
        raise UserError(f"it has {found}. A network needs at least two classes to tell apart.")


def numbered_classes(names: Sequence[str]) -> tuple[tuple[str, ...], Array]:
    """From each example's class: the classes in order, and each example's label."""
    classes = tuple(sorted(set(names), key=natural_order))
    numbers = {name: number for number, name in enumerate(classes)}
    return classes, np.array([numbers[name] for name in names], np.int64)


def named_role(name: str) -> Role | None:
    """What a split's name says that it is for, as in seg_train, TestSet or validación."""
    words = re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return next((role for role, word in ROLE_WORDS.items() if word.search(words)), None)


def roles_of(sizes: Mapping[str, int], noun: str = "picture") -> tuple[dict[str, Role], str]:
    """What each of these splits is for, and a sentence that says so. A spare one gets no role.

    Where the names do not say, the largest is for training. Validation pictures join training,
    which takes its own, unless there is nothing else to test on.
    """
    roles = {name: role for name in sizes if (role := named_role(name))}
    unnamed = sorted((name for name in sizes if name not in roles), key=lambda name: -sizes[name])
    if unnamed and "train" not in roles.values():
        if len(unnamed) > 1 and sizes[unnamed[0]] == sizes[unnamed[1]]:
            raise UserError(
                f"{listed(unnamed[:2])} are of one size, so it is unclear which is for training. "
                "Call that one train."
            )
        roles[unnamed.pop(0)] = "train"
    most = max((sizes[name] for name in roles if roles[name] == "train"), default=0)
    if not most:
        return dict.fromkeys(sizes, "train"), f"{listed(sizes)} are taken together."
    # If two could be the test split, the network learns from neither.
    if "test" not in roles.values():
        roles |= dict.fromkeys(unnamed, "test")
    elif "val" not in roles.values():
        roles |= {name: "val" for name in unnamed if sizes[name] < most}
    if "test" not in roles.values():
        roles = {name: "test" if role == "val" else role for name, role in roles.items()}
    tested = [name for name in roles if roles[name] == "test"]
    sentence = f"Training {noun}s are from {listed(n for n in roles if n not in tested)}"
    return roles, sentence + (f"; test {noun}s from {listed(tested)}." if tested else ".")


def spelled_as(
    known: Sequence[str], names: Sequence[str], split: str, noun: str = "picture"
) -> dict[str, str]:
    """The training class that each class of another split is, if it is any."""
    pairs = pair_names(names, known)
    unknown = [name for name in names if name not in pairs]
    missing = [name for name in known if name not in pairs.values()]
    if unknown and missing:
        raise UserError(
            f"{split!r} has {listed(unknown)}, but the training {noun}s have {listed(missing)}. "
            "If those are the same classes, name them alike; if not, remove the first."
        )
    return pairs


def spelling_notes(pairs: Mapping[str, str], split: str) -> list[str]:
    if other := {name: known for name, known in pairs.items() if name != known}:
        verb = "is" if len(other) == 1 else "are"
        return [f"In {split!r}, {listed(other)} {verb} taken for {listed(other.values())}."]
    return []


class Sides(NamedTuple):
    """Which examples are for training, and which for the test. No copy lies on the other side."""

    for_training: Array
    # May be empty, if there is nothing to set aside.
    for_test: Array
    is_set_aside: bool
    left_out: list[LeftOut]


def choose_sides(
    own_test: Array, labels: Array, first: Array, checksums: Array, noun: str
) -> Sides:
    """The set's own test split, or else a fifth. `first` is as `first_copies` gives it."""
    for_training = ~own_test | own_test.all()
    leaked = ~for_training & np.isin(first, first[for_training])
    reason = f"of the test split, for being the same as a training {noun}"
    left_out = [LeftOut(reason, int(leaked.sum()))] if leaked.any() else []
    if (for_test := ~for_training & ~leaked).any():
        return Sides(for_training, for_test, False, left_out)
    for_test = _set_aside(labels, for_training, first, checksums)
    return Sides(for_training & ~for_test, for_test, True, left_out)


def look_alike_notes(classes: Sequence[str]) -> list[str]:
    return [f"{listed(pair)} are taken as two classes." for pair in look_alikes(classes)[:3]]


def split_data(
    name: str,
    classes: tuple[str, ...],
    whole: Split,
    preparation: Preparation,
    *,
    for_test: Array,
    digests: Iterable[bytes],
    checksums: Array,
    left_out: Iterable[LeftOut] = (),
    notes: Iterable[str] = (),
) -> DataSet:
    """The data set, with no picture on both sides. `for_test` marks its own test split, if any."""
    noun = preparation.medium
    check_classes(classes, noun)
    first, notes = first_copies(digests), list(notes)
    for_training, for_test, is_set_aside, leaks = choose_sides(
        for_test, whole.labels, first, checksums, noun
    )
    if not for_test.any():
        notes.append(f"Each class is one {noun} over and over, so the test proves nothing.")
        first = np.arange(len(first))
        for_test = _set_aside(whole.labels, for_training, first, checksums)
        for_training &= ~for_test
    if not for_test.any():
        raise UserError(f"it has one {noun} of each class. Training and testing need two.")
    is_copy = (first != np.arange(len(first))) & (for_training | for_test)
    if is_copy.any():
        disputed = np.count_nonzero(is_copy & (whole.labels != whole.labels[first]))
        notes.append(
            f"Copies of other {noun}s: {is_copy.sum():,}, each in the same split as its original."
            + (f" Of those, {disputed:,} have another class than it." if disputed else "")
        )
    notes += look_alike_notes(classes)
    train, test = _chosen(whole, for_training), _chosen(whole, for_test)
    return DataSet(
        name,
        classes,
        train,
        test,
        preparation,
        (*left_out, *leaks),
        is_set_aside,
        notes=tuple(notes),
    )


def _chosen(whole: Split, mask: Array) -> Split:
    """A view if they lie side by side, as a copy may not fit in memory."""
    numbers = np.flatnonzero(mask)
    if len(numbers) and numbers[-1] - numbers[0] + 1 == len(numbers):
        return whole.take(slice(numbers[0], numbers[-1] + 1))
    return whole.take(numbers)


def _set_aside(labels: Array, among: Array, first: Array, checksums: Array) -> Array:
    """Marks the fifth of each class with the lowest checksums, and their copies. So evaluating
    later is fair, even after a few pictures have been added, removed or renamed."""
    numbers = np.flatnonzero(among)
    numbers = numbers[np.argsort(checksums[numbers], kind="stable")]
    originals = numbers[np.sort(np.unique(first[numbers], return_index=True)[1])]
    by_class = originals[np.argsort(labels[originals], kind="stable")]
    chosen = []
    for members in np.split(by_class, np.cumsum(np.bincount(labels[originals]))):
        # At least one to test on, if that leaves one to train on.
        count = min(max(round(TEST_SHARE * len(members)), 1), len(members) - 1)
        chosen.append(first[members[:count]])
    return np.asarray(among & np.isin(first, np.concatenate(chosen)))
