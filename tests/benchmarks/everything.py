"""Times every command, Python function and action in the window, and ranks them by time ÷ budget.

    python -m tests.benchmarks.everything [--seed N] [--cpu] [WORD]...

Each runs on a small generated input and on one ten times the size. A budget is what the job needs:
how long a user would wait for it without minding. Words choose the rows whose names hold one.
`--cpu` counts processor time, which other programs disturb less.
"""

import argparse
import inspect
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import cnnviz
from cnnviz.core import training
from cnnviz.core.training import Run, Settings, fresh_network
from cnnviz.files.datasets import from_drawings, load_data
from tests.benchmarks.inputs import Inputs

# Whole processes, with the seconds for the small input and the large. See inputs.py for {these}.
COMMANDS = {
    "--help": (0.4,),
    "classify {digit}": (0.4, 0.4),
    "classify {photo}": (0.5, 0.7),
    "classify {few}": (0.6, 1.2),
    "classify {pages}": (1, 3),
    "classify {photo} --network photos": (0.6, 0.8),
    "classify {digit} --network {deep}": (0.5, 1),
    "classify {digit} --network {onnx}": (0.8, 1.5),
    "classify {sound} --network spoken": (0.5, 0.7),
    "classify {text} --network sentiment": (0.5, 0.5),
    "detect {photo}": (0.8, 1),
    "detect {pages}": (1.5, 6),
    "segment {aerial} --out out": (1.2, 3),
    "explain {digit} --network {deep} --layer conv2 --at 1,5,5": (0.8, 1.5),
    "explain {digit} --network {deep} --layer conv2 --at 1,1,1,1 --of weight-grad": (0.8, 1.5),
    "summary {deep}": (0.4, 0.5),
    "summary {onnx}": (0.6, 1),
    "summary {script}": (0.6, 1),
    "convert {deep} out.onnx": (0.6, 1),
    "convert {deep} out.py": (0.4, 0.6),
    "evaluate digits --data {grey_png}": (1.2, 2),
    "evaluate digits --data {grey_jpeg}": (1.2, 2),
    # Testing 4,000 pictures with this network is a second of arithmetic.
    "evaluate photos --data {colour_png}": (1.5, 3),
    "evaluate photos --data {colour_jpeg}": (1.5, 3),
    "evaluate {deep} --data {npz}": (1.5, 10),
    "train digits --data mnist --epochs 1 --amount {x3000} --out out.cnnviz": (2, 3),
    "train colour --data {colour_jpeg} --epochs 1 --out out.cnnviz": (3, 8),
    "train photos --transfer --data {colour_jpeg} --epochs 1 --out out.cnnviz": (3, 8),
    "train detector --data {boxes} --epochs 1 --out out.cnnviz": (3, 6),
    "train unet --data {masks} --epochs 1 --out out.cnnviz": (3, 6),
    "train spoken --data {sounds} --epochs 1 --out out.cnnviz": (2.5, 4),
    "train sentiment --data {texts} --epochs 1 --out out.cnnviz": (2.5, 4),
    "export {digit} --network {deep} --out out": (2, 8),
    "export {digit} --network {deep} --out out --poster --format pdf": (1.5, 3),
    "export {digit} --network {deep} --out out --format csv": (1.5, 4),
    "export {digit} --network {deep} --out out --at backward/conv2 --view both": (1.5, 3),
    "export {digit} --network {deep} --out out --what occlusion": (2, 5),
    "export {digit} --network {deep} --out out --what integrated-gradients": (2, 5),
    "export {few} --out out --layer pool1": (2, 8),
    "animate {digit} --network {deep} --view both --seconds 4 --out out.gif": (2.5, 3),
    "animate {digit} --layer conv1 --seconds {x2} --out out.webp": (2, 5),
    "animate --sandbox height=7,width=7 --seconds {x2} --out out.gif": (2, 4),
    "animate --training mnist --out out.gif": (6,),
    "lessons": (0.6,),
    "lessons check {lesson}": (3, 6),
    "lessons pack {lesson} --out out.lessons": (0.8, 1.5),
    "grade {hand_ins} --lessons {quiz} --out out.csv": (1.5, 3),
    "grade {trained_hand_ins} --lessons {quiz} --out out.csv": (3, 6),
    "worksheet --count {x6} --out out.pdf": (1.5, 3),
}


def epoch(digits, mnist, times):
    settings = Settings(epochs=1, amount=1000 * times)
    run = Run(fresh_network(digits.architecture, mnist, seed=0), mnist, settings)
    run.finish_epoch()
    return run


CHANNELS = itertools.count()


def feature_picture(net):
    """Of another channel each time, as pictures are kept."""
    return cnnviz.feature_picture(net, net.layers[-6].name, next(CHANNELS))


# A function's parameters name its inputs. Its imports are not timed.
FUNCTIONS = {
    "load .cnnviz": (lambda deep: cnnviz.load(deep), 0.02, 0.1),
    "load .toml": (lambda deep_layers: cnnviz.load(deep_layers), 0.02, 0.1),
    "load .onnx": (lambda onnx: cnnviz.load(onnx), 0.2, 1),
    "load .py": (lambda script: cnnviz.load(script), 0.2, 1),
    "prepare a digit": (lambda digit, digits: cnnviz.prepare(digit, digits), 0.02, 0.03),
    "prepare a photo": (lambda photo, digits: cnnviz.prepare(photo, digits), 0.1, 0.3),
    "prepare a sound": (lambda sound: cnnviz.prepare(sound, cnnviz.load("spoken")), 0.03, 0.2),
    "prepare a text": (lambda text: cnnviz.prepare(text, cnnviz.load("sentiment")), 0.02, 0.03),
    "trace": (lambda net, x: net.trace(x), 0.008, 0.05),
    "trace, backward": (lambda net, x: net.trace(x, label=3), 0.016, 0.15),
    "with_random_weights": (lambda net: net.with_random_weights(1), 0.008, 0.05),
    "detect": (lambda photo: cnnviz.detect(photo, cnnviz.load("numbers")), 0.15, 0.4),
    "segment": (lambda aerial: cnnviz.segment(aerial, cnnviz.load("roads")), 0.3, 2),
    "feature_picture": (feature_picture, 1, 5),
    "adversarial": (lambda net, x: cnnviz.adversarial(net, x, None, 0.1), 1, 5),
    "maps": (lambda trace: cnnviz.maps(trace), 0.3, 1),
    "maps, grad-cam": (lambda trace: cnnviz.maps(trace, what="grad-cam"), 0.1, 0.3),
    "moment": (lambda trace: cnnviz.moment(trace, view="both"), 0.2, 0.5),
    "Jupyter's picture": (lambda trace: trace._repr_png_(), 0.3, 1),
    "save_maps, svg": (lambda trace, out: cnnviz.save_maps(trace, out, format="svg"), 1, 6),
    "save_maps, npz": (lambda trace, out: cnnviz.save_maps(trace, out, format="npz"), 0.1, 1),
    "save_moment": (lambda trace, out: cnnviz.save_moment(trace, f"{out}.pdf"), 0.2, 0.5),
    "animate": (lambda trace, out: cnnviz.animate(trace, f"{out}.gif", "conv1", seconds=2), 1, 1),
    "sandbox": (lambda side: cnnviz.sandbox(height=int(4 * side), width=int(4 * side)), 0.01, 0.01),
    "Run, an epoch": (epoch, 0.3, 0.8),
    "chart": (lambda run: cnnviz.chart(run, "accuracy"), 0.2, 0.2),
    "save_chart": (lambda run, out: cnnviz.save_chart(run, f"{out}.pdf", "loss"), 0.2, 0.2),
    "animate_training": (lambda run, out: cnnviz.animate_training(run, f"{out}.gif"), 1, 1),
    "predict": (lambda digits, batch: training.predict(digits, batch), 0.05, 0.2),
    "evaluate": (lambda digits, split: training.evaluate(digits, split), 0.05, 0.2),
    "activations": (lambda digits, batch: training.activations(digits, batch, ["pool2"]), 0.1, 0.3),
    "preview": (lambda batch: training.preview(batch, training.Augmentation(turn=9)), 0.05, 0.3),
    "load_data mnist": (lambda: load_data("mnist"), 0.3),
    "load_data fashion": (lambda: load_data("fashion"), 0.1),
    "load_data shapes": (lambda: load_data("shapes"), 1),
    "load_data scenes": (lambda: load_data("scenes"), 1),
    "load_data folder": (lambda grey_png: load_data(grey_png), 0.5, 3),
    "load_data zip": (lambda zipped: load_data(zipped), 0.5, 3),
    "load_data pages": (lambda pages: load_data(pages), 1, 3),
    "load_data .npz": (lambda npz: load_data(npz), 0.1, 0.5),
    "load_data .csv": (lambda table: load_data(table), 0.3, 1.5),
    "load_data boxes": (lambda boxes: load_data(boxes), 0.3, 2),
    "load_data masks": (lambda masks: load_data(masks), 0.3, 2),
    "load_data sounds": (lambda sounds: load_data(sounds), 0.3, 2),
    "load_data texts": (lambda texts: load_data(texts), 0.2, 1),
    "from_drawings": (lambda drawings: from_drawings(drawings), 0.05, 0.3),
}  # fmt: skip
SIZES = {"small": 1, "large": 10}


def processor_time():
    return time.process_time() + sum(os.times()[2:4])


def command(line, inputs):
    words = [word.format_map(inputs) for word in line.split()]

    def work():
        folder = tempfile.mkdtemp(dir=inputs.folder)
        done = subprocess.run(
            [sys.executable, "-m", "cnnviz", *words], cwd=folder, capture_output=True, text=True
        )
        assert not done.returncode, f"{line}: {done.stderr}"

    return work


def call(function, inputs):
    names = inspect.signature(function).parameters
    given = {name: inputs[name] for name in names if name not in ("out", "run")}
    if "run" in names:
        given["run"] = call(epoch, inputs)()
    outs = (Path(tempfile.mkdtemp(dir=inputs.folder), "out") for _ in itertools.count())
    return lambda: function(**given, **({"out": next(outs)} if "out" in names else {}))


def timed(work, clock, warm_up, budget):
    """Again if it had to compile something, which a user waits for only once.

    A time near or over its budget is the median of three, as one may be the machine's fault.
    """

    def kernels():
        return set(Path(os.environ.get("NUMBA_CACHE_DIR") or cnnviz.__path__[0]).rglob("*.nbc"))

    def once():
        began = clock()
        work()
        return clock() - began

    before, seconds = kernels(), once()
    if warm_up or kernels() != before:
        seconds = once()
    return seconds if seconds < 0.8 * budget else statistics.median([seconds, once(), once()])


def own_rows(folder, seed, words, clock):
    rows = [(f"cnnviz {line}", command, line, budgets) for line, budgets in COMMANDS.items()]
    rows += [(f"python: {name}", call, job, budgets) for name, (job, *budgets) in FUNCTIONS.items()]
    inputs = {size: Inputs(folder / size, seed, times) for size, times in SIZES.items()}
    for name, runner, job, budgets in rows:
        if not words or any(word in name for word in words):
            for size, budget in zip(SIZES, budgets, strict=False):
                inputs[size].folder.mkdir(exist_ok=True)
                try:
                    seconds = timed(
                        runner(job, inputs[size]), clock, runner is call and size == "small", budget
                    )
                except Exception:
                    traceback.print_exc()
                    seconds = float("inf")
                yield {"name": name, "size": size, "seconds": seconds, "budget": budget}


def window_rows():
    """They need a process of their own, which takes the same options."""
    line = [sys.executable, "-m", "tests.benchmarks.window", *sys.argv[1:]]
    printed = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True).stdout
    yield from (json.loads(row) for row in printed.splitlines() if row.startswith("{"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    clock, rows = processor_time if options.cpu else time.perf_counter, []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CNNVIZ_HOME"] = folder
        own = own_rows(Path(folder), options.seed, options.words, clock)
        for row in itertools.chain(own, window_rows()):
            print(json.dumps(row), file=sys.stderr)
            rows.append(row)
    print("÷ budget  Seconds   Budget  Input  What")
    for row in sorted(rows, key=lambda row: -row["seconds"] / row["budget"]):
        name, size, seconds, budget = (row[key] for key in ("name", "size", "seconds", "budget"))
        print(f"{seconds / budget:8.2f} {seconds:8.3f} {budget:8.3f}  {size}  {name}")


if __name__ == "__main__":
    main()
