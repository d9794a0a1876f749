"""What a walk has really had on show, read from the window and not from what the walk meant."""

from typing import get_args

from PySide6.QtWidgets import QApplication

from cnnviz.core.layers import KINDS
from cnnviz.course.practice import TOPICS
from cnnviz.files.datasets.downloads import DOWNLOADS
from cnnviz.files.networks import trained_networks
from cnnviz.files.sounds import Sound
from cnnviz.gui.explore.parts import QUESTIONS
from cnnviz.gui.learn.figures import FIGURES
from cnnviz.workbench.explore.bench import Mode
from cnnviz.workbench.training import PANELS
from tests.gui.walking.stand_ins import SMALL_DOWNLOAD

NETWORKS = [*trained_networks(), SMALL_DOWNLOAD, "script"]
# What a long walk must reach, by heading.
WANTED = {
    "View": ["explore", "build", "train", "course", "practice", "marks", *FIGURES],
    "Dialog": ["MyWorkDialog", "ExportDialog", "HandInDialog", "QFileDialog"],
    "Presenting": ["explore", "build", "train", "lesson"],
    "Network": NETWORKS,
    "Explore": ["first screen", "tour", "steps", "sandbox", "drawing", "recording", "typed text"],
    "Close-up": get_args(Mode),
    "Layer in Build": list(KINDS),
    "Trained": [
        "Classification",
        "Segmentation",
        "Detection",
        "Regression",
        "sound",
        "text",
        "frozen layers",
    ],
    "Trained on": list(DOWNLOADS),
    "Panel": PANELS,
    "Lesson": range(1, 31),
    "Exercise": ["open", "done"],
    "Practice": list(TOPICS),
    "Class": ["hand-in saved", "marks"],
}


def on_show(window):
    """Pairs of a heading and a name."""
    name = next(name for name, view in window.views.items() if view is window.on_show)
    yield "View", name
    if dialog := QApplication.activeModalWidget():
        yield "Dialog", type(dialog).__name__
    if window.isFullScreen():
        yield "Presenting", "lesson" if window.is_learning else name
    if window.banner.isVisible() and ".handin. Give" in window.banner.message.text():
        yield "Class", "hand-in saved"
    if window.is_learning:
        yield from _in_learn(window.view("learn"))
    view = window.on_show
    if name == "explore":
        yield from _in_explore(view, window.session.bench)
    elif name == "build":
        yield from {("Layer in Build", layer.kind) for layer in view.board.draft.layers}
    elif name == "train" and view.is_built:
        yield from _in_train(view.trainer)
    elif name == "practice":
        yield "Practice", view.drill.key.topic
    elif name == "marks" and view.marks:
        yield "Class", "marks"


def _in_explore(explore, bench):
    setup = bench.setup
    if bench.story and setup.network.name in NETWORKS:
        yield "Network", setup.network.name
    depth = "tour" if explore.guide.beat else "steps" if explore.is_stepping else "first screen"
    yield "Explore", depth
    if setup.sandbox:
        yield "Explore", "sandbox"
    elif setup.has_own_input:
        inputs = {Sound: "recording", str: "typed text"}
        yield "Explore", inputs.get(type(setup.source), "drawing")
    is_question = any(question.mode == bench.mode for question in QUESTIONS)
    if explore.closeup.isVisible() and (explore.asker.answer or not is_question):
        yield "Close-up", bench.mode


def _in_train(trainer):
    yield "Panel", trainer.panel
    if (run := trainer.run) and run.state.step:
        network = run.copied[0]
        yield "Trained", type(network.task).__name__
        yield "Trained", run.data.preparation.medium
        yield "Trained on", run.data.name
        if network.architecture.frozen:
            yield "Trained", "frozen layers"


def _in_learn(learn):
    if page := learn.player.page:
        if page.visit.lesson in learn.lessons:
            yield "Lesson", learn.lessons.index(page.visit.lesson) + 1
        if page.card:
            yield "Exercise", "done" if page.card.is_done else "open"
