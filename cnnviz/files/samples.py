"""Inputs to try a network on. Their ids never change: lessons and files use them."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from cnnviz.core.analysis.spots import detects, segments
from cnnviz.core.arrays import Array, frozen
from cnnviz.core.data import Split
from cnnviz.core.network import Network
from cnnviz.core.preparation import medium_of
from cnnviz.core.tasks.detection import true_boxes
from cnnviz.core.tasks.segmentation import BACKGROUND
from cnnviz.errors import UserError
from cnnviz.files.aerial import aerial_picture
from cnnviz.files.datasets.bundled import DIGITS, GARMENTS, bundled_split
from cnnviz.files.datasets.scenes import draw_scenes
from cnnviz.files.datasets.shapes import SHAPES, draw_shapes
from cnnviz.files.pictures import open_picture, picture_of
from cnnviz.files.prepare import UNADJUSTED, Adjustments, Input, Prepared, prepare_input
from cnnviz.files.prepare.regions import WHOLE
from cnnviz.files.prepare.strokes import PAD_PEN, WIDE_PAD, Strokes, draw_segments, segments_of
from cnnviz.files.prepare.tidying.lines import PEN
from cnnviz.files.sounds import Sound, open_sound
from cnnviz.files.storage.places import asset

PHOTOS = {"cat": "Cat", "coffee": "Coffee", "astronaut": "Astronaut"}
# The start of an id, with the title of its group and its classes.
SETS = {
    "mnist-test": ("MNIST test digits", DIGITS),
    "fashion-test": ("Clothes", GARMENTS),
    "shapes": ("Generated shapes", SHAPES),
}
# Each is written with the drawn digits, at these heights on a pad that is three times as wide.
NUMBERS = {
    "2718": (0.6, 0.55, 0.6, 0.62),
    "365": (0.75, 0.45, 0.6),
    "40": (0.8, 0.7),
    "90210": (0.5, 0.4, 0.5, 0.52, 0.42),
}
# The side of the square pad, where a drawing is wanted as a picture.
PAD_PIXELS = 200
# Each says the ten digits.
VOICES = ("A synthetic woman's voice", "A synthetic man's voice")


@dataclass(frozen=True, eq=False)
class Sample:
    id: str
    title: str
    group: str
    # It has a picture, strokes, a sound or a text: just one of them.
    image: Image.Image | None = None
    strokes: Strokes | None = None
    # The right answer as a number among its own set's classes, and as a name.
    label: int | None = None
    class_name: str | None = None
    sound: Sound | None = None
    text: str | None = None
    # True boxes, and a true mask. Each comes with the names of its classes.
    boxes: tuple[tuple[str, ...], Array] | None = None
    mask: tuple[tuple[str, ...], Array] | None = None

    @property
    def source(self) -> Input:
        return self.image or self.sound or self.text or self.strokes or ()

    def picture(self) -> Image.Image:
        """A drawing is shown as on its pad, in black on white."""
        if self.image:
            return self.image
        if not self.strokes:
            raise UserError(f"{self.id} is not a picture.")
        low, high = PAD_PIXELS * np.reshape(WIDE_PAD if self.boxes else WHOLE, (2, 2))
        width, height = (high - low).astype(int).tolist()
        segments = PAD_PIXELS * segments_of(self.strokes) - low
        return picture_of(1 - draw_segments(segments, (height, width), PAD_PIXELS * PAD_PEN)[None])

    def label_for(self, network: Network) -> int | None:
        """The right answer among this network's classes, if it has such a class."""
        names = [name.casefold() for name in network.class_names]
        if self.class_name is None or self.class_name.casefold() not in names:
            return None
        return names.index(self.class_name.casefold())

    def marks_for(self, network: Network) -> Array | None:
        """The true boxes or mask, if this network looks for those, and in the same classes."""
        marks = self.boxes if detects(network) else self.mask if segments(network) else None
        return marks[1] if marks and marks[0] == network.class_names else None

    def prepared(self, network: Network, adjustments: Adjustments = UNADJUSTED) -> Prepared:
        return prepare_input(self.source, network, adjustments)


def sample(id: str) -> Sample:
    if id in PHOTOS:
        return Sample(id, PHOTOS[id], "Photos", _photo(id).copy(), class_name=id)
    start, _, number = id.rpartition("-")
    if is_sample(id) and start in SERIES and int(number) < SERIES[start].size:
        return SERIES[start].make(id, int(number))
    if is_sample(id) and start in SETS and int(number) < len(_pictures(start)):
        return _of_set(id, start, int(number))
    series = (f"{start}-0 to {start}-{each.size - 1}" for start, each in SERIES.items())
    known = ", ".join([*series, *(f"{start}-N" for start in SETS), *PHOTOS])
    raise UserError(f"There is no sample {id!r}. There are {known}.")


def is_sample(name: str) -> bool:
    """Any other input's name may be a person's, so it stays out of files that are handed out."""
    found = re.fullmatch(r"(.+)-[0-9]{1,5}", name)
    return name in PHOTOS or bool(found and found[1] in (*SERIES, *SETS))


def samples_for(network: Network) -> list[Sample]:
    """Those that suit the network's classes; for other classes, photos or digits by its input."""
    drawn = _all_of("drawn")
    if medium_of(network.preparation) == "sound":
        ids = _all_of("spoken")
    elif medium_of(network.preparation) == "text":
        ids = _all_of("review")
    elif network.preparation and network.preparation.line_height:
        ids = _all_of("number")
    elif network.preparation and network.preparation.scale:
        ids = _all_of("aerial")
    elif network.classes[-len(DIGITS) :] == DIGITS and network.architecture.class_count is None:
        ids = _all_of("scene")
    elif network.classes == GARMENTS:
        ids = _one_of_each("fashion-test")
    elif network.classes == SHAPES:
        ids = _one_of_each("shapes")
    elif _reads_digits(network) or _rebuilds_handwriting(network):
        ids = drawn + _one_of_each("mnist-test")
    elif network.input_shape[0] == 3:
        ids = [*PHOTOS, *_one_of_each("shapes")]
    else:
        ids = [*drawn, *_one_of_each("fashion-test"), *PHOTOS]
    return [sample(id) for id in ids]


def misread_samples(network: Network, most: int = 10) -> list[Sample]:
    """MNIST test digits that this network gets wrong, found by running it on some hard ones."""
    misread: list[Sample] = []
    if not _reads_digits(network) or network.preparation is None:
        return misread
    for number in _table("hard")["numbers"]:
        if len(misread) >= most:
            break
        hard = sample(f"mnist-test-{number}")
        answer = network.trace(hard.prepared(network).x).prediction
        if answer != hard.label:
            title = f"{hard.label} read as {answer} (picture {number})"
            misread.append(replace(hard, title=title, group="Misread"))
    return misread


def _reads_digits(network: Network) -> bool:
    """Ten classes with no names count as digits if the input is grey."""
    if medium_of(network.preparation) != "picture" or network.architecture.class_count is None:
        return False
    if network.classes:
        return network.classes == DIGITS
    return network.class_names == DIGITS and network.input_shape[0] == 1


def _rebuilds_handwriting(network: Network) -> bool:
    is_autoencoder = network.architecture.last.shape == network.input_shape
    return is_autoencoder and bool(network.preparation and network.preparation.tidy)


def _drawn_digit(id: str, number: int) -> Sample:
    name = DIGITS[number]
    strokes = tuple(_curve(controls) for controls in _table("drawn")[name])
    return Sample(id, f"Drawn {name}", "Drawn digits", None, strokes, number, name)


def _spoken_digit(id: str, number: int) -> Sample:
    voice, digit = divmod(number, len(DIGITS))
    name, sound = DIGITS[digit], _sound(f"spoken-{number}")
    return Sample(id, f"“{name}”", VOICES[voice], label=digit, class_name=name, sound=sound)


def _review(id: str, number: int) -> Sample:
    name, text = _table("reviews")["reviews"][number]
    label = int(name == "positive")
    return Sample(id, text, "Film reviews", label=label, class_name=name, text=text)


def _drawn_number(id: str, number: int) -> Sample:
    strokes, rows = _number(text := list(NUMBERS)[number])
    return Sample(id, f"Drawn {text}", "Drawn numbers", strokes=strokes, boxes=(DIGITS, rows))


def _suburb(id: str, number: int) -> Sample:
    title, group = f"Suburb {number + 1} (generated)", "Generated aerial pictures"
    image, mask = _aerial(number)
    return Sample(id, title, group, image.copy(), mask=((BACKGROUND, "road"), mask))


def _scene(id: str, number: int) -> Sample:
    picture, rows, classes = (each[number] for each in _scenes())
    boxes, mask = (DIGITS, true_boxes(rows)), ((BACKGROUND, *DIGITS), classes)
    title = f"Scene {number + 1}"
    return Sample(id, title, "Generated scenes", picture_of(picture), boxes=boxes, mask=mask)


def _of_set(id: str, start: str, number: int) -> Sample:
    (group, classes), split = SETS[start], _pictures(start)
    label, image = int(split.labels[number]), picture_of(split.pictures[number])
    title = f"{classes[label]} (picture {number})"
    return Sample(id, title, group, image, label=label, class_name=classes[label])


class Series(NamedTuple):
    size: int
    make: Callable[[str, int], Sample]


# By the start of their ids.
SERIES = {
    "drawn": Series(len(DIGITS), _drawn_digit),
    "spoken": Series(len(VOICES) * len(DIGITS), _spoken_digit),
    "review": Series(10, _review),
    "number": Series(len(NUMBERS), _drawn_number),
    "aerial": Series(4, _suburb),
    "scene": Series(8, _scene),
}


def _all_of(start: str) -> list[str]:
    return [f"{start}-{number}" for number in range(SERIES[start].size)]


def _one_of_each(start: str) -> list[str]:
    _, firsts = np.unique(_pictures(start).labels, return_index=True)
    return [f"{start}-{number}" for number in firsts]


@cache
def _pictures(start: str) -> Split:
    if start == "shapes":
        # Not the data set's seed, so that no network was trained on these.
        return draw_shapes(4 * len(SHAPES), seed=1)
    return bundled_split(start.removesuffix("-test"), "t10k")


@cache
def _scenes() -> tuple[Array, Array, Array]:
    """Not the data set's seed, so that no network was trained on these."""
    return draw_scenes(SERIES["scene"].size, _pictures("mnist-test"), seed=2)


_aerial = cache(aerial_picture)


def _number(text: str) -> tuple[Strokes, Array]:
    """Its strokes and its boxes, on the wide pad."""
    strokes, rows, left = list[Array](), [], 0.0
    for place, (digit, height) in enumerate(zip(text, NUMBERS[text], strict=True)):
        own = [_curve(controls) for controls in _table("drawn")[digit]]
        low, high = np.vstack(own).min(axis=0), np.vstack(own).max(axis=0)
        scale, top = height / (high - low)[1], (1 - height) / 2 + 0.03 * (-1) ** place
        strokes += [(stroke - low) * scale + (left, top) for stroke in own]
        rows.append([int(digit), left, top, left + (high - low)[0] * scale, top + height])
        left += (high - low)[0] * scale + 0.16
    indent, half_pen = (3.16 - left) / 2, PEN * max(NUMBERS[text]) / 2
    grown = np.add(rows, [0, indent - half_pen, -half_pen, indent + half_pen, half_pen])
    return tuple(frozen(stroke + np.array([indent, 0])) for stroke in strokes), frozen(grown)


@cache
def _photo(name: str) -> Image.Image:
    return open_picture(asset("samples", f"{name}.jpg"))


@cache
def _sound(name: str) -> Sound:
    return open_sound(asset("samples", f"{name}.ogg"))


@cache
def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(asset("samples", f"{name}.toml").read_text(encoding="utf-8"))


def _curve(controls: list[list[int]]) -> Array:
    """Points along a chain of cubic Bézier curves, in the pad's unit square."""
    points = np.array(controls) / 100
    t = np.linspace(0, 1, 21)[1:, None]
    blend = np.hstack([(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3])
    pieces = [blend @ points[first : first + 4] for first in range(0, len(points) - 1, 3)]
    return frozen(np.concatenate([points[:1], *pieces]))
