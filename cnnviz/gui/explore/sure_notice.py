"""The hint for a network that is too sure to have anything to learn."""

from PySide6.QtWidgets import QFrame

from cnnviz.files.datasets.bundled import DIGITS
from cnnviz.files.samples import Sample, misread_samples
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import button, label, row
from cnnviz.paint.overview.answer import answer_names
from cnnviz.story.captions import supposition
from cnnviz.story.story import runner_up
from cnnviz.workbench.explore import commands

TOO_SURE = "The network is already sure, so its gradients are nearly zero. Try:"


class SureNotice(QFrame):
    """Says what is supposed of a sure network. If its label was chosen, offers other things."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.bench = session, session.bench
        self.setProperty("kind", "notice")
        self.wanted = True
        self.text = text = label(wrap=True)
        self.misread = button(
            "Try a misread digit", "A digit that this network gets wrong", self._misread
        )
        self.other = button("Another label", "Call the runner-up the right answer", self._runner_up)
        self.untrained = button(
            "Untrained weights", "Start from random weights", lambda: commands.randomise(self.bench)
        )
        close = button("×", "Hide this hint", self._dismiss, "flat")
        layout = row(
            text, self.misread, self.other, self.untrained, close, margins=(10, 1, 4, 1), spacing=4
        )
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.hide()
        session.place_changed.connect(self.refresh)

    def refresh(self) -> None:
        frame = self.bench.frame
        if not (self.wanted and frame and frame.segment.phase != "forward"):
            self.hide()
            return
        is_sure, supposed = frame.story.is_sure, supposition(frame.story)
        self.text.setText(supposed or TOO_SURE)
        self.misread.setVisible(answer_names(self.bench.setup.network) == DIGITS)
        self.other.setVisible(is_sure)
        self.untrained.setVisible(is_sure)
        self.setVisible(is_sure or bool(supposed))

    def _dismiss(self) -> None:
        self.wanted = False
        self.hide()

    def _misread(self) -> None:
        network = self.bench.setup.live_network

        def use(samples: list[Sample]) -> None:
            if samples:
                commands.open_sample(self.bench, samples[0])
            else:
                self.session.say("This network reads all the hard samples correctly.")

        self.session.jobs.start(
            "Finding a misread digit", lambda _: misread_samples(network, 1), use
        )

    def _runner_up(self) -> None:
        if self.bench.story:
            commands.choose_label(self.bench, runner_up(self.bench.story.trace))
