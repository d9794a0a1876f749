"""The overview as a widget: it opens and folds stages, and keeps its maps as a still layer."""

from collections.abc import Hashable, Iterable

from PySide6.QtCore import QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QGuiApplication, QHideEvent, QResizeEvent, QShowEvent, QWheelEvent
from PySide6.QtWidgets import QScrollBar, QSizePolicy

from cnnviz.gui.explore.player import Player
from cnnviz.gui.explore.tile_filler import TileFiller, has_tiles
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.paint import overlay
from cnnviz.paint.canvas import Canvas, Hit, snapped
from cnnviz.paint.maps import mark
from cnnviz.paint.overview import Overview
from cnnviz.paint.overview.stacks import Ranking
from cnnviz.story.stages import Group, Opened, StageTree, is_row, stages_of
from cnnviz.workbench.explore.setup import Setup

SCROLL_BAR = 10
# The choice of maps holds still until the input has rested for so many milliseconds.
REST = 2000
# A network with more stages than this first appears with all of them folded.
FEW_STAGES = 4
# Folded, it is enlarged until it is just this wide, or until each stage is.
FOLDED_WIDTH, STAGE_WIDTH = 820, 150


class OverviewWidget(Painted):
    is_covered = True

    def __init__(
        self, session: Session, player: Player, roomy: tuple[int, int] = (1130, 300)
    ) -> None:
        super().__init__(session, "Overview of the network")
        self.player, self._roomy = player, roomy
        # At rest it marks no step. While it stays folded, it opens no stage by itself.
        self._is_at_rest = self._stays_folded = False
        # What pointing has lit, as last drawn.
        self.lit: list[QRectF] = []
        self.scroll_bar = QScrollBar(Qt.Orientation.Horizontal, self)
        self.scroll_bar.setSingleStep(40)
        self.scroll_bar.setAccessibleName("Scroll the overview")
        self.scroll_bar.valueChanged.connect(lambda: self.update())
        self._opened: Opened = frozenset()
        self._revealed: tuple[str, ...] = ()
        # The stages and the address for which `_opened` was chosen.
        self._followed: tuple[StageTree | None, str] = None, ""
        self._ranking: Ranking | None = None
        self._ranked: Setup | None = None
        self._rest = QTimer(self, singleShot=True, interval=REST)
        self._rest.timeout.connect(self._rank_when_still)
        # Panels that come and go take it through several sizes. Only the last needs a layout.
        self._resized = QTimer(self, singleShot=True, interval=0)
        self._resized.timeout.connect(self._fit_scroll_bar)
        self._overview: tuple[Hashable, Overview] | None = None
        self.filler = TileFiller(session, self)
        self.filler.changed.connect(self.update)
        self.setMinimumHeight(130)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        session.pass_changed.connect(self._take_pass)
        session.place_changed.connect(self._follow)
        session.pointed_changed.connect(self.update)
        player.playing_changed.connect(self.update)
        self.clicked.connect(self._toggle)
        self._take_pass()

    def zoom(self) -> float:
        width, height = self._roomy
        if self._stays_folded:
            width = min(width, max(FOLDED_WIDTH, STAGE_WIDTH * (len(self.tree.stages) + 1)))
        return snapped(max(1, min(self.width() / width, self.height() / height)))

    def rest(self, is_at_rest: bool, stays_folded: bool) -> None:
        """Folded, the whole network is shown large."""
        if (is_at_rest, stays_folded) != (self._is_at_rest, self._stays_folded):
            self._is_at_rest, self._stays_folded = is_at_rest, stays_folded
            self._followed = None, ""
            self._follow()

    @property
    def tree(self) -> StageTree:
        return stages_of(self.bench.setup.network.architecture)

    @property
    def opened(self) -> Opened:
        return self._opened

    @property
    def overview(self) -> Overview:
        width, height = int(self.width() / self.zoom()), int(self.height() / self.zoom())
        setup, scales = self.bench.setup, self.session.scales
        frame = None if self._is_at_rest else self.bench.frame
        key = setup, scales, id(frame), width, height, self._opened, self._ranking

        def with_height(height: int) -> Overview:
            size, ranking = (width, height), self._ranking
            return Overview(
                setup.network,
                scales,
                size,
                self._opened,
                frame,
                ranking=ranking,
                off=setup.off,
                looks_for=self.filler.pictures if has_tiles(setup.network) else None,
                evidence=True,
            )

        if self._overview is None or self._overview[0] != key:
            overview = with_height(height)
            scrolls = overview.width > width + 1
            self._overview = key, with_height(height - SCROLL_BAR) if scrolls else overview
        return self._overview[1]

    def reveal(self, layers: Iterable[str]) -> None:
        """Keep these layers in view wherever the playhead goes, as a lesson needs."""
        self._revealed = tuple(layers)
        self._followed = None, ""
        self._follow()

    def open_further(self) -> None:
        """Open one more level on the way to the playhead's layer, and at last all its maps."""
        closed = (group for group in self._path() if group not in self._opened)
        if group := next(closed, None):
            self._open(group)

    def fold(self) -> None:
        """Fold the innermost of what is open."""
        if opened := [group for group in self.tree.groups if group in self._opened]:
            self._show(self._opened - {opened[-1]})

    def fold_all(self) -> None:
        self._show(frozenset())

    def column_rect(self, name: str) -> QRectF | None:
        """Where a layer is shown, or the group into which it is folded."""
        column = self.overview.layout.home(name)
        return column.rect.translated(-self.scroll_bar.value(), 0) if column else None

    def hit(self, point: QPointF) -> Hit | None:
        return self.overview.hit(point + QPointF(self.scroll_bar.value(), 0))

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        overview, offset = self.overview, self.scroll_bar.value()
        frames = overview.frames_key, offset
        if overview.scales and self.isVisible():
            self.filler.fill(overview.network, overview.tiles)

        def draw_frames(layer: Canvas) -> None:
            layer.painter.translate(-offset, 0)
            overview.draw_frames(layer)

        def draw_maps(layer: Canvas) -> None:
            layer.painter.drawPixmap(0, 0, self.still("frames", frames, draw_frames))
            layer.painter.translate(-offset, 0)
            overview.draw_numbers(layer)
            layer.painter.translate(offset, 0)

        self.draw_kept(canvas, (frames, overview.numbers_key), draw_maps)
        canvas.painter.save()
        canvas.painter.translate(-offset, 0)
        overlay.draw_playhead(canvas, overview, self.player.playing)
        self.lit = []
        if overview.scales and (cell := self.session.pointed_cell):
            self.lit = overlay.draw_sources(canvas, overview, overview.scales.trace, cell)
            field = overlay.field_of(overview.scales.trace, cell)
            if field is not None:
                overlay.draw_field(canvas, overview.columns[0].maps[0], field)
            elif self.hovered and self.hovered.rect:
                mark(canvas, self.hovered.rect, canvas.theme.text)
        canvas.restore()

    def appearance(self) -> Hashable:
        frame = self.bench.frame
        if frame is None:
            return None
        filling = self.player.playing and frame.segment.phase == "forward"
        filled = frame.done.tobytes() if filling else None
        return frame.segment.first, frame.at[:1], frame.focus, filled

    def showEvent(self, event: QShowEvent) -> None:
        self._follow()
        self._resized.start()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self.filler.fill(self.bench.setup.network, {})

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.scroll_bar.setGeometry(0, self.height() - SCROLL_BAR, self.width(), SCROLL_BAR)
        self._resized.start()

    def wheelEvent(self, event: QWheelEvent) -> None:
        # A sideways swipe on a trackpad also strays a little up or down.
        turned = max(event.angleDelta().x(), event.angleDelta().y(), key=abs)
        self.scroll_bar.setValue(self.scroll_bar.value() - round(turned / 2))
        self.hover(None)

    def _path(self) -> tuple[Group, ...]:
        frame = self.bench.frame
        return self.tree.path(frame.segment.layer or frame.trace.last.name) if frame else ()

    def _toggle(self, hit: Hit) -> None:
        if hit.action and hit.action[0] == "toggle":
            group = self.tree.groups[int(hit.action[1])]
            if group in self._opened:
                self._show(self._opened - set(group.walk()))
            else:
                self._open(group)

    def _open(self, group: Group) -> None:
        """Others fold, to make room for it."""
        if group.children or not is_row(group.shown.shape):
            path = self.tree.path(group.layers[0])
            self._show(frozenset(path[: path.index(group) + 1]), group.layers[0])

    def _show(self, opened: Opened, in_view: str = "") -> None:
        self._opened = opened
        self._fit()
        if self.isVisible() and (column := self.overview.layout.home(in_view)):
            left, page = self.scroll_bar.value(), self.scroll_bar.pageStep()
            if column.rect.width() > page:
                self.scroll_bar.setValue(0)
            elif column.rect.left() < left + 80 or column.rect.right() >= left + page - 80:
                self.scroll_bar.setValue(int(column.rect.center().x() - page / 2))

    def _fit(self) -> None:
        self._fit_scroll_bar()
        self.update()

    def _fit_scroll_bar(self) -> None:
        if self.isVisible():
            page = int(self.width() / self.zoom())
            beyond = int(self.overview.width) - page
            self.scroll_bar.setRange(0, beyond if beyond > 1 else 0)
            self.scroll_bar.setPageStep(page)
            self.scroll_bar.setVisible(beyond > 1)

    def _follow(self) -> None:
        """Open the way to the playhead's layer. What the user folds stays so until that changes."""
        tree, frame = self.tree, self.bench.frame
        if tree is not self._followed[0]:
            self._opened = frozenset()
        if frame is None:
            return
        layer = frame.segment.layer
        # Nobody has stepped yet: a deep network is first seen whole.
        is_unseen = self.bench.place.address == "forward" and len(tree.stages) > FEW_STAGES
        followed = tree, "" if is_unseen or self._stays_folded else layer
        if followed != self._followed:
            self._followed = followed
            self._show(tree.revealing(followed[1], *self._revealed), layer or frame.trace.last.name)
        if self.isVisible():
            self.update_if_changed()

    def _take_pass(self) -> None:
        """Another picture gets its own choice of maps at once. A drawing or an edit waits."""
        setup, ranked = self.bench.setup, self._ranked
        self._overview = None
        is_drawn = setup.strokes is not None and not setup.source_name
        holds = (
            ranked is not None
            and ranked.network.architecture == setup.network.architecture
            and (is_drawn or setup.source is ranked.source)
            and (setup.is_quick or not setup.is_heavy)
        )
        if holds and self._ranking:
            self._rest.start()
        else:
            self._rank()
        self._follow()
        self._fit()

    def _rank(self) -> None:
        story = self.bench.story
        self._ranking, self._ranked = Ranking(story.trace) if story else None, self.bench.setup

    def _rank_when_still(self) -> None:
        if self.hovered or QGuiApplication.mouseButtons():
            self._rest.start()
        elif self.bench.story:
            self._rank()
            self.update()
