"""The input of a network that hears: the microphone, the wave, and its spectrogram."""

from collections.abc import Hashable
from functools import partial

from PySide6.QtCore import QRectF, QSize, QTimer
from PySide6.QtWidgets import QSizePolicy, QWidget

from cnnviz.core.terms import PICTURE, Cell
from cnnviz.files import microphone
from cnnviz.files.sounds import Sound
from cnnviz.gui.explore.samples_menu import fill_samples
from cnnviz.gui.jobs import NewestJob
from cnnviz.gui.painted import Painted
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, column, menu_button, row
from cnnviz.paint.canvas import BODY, LINE, SMALL, Canvas, Hit
from cnnviz.paint.overlay import draw_field, field_of
from cnnviz.paint.sound import PITCHES, TIMES, draw_axes, draw_wave
from cnnviz.story.numbers import full
from cnnviz.workbench.explore import commands

# While the microphone is on, so many seconds scroll past.
LIVE_SECONDS = 2.0


class SoundPicture(Painted):
    """The wave above its spectrogram, on one scale of time."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "The sound, and its spectrogram")
        # What the microphone has heard so far, while it is on. A worker replaces it.
        self.live: Sound | None = None
        self.is_listening = False
        self.setMinimumHeight(150)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        session.pass_changed.connect(self.update_if_changed)
        session.pointed_changed.connect(self.update_if_changed)

    def sizeHint(self) -> QSize:
        return QSize(260, 300)

    def zoom(self) -> float:
        return max(1, min(self.width() / 280, self.height() / 260))

    def appearance(self) -> Hashable:
        return self.bench.outcome, self.session.pointed_cell, self.is_listening, self.live

    def draw(self, canvas: Canvas, rect: QRectF) -> None:
        theme, outcome, scales = canvas.theme, self.bench.outcome, self.session.scales
        setup, body = self.bench.setup, rect.adjusted(PITCHES, 0, -1, -TIMES)
        settings = setup.network.preparation and setup.network.preparation.sound
        if self.is_listening:
            canvas.text(rect.adjusted(0, 0, 0, -0.7 * rect.height()), "Speak now", 22, bold=True)
            if live := self.live:
                middle = rect.adjusted(0, 0.3 * rect.height(), 0, -0.2 * rect.height())
                draw_wave(canvas, middle, live, live.seconds - LIVE_SECONDS, LIVE_SECONDS)
            return
        if not (settings and outcome and outcome.prepared and scales):
            canvas.paragraph(rect, outcome.problem if outcome else "", BODY, theme.muted, "centre")
            return
        if isinstance(setup.source, Sound):
            wave = QRectF(body.left(), body.top(), body.width(), 0.22 * body.height())
            draw_wave(canvas, wave, setup.source, outcome.prepared.start, settings.seconds)
            beside = QRectF(0, wave.top(), PITCHES - 3, wave.height())
            canvas.text(beside, "wave", SMALL, theme.muted, align="right")
            body.setTop(wave.bottom())
        title = QRectF(rect.left(), body.top(), rect.width(), LINE)
        canvas.text(title, "Spectrogram: bright is loud", SMALL, theme.muted, align="right")
        body.setTop(title.bottom())
        x = scales.trace.input
        pitches = settings.pitches(x.shape[1])[::-1]

        def hit(band: int, moment: int) -> Hit:
            cell = Cell(PICTURE, (0, band, moment))
            return Hit(f"{cell} = {full(x[0, band, moment])}, at {pitches[band]:,.0f} Hz", cell)

        canvas.cells(body, scales.picture_colours(theme))
        canvas.spots.add_grid(body, x.shape[1:], hit)
        draw_axes(canvas, body, settings, x.shape[1])
        cell = self.session.pointed_cell
        if cell and (field := field_of(scales.trace, cell)) is not None:
            draw_field(canvas, body, field)


class SoundPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.bench = session, session.bench
        self.picture = SoundPicture(session)
        self.record = button("Record", "Say one word into the microphone", self._toggle, "primary")
        self.play = button("Play", "Hear the sound", self._play)
        opener = button(
            "Open sound…",
            "Open a WAV, FLAC, MP3 or Ogg file; or drop one",
            partial(session.input_wanted.emit, "sound"),
        )
        self.samples = menu_button("Samples", "Try a ready sound", partial(fill_samples, session))
        buttons = row(self.record, self.play, spacing=4), row(opener, self.samples, spacing=4)
        self.setLayout(column(self.picture, *buttons, spacing=5))
        self._listening, self._playing = NewestJob(session.jobs), NewestJob(session.jobs)
        self._frames = QTimer(self, interval=50)
        self._frames.timeout.connect(self.picture.update_if_changed)
        session.pass_changed.connect(self._refresh)
        self._refresh()

    def hideEvent(self, event: object) -> None:
        """The microphone is never on out of sight."""
        self._stop()

    def _toggle(self) -> None:
        if self.picture.is_listening:
            self._stop()
            return
        self._playing.cancel()
        work = partial(microphone.record_word, watch=partial(setattr, self.picture, "live"))
        self._listening.start("Listening", work, self._use, self._fail, self._stop)
        self._show_listening(True)

    def _use(self, sound: Sound) -> None:
        self._stop()
        commands.open_input(self.bench, sound, "")

    def _fail(self, reason: str) -> None:
        self._stop()
        self.session.complain(reason)

    def _stop(self) -> None:
        self._listening.cancel()
        self._show_listening(False)

    def _show_listening(self, on: bool) -> None:
        self.picture.is_listening, self.picture.live = on, None
        self.picture.update_if_changed()
        self.record.setText("Stop" if on else "Record")
        (self._frames.start if on else self._frames.stop)()

    def _play(self) -> None:
        if isinstance(sound := self.bench.setup.source, Sound):
            self._stop()
            self._playing.start(
                "Playing", partial(microphone.play, sound), lambda _: None, patience=2
            )

    def _refresh(self) -> None:
        self.play.setEnabled(isinstance(self.bench.setup.source, Sound))
