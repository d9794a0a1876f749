"""The choices of each question in the close-up, such as "Fool it". They set the inquiry."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QMenu, QSpinBox, QWidget

from cnnviz.core.analysis.adversarial import WHITE
from cnnviz.core.analysis.attribution import HIDDEN
from cnnviz.core.analysis.scores import before_activation
from cnnviz.core.edits import channel_makers
from cnnviz.core.preparation import Medium, medium_of
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.files.datasets import BUILT_IN
from cnnviz.files.datasets.downloads import DOWNLOADS
from cnnviz.files.prepare.round_trip import picture_for
from cnnviz.files.storage.saving import saving
from cnnviz.gui.dialogs import ask_to_open, ask_to_save
from cnnviz.gui.explore.asker import Asker
from cnnviz.gui.widgets import (
    Choice,
    Slider,
    add_item,
    button,
    check_box,
    describe,
    label,
    menu_button,
    row,
)
from cnnviz.paint.deep_map import THUMBNAILS_TIP
from cnnviz.story.frame import Focus
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.inquiry import ANY_OTHER
from cnnviz.workbench.explore.questions.detects import DetectsAnswer
from cnnviz.workbench.explore.questions.fool import FoolAnswer

# The strength slider's stops, in 255ths.
STRENGTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)


class QuestionBar(QWidget):
    """One question's row of controls, which follows the bench while it is on show."""

    def __init__(self, asker: Asker) -> None:
        super().__init__()
        self.asker, self.session, self.bench = asker, asker.session, asker.bench
        asker.changed.connect(self._follow)

    def refresh(self) -> None:
        raise NotImplementedError

    @property
    def classes(self) -> dict[object, str]:
        return dict(enumerate(self.bench.setup.network.class_names))

    @property
    def medium(self) -> Medium:
        return medium_of(self.bench.setup.network.preparation)

    def showEvent(self, event: object) -> None:
        self.refresh()

    def _fill(self, menu: QMenu) -> None:
        def search(source: str | Path) -> None:
            self.bench.ask(pictures=str(source))

        def choose(is_folder: bool) -> None:
            ask_to_open(self, "Choose pictures", "", search, folder=is_folder)

        add_item(menu, "The network's usual pictures", partial(search, ""))
        add_item(menu, "A folder…", partial(choose, True))
        add_item(menu, "A zip or a data set's file…", partial(choose, False))
        menu.addSeparator()
        for name in BUILT_IN:
            add_item(menu, name, partial(search, name))
        photos = DOWNLOADS["cifar10"]
        download = "" if photos.is_downloaded() else f" (downloads {photos.megabytes} MB)"
        add_item(menu, f"cifar10{download}", partial(search, "cifar10"))

    def _follow(self) -> None:
        if self.isVisible():
            self.refresh()


class WhyBar(QuestionBar):
    def __init__(self, asker: Asker) -> None:
        super().__init__(asker)
        ask = self.bench.ask
        self.asked = Choice("Class", "The class whose score is explained", lambda n: ask(label=n))
        self.rival = Choice(
            "And not", "Explain the lead over another class instead", lambda n: ask(rival=n)
        )
        self.hidden = Slider(
            "Hide",
            "Hide the places that each method names, and see what is left of the score",
            (0, len(HIDDEN) - 1),
            lambda stop: ask(hidden=HIDDEN[stop]),
            lambda stop: f"{HIDDEN[stop]}%",
            (32, 34),
        )
        self.hidden.setFixedWidth(170)
        for choice in (self.asked, self.rival):
            choice.setMinimumContentsLength(9)
        why, self._and_not = label("Why", "muted"), label("and not", "muted")
        self.setLayout(row(why, self.asked, self._and_not, self.rival, 6, self.hidden))

    def refresh(self) -> None:
        inquiry = self.bench.inquiry.within(len(self.classes))
        self.asked.show_options({None: "as predicted", **self.classes}, inquiry.label)
        self.rival.show_options({None: "–", **self.classes}, inquiry.rival)
        self.hidden.show_value(HIDDEN.index(inquiry.hidden))
        for each in (self._and_not, self.rival, self.hidden):
            each.setVisible(self.medium != "text")


class FoolBar(QuestionBar):
    def __init__(self, asker: Asker) -> None:
        super().__init__(asker)
        ask = partial(self.bench.ask, step=None)
        self.target = Choice("Into", "The wrong answer to aim for", lambda n: ask(target=n))
        self.target.setMinimumContentsLength(9)
        self.strength = Slider(
            "Strength",
            "Epsilon: the most that a pixel may move, where black to white is 255",
            (0, len(STRENGTHS) - 1),
            lambda stop: ask(epsilon=STRENGTHS[stop] / WHITE),
            lambda stop: f"{STRENGTHS[stop]}/{WHITE}",
            (58, 56),
        )
        self.one_step = check_box(
            "One step",
            "The fast gradient sign method (FGSM): one step of the whole strength",
            lambda is_on: ask(one_step=is_on),
        )
        self.step = Slider(
            "Step", "The step on show", (0, 0), lambda step: ask(step=step), widths=(32, 24)
        )
        for slider, width in ((self.strength, 210), (self.step, 150)):
            slider.setMinimumWidth(width)
        self.open = button(
            "Use as input", "Make this step's picture the input, to step through it", self._open
        )
        self.save = button("Save…", "Save this step's picture as PNG", self._ask_to_save)
        into = label("Into", "muted")
        parts = into, self.target, self.strength, self.one_step, self.step, self.open, self.save
        self.setLayout(row(*parts, spacing=8))

    @property
    def answer(self) -> FoolAnswer | None:
        return self.asker.answer if isinstance(self.asker.answer, FoolAnswer) else None

    def refresh(self) -> None:
        answer = self.answer
        self.setEnabled(answer is not None)
        if answer is None:
            return
        target = ANY_OTHER if answer.target is None else answer.target
        self.target.show_options({ANY_OTHER: "any other", **self.classes}, target)
        nearest = min(STRENGTHS, key=lambda strength: abs(strength - WHITE * answer.epsilon))
        self.strength.show_value(STRENGTHS.index(nearest))
        self.one_step.setChecked(self.bench.inquiry.one_step)
        self.step.set_ends(0, max(0, len(answer.steps) - 1))
        self.step.show_value(max(0, answer.step))
        for each in (self.open, self.save):
            each.setEnabled(bool(answer.steps))

    def _open(self) -> None:
        if (answer := self.answer) and answer.steps:
            commands.open_adversarial(self.bench, answer.steps[answer.step].x, answer.target)

    def _ask_to_save(self) -> None:
        if not ((answer := self.answer) and answer.steps):
            return
        picture = picture_for(answer.steps[answer.step].x, self.bench.setup.network)

        def save(path: Path) -> None:
            with self.session.attempt():
                with saving(path) as temporary:
                    picture.save(temporary, "PNG")
                self.session.say(f"Saved {path.name}.")

        ask_to_save(self, "Save the changed picture", "adversarial", {".png": "PNG"}, save)


class DetectsBar(QuestionBar):
    def __init__(self, asker: Asker) -> None:
        super().__init__(asker)
        self.layer = Choice("Layer", "The layer to ask about", lambda name: self._point(name, 0))
        self.layer.setMinimumContentsLength(11)
        self.channel = QSpinBox()
        self.channel.setKeyboardTracking(False)
        describe(self.channel, "Channel", "The channel or unit, counted from 0")
        self.channel.valueChanged.connect(partial(self._point, None))
        self.label = Choice("Class", "The class to ask about", partial(self._point, None))
        self.on = check_box("On", "Switch this channel on or off in the network", self._switch)
        self.pictures = menu_button("Search in", "The pictures that patches come from", self._fill)
        self.setLayout(row(self.layer, self.channel, self.label, self.on, self.pictures))

    @property
    def answer(self) -> DetectsAnswer | None:
        return self.asker.answer if isinstance(self.asker.answer, DetectsAnswer) else None

    def refresh(self) -> None:
        answer, architecture = self.answer, self.bench.setup.network.architecture
        names = dict.fromkeys(before_activation(architecture, name) for name in architecture.nodes)
        layers = {name: name for name in names if channel_makers(architecture, name, 0)}
        self.layer.show_options(layers, answer and answer.layer)
        is_class = bool(
            answer and architecture.class_count and answer.layer == architecture.scores_layer
        )
        self.pictures.setVisible(self.medium == "picture")
        self.label.setVisible(is_class)
        self.channel.setVisible(not is_class)
        for control in (self.channel, self.on):
            control.setEnabled(answer is not None)
        if answer is None:
            return
        self.label.show_options(self.classes, answer.channel)
        if self.channel.value() != answer.channel or not self.channel.hasFocus():
            with QSignalBlocker(self.channel):
                self.channel.setRange(0, architecture[answer.layer].shape[0] - 1)
                self.channel.setValue(answer.channel)
        self.on.setChecked(not commands.is_off(self.bench.setup, answer.layer, answer.channel))

    def _point(self, layer: str | None, channel: int) -> None:
        if layer := layer or (self.answer.layer if self.answer else None):
            rest = (0,) * (len(self.bench.setup.network.architecture[layer].shape) - 1)
            self.bench.look(focus=Focus(Cell(ArrayRef(layer), (channel, *rest))))

    def _switch(self, is_on: bool) -> None:
        if answer := self.answer:
            self._point(answer.layer, answer.channel)  # Unasked, another would be the liveliest.
            with self.session.attempt():
                commands.switch_channel(self.bench, answer.layer, answer.channel, is_on)


class MapBar(QuestionBar):
    def __init__(self, asker: Asker) -> None:
        super().__init__(asker)
        self.thumbnails = check_box("Thumbnails", THUMBNAILS_TIP, self._show_pictures)
        self.pictures = menu_button("Pictures", "The pictures that are mapped", self._fill)
        self.setLayout(row(self.thumbnails, self.pictures))

    def refresh(self) -> None:
        self.thumbnails.setChecked(self.bench.inquiry.map.thumbnails)

    def _show_pictures(self, is_on: bool) -> None:
        self.bench.ask(map=replace(self.bench.inquiry.map, thumbnails=is_on))


BARS = {"why": WhyBar, "fool": FoolBar, "detects": DetectsBar, "map": MapBar}
