"""The choices that belong to the step on show."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from cnnviz.core.losses import LOSSES
from cnnviz.core.optimizers import TITLES, Optimizer
from cnnviz.core.update import RATES
from cnnviz.gui.explore.asker import Asker
from cnnviz.gui.explore.question_bar import BARS
from cnnviz.gui.explore.spot_bars import SPOT_BARS
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import Choice, button, check_box, holder, label, row
from cnnviz.story.numbers import full
from cnnviz.workbench.explore import commands

MODE_BARS = {**BARS, **SPOT_BARS}


class Controls(QWidget):
    def __init__(self, session: Session, asker: Asker) -> None:
        super().__init__()
        self.session, self.bench, self.asker = session, session.bench, asker
        bench = self.bench
        self.dropping = check_box(
            "Training",
            "Drop cells, as in training. Off, as in testing, dropout does nothing.",
            lambda on: bench.change(
                "Dropout", dropout_seed=len(bench.history.past) if on else None
            ),
        )
        self.loss = Choice(
            "Loss",
            "How wrongness is measured",
            lambda name: bench.change("Loss", network=replace(bench.setup.network, loss=name)),
        )
        self.loss.setMinimumContentsLength(9)
        self.optimizer = Choice(
            "Optimizer",
            "How gradients become a step",
            lambda name: bench.change("Optimizer", optimizer=Optimizer(name), optimizer_state=None),
        )
        self.rate = Choice(
            "Rate",
            "The step's size. Auto picks one at which the loss falls; raise it to overshoot.",
            lambda rate: bench.change(
                "Rate", optimizer=Optimizer(bench.setup.optimizer.name, rate)
            ),
        )
        self.optimizer.setFixedWidth(104)
        self.rate.setFixedWidth(114)
        self.keep = button(
            "Keep weights",
            "Keep the new weights, and go back to the start of the pass",
            lambda: self._keep(False),
            "primary",
        )
        self.repeat = button(
            "Repeat",
            "Keep the new weights, and take another step on this picture",
            lambda: self._keep(True),
        )
        self.undo = button("Undo", "Take back the last update or change", bench.undo)
        self.random = button(
            "Random weights",
            "Start again from untrained weights",
            lambda: commands.randomise(bench),
        )
        self.groups = {
            "dropout": holder(row(self.dropping)),
            "loss": holder(row(label("Loss", "muted"), self.loss)),
            "update": holder(
                row(
                    self.optimizer,
                    self.rate,
                    self.keep,
                    self.repeat,
                    self.undo,
                    self.random,
                    spacing=4,
                )
            ),
            **{mode: bar(asker) for mode, bar in MODE_BARS.items()},
        }
        self.setLayout(row(*self.groups.values()))
        self._shown: object = None
        session.place_changed.connect(self._refresh)
        asker.changed.connect(self._refresh)
        self._refresh()

    def _group(self) -> str:
        frame, mode = self.bench.frame, self.bench.mode
        if mode == "map":
            return mode
        if frame is None or mode == "nudge":
            return ""
        if mode in MODE_BARS:
            return mode
        if frame.segment.phase == "update":
            return "update"
        if frame.segment.topic.scene == "loss":
            return "" if self.bench.setup.sandbox else "loss"
        record = frame.trace.layers.get(frame.segment.layer)
        return "dropout" if record and record.layer.is_random else ""

    def _refresh(self) -> None:
        group, setup = self._group(), self.bench.setup
        shown = (group, setup if group else None, self.asker.notice)
        if shown == self._shown:
            return
        self._shown = shown
        for name, controls in self.groups.items():
            controls.setVisible(name == group)
        self.dropping.setChecked(setup.dropout_seed is not None)
        self.loss.show_options(
            {name: LOSSES[name].title for name in setup.network.task.losses},
            setup.network.task.loss_for(setup.network.loss),
        )
        self.optimizer.show_options(TITLES, setup.optimizer.name)
        rates = sorted({*(r for r in RATES if 1e-4 <= r <= 100), setup.optimizer.rate or 1})
        self.rate.show_options(
            {None: "Rate: auto"} | {r: f"Rate {full(r)}" for r in rates}, setup.optimizer.rate
        )
        self.undo.setEnabled(bool(self.bench.history.past))
        for control in (self.keep, self.repeat):
            control.setEnabled(not self.asker.notice)

    def _keep(self, again: bool) -> None:
        with self.session.attempt():
            commands.keep_update(self.bench, at=None if again else "forward")
            if not again:
                self.session.say("The new weights are in use. The network's file is unchanged.")
