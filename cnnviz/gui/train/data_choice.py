"""The list of data to train on: built in, to download, and the user's own."""

from enum import Enum
from pathlib import Path

from cnnviz.files.datasets.downloads import DOWNLOADS
from cnnviz.gui.dialogs import ask_to_open
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.widgets import Choice
from cnnviz.workbench.training import SYMBOLS

# What each of the built-in sets holds.
ABOUT: dict[str | Path, str] = {
    "mnist": "handwritten digits",
    "fashion": "clothes, part of Fashion-MNIST",
    "shapes": "generated colour pictures",
    "mnist+strokes": "digits, and generated pen drawings",
    "scenes": "scattered digits, with boxes or masks",
    "written-numbers": "generated lines of digits, with boxes",
}
RECENT, MOST_RECENT = "recent data", 4
FILES = "Data sets (*.zip *.tar *.tgz *.gz *.npz *.csv *.tsv *idx* *ubyte* *.json);;All files (*)"


class Ask(Enum):
    """The entries that open a dialog."""

    FOLDER = "A folder of classes…"
    FILE = "A zip, CSV, IDX or .npz file…"


class DataChoice(Choice):
    def __init__(self, driver: Driver) -> None:
        super().__init__("Data", "The pictures, sounds or texts to learn from", self._pick)
        self.driver = driver

    def refresh(self) -> None:
        source = self.driver.trainer.source
        titles: dict[str | Path | Ask, str] = {
            name: f"{name}: {about}" for name, about in ABOUT.items()
        }
        for name, entry in DOWNLOADS.items():
            download = "" if entry.is_downloaded() else f" (downloads {entry.megabytes} MB)"
            titles[name] = f"{name}: {entry.title}{download}"
        titles[SYMBOLS] = SYMBOLS
        # A reopened run gives its path as text.
        titles |= {source if str(path) == source else path: path.name for path in self._recent()}
        # The closed list has room only for a name.
        titles[source] = Path(source).name
        self.show_options(titles | {ask: ask.value for ask in Ask}, source)

    def ask_for_folder(self) -> None:
        title = "A folder with a subfolder for each class"
        ask_to_open(self.window(), title, "", self.driver.choose_data, True)

    def ask_for_file(self) -> None:
        ask_to_open(self.window(), "Open data", FILES, self.driver.choose_data)

    def _recent(self) -> list[Path]:
        """The user's own data stays in the list once it has loaded, also after a restart."""
        trainer, choices = self.driver.trainer, self.driver.session.settings.choices
        stored = choices.get(RECENT)
        names = [str(name) for name in stored] if isinstance(stored, list) else []
        if isinstance(trainer.source, Path) and trainer.data and str(trainer.source) not in names:
            choices[RECENT] = names = [*names, str(trainer.source)][-MOST_RECENT:]
        return [Path(name) for name in names]

    def _pick(self, picked: str | Path | Ask) -> None:
        if isinstance(picked, Ask):
            # The dialog may be cancelled, so the present data stays on show.
            self.refresh()
            (self.ask_for_folder if picked is Ask.FOLDER else self.ask_for_file)()
        else:
            self.driver.choose_data(picked)
