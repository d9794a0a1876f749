"""A sheet's pieces for what is not a grid: a detector's boxes, a sound's wave, a text's words."""

from PySide6.QtCore import QRectF, QSizeF

from cnnviz.core.network import Trace
from cnnviz.core.tasks import Detection
from cnnviz.course.lessons.findings import boxes_of, effects_of_words
from cnnviz.course.lessons.state import Exhibit, State
from cnnviz.files.sounds import Sound
from cnnviz.gui.learn.figures.sheet.pieces import LABEL_SIZE, PICTURE_UNITS, Photo, Piece
from cnnviz.paint.canvas import Canvas
from cnnviz.paint.marks import box_colour, box_rect
from cnnviz.paint.scales import Scales
from cnnviz.paint.sound import draw_wave
from cnnviz.paint.words import draw_words

TAG, MOST_TAGS = QSizeF(68, 19), 20


def medium_piece(exhibit: Exhibit, state: State, scales: Scales) -> Piece | None:
    """None also if the learner has since opened a network or an input of another kind."""
    source, prepared, trace = state.setup.source, state.outcome.prepared, scales.trace
    if exhibit.reading == "boxes" and isinstance(trace.network.task, Detection):
        return BoxedPhoto(exhibit.title, scales)
    if exhibit.reading == "wave" and isinstance(source, Sound):
        return WavePiece(exhibit.title, source)
    if exhibit.reading == "words" and prepared and prepared.words:
        return WordsPiece(exhibit.title, prepared.words, trace)
    return None


class BoxedPhoto(Photo):
    """The input, with each box that is kept, its class and its score."""

    def draw(self, canvas: Canvas) -> None:
        super().draw(canvas)
        trace = self.scales.trace
        boxes = boxes_of(trace)
        rects = [box_rect(self.rect, corners) for corners in boxes.corners]
        colours = [box_colour(label) for label in boxes.labels.tolist()]
        for rect, colour in zip(rects[::-1], colours[::-1], strict=True):  # The best lies on top.
            canvas.outline(rect, colour, 2)
        tags: list[QRectF] = []
        for each, rect in enumerate(rects[:MOST_TAGS]):
            # Boxes round one thing all but coincide, so their tags are piled up to be counted.
            tag = QRectF(rect.topLeft(), TAG).translated(0, -TAG.height())
            while any(map(tag.intersects, tags)):
                tag.translate(0, -4)
            if tag.top() < self.rect.top() - TAG.height() / 2:
                tag.moveTop(rect.bottom())
                while any(map(tag.intersects, tags)):
                    tag.translate(0, 4)
            tags.append(tag)
            name = trace.network.class_names[boxes.labels[each]]
            canvas.fill(tag, colours[each])
            words = f"{name}: {_whole_percent(float(boxes.scores[each]))}"
            canvas.text(tag, words, LABEL_SIZE, "#000000", bold=True)


def _whole_percent(share: float) -> str:
    """Short enough for a tag. No score is ever quite 0% or 100%."""
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"


class WavePiece(Piece):
    """The whole of a sound, as the air's pressure over time."""

    def __init__(self, title: str, sound: Sound) -> None:
        self.title, self.sound = title, sound

    def size(self, unit: float) -> QSizeF:
        return QSizeF(PICTURE_UNITS * unit, PICTURE_UNITS * unit / 2)

    def draw(self, canvas: Canvas) -> None:
        draw_wave(canvas, self.rect, self.sound, 0, len(self.sound.wave) / self.sound.rate)


class WordsPiece(Piece):
    """A text, each word tinted by what it adds to the last class."""

    def __init__(self, title: str, words: tuple[str, ...], trace: Trace) -> None:
        self.title, self.words, self.trace = title, words, trace

    def size(self, unit: float) -> QSizeF:
        return QSizeF(PICTURE_UNITS * unit, 130)

    def draw(self, canvas: Canvas) -> None:
        effects = effects_of_words(self.trace)
        draw_words(canvas, self.rect, self.words, self.trace.input, effects, 26, with_numbers=True)
