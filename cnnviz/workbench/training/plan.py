"""The data and the settings for the next run, and the defaults that suit them to each other."""

from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from cnnviz.core.architecture import Architecture
from cnnviz.core.data import DataSet
from cnnviz.core.training import Augmentation, Run, Settings, transfer
from cnnviz.core.training.settings import epochs_for
from cnnviz.workbench.training.recipe import SYMBOLS

EPOCHS = 5
# A few drawings make an epoch of one batch, and need variety to generalise from.
SYMBOL_EPOCHS = 300
SYMBOL_CHANGES = Augmentation(shift=0.06, turn=15, zoom=0.15, slant=0.2, warp=0.035, contrast=0.2)


class Plan:
    """Settings follow the data, except for those that the user has changed."""

    def __init__(self) -> None:
        self.source: str | Path = "mnist"
        self.settings = Settings(epochs=EPOCHS)
        # The epochs from before the run was trained on past them. Reset goes back to these.
        self.chosen_epochs: int | None = None
        # Those that suit the last data's task. What differs from them is the user's choice.
        self._usual = self.settings
        # From `borrow` until the user sets them: few pictures need many epochs.
        self._epochs_follow_data = False

    def set(self, **changes: Any) -> None:
        if changes.get("epochs", self.settings.epochs) != self.settings.epochs:
            self.chosen_epochs, self._epochs_follow_data = None, False
        self.settings = self.settings.changed(**changes)

    def prescribe(self, settings: Settings) -> None:
        self.settings, self.chosen_epochs, self._epochs_follow_data = settings, None, False

    def choose_data(self, source: str | Path, architecture: Architecture) -> None:
        if (source == SYMBOLS) != (self.source == SYMBOLS):
            own, self.chosen_epochs = source == SYMBOLS, None
            # Augmented pictures have to go through the frozen layers in every epoch.
            is_slow = bool(architecture.frozen) and architecture.is_large
            self.settings = self.settings.changed(
                epochs=SYMBOL_EPOCHS if own else EPOCHS,
                augmentation=SYMBOL_CHANGES if own and not is_slow else None,
                amount=None,
            )
        self.source = source

    def borrow(self, architecture: Architecture) -> None:
        """Settings for training only a new last layer."""
        own = self.source == SYMBOLS
        self.chosen_epochs, self._epochs_follow_data = None, True
        self.settings = Settings(
            seed=self.settings.seed,
            weight_decay=transfer.WEIGHT_DECAY,
            augmentation=SYMBOL_CHANGES if own and not architecture.is_large else None,
            epochs=SYMBOL_EPOCHS if own else EPOCHS,
            schedule="cosine",
        )

    def go_back_to(self, run: Run, source: str | Path) -> None:
        self.source, self.settings, self._usual = source, run.settings, _usual_settings(run.data)

    def restore_epochs(self) -> None:
        self.settings = self.settings.changed(epochs=self.chosen_epochs or self.settings.epochs)

    def suit(self, data: DataSet) -> None:
        """Masks, boxes, sounds and texts bring settings, in place of those that nobody changed."""
        if (usual := _usual_settings(data)) != self._usual:
            self.restore_epochs()
            was, now = asdict(self._usual), asdict(self.settings)
            changes = {name: getattr(usual, name) for name in was if was[name] == now[name]}
            if now["optimizer"] != was["optimizer"]:
                changes.pop("rate", None)
            if now["epochs"] is None:  # A falling rate cannot do without an end.
                changes.pop("schedule", None)
            self.settings, self._usual = self.settings.changed(**changes), usual
            self.chosen_epochs = None
        self.suit_epochs(data)

    def suit_epochs(self, data: DataSet | None) -> None:
        if data and self._epochs_follow_data and self.source != SYMBOLS:
            self.settings = self.settings.changed(epochs=epochs_for(len(data.train)))


def _usual_settings(data: DataSet) -> Settings:
    if data.task.habits.pixels or data.variation:
        return Settings.suited_to(data, data.task)
    return Settings(epochs=EPOCHS)
