"""Dialogs that do not block: each calls back with its result, and is then deleted."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QWidget


def open_dialog(dialog: QDialog) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()


def ask_to_open(
    parent: QWidget,
    title: str,
    kinds: str,
    then: Callable[[Path], object],
    folder: bool = False,
    start: str = "",
) -> None:
    dialog = QFileDialog(parent, title, start, kinds)
    dialog.setFileMode(
        QFileDialog.FileMode.Directory if folder else QFileDialog.FileMode.ExistingFile
    )
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    open_dialog(dialog)


def ask_to_save(
    parent: QWidget,
    title: str,
    name: str,
    kinds: Mapping[str, str],
    then: Callable[[Path], object],
    start: str = "",
) -> None:
    """`kinds` gives each suffix's title. The dialog adds the suffix, and asks before replacing."""
    filters = {f"{kind} (*{suffix})": suffix for suffix, kind in kinds.items()}
    dialog = QFileDialog(parent, title, start, ";;".join(filters))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(next(iter(kinds)))
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(filters[chosen]))
    dialog.selectFile("".join(c if c.isalnum() or c in " -_" else "-" for c in name))
    dialog.fileSelected.connect(lambda chosen: then(Path(chosen)))
    open_dialog(dialog)
