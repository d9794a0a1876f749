"""What needs the user's attention, and what can be done about it."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtWidgets import QFrame

from cnnviz.core.data import DataSet
from cnnviz.core.preparation import medium_of
from cnnviz.core.tasks import Segmentation
from cnnviz.core.training import Augmentation, Run, Settings
from cnnviz.files.datasets import WITH_MASKS
from cnnviz.files.datasets.downloads import DOWNLOADS
from cnnviz.files.networks import load_network
from cnnviz.files.prepare import READERS
from cnnviz.gui.session import Offer
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.widgets import (
    button,
    describe,
    label,
    row,
    set_kind,
)
from cnnviz.workbench.explore import commands
from cnnviz.workbench.training import SYMBOLS
from cnnviz.workbench.training.diagnosis import before_overfitting, is_stuck
from cnnviz.workbench.training.recipe import fitted

# Of the choices that need a new run, where a field's name would not do.
TITLES = {"source": "data", "fresh": "starting weights", "amount": "number of pictures"}
USUAL_DATA = {"picture": "mnist", "sound": "fsdd", "text": "polarity"}


class Message(NamedTuple):
    text: str = ""
    offers: Sequence[Offer] = ()
    is_error: bool = False


class Notice(QFrame):
    """Divergence, overfitting, a fault, or choices that the present run does not have."""

    def __init__(self, driver: Driver, gives_advice: bool) -> None:
        super().__init__()
        self._gives_advice = gives_advice
        self.driver, self.trainer = driver, driver.trainer
        self.message = label(wrap=True)
        self.buttons = [button("", "", partial(self._take, place)) for place in range(2)]
        layout = row(self.message, *self.buttons, margins=(12, 4, 6, 4))
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._offers: Sequence[Offer] = ()
        self.hide()

    def refresh(self) -> None:
        text, self._offers, is_error = self._message()
        self.message.setText(text)
        self.setVisible(bool(text))
        if text:
            set_kind(self, "complaint" if is_error else "notice")
        for number, each in enumerate(self.buttons):
            title = self._offers[number][0] if number < len(self._offers) else ""
            if title != each.text():
                each.setText(title)
                describe(each, title, title)
            each.setVisible(bool(title))

    def _message(self) -> Message:
        """The most urgent."""
        driver, trainer, run = self.driver, self.trainer, self.trainer.run
        begun = trainer.has_learned
        changes = trainer.changes
        offers: list[Offer] = []
        if begun and changes:
            offers.append(("Change back", trainer.restore_choices))
        if problem := driver.problem:
            if size := problem.batch_size:
                smaller = partial(self._start_with, batch_size=size)
                offers.insert(0, (f"Start with {size:,}", smaller))
            if problem.run:
                offers.insert(0, ("Explore its weights", partial(driver.explore, problem.run)))
            return Message(problem.text, [*self._ways_to_match(), *offers][:2], is_error=True)
        is_lacking = trainer.source == SYMBOLS and trainer.symbols.lacking
        if is_lacking and not driver.is_drawing_symbols and (changes or not run):
            draw = partial(trainer.choose, panel="data")
            return Message(trainer.symbols.lacking, [("Draw symbols", draw)])
        if not (run and begun):
            return Message(run.why_slow if run and not changes else "")
        if changes:
            if driver.is_running:
                offers.insert(0, ("New run", driver.start))
            return Message(f"You changed the {_listed(changes)}, which needs a new run.", offers)
        if run.divergence and not driver.is_running:
            rate = run.settings.safer_rate
            go_on = f"Go on at {rate:g}", partial(self._start_with, rate=rate)
            again = "Start again", partial(self._start_again, rate)
            return Message(run.divergence, [go_on, again], is_error=True)
        if unsaved := trainer.unsaved:
            return Message(unsaved[-1].problem, is_error=True)
        if driver.is_running:
            return Message(run.why_slow)
        # A lesson lets the learner find out what is wrong.
        return self._advice(run) if self._gives_advice else Message()

    def _ways_to_match(self) -> list[Offer]:
        """Where the network reads one medium and the data holds another, or their tasks differ."""
        data, own = self.trainer.data, medium_of(self.trainer.bench.setup.network.preparation)
        if data is None:
            return []
        if data.preparation.medium == own:
            return self._ways_to_one_task(data)
        name = READERS[data.preparation.medium]
        source = "scenes" if self.trainer.recipe.wanted_task else USUAL_DATA[own]
        entry, title = DOWNLOADS.get(source), f"Use {source}"
        if entry and not entry.is_downloaded():
            title = f"Download {source} ({entry.megabytes} MB)"
        return [self._offer_of(name), (title, partial(self.driver.choose_data, source))]

    def _ways_to_one_task(self, data: DataSet) -> list[Offer]:
        recipe = self.trainer.recipe
        if fitted(recipe.network, data.input_shape, data):
            return []
        if name := data.task.habits.architecture:
            others = [Segmentation.habits.architecture] if recipe.source in WITH_MASKS else []
            return [self._offer_of(each) for each in dict.fromkeys([name, *others])]
        use_scenes = "Use scenes", partial(self.driver.choose_data, "scenes")
        return [use_scenes] if recipe.wanted_task else []

    def _offer_of(self, name: str) -> Offer:
        return f"Train {name}", lambda: commands.open_network(
            self.trainer.bench, load_network(name)
        )

    def _advice(self, run: Run) -> Message:
        trainer = self.trainer
        if is_stuck(run):
            text = "It still only guesses. Try another rate, or look for dead channels."
            return Message(text, [("Show gradients", partial(trainer.choose, panel="gradients"))])
        if not (best := before_overfitting(run)):
            return Message()
        offers: list[Offer] = [("Show that epoch", partial(trainer.choose, viewed=best))]
        remedies = "Decay, dropout or more pictures"
        if not trainer.settings.augmentation:
            suited = Augmentation.suited_to(run.data)
            offers.append(("Augment", partial(self._start_with, augmentation=suited)))
            remedies = "Augmentation, decay or dropout"
        text = f"Overfitting: the validation loss was lowest at epoch {best.check.epoch:.1f}."
        return Message(f"{text} {remedies} may help.", offers)

    def _start_with(self, **settings: Any) -> None:
        self.trainer.set(**settings)
        self.driver.start()

    def _start_again(self, rate: float) -> None:
        self.driver.reset()
        self._start_with(rate=rate)

    def _take(self, number: int) -> None:
        if number < len(self._offers):  # An offer may be withdrawn between press and release.
            _, act = self._offers[number]
            act()


def _listed(names: list[str]) -> str:
    if "source" in names:  # Data brings settings of its own, which the user did not change.
        names = [name for name in names if name not in Settings.__struct_fields__]
    *others, last = (TITLES.get(name, name.replace("_", " ")) for name in names)
    return f"{', '.join(others)} and {last}" if others else last
