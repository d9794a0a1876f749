"""What a network's file may not say: how its input was scaled, and what its classes are called."""

from dataclasses import replace
from pathlib import Path

import msgspec
from PySide6.QtWidgets import QDialog, QFormLayout, QPlainTextEdit, QWidget

from cnnviz.core.preparation import SCALINGS, Preparation
from cnnviz.errors import UserError
from cnnviz.files.class_names import parse_class_names, read_class_names
from cnnviz.files.prepare import require_preparation
from cnnviz.gui.dialogs import ask_to_open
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
# A title, and the preparation's tidy, dark_ground and invert.
PICTURES = {
    (True, False, False): "Handwriting, light ink on dark (as MNIST)",
    (True, False, True): "Handwriting, dark ink on light",
    (False, True, False): "Things on a dark ground (as Fashion-MNIST)",
    (False, True, True): "Things on a light ground",
    (False, False, False): "Photos",
    (False, False, True): "Negatives of photos",
}


class NetworkDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self.bench = session.bench
        self.network = network = self.bench.setup.network
        self.setWindowTitle("Input and classes")
        self.setMinimumWidth(520)
        known = network.preparation
        self.preparation = known or Preparation()
        self.scaling = Choice("Scaling", "How pixels were scaled in training", self._scale)
        self.pictures = Choice("Pictures", "What the training pictures looked like", self._look)
        channels = network.input_shape[0]
        titles = {
            name: title
            for name, title in SCALING_TITLES.items()
            if len(SCALINGS[name].mean) in (1, channels)
        }
        if known and known.scaling is None:
            titles[""] = f"Mean {known.mean}, spread {known.std}"
        # With nothing known, nothing is chosen: a guess here would be a silent one.
        self.scaling.show_options(titles, known and (known.scaling or ""))
        look = self.preparation
        self.pictures.show_options(
            PICTURES, (look.tidy, look.dark_ground and not look.tidy, look.invert)
        )
        self.classes = QPlainTextEdit("\n".join(network.classes), tabChangesFocus=True)
        count = len(network.class_names)
        self.classes.setPlaceholderText(
            f"{count} names, one on each line. Leave it empty for numbers."
        )
        self.classes.setEnabled(count > 0)
        describe(self.classes, "Class names", "One on each line, in the order of the outputs")
        self.problem = label(kind="error", wrap=True)
        form = QFormLayout()
        form.addRow("Pixels", self.scaling)
        form.addRow("Pictures", self.pictures)
        form.addRow("Classes", self.classes)
        asking = "Its file does not say how pictures were scaled in training, so please choose."
        about = label(
            f"{network.name}. {network.description if known else asking}"[:600], wrap=True
        )
        from_file = button(
            "Names from a file…",
            "Read the class names from a list",
            lambda: ask_to_open(
                self,
                "Open class names",
                "Lists (*.txt *.json *.csv *.names);;All files (*)",
                self._read,
            ),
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

    def _scale(self, name: str) -> None:
        self.preparation = (
            self.preparation.with_scaling(name)
            if name
            else self.network.preparation or self.preparation
        )

    def _look(self, look: tuple[bool, bool, bool]) -> None:
        tidy, dark_ground, invert = look
        self.preparation = msgspec.structs.replace(
            self.preparation, tidy=tidy, dark_ground=dark_ground, invert=invert
        )

    def _read(self, path: Path) -> None:
        try:
            self.classes.setPlainText("\n".join(read_class_names(path)))
        except UserError as error:
            self.problem.setText(str(error))

    def _use(self) -> None:
        try:
            if self.scaling.currentIndex() < 0:
                raise UserError("Choose how the pixels were scaled.")
            text = self.classes.toPlainText()
            unchanged = text == "\n".join(self.network.classes)
            classes = (
                self.network.classes
                if unchanged
                else parse_class_names(text)
                if text.strip()
                else ()
            )
            network = replace(
                self.bench.setup.network, preparation=self.preparation, classes=classes
            )
            require_preparation(network)
        except UserError as error:
            self.problem.setText(str(error))
            return
        self.bench.change("Input and classes", network=network, edited=True)
        self.accept()
