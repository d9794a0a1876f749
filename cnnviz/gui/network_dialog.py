"""What a network's file may not say: how its input was scaled, and what its classes are called."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from PySide6.QtWidgets import QDialog, QFormLayout, QPlainTextEdit, QWidget

from cnnviz.core.conventions import likely_preparation
from cnnviz.core.preparation import SCALINGS, Resize
from cnnviz.errors import UserError
from cnnviz.files.networks.class_names import parse_class_names, read_class_names
from cnnviz.files.prepare import require_preparation
from cnnviz.gui.dialogs import ask_to_open
from cnnviz.gui.file_kinds import CLASS_LISTS
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Choice, button, column, describe, label, row

SCALING_TITLES = {
    "0..1": "0 to 1 (pixels ÷ 255, or ToTensor)",
    "0..255": "0 to 255 (as they are)",
    "-1..1": "−1 to 1",
    "mnist": "MNIST's mean and spread (0.1307, 0.3081)",
    "cifar": "CIFAR-10's means and spreads",
    "imagenet": "ImageNet's means and spreads",
    "caffe": "Caffe: BGR, 0 to 255, less ImageNet's means",
}


class PictureStyle(NamedTuple):
    """The part of a preparation that says what the pictures are like."""

    tidy: bool = False
    dark_ground: bool = False
    invert: bool = False


PICTURES = {
    PictureStyle(tidy=True): "Handwriting, light ink on dark (as MNIST)",
    PictureStyle(tidy=True, invert=True): "Handwriting, dark ink on light",
    PictureStyle(dark_ground=True): "Things on a dark ground (as Fashion-MNIST)",
    PictureStyle(dark_ground=True, invert=True): "Things on a light ground",
    PictureStyle(): "Photos",
    PictureStyle(invert=True): "Negatives of photos",
}
RESIZES = {"stretch": "Stretched, as Keras does", "crop": "Cropped to the middle", "pad": "Padded"}
# The choice of scaling that stands for the network's own, where that has no name.
OWN_SCALING = ""


class NetworkDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.bench = session.bench
        self.network = network = self.bench.setup.network
        self.setWindowTitle("Input and classes")
        self.setMinimumWidth(520)
        known = network.preparation
        self.preparation = likely_preparation(network)
        self.scaling = Choice("Scaling", "How pixels were scaled in training", self._scale)
        self.pictures = Choice("Pictures", "What the training pictures looked like", self._look)
        self.shapes = Choice("Other shapes", "What was done to fit a picture", self._resize)
        self._show_preparation()
        self.classes = QPlainTextEdit("\n".join(network.classes), tabChangesFocus=True)
        count = len(network.class_names)
        self.classes.setPlaceholderText(
            f"{count} names, one on each line. Leave it empty for numbers." if count else "None."
        )
        self.classes.setEnabled(count > 0)
        describe(self.classes, "Class names", "One on each line, in the order of the outputs")
        self.problem = label(kind="error", wrap=True)
        form = QFormLayout()
        form.addRow("Pixels", self.scaling)
        form.addRow("Pictures", self.pictures)
        form.addRow("Other shapes", self.shapes)
        form.addRow("Classes", self.classes)
        for picture_choice in (self.scaling, self.pictures, self.shapes):
            form.setRowVisible(picture_choice, self.preparation.medium == "picture")
        asking = "Its file does not say how pictures were scaled in training, so please choose."
        about = label(
            f"{network.name}. {network.description if known else asking}"[:600], wrap=True
        )
        from_file = button(
            "Names from a file…",
            "Read the class names from a list",
            partial(ask_to_open, self, "Open class names", CLASS_LISTS, self._read),
        )
        self.use = button("Use these", "They are saved with the network", self._use, "primary")
        self.setLayout(
            column(
                about,
                form,
                self.problem,
                row(from_file, None, button("Cancel", "Change nothing", self.reject), self.use),
                margins=14,
                spacing=10,
            )
        )

    def _show_preparation(self) -> None:
        known, channels = self.network.preparation, self.network.input_shape[0]
        titles = {
            name: title
            for name, title in SCALING_TITLES.items()
            if len(SCALINGS[name].mean) in (1, channels)
        }
        if known and known.scaling is None:
            titles[OWN_SCALING] = f"Mean {_numbers(known.mean)}; spread {_numbers(known.std)}"
        # With nothing known, nothing is chosen: a guess here would be a silent one.
        self.scaling.show_options(titles, (known.scaling or OWN_SCALING) if known else None)
        now = self.preparation
        look = PictureStyle(now.tidy, now.dark_ground and not now.tidy, now.invert)
        self.pictures.show_options(PICTURES, look)
        self.shapes.show_options(RESIZES, now.resize)

    def _scale(self, name: str) -> None:
        if name != OWN_SCALING:
            self.preparation = self.preparation.with_scaling(name)
        elif own := self.network.preparation:
            look = {
                key: getattr(self.preparation, key) for key in (*PictureStyle._fields, "resize")
            }
            self.preparation = msgspec.structs.replace(own, **look)

    def _look(self, look: PictureStyle) -> None:
        self.preparation = msgspec.structs.replace(self.preparation, **look._asdict())

    def _resize(self, resize: Resize) -> None:
        self.preparation = msgspec.structs.replace(self.preparation, resize=resize)

    def _class_names(self) -> tuple[str, ...]:
        text = self.classes.toPlainText()
        # Names that came with the network may hold commas, and must not be read afresh.
        if text == "\n".join(self.network.classes):
            return self.network.classes
        return parse_class_names(text) if text.strip() else ()

    def _read(self, path: Path) -> None:
        try:
            self.classes.setPlainText("\n".join(read_class_names(path)))
            self.problem.clear()
        except UserError as error:
            self.problem.setText(str(error))

    def _use(self) -> None:
        try:
            if self.scaling.currentIndex() < 0:
                raise UserError("Choose how the pixels were scaled.")
            network = replace(
                self.bench.setup.network, preparation=self.preparation, classes=self._class_names()
            )
            require_preparation(network)
        except UserError as error:
            self.problem.setText(str(error))
            return
        self.bench.change("Input and classes", network=network, edited=True)
        self.accept()


def _numbers(values: tuple[float, ...]) -> str:
    return ", ".join(f"{value:.4g}" for value in values)
