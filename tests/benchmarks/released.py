"""Check that what the first release stored opens whole, and that its manual's examples run.

    uv run python -m tests.benchmarks.released [files] [manual] [lessons]

It needs the repository's history. The release's own code stores one of everything, and notes what
it reads back. Today's window then opens that user folder and closes, and today's code must read
back the same: every field, and every array bit for bit. Only what a pass computes may round
differently. The functions that run in the release import its modules, and so import late.
"""

# Ruff takes the release's modules, which are gone, for other people's.
# ruff: noqa: I001

import dataclasses
import io
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from enum import Enum
from pathlib import Path

import msgspec
import numpy as np
from PIL import ImageOps

import cnnviz

RELEASE = "aa33ea6"
ROOT = Path(__file__).parents[2]
NETWORK_FILES = ("*.cnnviz", "*.onnx")
# Photos of handwriting are tidied better today, as the changelog says. Other pictures would be kept
# for validation, which the run has learned from, so it is refused when asked to go on.
PREPARED_DIFFERENTLY = ("paper",)
# All that the release's manual shows and that is rightly different today.
AMENDMENTS = (
    # `evaluate` also says, on stderr, what it understood of the data.
    (
        "tests/test_manual.py",
        "rounded(result.output)",
        'rounded(result.stdout if name == "evaluate" else result.output)',
    ),
    # Its example of an unknown activation has become a known one.
    (
        "docs/networks.md",
        "['conv'])\n>>> print(*pasted.problems)\nLine 1:",
        "['conv', 'gelu'])\n\n",
    ),
)
STROKES = (np.array([[0.25, 0.2], [0.75, 0.2], [0.45, 0.85]]), np.array([[0.4, 0.5], [0.7, 0.5]]))


# What either version holds, as plain values that can be compared.


def plain(value):
    """Fields become a dict. A mapping becomes a list, so that it may not gain entries unnoticed."""
    if hasattr(value, "architecture") and hasattr(value, "params"):
        names = ("name", "description", "classes", "preparation", "loss", "training", "params")
        return fields(value, "input_shape", "layers", *names)
    if isinstance(value, msgspec.Struct):
        return {"kind": getattr(value, "kind", "")} | fields(value, *value.__struct_fields__)
    if dataclasses.is_dataclass(value):
        return fields(value, *(field.name for field in dataclasses.fields(value)))
    if hasattr(value, "_fields"):
        return fields(value, *value._fields)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return [[plain(key), plain(value[key])] for key in sorted(value)]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value))
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value if isinstance(value, int | float | bytes | np.ndarray | None) else str(value)


def fields(value, *names):
    return {name: plain(getattr(value, name)) for name in names}


def of_trace(trace):
    layers = [fields(layer, "name", "output", "output_grad", "param_grads") for layer in trace]
    return {"computed": [plain(trace.loss), layers]}


def of_network(path):
    network = cnnviz.load(path)
    x = np.random.default_rng(0).random(network.input_shape, np.float32)
    kept = plain(network) | of_trace(network.trace(x))
    if path.suffix == ".onnx":  # It does not say whether a padding of 1 was spelled "same".
        kept["layers"] = [fields(layer, "kind", "name", "inputs") for layer in network.layers]
    return kept


def of_moment(setup, place, optimizer_state, outcome):
    chosen = ("source_name", "adjustments", "distortion", "pixels", "label", "off", "optimizer")
    kept = fields(setup, "network", "source", "dropout_seed", "edited", "sandbox", *chosen)
    kept |= fields(place, "address", "focus", "mode") | {"optimizer state": plain(optimizer_state)}
    if story := outcome.story:  # An empty pad has none.
        kept |= of_trace(story.trace)
        kept["shown"] = story.timeline.address(story.position(place.address))
    return kept


def of_saved_run(saved):
    history = ("data_name", "source", "settings", "step", "seconds", "curve", "checks", "snapshots")
    networks = of_files(saved.folder, ["snapshot-*"], of_network)
    return fields(saved.header, *history) | {"network": plain(saved.network())} | networks


def of_run(run, optimizer_state):
    kept = fields(run, "network", "settings", "step", "curve", "checks", "validation_numbers") | {
        "snapshots": [fields(each, "check", "network") for each in run.snapshots],
        "data": [fields(part, "pictures", "labels") for part in (run.data.train, run.data.test)],
        "optimizer state": plain(optimizer_state),
    }
    run.advance(1)
    return kept | {"step after one more": run.step}


def of_design(design):
    return fields(design, "name", "description") | fields(
        design.architecture, "input_shape", "layers"
    )


def of_lesson(lesson):
    parts = ("title", "text", "after", "stage", "links", "exercise")
    return fields(lesson, "title", "summary", "header") | {
        "steps": [fields(step, *parts) for step in lesson.steps]
    }


def of_progress(progress, lesson, titles):
    steps = [step for step in lesson.steps if step.title in titles]
    return {
        "solved": sorted(step.title for step in steps if progress.is_solved(lesson, step)),
        "place": lesson.steps[progress.place(lesson)].title,
        "is latest": progress.is_latest(lesson),
    }


def of_files(folder, patterns, read):
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern))
    assert paths, patterns
    return {path.relative_to(folder).as_posix(): read(path) for path in paths}


def differences(old, new, where, is_computed=False):
    """Today's may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            here = f"{where}/{key}"
            yield from differences(
                old[key], new.get(key, "nothing"), here, is_computed or key == "computed"
            )
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{where}/{number}", is_computed)
    elif isinstance(old, np.ndarray | float) and isinstance(new, np.ndarray | float):
        tolerance = 1e-4 * np.abs(old).max(initial=1) if is_computed else 0
        if np.shape(old) != np.shape(new) or not np.allclose(old, new, 0, tolerance):
            yield f"{where}: the numbers differ"
    elif type(old) is not type(new) or old != new:
        yield f"{where}: {old!r:.100} became {new!r:.100}"


# In the release.


def store_networks(folder):
    from cnnviz.files.architectures import built_in_architectures, read_design, save_design
    from cnnviz.files.converting import save_onnx
    from cnnviz.files.network_file import save_network

    for name, path in built_in_architectures().items():
        save_design(read_design(path), folder / f"{name}.toml")
    imported = Path("tests/files/foreign/saved").glob("*_3_16_0.[hk]*")
    for source in ("digits", "lenet5", "residual", "colour", *imported):
        network, name = cnnviz.load(source), Path(source).stem
        save_network(network, folder / f"{name}.cnnviz")
        save_onnx(network, folder / f"{name}.onnx")


def store_moments(folder):
    from cnnviz.core.edits import Distortion
    from cnnviz.core.optimizers import Optimizer
    from cnnviz.core.terms import Cell, Tensor
    from cnnviz.files.prepare import Adjustments
    from cnnviz.files.samples import sample
    from cnnviz.story.story import Focus
    from cnnviz.workbench import pokes, unsaved
    from cnnviz.workbench.bench import Place, Workbench
    from cnnviz.workbench.moments import save_moment
    from cnnviz.workbench.sandbox import Sandbox, sandbox_setup
    from cnnviz.workbench.setup import Setup, run

    digits, cell = cnnviz.load("digits"), Cell(Tensor("conv2"), (3, 5, 7))
    bench = Workbench(Setup(digits, STROKES, label=8, optimizer=Optimizer("adam", 0.002)))
    pokes.keep_update(bench)
    pokes.switch_channel(bench, "conv1", 2, False)
    pokes.set_number(bench, Cell(Tensor("input"), (0, 3, 4)), 0.5)
    bench.change("Move", distortion=Distortion(2, -1, 15, 0.9, 0.1))
    assert bench.setup.memory.steps and bench.setup.off and bench.setup.pixels
    photo = Setup(cnnviz.load("colour"), dropout_seed=4).with_sample(sample("cat"))
    cropped = Adjustments(crop=(0.1, 0.1, 0.9, 0.8), rotate=90, invert=True)
    sandbox = Sandbox(height=7, width=6, stride=2, padding=1, filters=2)
    for name, (setup, place) in {
        "edited": (bench.setup, Place("forward/conv2/3/5/7", Focus(cell, 1), "formula")),
        "backward": (Setup(digits).with_sample(sample("mnist-test-0")), Place("backward/pool1")),
        "update": (bench.setup, Place("update", mode="code")),
        "blank": (Setup(digits), Place()),
        "photo": (dataclasses.replace(photo, adjustments=cropped), Place(mode="why")),
        "sandbox": (sandbox_setup(sandbox), Place("forward/conv/1/2/0")),
        "photo sandbox": (sandbox_setup(Sandbox(photo="cat", colour=True)), Place("backward")),
    }.items():
        save_moment(run(setup), place, folder / f"{name}.moment")
        unsaved.keep(run(setup), place)


def store_drawings_and_runs(folder):
    from cnnviz.core.training import Augmentation, Run, Settings, fresh_network
    from cnnviz.files.datasets import from_drawings, load_data, save_drawings
    from cnnviz.files.runs import RunKeeper
    from cnnviz.files.samples import sample
    from cnnviz.workbench.symbols import Symbols, symbols_path

    random, symbols = np.random.default_rng(0), Symbols(symbols_path())
    for name, strokes in (("sept é", STROKES), ("line", STROKES[1:])):
        symbols.add_symbol(name)
        for _ in range(10):
            symbols.add_drawing(name, tuple(s + random.normal(0, 0.03, s.shape) for s in strokes))
    save_drawings(symbols.drawings, folder / "drawings.json")
    for number in range(40):
        digit, photo = sample(f"mnist-test-{number}").image, ("cat", "coffee")[number % 2]
        for path, picture in (
            (f"paper/{number % 2}/{number}.jpg", ImageOps.invert(digit).resize((140, 140))),
            (f"small/{number % 2}/{number}.png", digit),
            (f"photos/{photo}/{number}.jpg", sample(photo).image.rotate(number * 9)),
        ):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            picture.save(folder / path)
    shutil.make_archive(folder / "photos", "zip", folder / "photos")
    pictures = random.integers(0, 256, (60, 28, 28), np.uint8)
    np.savez(folder / "arrays.npz", x=pictures, y=np.arange(60) % 3)
    own = [folder / name for name in ("paper", "small", "photos", "photos.zip", "arrays.npz")]
    augmentation = Augmentation(shift=0.1, turn=10.0)
    for number, source in enumerate(["mnist", "fashion", "shapes", None, *own]):
        design = cnnviz.load("colour" if "photos" in str(source) else "digits")
        data = load_data(source, design.input_shape) if source else from_drawings(symbols.drawings)
        optimizer = ("adam", "momentum", "sgd")[number % 3]
        settings = Settings(
            seed=number, optimizer=optimizer, amount=64, epochs=3, augmentation=augmentation
        )
        run = Run(fresh_network(design.architecture, data, number), data, settings)
        run.finish_epoch()
        RunKeeper(run, source).close()


def store_designs_progress_and_settings(folder):
    from cnnviz.course.parsing import bundled_lessons, read_lesson
    from cnnviz.course.progress import Progress
    from cnnviz.gui.exporting.selection import Selection
    from cnnviz.gui.settings import Settings, write_settings
    from cnnviz.workbench.board import Board

    board = Board(cnnviz.load("residual"))
    board.add("dropout", rate=0.3)
    board.open_network(cnnviz.load("lenet5"))
    board.set_name("broken é")
    board.set_input((1, 3, 3))
    board.open_network(cnnviz.load("digits"))
    board.set("conv1", filters=5)
    board.keep_for_good()

    # The release's course is also what a teacher could have written.
    shutil.copytree("lessons", folder / "teacher")
    progress = Progress()
    for lesson in (read_lesson(folder / "teacher/03-convolution.md"), *bundled_lessons()):
        for step in lesson.exercises:
            progress.note(lesson, step, solved=True)
        progress.note(lesson, lesson.exercises[0])

    choices = {
        "export": Selection().changed(still_format="svg", ground="dark", fps=10).for_settings(),
        "practice": {"topic": "convolution", "level": 2, "seed": 7, "place": 3},
        "folder": str(folder),
    }
    look = {"theme": "dark", "text_size": 125, "reduced_motion": True, "scale_per_map": True}
    write_settings(Settings(**look, recent=[str(folder / "edited.moment")], choices=choices))


def read_in_release(folder):
    from cnnviz.cli import COMMANDS
    from cnnviz.course.parsing import bundled_lessons, read_lesson
    from cnnviz.course.progress import Progress
    from cnnviz.files.architectures import read_design
    from cnnviz.files.datasets import load_drawings
    from cnnviz.files.runs import unfinished_runs
    from cnnviz.gui.exporting.selection import Selection
    from cnnviz.gui.settings import read_settings
    from cnnviz.workbench.board import Board
    from cnnviz.workbench.moments import read_moment
    from cnnviz.workbench.setup import run

    def moment(path):
        setup, place = read_moment(path)
        return of_moment(setup, place, setup.memory, run(setup))

    saved_runs = {saved.folder.name: saved for saved in unfinished_runs()}
    runs = {
        key: saved.resume().run
        for key, saved in saved_runs.items()
        if Path(saved.header.source or "").stem not in PREPARED_DIFFERENTLY
    }
    (board := Board(cnnviz.load("digits"))).restore()
    lessons = {each.id: each for each in bundled_lessons()}
    lessons["teacher's"] = read_lesson(folder / "teacher/03-convolution.md")
    settings, _ = read_settings()
    return read_in_either(folder, read_design, moment, load_drawings, read_lesson, settings) | {
        "runs": {key: of_saved_run(saved) for key, saved in saved_runs.items()},
        "runs that go on": {key: of_run(each, each.past().memories) for key, each in runs.items()},
        "designs": {each.name: plain(each) for each in (*board.aside, board.draft)},
        "progress": {
            key: of_progress(Progress(), each, [step.title for step in each.exercises])
            for key, each in lessons.items()
        },
        "remembered choices": {
            "export": plain(Selection.from_settings(settings.choices["export"])),
            "practice": settings.choices["practice"],
        },
        "public names": dict.fromkeys([*cnnviz.__all__, *COMMANDS], True),
    }


def read_in_either(folder, read_design, read_moment, load_drawings, read_lesson, settings):
    look = ("theme", "text_size", "reduced_motion", "scale_per_map", "recent")
    drawings = ("drawings.json", "home/my-symbols.json")
    return {
        "networks": of_files(folder, NETWORK_FILES, of_network),
        "architectures": of_files(folder, ["*.toml"], lambda p: of_design(read_design(p))),
        "moments": of_files(folder, ["*.moment", "home/unsaved/*.moment"], read_moment),
        "drawings": of_files(folder, drawings, lambda p: plain(list(load_drawings(p).items()))),
        "lessons": of_files(folder, ["teacher/*.md"], lambda p: of_lesson(read_lesson(p))),
        "settings": fields(settings, *look),
    }


def store(folder):
    assert Path(cnnviz.__file__).is_relative_to(Path.cwd())
    store_networks(folder)
    store_moments(folder)
    store_drawings_and_runs(folder)
    store_designs_progress_and_settings(folder)
    (folder / "as read.pickle").write_bytes(pickle.dumps(read_in_release(folder)))


# Today.


def open_all_in_window(expected):
    """Gives the problems. My work must list each piece, and open it."""
    from cnnviz.gui.my_work.dialog import read_lines, work_kinds
    from tests.gui.driving import settle

    window = cnnviz.show()
    lines, problems = read_lines(work_kinds(window))
    window.session.complain = lambda text, *_: problems.append(text)
    sys.excepthook = lambda _, error, __: problems.append(repr(error))
    for line in lines:
        problems += [line.item.problem] if line.item.problem else []
        line.kind.open(line.item)
        settle(window)
    for view in window.VIEWS:
        window.show_view(view)
        settle(window)
    window.close()
    sys.excepthook = sys.__excepthook__
    unsaved = sum(name.startswith("home/") for name in expected["moments"])
    symbols = len(expected["drawings"]["home/my-symbols.json"])
    if len(lines) != unsaved + len(expected["designs"]) + len(expected["runs"]) + symbols:
        problems.append(f"My work lists {[line.item.name for line in lines]}")
    print(f"{len(lines):4} lines of My work opened in the window")
    return problems


def read_today(folder, expected):
    from cnnviz.cli import COMMANDS
    from cnnviz.course.lessons.parsing import bundled_lessons, read_lesson
    from cnnviz.course.lessons.progress import CourseProgress
    from cnnviz.course.practice.drill import Drill
    from cnnviz.files.datasets import load_drawings
    from cnnviz.files.networks.architectures import read_design
    from cnnviz.files.runs import saved_runs
    from cnnviz.gui.exporting.selection import Selection
    from cnnviz.gui.settings import read_settings
    from cnnviz.workbench.board.stored import read_designs
    from cnnviz.workbench.explore.moments import read_moment
    from cnnviz.workbench.explore.setup import run

    def moment(path):
        setup, place = read_moment(path)
        return of_moment(setup, place, setup.optimizer_state, run(setup))

    def resumed(saved):
        try:
            going = saved.resume().run
        except cnnviz.UserError as error:
            print(f"     A run's weights and curves open, but: {error}")
            return str(error)
        return of_run(going, going.optimizer_state())

    drafts = [entry.decoded() for entry in read_designs().designs.values()]
    lessons = {each.id: each for each in bundled_lessons()}
    lessons["teacher's"] = read_lesson(folder / "teacher/03-convolution.md")
    settings, _ = read_settings()
    return read_in_either(folder, read_design, moment, load_drawings, read_lesson, settings) | {
        "runs": {saved.folder.name: of_saved_run(saved) for saved in saved_runs()},
        "runs that go on": {saved.folder.name: resumed(saved) for saved in saved_runs()},
        "designs": {each.name: plain(each) for each in drafts},
        "progress": {
            key: of_progress(CourseProgress(), lessons[key], old["solved"])
            for key, old in expected["progress"].items()
        },
        "remembered choices": {
            "export": plain(Selection.from_settings(settings.choices["export"])),
            "practice": plain(Drill(settings.choices["practice"]).bookmark),
        },
        "public names": dict.fromkeys([*cnnviz.__all__, *COMMANDS], True),
    }


def python(*arguments, folder, code):
    environment = os.environ | {"PYTHONPATH": str(code)}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment).returncode


def check_files(release, folder):
    assert not python(__file__, "--store", folder, folder=release, code=release)
    expected = pickle.loads((folder / "as read.pickle").read_bytes())
    problems = open_all_in_window(expected)
    problems += [f"{path.name} was set aside" for path in folder.rglob("*.damaged-*")]
    found = read_today(folder, expected)
    for kind, old in expected.items():
        problems += (unlike := list(differences(old, found[kind], kind)))
        print(f"{len(old):4} {kind}: {len(unlike)} differences")
    print(*problems, sep="\n")
    return not problems


def check_manual(release, folder):
    """By the release's own test of it, beside the release's pages but not its code."""
    leave_out = shutil.ignore_patterns("cnnviz", "assets", "lessons", "images")
    pages = shutil.copytree(release, folder / "manual", ignore=leave_out)
    for name, old, new in AMENDMENTS:
        text = (pages / name).read_text("utf-8")
        assert old in text
        (pages / name).write_text(text.replace(old, new), "utf-8")
    test = ("tests/test_manual.py", "-k", "not every_public_name")
    return not python("-m", "pytest", "-q", *test, folder=pages, code=ROOT)


def check_lessons(release, folder):
    """The release's lessons, played through as a teacher's own."""
    lessons = sorted((release / "lessons").glob("*.md"))
    return not python("-m", "cnnviz", "lessons", "check", *lessons, folder=folder, code=ROOT)


CHECKS = {"files": check_files, "manual": check_manual, "lessons": check_lessons}


def main(scratch, names):
    release, folder = scratch / "release", scratch / "stored"
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(release, filter="data")
    for name in ("assets", "lessons"):  # Where installing puts them.
        shutil.copytree(release / name, release / "cnnviz" / name)
    folder.mkdir()
    os.environ |= {"CNNVIZ_HOME": str(folder / "home"), "QT_QPA_PLATFORM": "offscreen"}
    failed = [name for name in names if not CHECKS[name](release, folder)]
    print(f"Failed: {', '.join(failed)}" if failed else f"Passed: {', '.join(names)}")
    return bool(failed)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--store"]:
        store(Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            sys.exit(main(Path(scratch).resolve(), sys.argv[1:] or list(CHECKS)))
