"""The confusion matrix, and the validation pictures behind its counts."""

from collections.abc import Hashable

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from cnnviz.core.arrays import Array
from cnnviz.core.training import Evaluation, Snapshot
from cnnviz.gui.explore.pad import ARROWS
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.train.scene import NO_RUN, Scene
from cnnviz.gui.train.tiles import arrange, draw_absence, draw_picture, draw_title
from cnnviz.gui.widgets import row
from cnnviz.paint.canvas import SMALL, Canvas, Hit, cell_rect, text_width
from cnnviz.paint.grids import ink_on
from cnnviz.paint.scales import Scale
from cnnviz.story.numbers import percent, significant

MOST_PICTURES = 48
# Of more classes than this, the matrix shows those that are confused most.
MOST_CLASSES = 30


def chosen_cell(driver: Driver, results: Evaluation) -> tuple[int, int]:
    """Until one is picked: the commonest mistake."""
    cell = driver.watch.cell
    if cell and max(cell) < results.class_count:
        return cell
    wrong = results.confusion * ~np.eye(results.class_count, dtype=bool)
    return divmod(int(wrong.argmax()), results.class_count)


class Results(Scene):
    def __init__(self, driver: Driver, name: str, tip: str) -> None:
        super().__init__(driver, name)
        self.setAccessibleDescription(tip)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def subject(self) -> Hashable:
        return self.driver.results, self.watch.cell

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        if found := self.driver.results:
            self.draw_results(canvas, rect.adjusted(3, 1, -3, -1), *found)
        else:
            waiting = "Trying this snapshot on the validation pictures…"
            draw_absence(canvas, rect, waiting if self.trainer.experiment else NO_RUN)

    def draw_results(
        self, canvas: Canvas, rect: QRectF, snapshot: Snapshot, results: Evaluation
    ) -> None:
        raise NotImplementedError


class Matrix(Results):
    def __init__(self, driver: Driver) -> None:
        super().__init__(driver, "Confusion matrix", "Click a count, or use the arrow keys")
        self.clicked.connect(lambda hit: self._pick(hit.step))

    def draw_results(
        self, canvas: Canvas, rect: QRectF, snapshot: Snapshot, results: Evaluation
    ) -> None:
        theme, names, whole = canvas.theme, snapshot.network.class_names, results.confusion
        errors = whole.sum(axis=0) + whole.sum(axis=1) - 2 * whole.diagonal()
        classes = np.sort(np.argsort(-errors, kind="stable")[:MOST_CLASSES]).tolist()
        counts, size = whole[np.ix_(classes, classes)], len(classes)
        # Long names do not fit above a column, so rows and columns share a number.
        numbered = max(len(names[each]) for each in classes) > 2 and size > 3
        rows = [f"{names[each]}  {each}" if numbered else names[each] for each in classes]
        indent = min(max(text_width(name, SMALL) for name in rows) + 8, 0.33 * rect.width())
        some = f"{size} of {len(names)} classes · " * (size < len(names))
        room = draw_title(canvas, rect, "Label ↓  Guess →", f"{some}batch {snapshot.step:,}")
        grid = room.adjusted(indent, 14, 0, 0)
        grid.setWidth(min(grid.width(), 76 * size))
        grid.setHeight(min(grid.height(), 56 * size))
        right = np.eye(size, dtype=bool)
        shares = np.sqrt(counts / np.maximum(1, whole[classes].sum(axis=1, keepdims=True)))
        colours = Scale("value", -1, 1).colours(np.where(right, shares, -shares), theme)
        canvas.cells(grid, colours)
        canvas.outline(grid, theme.border)
        width, height = grid.width() / size, grid.height() / size
        for place in range(0, size, 1 + int(12 // min(height, width / 1.3))):
            side = QRectF(room.left(), grid.top() + place * height, indent - 5, height)
            if numbered:
                side.setRight(
                    canvas.text(side, str(classes[place]), SMALL, align="right").left() - 5
                )
            canvas.text(side, names[classes[place]], SMALL, theme.muted, align="right")
            top = QRectF(grid.left() + (place + 0.5) * width, room.top() - 2, 0, 14)
            half = max(width / 2 - 1, 9)
            text = str(classes[place]) if numbered else names[classes[place]]
            canvas.text(
                top.adjusted(-half, 0, half, 0), text, SMALL, None if numbered else theme.muted
            )
        for down, across in np.argwhere(counts).tolist() if height >= 12 else ():
            text = str(counts[down, across])
            fits = (n for n in (13, 12, 11, 10) if text_width(text, n) <= width and n < height)
            if type_size := next(fits, None):
                ink = ink_on(int(colours[down, across]))
                canvas.text(cell_rect(grid, counts.shape, down, across), text, type_size, ink)
        label, guess = chosen_cell(self.driver, results)
        if label in classes and guess in classes:
            cell = cell_rect(grid, counts.shape, classes.index(label), classes.index(guess))
            canvas.outline(cell, theme.amber, 2)

        def hit(down: int, across: int) -> Hit:
            label, guess = classes[down], classes[across]
            text = f"{whole[label, guess]:,} of {whole[label].sum():,} pictures of {names[label]}"
            return Hit(f"{text} were taken for {names[guess]}", step=(label, guess))

        canvas.spots.add_grid(grid, counts.shape, hit)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        direction, found = ARROWS.get(Qt.Key(event.key())), self.driver.results
        if not (direction and found):
            event.ignore()
            return
        (label, guess), count = chosen_cell(self.driver, found[1]), found[1].class_count
        self._pick(((label + direction[1]) % count, (guess + direction[0]) % count))

    def _pick(self, cell: tuple[int, int]) -> None:
        self.watch.cell = cell
        self.driver.changed.emit()


class Gallery(Results):
    """The worst mistakes, or the pictures in the chosen cell. A click opens one in Explore."""

    def __init__(self, driver: Driver, of_cell: bool) -> None:
        name = "Pictures in the chosen cell" if of_cell else "Worst mistakes"
        super().__init__(driver, name, "Click a picture, or use the arrow keys and Enter")
        self.of_cell = of_cell
        # What was painted last. During a run that is what a click means, not what came since.
        self._painted: tuple[Snapshot, Array] | None = None
        self._cursor = 0
        self.clicked.connect(lambda hit: self._open(hit.step[0]))

    def draw_results(
        self, canvas: Canvas, rect: QRectF, snapshot: Snapshot, results: Evaluation
    ) -> None:
        theme, names, experiment = (
            canvas.theme,
            snapshot.network.class_names,
            self.trainer.experiment,
        )
        if not experiment:
            return
        if self.of_cell:
            label, guess = chosen_cell(self.driver, results)
            entries = results.in_cell(label, guess)
            title = f"{names[label]} taken for {names[guess]}"
            note = f"{len(entries):,} picture" + "s" * (len(entries) != 1)
        else:
            entries, title = results.mistakes(), "Worst mistakes"
            note = f"{len(entries):,} wrong of {len(results):,} · batch {snapshot.step:,}"
        room = draw_title(canvas, rect, title, note).adjusted(0, 0, 0, -19)
        hint = "Click to open in Explore."
        if not self.of_cell:
            hint = f"Label → guess. {hint}"
        is_wordy = not self.of_cell and max(map(len, names)) > 2
        caption = 0 if self.of_cell else 30 if is_wordy else 16
        sides = (38, 84) if self.of_cell else (62, 96) if is_wordy else (50, 84)
        places = arrange(room, min(len(entries), MOST_PICTURES), 1, sides, caption)
        self._painted = snapshot, results.numbers[entries[: len(places)]]
        if not places:
            draw_absence(
                canvas, room, "No validation picture is here." if self.of_cell else "None."
            )
            return
        foot = QRectF(rect.left(), rect.bottom() - 17, rect.width(), 17)
        canvas.text(foot, hint, colour=theme.muted, align="left")
        for place, (tile, entry) in enumerate(zip(places, entries.tolist(), strict=False)):
            draw_picture(canvas, tile, results.picture(entry), experiment.data)
            right, guessed = names[results.labels[entry]], names[results.guesses[entry]]
            below = QRectF(tile.left() - 2, tile.bottom() + 1, tile.width() + 4, 15)
            if is_wordy:
                canvas.text(below, right, SMALL)
                canvas.text(below.translated(0, 14), f"→ {guessed}", SMALL, theme.error)
            elif caption:
                canvas.text(below, f"{right} → {guessed}")
            if self.hasFocus() and place == self._cursor % len(places):
                canvas.outline(tile, theme.amber, 2)
            sure = percent(float(results.confidences[entry]))
            loss = significant(float(results.losses[entry]))
            text = f"{right}, taken for {guessed} with {sure}; loss {loss}"
            canvas.spots.add(tile, Hit(text, step=(place,)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in ARROWS:
            self._cursor += sum(ARROWS[key])
            self.update()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._open(self._cursor)
        else:
            event.ignore()

    def _open(self, place: int) -> None:
        if self._painted and len(self._painted[1]) and self.trainer.experiment:
            snapshot, numbers = self._painted
            with self.session.attempt():
                self.trainer.open_picture(int(numbers[place % len(numbers)]), snapshot)
                self.session.view_wanted.emit("explore")


class ConfusionPage(QWidget):
    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.matrix, self.pictures = Matrix(driver), Gallery(driver, of_cell=True)
        layout = row(self.matrix, self.pictures, spacing=10)
        layout.setStretch(0, 7)
        layout.setStretch(1, 5)
        self.setLayout(layout)

    def refresh(self) -> None:
        self.matrix.refresh()
        self.pictures.refresh()
