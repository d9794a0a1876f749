"""The Build view: a design's diagram, its table of layers, and the editor of one layer."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QGuiApplication, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from cnnviz.core.network import Network
from cnnviz.core.terms import INPUT
from cnnviz.files.networks import load_design
from cnnviz.files.networks.architectures import save_design
from cnnviz.gui.build.diagram import Diagram
from cnnviz.gui.build.editor import LayerEditor
from cnnviz.gui.build.menus import fill_designs, fill_freezing, fill_kinds
from cnnviz.gui.build.table import LayerTable
from cnnviz.gui.dialogs import ask_to_save, open_dialog
from cnnviz.gui.icons import icon
from cnnviz.gui.jobs import NewestJob, soon
from cnnviz.gui.slides import Slide
from cnnviz.gui.view import Command, NetworkLabel, View
from cnnviz.gui.widgets import (
    ShortLabel,
    button,
    card,
    column,
    describe,
    label,
    menu_button,
    plain_tip,
    row,
    set_kind,
    show_text,
)
from cnnviz.paint.volumes import COLOURS
from cnnviz.workbench.board import Board, building
from cnnviz.workbench.board.draft import LONGEST_NAME, Draft
from cnnviz.workbench.board.stored import BoardKeeper
from cnnviz.workbench.board.survey import Survey
from cnnviz.workbench.explore import commands

if TYPE_CHECKING:
    from cnnviz.gui.workspace import Workspace

# So few random weights are drawn at once, with no progress bar.
QUICK_TO_DRAW = 500_000


class BuildView(View):
    """Shows and changes the design that is on the drawing board."""

    shows_pass = False

    def __init__(self, workspace: "Workspace") -> None:
        super().__init__(workspace)
        self.bench = workspace.session.bench
        self.board = board = Board(self.bench.setup.network)
        self.keeper = BoardKeeper(board, self._store)
        # Work from the last start goes back on the board, unless another network was opened since.
        opened = {network.architecture for network in building.known_networks(self.bench)}
        if not workspace.is_for_lessons:
            with self.session.attempt():
                self.keeper.resume(on_board=len(opened) == 1 and not self.main.is_learning)
        self._opening, self._making = NewestJob(self.session.jobs), NewestJob(self.session.jobs)
        self._shown = board.draft
        self.diagram = Diagram(self.session, board)
        self.table = LayerTable(self.session, board)
        self.editor = LayerEditor(board)
        self.buttons: dict[str, QPushButton] = {}
        top, layers = self._diagram_card(), self._table_card()
        top.setMinimumHeight(218)
        side = card(column(self.editor, margins=(10, 10, 4, 8)))
        lower = row(layers, side, spacing=8)
        # By shares, so that the diagram has all the room where a lesson hides the rest.
        parts = column(top, lower, margins=8, spacing=8)
        parts.setStretch(0, 1)
        parts.setStretch(1, 2)
        self.setLayout(parts)
        # A click anywhere leaves the field that is being typed in, which enters its text.
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFocusProxy(self.table)
        # What a lesson can point at. `row_rect` finds a layer, and `editor.fields` a setting.
        self.landmarks: dict[str, QWidget] = {
            "diagram": self.diagram,
            "layers": self.table,
            "editor": side,
            "totals": self.totals,
            **self.buttons,
        }
        board.listeners += [self._refresh, self.main.name_network]
        self.session.pass_changed.connect(self._follow)
        self.session.look_changed.connect(self._restyle)
        self._restyle()

    def commands(self) -> dict[str, Command]:
        board, saver = self.board, self.documents.saver

        def on_network(do: Callable[[Network], object]) -> Command:
            return Command(partial(self._with_weights, do), board.survey.architecture is not None)

        def on_design(form: str) -> Command:
            def export() -> None:
                self._finish_typing()
                saver.ask_to_export_design(form, board.draft.design())

            return Command(export, board.survey.architecture is not None)

        return super().commands() | {
            "save": Command(self._ask_to_save, title="Save the &design…"),
            "save network": on_network(saver.ask_to_save_network),
            "export onnx": on_network(partial(saver.ask_to_export_network, "onnx")),
            **{f"export {form}": on_design(form) for form in ("keras", "pytorch", "toml")},
            "undo": Command(board.undo, bool(board.history.past)),
            "redo": Command(board.redo, bool(board.history.future)),
            "paste": Command(self._paste, title="&Paste code or a picture"),
        }

    def row_rect(self, layer: str, column: int | None = None) -> QRect:
        """A layer's line in the table, or one of its five cells, in this view's coordinates."""
        return self.table.row_rect(layer, column).translated(self.table.mapTo(self, QPoint()))

    def network_label(self) -> NetworkLabel:
        draft = self.board.draft
        return NetworkLabel(draft.name, "", self.board.survey.parameters, draft.description)

    def store_work(self) -> None:
        self._finish_typing()

    def open(self, source: str | Path) -> None:
        """Only the layers are read, so a built-in design of any size opens at once."""
        if isinstance(source, str):
            self._opening.cancel()
            self.board.open(load_design(source))
        else:
            title = f"Opening {source.name}"
            self._opening.start(title, lambda _: load_design(source), self.board.open)

    def save(self, path: Path) -> None:
        with self.session.attempt():
            save_design(self.board.draft.design(), path)
            self.session.say(f"Saved {path}")

    def slides(self) -> dict[str, Slide]:
        from cnnviz.export.diagram import diagram

        self._finish_typing()
        return {"diagram": Slide("Diagram", cache(partial(diagram, self.board.survey)))}

    def send(self, view: str) -> None:
        """Put the design on the bench as a network, and go to "explore" or "train"."""
        if self.board.survey.architecture is not None:
            self.put_on_bench(lambda: self.session.view_wanted.emit(view))

    def put_on_bench(self, then: Callable[[], object]) -> None:
        """A large design's weights are drawn on a worker, so `then` may have to wait."""

        def arrive(network: Network) -> None:
            with self.session.attempt():
                if network is not self.bench.setup.network:
                    commands.open_network(self.bench, network)
                then()

        self._with_weights(arrive)

    def paste_code(self, text: str = "") -> None:
        from cnnviz.gui.build.code import PasteDialog

        dialog = PasteDialog(self.session, self.board, self)
        dialog.code.setPlainText(text)
        open_dialog(dialog)

    def show_code(self) -> None:
        from cnnviz.gui.build.code import CodeDialog

        with self.session.attempt():
            open_dialog(CodeDialog(self.session, self.board.draft.design(), self))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.table.hasFocus() and (event.key() == Qt.Key.Key_Insert or event.text() == "+"):
            self.buttons["add"].showMenu()
        elif self.table.hasFocus() and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            field = next(iter(self.editor.fields.values()), self.editor.name)
            field.setFocus(Qt.FocusReason.TabFocusReason)
        elif event.key() == Qt.Key.Key_Escape and not self.table.hasFocus():
            self.table.setFocus()
        else:
            event.ignore()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.landmarks["editor"].setFixedWidth(min(max(round(0.225 * self.width()), 228), 340))
        soon(self, self._describe)

    def _with_weights(self, use: Callable[[Network], object]) -> None:
        """Hand over the design as a network: the bench's own, if that is what it shows."""
        self._finish_typing()
        design, known = self.board.draft.design(), building.known_networks(self.bench)
        if building.is_on_bench(self.bench, design):
            use(self.bench.setup.network)
        elif design.architecture.parameters < QUICK_TO_DRAW:
            use(building.build_network(design, known))
        else:
            work = partial(building.build_network, design, known)
            self._making.start(f"Making weights for {design.name}", work, use)

    def _button(
        self, key: str, text: str, tip: str, do: Callable[[], object], kind: str = ""
    ) -> QPushButton:
        def click() -> None:
            self._finish_typing()
            with self.session.attempt():
                do()

        self.buttons[key] = button(text, tip, click, kind)
        return self.buttons[key]

    def _diagram_card(self) -> QWidget:
        self.name = QLineEdit(maxLength=LONGEST_NAME)
        self.name.setFixedWidth(170)
        describe(self.name, "Design name", "The design's name")
        self.name.editingFinished.connect(self._name_design)
        self.about, self.legend = ShortLabel("muted"), label(kind="muted")
        self.buttons["open"] = menu_button(
            "Open", "Start from another design", partial(fill_designs, self)
        )
        bar = row(
            self.name,
            self.buttons["open"],
            self._button("paste", "Paste code…", "Read a Keras or PyTorch model", self.paste_code),
            self._button("save", "Save…", "Save the design as a TOML file", self._ask_to_save),
            self._button("code", "Get code…", "The design in Keras or PyTorch", self.show_code),
            self._button(
                "back",
                "Back to my design",
                "Your own design was put aside. All of them are in My work",
                lambda: self.board.open(self.board.aside or self.board.draft),
                "flat",
            ),
            None,
            self._button(
                "explore",
                "Explore it",
                "Step through this network. It keeps its weights if its layers are unchanged",
                partial(self.send, "explore"),
            ),
            self._button(
                "train", "Train it", "Train this network", partial(self.send, "train"), "primary"
            ),
        )
        picture = self._button(
            "picture",
            "Save picture…",
            "The diagram as PNG, SVG or PDF",
            self.main.export,
            "flat",
        )
        notes = row(self.about, self.legend, picture, spacing=12)
        notes.setStretch(0, 1)
        parts = column(bar, 6, self.diagram, self.diagram.scroller, notes, spacing=0)
        parts.setContentsMargins(10, 8, 10, 6)
        parts.setStretch(2, 1)
        return card(parts)

    def _table_card(self) -> QWidget:
        board = self.board
        self.totals = ShortLabel("title", Qt.AlignmentFlag.AlignRight)
        self.buttons["add"] = menu_button(
            "Add a layer", "Add a layer after the selected one (+)", partial(fill_kinds, self)
        )
        self.buttons["freeze"] = menu_button(
            "Freeze",
            "Frozen layers keep their weights while the others learn",
            partial(fill_freezing, board),
        )
        bar = row(
            self.buttons["add"],
            self._button(
                "duplicate",
                "Repeat",
                "Add another layer like this one",
                lambda: board.duplicate(board.selected),
            ),
            self._button(
                "remove", "Remove", "Remove the layer (Del)", lambda: board.remove(board.selected)
            ),
            self.buttons["freeze"],
            self._button("up", "", "Move the layer up (Alt+Up)", partial(self._move, -1), "icon"),
            self._button(
                "down", "", "Move the layer down (Alt+Down)", partial(self._move, 1), "icon"
            ),
            None,
            self._button("undo", "Undo", "Undo (Ctrl+Z)", board.undo),
            self._button("redo", "Redo", "Redo (Ctrl+Shift+Z)", board.redo),
        )
        fault = self._button(
            "fault", "Show it", "Go to the next broken layer", self._go_to_fault, "flat"
        )
        foot = row(label("Total", "title"), self.totals, fault, margins=(9, 0, 4, 0))
        foot.setStretch(1, 1)
        return card(column(bar, self.table, foot, margins=8))

    def _refresh(self) -> None:
        board, survey = self.board, self.board.survey
        if board.draft is not self._shown:
            self._shown = board.draft
            self._making.cancel()
        show_text(self.name, board.draft.name)
        self.diagram.refresh()
        self.slides_changed.emit()
        self.table.refresh()
        self.editor.refresh()
        self._describe()
        self.totals.setText(_totals(survey))
        self.totals.setToolTip(plain_tip(survey.problem))
        set_kind(self.totals, "error" if survey.problem else "title")
        place, works = board.draft.place(board.selected), survey.architecture is not None
        for key, enabled in {
            "duplicate": board.selected != INPUT,
            "remove": board.selected != INPUT,
            "up": place > 1,
            "down": 0 < place < len(board.draft.layers),
            "undo": bool(board.history.past),
            "redo": bool(board.history.future),
            **dict.fromkeys(("save", "code", "explore", "train"), works),
        }.items():
            self.buttons[key].setEnabled(enabled)
        self.buttons["back"].setVisible(bool(board.aside) and not board.draft.edited)
        self.buttons["fault"].setVisible(bool(survey.faults))
        self.buttons["fault"].setText("Show the next" if len(survey.faults) > 1 else "Show it")

    def _restyle(self) -> None:
        for key in ("up", "down"):
            self.buttons[key].setIcon(icon(key, self.session.theme.text))
        self._refresh()

    def _describe(self) -> None:
        text = f"{self.board.draft.description} {COLOURS}".strip()
        self.about.setText(text)
        self.about.setToolTip(plain_tip(shorten(text, 600)))
        self.legend.setText(self.diagram.volumes.legend)

    def _follow(self) -> None:
        self.board.follow(self.bench.setup.network)

    def _go_to_fault(self) -> None:
        board, broken = self.board, list(self.board.survey.faults)
        later = board.draft.names[board.draft.place(board.selected) + 1 :]
        board.select(next((name for name in later if name in broken), broken[0]))

    def _move(self, by: int) -> None:
        self.board.move(self.board.selected, by)

    def _store(self, key: object, draft: Draft | None, write: Callable[[], None]) -> None:
        def rescue(path: Path) -> None:
            assert draft is not None
            with self.session.attempt():
                save_design(draft.design(), path)
                self.session.say(f"Saved {path}")
                self.session.autosave.forget(key)

        if draft is None and self.workspace.is_for_lessons:
            return  # The next start goes on with the user's own board, not with a lesson's.
        ask = partial(self._ask_where, draft.name if draft else "", rescue)
        self.session.autosave.store(key, "the design", write, ("Save the design…", ask))

    def _finish_typing(self) -> None:
        self.editor.commit()
        self._name_design()

    def _name_design(self) -> None:
        if self.name.isModified():
            self.name.setModified(False)
            self.board.set_name(self.name.text().strip())

    def _paste(self) -> None:
        """Text is code. A picture or a file opens as it does anywhere."""
        data = QGuiApplication.clipboard().mimeData()
        if data and data.hasText() and not self.documents.can_take(data):
            self.paste_code(data.text())
        else:
            self.documents.paste()

    def _ask_to_save(self) -> None:
        self._finish_typing()
        if self.board.survey.architecture is None:
            self.session.say("Mend the design before saving it. Until then it is kept in My work.")
            return
        self._ask_where(self.board.draft.name, self.save)

    def _ask_where(self, name: str, save: Callable[[Path], None]) -> None:
        ask_to_save(self, "Save the design", name, {".toml": "Architectures"}, save)


def _totals(survey: Survey) -> str:
    if len(survey.faults) > 1:
        return f"Not known until {len(survey.faults)} layers are mended."
    if survey.fault:
        return f"Not known until {survey.fault.layer} is mended."
    frozen = f", {survey.frozen_parameters:,} frozen" if survey.frozen_parameters else ""
    return survey.problem or (
        f"{survey.parameters:,} weights{frozen} · {survey.multiplications:,} multiplications"
    )
