"""What the chosen data holds, and what augmentation does to it."""

from collections.abc import Hashable
from functools import partial
from itertools import zip_longest

import msgspec
import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QWidget

from cnnviz.core.arrays import Array
from cnnviz.core.data import DataSet, Split
from cnnviz.core.training import Augmentation, preview
from cnnviz.core.training.batches import varied
from cnnviz.gui.train.data_choice import ABOUT
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.train.latest import Latest
from cnnviz.gui.train.scene import TrainScene
from cnnviz.gui.train.tiles import (
    GAP,
    TEXT_ASPECT,
    arrange_examples,
    draw_picture,
    draw_placeholder,
    draw_title,
)
from cnnviz.gui.widgets import Slider, button, check_box, column, holder, label, row
from cnnviz.paint.canvas import SMALL, Canvas, Hit
from cnnviz.paint.marks import Marked, has_marks

# Each change's largest value, in percent or for the turn in degrees, and what it does.
CHANGES = {
    "shift": (40, "Move the picture by up to this share of its side"),
    "turn": (180, "Turn it by up to so many degrees"),
    "zoom": (60, "Stretch or shrink it by up to this share, across and down separately"),
    "slant": (60, "Lean it sideways"),
    "warp": (15, "Bend it in gentle waves"),
    "contrast": (80, "Make it brighter or dimmer by up to this share"),
}
# Sounds and texts have changes of their own, with no sliders.
VARIED = {
    "sound": "Each time that a sound is met, it has another pitch and pace, another room's echo "
    "and noise, and silences.",
    "text": "Each time that a text is met, some of its words are hidden as unknown.",
}
ORIGINALS, COPIES = 6, 10


def examples(data: DataSet, count: int) -> Array:
    """The numbers of the first pictures, with the classes taking turns."""
    labels = data.train.groups
    classes = range(min(count, len(data.classes)))
    of_class = [np.flatnonzero(labels == label)[:count] for label in classes]
    in_turn = [number for turn in zip_longest(*of_class) for number in turn if number is not None]
    return np.array(in_turn[:count])


def no_data(driver: Driver) -> str:
    return "Loading…" if driver.is_busy else "No data is loaded. Choose some, or press Start."


class Samples(TrainScene):
    """A few pictures of each class."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver, "The data")

    def appearance(self) -> Hashable:
        return self.trainer.data or no_data(self.driver)

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        data = self.trainer.data
        if not data:
            draw_placeholder(canvas, rect, no_data(self.driver))
            return
        room = draw_title(canvas, rect, data.name, ABOUT.get(self.trainer.source, ""))
        room = room.adjusted(1, 0, -1, 0)
        numbers = examples(data, 60)
        caption = 0 if has_marks(data.task) else 15
        tiles = arrange_examples(room, len(numbers), data, (44, 72), caption)
        for tile, number in zip(tiles, numbers, strict=False):
            marked = Marked(data.task, data.classes, data.train.labels[number])
            draw_picture(canvas, tile, data.train.input(number), data, marked)
            if not caption:
                continue
            name = data.classes[data.train.labels[number]]
            canvas.text(QRectF(tile.left() - 2, tile.bottom(), tile.width() + 4, 16), name, SMALL)
            canvas.spots.add(tile, Hit(f"{data.preparation.medium} {number}: {name}"))


class DataPage(QWidget):
    """Examples of the chosen data, beside an account of how its files were understood."""

    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.trainer, self.samples = driver.trainer, Samples(driver)
        self.account = label(wrap=True)
        self.account.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.account.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.account.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setWidget(self.account)
        scroll.setAccessibleName("What was understood")
        scroll.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        words = column(label("What was understood", "title"), scroll, spacing=3)
        words.setStretch(1, 1)
        layout = row(self.samples, words, spacing=14)
        layout.setStretch(0, 1)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self._shown: object = None

    def refresh(self) -> None:
        self.samples.refresh()
        data, run = self.trainer.data, self.trainer.run
        # A run has paired the classes with the network's, and has chosen its validation pictures.
        run = None if self.trainer.changes else run
        if (data, run) != self._shown:
            self._shown = data, run
            lines = run.data.account() if run else data.account() if data else []
            if run:
                learning, validating = len(run.training_numbers), len(run.validation_numbers)
                lines.append(f"This run learns from {learning:,}, and validates on {validating:,}.")
            self.account.setText("\n\n".join(lines))


class DataPreview(TrainScene):
    """Some pictures beside the changed copies that training would meet."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver, "Preview of augmentation")
        self.seed = 0
        self._changed = Latest[list[tuple[Array, Array | None]]](self.session, self.update)

    def appearance(self) -> Hashable:
        data = self.trainer.data or no_data(self.driver)
        return data, self.trainer.settings.augmentation, self.seed

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        data, changes = self.trainer.data, self.trainer.settings.augmentation
        if not data:
            draw_placeholder(canvas, rect, no_data(self.driver))
            return
        note = "as training meets them" if changes else "off: always the same"
        room = draw_title(canvas, rect, "Preview", note).adjusted(1, 0, -1, -1)
        numbers = examples(data, ORIGINALS)
        work = partial(_changed_copies, data, numbers.repeat(COPIES), changes, self.seed)
        changed = self._changed.get(self.appearance(), work, slow=True)
        rows = min(len(numbers), max(1, int(room.height() / 50)))
        side = min(96, (room.height() + GAP) // rows - GAP)
        width = min(side * TEXT_ASPECT, room.width() / 2 - 12) if data.preparation.text else side
        for down in range(rows):
            tile = QRectF(room.left(), room.top() + down * (side + GAP), width, side)
            marked = Marked(data.task, data.classes, data.train.labels[numbers[down]])
            draw_picture(canvas, tile, data.train.input(numbers[down]), data, marked)
            canvas.text(QRectF(tile.right(), tile.top(), 24, side), "→", colour=canvas.theme.muted)
            tile.translate(width + 24, 0)
            for copy in range(min(COPIES, int((room.right() - tile.left() + GAP) / (width + GAP)))):
                place = tile.translated(copy * (width + GAP), 0)
                if changed is None:
                    canvas.outline(place, canvas.theme.border)
                else:
                    levels, moved = changed[down * COPIES + copy]
                    draw_picture(canvas, place, levels, data, marked._replace(label=moved))


def _changed_copies(
    data: DataSet, numbers: Array, changes: Augmentation | None, seed: int
) -> list[tuple[Array, Array | None]]:
    """Each as a network reads it, with its label if that moves."""
    if not (has_marks(data.task) or data.variation):
        copies = preview(data.train.pictures[numbers], changes or Augmentation(), seed)
        return [(levels, None) for levels in copies]
    channels, *size = data.input_shape
    shape = channels, *(min(side, data.crop or side) for side in size)
    random = np.random.default_rng(seed)
    pictures, labels = varied(data, data.task, numbers, (shape, shape), changes, random)
    return [(Split(pictures, numbers).input(n), labels[n]) for n in range(len(numbers))]


class AugmentationPage(QWidget):
    """A slider for each kind of random change, with a preview."""

    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.trainer = driver.trainer
        self.preview = DataPreview(driver)
        self.sliders = {
            name: Slider(
                name.capitalize(),
                tip,
                (0, most),
                partial(self._slide, name),
                ("{}°" if name == "turn" else "{}%").format,
                (60, 36),
            )
            for name, (most, tip) in CHANGES.items()
        }
        self.mirror = check_box(
            "Mirror",
            "Swap left and right half the time. Not for writing: it turns a b into a d.",
            partial(self._set, "mirror"),
        )
        again = button("Shuffle", "Show other random changes", self._shuffle, "flat")
        self.varied = label(wrap=True)
        controls = holder(
            column(
                self.varied, *self.sliders.values(), row(self.mirror, None, again), None, spacing=4
            )
        )
        controls.setFixedWidth(190)
        self.setLayout(row(controls, self.preview, spacing=16))

    def refresh(self) -> None:
        changes = self.trainer.settings.augmentation or Augmentation()
        for name, slider in self.sliders.items():
            slider.show_value(round(getattr(changes, name) * (1 if name == "turn" else 100)))
        self.mirror.setChecked(changes.mirror)
        varied = VARIED.get(self.trainer.data.preparation.medium, "") if self.trainer.data else ""
        self.varied.setText(varied)
        for each in (self.varied, *self.sliders.values(), self.mirror):
            each.setVisible(bool(varied) == (each is self.varied))
        self.preview.refresh()

    def _slide(self, name: str, value: int) -> None:
        self._set(name, value if name == "turn" else value / 100)

    def _set(self, name: str, value: float) -> None:
        before = self.trainer.settings.augmentation or Augmentation()
        changes = msgspec.structs.replace(before, **{name: value})
        self.trainer.set(augmentation=None if changes == Augmentation() else changes)

    def _shuffle(self) -> None:
        self.preview.seed += 1
        self.preview.refresh()
