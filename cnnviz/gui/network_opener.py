"""Opening a network in the window, and asking for whatever its files leave unsaid."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from cnnviz.core.arrays import Progress, Shape
from cnnviz.core.conventions import doubt_about_scores, is_binary_classifier, may_be_two_classes
from cnnviz.core.network import Network
from cnnviz.errors import UserError
from cnnviz.files import networks
from cnnviz.files.interop.layouts import parse_shape
from cnnviz.files.interop.refusals import needed_shape
from cnnviz.files.networks import teachable
from cnnviz.files.state_dict import WEIGHT_SUFFIXES
from cnnviz.gui.dialogs import ask_to_open, open_dialog
from cnnviz.gui.file_kinds import SCRIPTS, WEIGHTS
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, column, describe, label, row
from cnnviz.workbench.explore import commands

# The network, or else the shape to offer for one that needs to be told its input's.
Opened = Network | Shape
# Reads a source on a worker, and then uses the result.
Reader = Callable[[str | Path, Callable[[Progress], Opened], Callable[[Opened], None]], None]


class NetworkOpener:
    """A script and its weights are two files, which may come together or one after the other."""

    def __init__(self, session: Session, window: QWidget, read: Reader) -> None:
        self.session, self.window, self._read = session, window, read
        # The script that was opened last, unless another network has been since, and its size.
        self._script: Path | None = None
        self._shape: Shape | None = None
        # Weights that no script has taken yet.
        self._weights: Path | None = None

    @staticmethod
    def takes(path: Path) -> bool:
        suffixes = networks.NETWORK_SUFFIXES + networks.TORCH_SUFFIXES
        return path.suffix.lower() in suffixes or teachable.is_export(path)

    def take_pair(self, paths: list[Path]) -> list[Path]:
        """Opens a script that was dropped with its weights, and gives back the other files."""
        scripts = [path for path in paths if networks.is_script(path)]
        weights = [path for path in paths if _is_weights(path)]
        if scripts and weights:
            self.open(scripts[0], weights[0])
            return [path for path in paths if path not in scripts + weights]
        # A model's labels are read with it.
        beside = [path.with_name(teachable.LABELS) for path in paths if self.takes(path)]
        return [path for path in paths if path not in beside]

    def open(
        self, source: str | Path, weights: Path | None = None, input_shape: Shape | None = None
    ) -> None:
        if isinstance(source, Path) and _is_weights(source):
            self._take_weights(source)
            return
        self._script = Path(source) if networks.is_script(source) else None
        if self._script:
            weights = weights or self._weights
        self._weights, self._shape = None, input_shape

        def read(progress: Progress) -> Opened:
            try:
                return networks.load_network(source, progress, weights, input_shape)
            except UserError as error:
                if likely := needed_shape(error):
                    return likely
                raise

        self._read(source, read, partial(self._use, source, weights))

    def ask_about_input(self) -> None:
        from cnnviz.gui.network_dialog import NetworkDialog

        open_dialog(NetworkDialog(self.session, self.window))

    def _take_weights(self, weights: Path) -> None:
        if self._script:
            self.open(self._script, weights, self._shape)
        else:
            choose = partial(ask_to_open, self.window, "Open its code", SCRIPTS, self.open)
            self.session.say(
                f"{weights.name} holds only weights. Drop the script or notebook that defines "
                "its model here too.",
                [("Choose its code…", choose)],
            )
        self._weights = weights  # If they do not fit that script, they may be for the next.

    def _use(self, source: str | Path, weights: Path | None, opened: Opened) -> None:
        self._weights = None
        if not isinstance(opened, Network):
            self._ask_for_shape(source, weights, opened)
            return
        commands.open_network(self.session.bench, opened)
        if networks.is_script(source) and not weights:
            choose = partial(ask_to_open, self.window, "Open its weights", WEIGHTS, self.open)
            resize = partial(self._ask_for_shape, source, None, opened.input_shape)
            self.session.say(
                f"{Path(source).name} has random weights until you drop its own here. "
                f"{opened.description}".strip(),
                [("Choose its weights…", choose), ("Input size…", resize)],
            )
        elif opened.preparation is None:
            self.ask_about_input()
        elif isinstance(source, Path) and source.suffix.lower() not in networks.OWN_SUFFIXES:
            doubt = doubt_about_scores(opened)
            text = f"{opened.description} It {doubt}" if doubt else opened.description
            if not may_be_two_classes(opened):  # Then Explore has an offer.
                self.session.say(text, [("Input and classes…", self.ask_about_input)])

    def _ask_for_shape(self, source: str | Path, weights: Path | None, likely: Shape) -> None:
        then = partial(self.open, source, weights)
        open_dialog(InputShapeDialog(Path(source).name, likely, then, self.window))


class InputShapeDialog(QDialog):
    def __init__(
        self, name: str, likely: Shape, then: Callable[[Shape], object], parent: QWidget
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Input size")
        self.setMinimumWidth(420)
        self._then = then
        self.shape = QLineEdit(" × ".join(map(str, likely)))
        self.shape.selectAll()
        describe(self.shape, "Input size", "Channels, height and width, such as 3, 224, 224")
        self.problem = label(kind="error", wrap=True)
        self.use = button("Open", "Open it at this size", self._use, "primary")
        question = f"What size of input was {name} made for? Give channels × height × width."
        self.setLayout(
            column(
                label(question, wrap=True),
                self.shape,
                self.problem,
                row(None, button("Cancel", "Open nothing", self.reject), self.use),
                margins=14,
                spacing=10,
            )
        )

    def _use(self) -> None:
        try:
            shape = parse_shape(self.shape.text())
        except UserError as error:
            self.problem.setText(str(error))
            return
        self.accept()
        self._then(shape)


def explain_ending(session: Session) -> None:
    """Says so if the bench's network does not end in plain class scores."""
    network = session.bench.setup.network
    text = "This network ends in one number, so it has no prediction or loss."
    offers = [("Read it as two classes", partial(commands.read_as_two_classes, session.bench))]
    if is_binary_classifier(network):
        session.say(text, offers)
    elif may_be_two_classes(network) and "imported" in network.training:
        session.say(f"{text} If that is a logit, and not a quantity:", offers)
    elif doubt := doubt_about_scores(network):
        session.say(f"This network {doubt}")


def _is_weights(path: Path) -> bool:
    return path.suffix.lower() in WEIGHT_SUFFIXES
