"""A data set of sounds: a subfolder for each class, or files that are named after their class."""

import io
import itertools
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from cnnviz import limits
from cnnviz.core.arrays import Progress, Shape
from cnnviz.core.data import DataSet, Split, digest
from cnnviz.core.preparation import Preparation, Spectrogram
from cnnviz.errors import UserError
from cnnviz.files.datasets.layout import FolderLayout, Folders, Listed, read_layout
from cnnviz.files.datasets.listing import UNPACKING_FAULTS, Files, Parts, skipping
from cnnviz.files.datasets.splitting import check_size, named_role, numbered_classes, split_data
from cnnviz.files.datasets.varying import varied_sounds
from cnnviz.files.prepare.spectrogram import spectrogram
from cnnviz.files.sounds import Sound, is_sound, read_sound
from cnnviz.files.storage.reading import as_text

SHAPE = (1, 32, 32)
SURVEYED = 40
LONGEST_SECONDS = 4
# CLASS_anything.wav, and the Free Spoken Digit Dataset's DIGIT_SPEAKER_TAKE.wav.
NAMED_CLASS = re.compile(r"(.+?)[_\-. ].*\.\w+|(\D+)\d+\.\w+")
SPOKEN_DIGIT = re.compile(r"\d_[^\W_]+_(\d+)\.wav")
TEST_TAKES = range(5)


def from_sounds(
    name: str,
    files: Files,
    shape: Shape | None,
    preparation: Preparation | None,
    progress: Progress,
) -> DataSet:
    layout = _named_layout(files.paths) or read_layout(files.paths, is_sound, "sound")
    listed = layout.files
    shape = shape or SHAPE
    check_size(len(listed) * math.prod(shape))
    settings = preparation and preparation.sound
    settings = settings or _survey(files, [entry.path for entry in listed], progress)

    spectrograms = np.empty((len(listed), *shape), np.uint8)
    kept: list[Listed] = []
    checksums, digests = [], []
    unused: dict[str, list[Parts]] = {}
    for number, entry in enumerate(listed):
        progress(number / len(listed))
        sound = _read(files, entry.path)
        if isinstance(sound, str):
            unused.setdefault(sound, []).append(entry.path)
            continue
        spectrograms[len(kept)] = np.rint(255 * spectrogram(sound, settings, *shape[1:]).levels)
        kept.append(entry)
        checksums.append(zlib.crc32(sound.wave.data))
        digests.append(digest(sound.wave))

    classes, labels = numbered_classes([entry.class_name for entry in kept])
    how = (
        f"Each sound's loudest {settings.seconds:g} s becomes a spectrogram, from "
        f"{settings.lowest:,.0f} to {settings.highest:,.0f} Hz."
    )
    data = split_data(
        name,
        classes,
        Split(spectrograms[: len(kept)], labels),
        Preparation(sound=settings),
        for_test=np.array([entry.for_test for entry in kept], bool),
        digests=digests,
        checksums=np.array(checksums),
        left_out=layout.left_out + [each for item in unused.items() for each in skipping(*item)],
        notes=[*layout.notes, how],
    )
    vary = partial(varied_sounds, data.train.pictures, settings)
    return replace(data, origin="folders", variation=vary)


def _named_layout(paths: list[Parts]) -> FolderLayout | None:
    """For sounds that lie together in one folder, or in one for each split."""
    sounds = list(filter(is_sound, paths))
    folders = {path[:-1] for path in sounds}
    are_splits = len(folders) > 1 and all(folder and named_role(folder[-1]) for folder in folders)
    if len(folders) > 1 and not are_splits:
        return None
    layout = FolderLayout(noun="sound", notes=["Each file's name begins with its class."])
    layout.skip("of no sound format", (path for path in paths if not is_sound(path)))
    names = {path: NAMED_CLASS.fullmatch(as_text(path[-1])) for path in sounds}
    layout.skip("with no class in the name", (path for path in sounds if not names[path]))
    classes = {path: found[1] or found[2] for path, found in names.items() if found}
    if not 2 <= len(set(classes.values())) <= len(classes) / 2:
        raise UserError(
            "its sounds are not sorted by class. Put them in a subfolder for each class, or begin "
            "each name with the class, as in yes_1.wav."
        )
    takes = {path: int(found[1]) for path in classes if (found := SPOKEN_DIGIT.fullmatch(path[-1]))}
    tested = {path for path, take in takes.items() if take in TEST_TAKES}
    has_test_takes = not are_splits and len(takes) == len(classes) >= 4 * len(tested) > 0
    splits: dict[str, Folders] = {}
    for path, class_name in classes.items():
        split = path[-2] if are_splits else "test" if has_test_takes and path in tested else "train"
        splits.setdefault(split, {}).setdefault(class_name, []).append(path)
    if are_splits:
        layout.add_splits(splits)
        return layout
    layout.add_classes(splits["train"])
    if has_test_takes:
        layout.add_classes(splits["test"], for_test=True)
        layout.notes.append("Each speaker's takes 0 to 4 are the test split.")
    return layout


def _survey(files: Files, paths: list[Parts], progress: Progress) -> Spectrogram:
    """Long enough for most of the sounds, and no higher than all of them go."""

    def readable() -> Iterator[Sound]:
        for number in np.random.default_rng(0).permutation(len(paths)).tolist():
            progress(0)
            if isinstance(sound := _read(files, paths[number]), Sound):
                yield sound

    looks = [(_loud_seconds(each), each.rate) for each in itertools.islice(readable(), SURVEYED)]
    if not looks:
        raise UserError("it has no sounds that can be read. Save them as WAV, FLAC, MP3 or Ogg.")
    seconds, rates = zip(*looks, strict=True)
    # A recording holds pitches up to half its rate, and fades just below that.
    highest = round(0.475 * min(*rates, 16_000))
    length = min(math.ceil(np.median(seconds)), LONGEST_SECONDS)
    return Spectrogram(seconds=float(length), highest=float(highest))


def _loud_seconds(sound: Sound) -> float:
    """The time in which nine tenths of its energy arrive."""
    energy = np.cumsum((sound.wave - sound.wave.mean()).astype(np.float64) ** 2)
    first, last = np.searchsorted(energy, np.array([0.05, 0.95]) * energy[-1])
    return float((last - first + 1) / sound.rate)


def _read(files: Files, path: Parts) -> Sound | str:
    """The sound, or why it is left out."""
    try:
        with files.open(path) as file:
            # The decoder seeks, which in a zip means unpacking the file again.
            sound = read_sound(io.BytesIO(file.read(8 * limits.SOUND_SAMPLES + 1024**2)))
    except (UserError, OSError, *UNPACKING_FAULTS):
        return "that cannot be read or are too long"
    return "that are silent" if sound.is_silent else sound
