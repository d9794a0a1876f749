"""What lies behind the overview's maps: panels, words, links and borders."""

from typing import NamedTuple

from cnnviz.paint.canvas import Canvas
from cnnviz.paint.flow import Anchor, draw_link
from cnnviz.paint.overview.columns import MARGIN, TITLE, Column, Layout
from cnnviz.paint.overview.heads import heads_of
from cnnviz.story.stages import Group


class Backdrop(NamedTuple):
    """It is drawn from these alone, so a picture of it holds for as long as they are equal."""

    layout: Layout
    # The playhead's column and phase.
    current: Column | None
    phase: str
    # The layers that show gradients. Their links point backward.
    gradients: frozenset[str]

    def draw(self, canvas: Canvas) -> None:
        theme, layout = canvas.theme, self.layout
        here, accent = self.current.slot.path if self.current else (), theme.of_phase(self.phase)
        self._draw_panels(canvas, here, accent)
        colours = {"note": theme.muted, "link": theme.forward}
        for head in heads_of(layout):
            colour = accent if head.group in here else colours.get(head.style)
            canvas.text(head.rect, head.text, head.size, colour, head.style in ("title", "name"))
        for link in layout.flow.links:
            start, end = layout.columns[link.start], layout.columns[link.end]
            if link.kind == "skip" or not (link.end.unit and link.end.unit == link.start.unit):
                ends = Anchor(start.content, start.rect), Anchor(end.content, end.rect)
                draw_link(canvas, link, ends, layout.floor, link.start.name in self.gradients)
        columns = (column for column in layout.columns.values() if not column.bars)
        tiles = (tile for column in columns for tile in column.maps + column.filters + column.twins)
        # Just outside, as a line on the edge would hide much of a small map.
        borders = [tile.adjusted(-0.5, -0.5, 0.5, 0.5) for tile in tiles]
        canvas.outlines(borders, theme.tint(theme.muted, 0.35))

    def _draw_panels(self, canvas: Canvas, here: tuple[Group, ...], accent: str) -> None:
        """A tint behind each open stage and the playhead's, and a deeper one behind its column."""
        theme, layout = canvas.theme, self.layout
        paths = [slot.path for slot in layout.columns if slot.path]
        stages = [path[0] for path in paths if (path[1:] or path[0] in here) and not layout.sheet]
        blocks = [group for path in paths for group in path[1:-1] if group.level != "unit"]
        for groups, left, top, strength in (
            (stages, 2 - MARGIN, 0, 0.08),
            (blocks, -MARGIN, TITLE - 1, 0.13),
        ):
            for group in dict.fromkeys(groups):
                colour = theme.tint(accent if group in here else theme.muted, strength)
                canvas.fill(layout.spans[group].adjusted(left, top, MARGIN - 2, 0), colour, 8)
        if self.current and here[1:]:
            panel = self.current.rect.adjusted(-3, 0, 3, 0)
            if self.current.slot.lanes == 1:
                panel.setBottom(layout.floor + 4)
            canvas.fill(panel, theme.tint(accent, 0.24 if blocks else 0.17), 5)
