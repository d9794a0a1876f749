import json
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageSequence

import cnnviz
from cnnviz.errors import UserError
from cnnviz.export.choices import Look, VideoOptions
from cnnviz.export.figure import to_image
from cnnviz.export.moments import Staging
from cnnviz.export.request import Request
from cnnviz.story.story import Story
from tests.export.material import frames_of, needs, pixels
from tests.training import finish, start


def painted(animation, share, video):
    figure, scale = animation.figure(share, video)
    return pixels(to_image(figure, Look(), scale))


def visited(monkeypatch, trace, **chosen):
    """The address of each of a animation's frames."""
    story, seen = Story(trace), []
    layers = [chosen.pop("layer")] if "layer" in chosen else []
    animation = Request(layers=layers, **chosen).animation(story, Look())
    monkeypatch.setattr(Staging, "draw", lambda _, canvas, rect, frame: seen.append(frame))
    for share in np.linspace(0, 1, 600):
        animation.draw(None, None, share, 10)
    monkeypatch.undo()
    positions = [frame.segment.first + frame.step for frame in seen]
    assert positions == sorted(positions)
    return list(dict.fromkeys(map(story.timeline.address, positions)))


@pytest.mark.parametrize(("ending", "error"), [("gif", 0.5), ("webp", 0)])
def test_every_frame_is_what_was_painted_for_its_time(trace, tmp_path, ending, error):
    video = VideoOptions(seconds=1.5, fps=12, width=501, height=230)
    path = cnnviz.animate(
        trace, tmp_path / f"a.{ending}", "conv", seconds=1.5, fps=12, width=501, height=230
    )
    animation, frames, elapsed = (
        Request(layers=["conv"]).animation(Story(trace), Look()),
        frames_of(path),
        0,
    )
    for seen, length in frames:
        wanted = painted(animation, round(elapsed * 12 / 1000) / 17, video)
        assert seen.shape == (230, 501, 3) and np.abs(seen - wanted).mean() <= error
        assert tuple(seen[0, 0]) == (255, 255, 255)
        elapsed += length
    assert len(frames) > 10 and abs(elapsed - 1500) <= 1


@pytest.mark.parametrize("ground", ["dark", "transparent"])
def test_what_is_kept_from_frame_to_frame_is_never_stale(trace, tmp_path, ground):
    chosen = {"start": "forward/softmax", "end": "loss"}
    video, look = VideoOptions(seconds=3, fps=10, width=403), Look(ground=ground)
    path = cnnviz.animate(
        trace, tmp_path / "a.webp", seconds=3, fps=10, width=403, ground=ground, **chosen
    )
    animation, seen = Request(**chosen).animation(Story(trace), look), []
    with Image.open(path) as film:
        for frame in ImageSequence.Iterator(film):
            seen += [frame.convert("RGBA")] * (frame.info["duration"] // 100)
        assert b"colour_ranges" in film.info["xmp"] and b"softmax" in film.info["xmp"]
    assert len(seen) == 30
    for number, frame in enumerate(seen):
        figure, scale = animation.figure(number / 29, video)
        assert np.array_equal(frame, to_image(figure, look, scale).convert("RGBA")), number


def test_the_default_for_a_layer_is_a_small_loop_of_ten_seconds(tmp_path):
    network = cnnviz.load("digits")
    trace = network.trace(np.random.default_rng(0).random((1, 28, 28)), label=3)
    path = cnnviz.animate(trace, tmp_path / "a.gif", "conv2", "backward")
    with Image.open(path) as animation:
        assert (
            animation.info["loop"] == 0
            and json.loads(animation.info["comment"])["layer"] == "conv2"
        )
        lengths = [
            animation.seek(n) or animation.info["duration"] for n in range(animation.n_frames)
        ]
    assert sum(lengths) == 10_000 and path.stat().st_size < 5_000_000


@needs("ffmpeg")
def test_mp4_has_the_frames_even_at_an_odd_size(trace, tmp_path):
    path = cnnviz.animate(trace, tmp_path / "-a: b.mp4", "conv", seconds=1, fps=8, width=501)
    command = ["ffmpeg", "-v", "error", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    frames = np.frombuffer(subprocess.check_output(command), np.uint8).reshape(8, 190, 502, 3)
    wanted = painted(
        Request(layers=["conv"]).animation(Story(trace), Look()), 1, VideoOptions(width=501)
    )
    assert np.abs(frames[-1, :, :501] - wanted).mean() < 3


def test_animations_visit_what_was_asked_for(monkeypatch, trace):
    def parts(**chosen):
        addresses = visited(monkeypatch, trace, **chosen)
        return list(dict.fromkeys(address.rstrip("/0123456789") for address in addresses))

    assert parts(layer="conv", phase="backward") == ["backward/conv/weight", "backward/conv/input"]
    assert parts(layer="conv", phase="backward", part="bias") == ["backward/conv/bias"]
    assert parts(layer="dense", phase="update") == ["update/dense/weight", "update/result"]
    assert parts(phase="forward") == [f"forward/{name}" for name in trace.layers]
    assert parts(start="forward/softmax", end="loss") == ["forward/softmax", "loss/value"]
    phases = dict.fromkeys(part.split("/")[0] for part in parts())
    assert list(phases) == ["forward", "loss", "backward", "update"]
    steps = visited(monkeypatch, trace, start="forward/conv/1/0/5", end="forward/conv/1/1/1")
    assert steps == [f"forward/conv/1/{at}" for at in ("0/5", "0/6", "1/0", "1/1")]


def test_the_sandbox_stops_at_every_position_of_the_chosen_sizes(monkeypatch):
    trace = cnnviz.sandbox(height=5, width=7, size=3, stride=2, padding=1)
    cells = [f"forward/conv/0/{row}/{column}" for row in range(3) for column in range(4)]
    assert visited(monkeypatch, trace, layer="conv") == cells


def test_a_run_gives_its_filters_and_its_charts(tmp_path):
    run = finish(start(epochs=3))
    path = cnnviz.animate_training(run, tmp_path / "a.webp", labels=False, seconds=2, fps=10)
    frames = frames_of(path)
    assert len(frames) == len(run.snapshots) > 2
    assert sum(length for _, length in frames) == 2000
    chart = pixels(cnnviz.chart(run, "loss", scale=1))
    # The validation line is amber, and thin.
    amber = np.abs(chart - (224, 123, 0)).max(axis=2) < 20
    assert 300 < amber.sum() < 5000
    clear = cnnviz.chart(run, "accuracy", scale=1, ground="transparent")
    assert (np.asarray(clear)[..., 3] == 0).mean() > 0.7


@pytest.mark.parametrize(("name", "layer"), [("a.avi", None), ("a.gif", "nope")])
def test_a_wrong_name_is_found_before_training(tmp_path, name, layer):
    run = start(epochs=1)
    with pytest.raises(UserError, match=layer or "must end in"):
        cnnviz.animate_training(run, tmp_path / name, layer)
    assert run.step == 0


def test_what_cannot_be_made_is_refused_at_once(trace, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for fault, (name, chosen) in {
        "must end in": ("a.avi", {}),
        "needs ffmpeg": ("a.mp4", {}),
        "only WebP": ("a.gif", {"ground": "transparent"}),
        "frame rate": ("a.gif", {"fps": 0}),
        "no weights": ("a.gif", {"layer": "relu", "phase": "update"}),
        "part of this forward phase": ("a.gif", {"layer": "conv", "part": "bias"}),
        "comes before": ("a.gif", {"start": "backward", "end": "forward"}),
    }.items():
        with pytest.raises(UserError, match=fault):
            cnnviz.animate(trace, tmp_path / name, **chosen)
    assert not list(tmp_path.iterdir())
