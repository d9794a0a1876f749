"""A classifier's window on a wide picture, over what it answers at every place."""

from PySide6.QtCore import QRectF

from cnnviz.course.lessons.state import State
from cnnviz.gui.learn.figures.figure import LessonFigure, draw_title
from cnnviz.paint.canvas import Canvas, Hit, cell_rect, fitted
from cnnviz.paint.grids import Grid, draw_grid
from cnnviz.paint.legend import draw_legend
from cnnviz.paint.maps import mark
from cnnviz.paint.scales import Scale
from cnnviz.story.numbers import percent

MOST_CLASSES = 12
SHARE = Scale("grey", 0, 1)


class Scanner(LessonFigure):
    """A wide picture, a window to drag along it, and the answers at each place."""

    def pick(self, hit: Hit) -> None:
        if hit.step:
            self.director.slide(hit.step[0])

    def move_by(self, across: int, down: int) -> None:
        if self.director.state:
            self.director.slide(self.director.state.slide + across)

    def draw_state(self, canvas: Canvas, rect: QRectF, state: State) -> str:
        scan, at, theme = state.scan, state.slide, canvas.theme
        if scan is None:
            return ""
        names, side = scan.network.class_names, scan.network.input_shape[2]
        picture = scan.picture.mean(axis=0)
        room = QRectF(rect.left(), rect.top() + 30, rect.width(), 180)
        strip = fitted(room, *picture.shape[::-1])
        ink = Scale("ink", float(picture.min()), float(picture.max()) + 1e-9)

        def centre_window(row: int, column: int) -> Hit:
            return Hit(step=(column - side // 2,))

        draw_grid(canvas, strip, Grid("", picture, ink, centre_window), gaps=False)
        draw_title(canvas, strip, "A wide picture")
        window = mark(canvas, cell_rect(strip, picture.shape, 0, at, len(picture), side))

        # Each place's column stands under the middle of its window.
        shares = scan.probabilities.T[:MOST_CLASSES]
        table = cell_rect(strip, picture.shape, 0, (side - 1) / 2, 1, scan.places)
        table.setTop(room.bottom() + 50)
        table.setBottom(rect.bottom() - 26)

        def hit(unit: int, place: int) -> Hit:
            return Hit(
                f"place {place}: {names[unit]} at {percent(shares[unit, place])}", step=(place,)
            )

        draw_grid(canvas, table, Grid("", shares, SHARE, hit), gaps=False)
        draw_title(canvas, table, "Each class's probability, at each place")
        draw_legend(canvas, QRectF(table.center().x() - 80, table.bottom() + 6, 160, 16), SHARE)
        best = int(scan.probabilities[at].argmax())
        for unit, name in enumerate(names[:MOST_CLASSES]):
            line = cell_rect(table, shares.shape, unit, 0)
            beside = QRectF(rect.left(), line.top(), table.left() - rect.left() - 8, line.height())
            colour = theme.forward if unit == best else theme.muted
            canvas.text(beside, name, 14, colour, unit == best, "right")
        mark(canvas, cell_rect(table, shares.shape, 0, at, len(shares)))
        # With the names, as the bold one is an answer too.
        answers = table.adjusted(0, -30, 0, 24)
        answers.setLeft(rect.left())
        canvas.landmarks |= {"picture": strip, "window": window, "answers": answers}
        return (
            f"At place {at} the network answers {names[best]}, at "
            f"{percent(scan.probabilities[at, best])}. Drag the window, or use ← and →."
        )
