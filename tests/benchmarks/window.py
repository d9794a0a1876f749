"""How long each feature of the real window blocks the GUI thread, and how long its result takes.

    xvfb-run -a python -m tests.benchmarks.window [--seed N] [--cpu] [WORD]...

It prints a row of JSON for each, which `everything` ranks. The window is 1440 × 900; set
QT_SCALE_FACTOR=2 for a dense screen. Of a continuous action, the time is the 95th percentile from
an event to the end of its repaint, among those that cause one. Of a one-off action, it is the
longest that no click would be heard, and "result" is the wait until all its work is done. `--cpu`
counts processor time.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF
from PySide6.QtWidgets import QApplication, QSlider

import cnnviz
from cnnviz.core.terms import ArrayRef, Cell
from cnnviz.files.samples import sample
from cnnviz.files.storage.places import user_folder
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Place
from cnnviz.workbench.explore.sandbox import Sandbox
from cnnviz.workbench.explore.setup import run
from tests.benchmarks.inputs import Inputs
from tests.gui.driving import LEFT, NONE, mouse, settle

CONTINUOUS_BUDGET, ONE_OFF_BUDGET, EVENTS = 0.008, 0.1, 80

# A feature is given the window and the inputs, and yields each action that is to be timed.


def pen(window, inputs):
    pad, turns = window.explore.sidebar.input.pad, np.linspace(0, 9, EVENTS + 1) + inputs.seed
    shares = 0.5 + 0.35 * np.column_stack([np.sin(turns), np.cos(0.7 * turns)])
    first, *points = (QPointF(x * pad.width(), y * pad.height()) for x, y in shares)
    mouse(pad, QEvent.Type.MouseButtonPress, first, LEFT, LEFT)
    for point in points:
        before = pad.bench.setup
        yield partial(mouse, pad, QEvent.Type.MouseMove, point, NONE, LEFT)
        assert pad.bench.setup is not before
    mouse(pad, QEvent.Type.MouseButtonRelease, points[-1], LEFT)


def pointing(window, inputs):
    random, explore = np.random.default_rng(inputs.seed), window.explore
    for address in ("forward/conv2", "backward/conv2/weight"):
        if explore.is_stepping:
            explore.bench.go(Place(address))
        settle(window)
        for widget in (explore.overview, explore.closeup.scene):
            for x, y in random.random((EVENTS // 2 * widget.isVisible(), 2)):
                point = QPointF(x * widget.width(), y * widget.height())
                yield partial(mouse, widget, QEvent.Type.MouseMove, point)


def frames(window, inputs):
    """Of the whole tour, or with the steps open, of playback. The benchmark is the clock."""
    explore, player = window.explore, window.explore.player
    player.speed = 0
    (player.play if explore.is_stepping else explore.guide.start)()
    for _ in range(3 * EVENTS):
        settle(window)
        yield partial(player.advance, 0.7)


def scrubbing(window, inputs):
    bench = window.session.bench
    for position in np.linspace(0, bench.story.timeline.segments[-1].last, EVENTS):
        yield partial(bench.seek, round(position))


def editing(window, inputs):
    bench = window.session.bench
    cell = Cell(ArrayRef(bench.setup.network.layers[0].name, "param", "weight"), (0, 0, 1, 1))
    bench.follow(cell)
    window.explore.clicks.edit_selected()
    for value in np.random.default_rng(inputs.seed).integers(-9, 10, EVENTS).tolist():
        yield partial(commands.set_number, bench, cell, value)


def typing_in_sandbox(window, inputs):
    window.documents.open_sandbox()
    settle(window)
    return editing(window, inputs)


def sandbox_slider(window, inputs):
    photo = "cat" if inputs.times > 1 else ""
    commands.open_sandbox(window.session.bench, Sandbox(photo=photo, height=9, width=9, relu=True))
    slider = window.explore.sidebar.show_page("draw").sliders["height"].slider
    for step in range(EVENTS // 2):
        yield partial(slider.setValue, (4 + step % 8) * inputs.times)


def moving(window, inputs):
    slider = window.explore.sidebar.show_page("move").sliders["turn"].slider
    return (partial(slider.setValue, degrees + 1) for degrees in range(EVENTS))


def writing(window, inputs):
    box, text = window.explore.sidebar.show_page("draw").box, inputs.text.read_text()
    box.setPlainText(text[: 30 * inputs.times])
    return (partial(box.insertPlainText, letter) for letter in text[: EVENTS // 2])


def dragging_code(window, inputs):
    drag = partial(commands.drag_code, window.session.bench, 0)
    return (partial(drag, value, "drag") for value in np.linspace(-2, 2, EVENTS))


def threshold(window, inputs):
    slider = next(s for s in window.findChildren(QSlider) if s.accessibleName() == "Least score")
    return (partial(slider.setValue, value) for value in range(30, 30 + EVENTS // 2))


def resizing(window, inputs):
    return (partial(window.resize, 1280 + 16 * step, 720 + 18 * step) for step in range(11))


def doing(*ids):
    """Entries of the menus, one after another. A dialog is closed again."""

    def feature(window, inputs):
        for id in ids:
            yield window.entries[id].do
            if dialog := QApplication.activeModalWidget():
                dialog.reject()

    return feature


def opening(name):
    return lambda window, inputs: [partial(window.documents.open, inputs[name])]


def bundled(window, inputs):
    names = "spoken", "sentiment", "autoencoder", "numbers", "photos", "roads", "digits"
    return (partial(window.documents.open_network, name) for name in names)


def menus(window, inputs):
    for button in (window.network_button, window.explore.sidebar.input.samples):
        yield partial(button.menu().popup, button.mapToGlobal(button.rect().bottomLeft()))
        button.menu().close()


def updating(window, inputs):
    yield window.entries["end"].do
    yield window.explore.closeup.controls.repeat.click


def moment(window, inputs):
    yield partial(window.documents.slide_show.save, inputs.folder / "a.moment")
    yield partial(window.documents.open, inputs.folder / "a.moment")


def exporting(window, inputs):
    yield window.entries["export"].do
    kind = (dialog := QApplication.activeModalWidget()).form.choices["kind"]
    for title in ("Filters", "Animation: the whole tour", "Feature maps"):
        yield partial(kind.activated.emit, kind.findText(title))
    dialog.reject()


def my_work(window, inputs):
    commands.draw(window.session.bench, sample("drawn-4").strokes)
    window.session.autosave.flush()
    newest = max(user_folder().glob("explore/*.moment"), key=os.path.getmtime)
    copies = [shutil.copy(newest, newest.with_stem(str(n))) for n in range(300 * inputs.times)]
    yield window.show_my_work
    yield partial((dialog := QApplication.activeModalWidget()).search.setText, "d")
    dialog.reject()
    for copy in copies:
        Path(copy).unlink()


def lesson_steps(window, inputs):
    """Another eighth of the course for each seed."""
    window.show_view("learn")
    settle(window)
    learn = window.view("learn")
    steps = [(lesson, number) for lesson in learn.lessons for number in range(len(lesson.steps))]
    for lesson, number in steps[inputs.seed % 8 :: 8]:
        yield partial(learn.open_lesson, lesson, number)


def practice(window, inputs):
    window.show_view("learn")
    yield window.view("learn").practise
    for place in range(2, 12):
        yield partial(window.view("practice").go_to, seed=inputs.seed, place=place)
        yield window.view("practice").show_me


def marking(window, inputs):
    window.show_view("learn")
    window.show_live_view("marks")
    yield partial(window.view("marks").mark, inputs.hand_ins, [inputs.quiz])


def designing(window, inputs):
    window.show_view("build")
    build = window.view("build")
    yield partial(build.open, inputs.deep_layers)
    yield partial(build.board.select, "conv2")
    yield partial(build.board.set, "conv2", filters=5)
    yield partial(build.board.add, "dropout", "relu2")
    yield build.board.undo
    yield partial(build.send, "explore")


def pasting(window, inputs):
    window.show_view("build")
    build = window.view("build")
    for act in (partial(build.paste_code, inputs.script.read_text()), build.show_code):
        yield act
        QApplication.activeModalWidget().reject()


def train_view(window):
    window.show_view("train")
    while not window.view("train").is_built:
        settle(window)
    settle(window)
    return window.view("train")


def training(window, inputs):
    train = train_view(window)
    yield partial(train.open_data, inputs.npz)
    yield partial(train.desk.driver.start, batches=20)


def train_panels(window, inputs):
    train = train_view(window)
    train.desk.driver.start(batches=20)
    settle(window)
    panels = "gradients", "confusion", "mistakes", "map", "runs", "filters"
    return (partial(train.show_panel, name) for name in panels)


# Each has its network, whether the steps are open, and its feature. "deep" is the inputs' own, of
# 20 layers and of 200. Then come the seconds for a one-off action's result, on each size of input.
FEATURES = {
    "pen, digits": ("digits", False, pen, None),
    "pen, digits, steps": ("digits", True, pen, None),
    "pen, numbers": ("numbers", False, pen, None),
    "pen, steps": ("deep", True, pen, None, None),
    "pointing, digits": ("digits", False, pointing, None),
    "pointing, digits, steps": ("digits", True, pointing, None),
    "pointing, steps": ("deep", True, pointing, None, None),
    "tour, digits": ("digits", False, frames, None),
    "playback": ("deep", True, frames, None, None),
    "scrubbing": ("deep", True, scrubbing, None, None),
    "editing, digits": ("digits", True, editing, None),
    "editing": ("deep", True, editing, None, None),
    "moving the input": ("deep", True, moving, None, None),
    "typing in the sandbox": ("digits", False, typing_in_sandbox, None),
    "a slider of the sandbox": ("digits", False, sandbox_slider, None, None),
    "typing a text": ("sentiment", False, writing, None, None),
    "dragging a code": ("autoencoder", False, dragging_code, None),
    "a threshold": ("numbers", False, threshold, None),
    "resizing": ("deep", True, resizing, 0.1, 0.1),
    "steps on and off": ("deep", False, doing("steps", "steps", "tour"), 0.5, 2),
    "keys": ("deep", True, doing("layer on", "follow", "formula", "code", "zoom in"), 0.1, 0.1),
    "random weights, undo": ("deep", True, doing("random weights", "undo", "redo"), 0.1, 0.3),
    "update": ("deep", True, updating, 0.3, 2),
    "why": ("deep", False, doing("why"), 1, 5),
    "fool it": ("deep", False, doing("fool"), 3, 5),
    "what it looks for": ("deep", False, doing("detects"), 2, 5),
    "map": ("deep", False, doing("map"), 1, 5),
    "boxes": ("numbers", False, doing("scores", "suppression", "why"), 2),
    "masks": ("roads", False, doing("scores", "skips", "why"), 2),
    "bundled networks": ("digits", False, bundled, 0.3),
    "open a network": ("digits", False, opening("deep"), 0.2, 0.5),
    "open a photo": ("digits", False, opening("photo"), 0.3, 0.5),
    "open an aerial picture": ("roads", False, opening("aerial"), 0.5, 2),
    "open a sound": ("spoken", False, opening("sound"), 0.2, 0.3),
    "menus": ("digits", False, menus, 0.1),
    "dialogs": ("digits", True, doing("adjust", "input and classes"), 0.1),
    "theme": ("digits", True, doing("theme dark", "theme light"), 0.2),
    "present": ("deep", True, doing("present", "present"), 0.2, 0.2),
    "moment": ("deep", True, moment, 0.2, 0.5),
    "copy": ("deep", True, doing("copy"), 0.1, 0.1),
    "export": ("deep", True, exporting, 0.5, 1),
    "my work": ("digits", False, my_work, 0.5, 1),
    "learn, first sight": ("digits", False, doing("learn"), 0.5),
    "learn, steps": ("digits", False, lesson_steps, 1),
    "learn, practice": ("digits", False, practice, 0.2),
    "learn, marks": ("digits", False, marking, 1, 3),
    "build, first sight": ("digits", False, doing("build"), 0.2),
    "build, designing": ("digits", False, designing, 0.2, 0.5),
    "build, code": ("deep", False, pasting, 0.5, 1),
    "train, first sight": ("digits", False, doing("train"), 2),
    "train, data and batches": ("digits", False, training, 1, 1),
    "train, panels": ("digits", False, train_panels, 1),
}


def start_on(window, network, in_steps):
    window.show_view("explore")
    explore = window.explore
    explore.bench.start_afresh(run(commands.first_setup(network, teaches=True)), Place())
    explore.close_detail()
    if in_steps:
        explore.open_steps()
        explore.sidebar.show_page("draw")
    settle(window)
    window.banner.hide()


class Repaints(QObject):
    count = 0

    def eventFilter(self, watched, event):
        self.count += event.type() == QEvent.Type.UpdateRequest
        return False


def timed(window, act, waits, cpu):
    """The longest turn of the event loop, and the time for all of them."""
    own, whole = (time.thread_time, time.process_time) if cpu else (time.perf_counter,) * 2
    began, marks = whole(), [own()]
    act()
    while True:
        # Once for the work that an event asks for, and once for the repaint that follows.
        QApplication.processEvents()
        QApplication.processEvents()
        marks.append(own())
        is_busy = window.session.jobs.running or not getattr(window.on_show, "is_built", True)
        if not (waits and is_busy):
            return np.diff(marks).max(), whole() - began
        time.sleep(0.002)


def rows(window, folder, options):
    sizes = {"small": 1, "large": 10}
    inputs = {size: Inputs(folder / size, options.seed, times) for size, times in sizes.items()}
    window.installEventFilter(repaints := Repaints())
    for title, (network, in_steps, feature, *budgets) in FEATURES.items():
        name = f"window: {title}"
        if options.words and not any(word in name for word in options.words):
            continue
        for (size, given), budget in zip(inputs.items(), budgets, strict=False):
            given.folder.mkdir(exist_ok=True)
            start_on(window, given.net if network == "deep" else cnnviz.load(network), in_steps)
            times = []
            for act in feature(window, given):
                before, spent = repaints.count, timed(window, act, budget, options.cpu)
                if budget or repaints.count > before:
                    times.append(spent)
            blocks, waits = np.transpose(times)
            if budget:
                yield name, size, blocks.max(), ONE_OFF_BUDGET
                yield f"{name}: result", size, waits.max(), budget
            else:
                yield name, size, np.percentile(blocks, 95), CONTINUOUS_BUDGET


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CNNVIZ_HOME"] = folder
        window = cnnviz.show()
        window.resize(1440, 900)
        sys.setswitchinterval(0.001)  # As the cnnviz command does.
        for row in rows(window, Path(folder), options):
            named = dict(zip(("name", "size", "seconds", "budget"), row, strict=True))
            print(json.dumps(named), flush=True)
        window.close()


if __name__ == "__main__":
    main()
