"""The map of deep features, for the weights on show: the classes part as the network learns."""

from collections.abc import Hashable

from msgspec.structs import replace
from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QWidget

from cnnviz.core.network import Trace
from cnnviz.gui.train.driver import LOOK_AT_ONCE, Driver
from cnnviz.gui.train.latest import Latest
from cnnviz.gui.train.scene import NO_RUN, TrainScene
from cnnviz.gui.train.tiles import draw_placeholder
from cnnviz.gui.widgets import ShortLabel, check_box, column, plain_tip, row
from cnnviz.paint.canvas import Canvas, Hit
from cnnviz.paint.deep_map import (
    MAP_SENTENCE,
    OPEN_PICTURE,
    THUMBNAILS_TIP,
    after_click,
    draw_deep_map,
)
from cnnviz.workbench.training.mapping import WatchedMap, map_run
from cnnviz.workbench.training.watching import trace_watched

# It fits one line of a laptop's screen. The tooltip has the whole sentence.
CAPTION = "Points are pictures. The percentage is how many lie nearest to their own class."


class RunMap(TrainScene):
    """During a run it lags a little, as each map is worked out on a worker."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver, "Map of deep features")
        self._maps = Latest[WatchedMap](driver.session, driver.changed.emit)
        self._traces = Latest[tuple[WatchedMap, Trace]](driver.session, driver.changed.emit)
        self.clicked.connect(self._click)

    @property
    def mapped(self) -> WatchedMap | None:
        """The newest that is of the present run."""
        if not (shown := self.driver.shown) or shown[0].data.train.labels.ndim > 1:
            return None
        classes, earlier = self.trainer.map.classes, self._maps.value
        self._maps.get((shown, classes), lambda: map_run(*shown, classes, earlier), slow=True)
        found = self._maps.value
        return found if found and found.run is shown[0] else None

    @property
    def ringed(self) -> Trace | None:
        """The pass of what is on the pad, through the very weights that are mapped."""
        if not (mapped := self.mapped):
            return None
        run, network, drawing = mapped.run, mapped.deep_map.network, self.watch.drawing
        number = self.driver.watched_number(run)
        self._traces.get(
            (mapped, number, tuple(stroke.tobytes() for stroke in drawing)),
            lambda: (mapped, trace_watched(network, mapped.step, run.data, number, drawing).trace),
            slow=network.architecture.multiplications > LOOK_AT_ONCE,
        )
        traced, trace = self._traces.value or (None, None)
        return trace if traced is mapped else None

    def appearance(self) -> Hashable:
        return self.trainer.run, self.mapped, self.ringed, self.trainer.map

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        if mapped := self.mapped:
            draw_deep_map(canvas, rect, mapped.deep_map, self.trainer.map, self.ringed)
        elif not (run := self.trainer.run):
            draw_placeholder(canvas, rect, NO_RUN)
        elif run.data.train.labels.ndim > 1:
            draw_placeholder(canvas, rect, "The map needs data with one class for each picture.")
        else:
            draw_placeholder(canvas, rect, "Mapping the pictures…")

    def _click(self, hit: Hit) -> None:
        action, argument = hit.action or ("", "")
        if action != OPEN_PICTURE:
            self.trainer.choose(map=after_click(self.trainer.map, hit))
        elif mapped := self.mapped:
            with self.session.attempt():
                self.trainer.open_picture(int(mapped.numbers[int(argument)]))
                self.session.view_wanted.emit("explore")


class MapPage(QWidget):
    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self.driver, self.scene = driver, RunMap(driver)
        self.thumbnails = check_box("Thumbnails", THUMBNAILS_TIP, self._show_thumbnails)
        self.note = ShortLabel("muted")
        self.note.setToolTip(plain_tip(MAP_SENTENCE))
        foot = row(self.note, self.thumbnails)
        foot.setStretch(0, 1)
        layout = column(self.scene, foot, spacing=2)
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def refresh(self) -> None:
        mapped = self.scene.mapped
        age = self.driver.age_of(mapped.step).capitalize() if mapped else ""
        self.note.setText(age and f"{age}. {CAPTION}")
        self.thumbnails.setChecked(self.driver.trainer.map.thumbnails)
        self.scene.refresh()

    def _show_thumbnails(self, is_on: bool) -> None:
        trainer = self.driver.trainer
        trainer.choose(map=replace(trainer.map, thumbnails=is_on))
