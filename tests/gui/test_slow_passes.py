"""A pass that runs on a thread and fails must not leave the window waiting for it."""

import pytest

from cnnviz.workbench import bench as bench_module
from cnnviz.workbench.setup import Setup
from tests.gui.driving import settle


@pytest.fixture
def fail_once(monkeypatch):
    def arrange(error):
        def failing(setup, earlier):
            monkeypatch.setattr(bench_module, "run", real)
            raise error

        real = bench_module.run
        monkeypatch.setattr(Setup, "is_heavy", True)
        monkeypatch.setattr(bench_module, "run", failing)

    return arrange


def test_running_out_of_memory_is_said_in_place_of_the_scene(window, bench, fail_once):
    fail_once(MemoryError())
    bench.change("Right answer", label=8)
    settle(window)
    assert bench.story is None
    assert "not enough memory" in bench.outcome.problem


def test_the_next_pass_runs_after_one_has_crashed(qtbot, window, bench, fail_once):
    fail_once(ZeroDivisionError())
    with qtbot.captureExceptions() as raised:
        bench.change("Right answer", label=8)
        settle(window)
    assert [kind for kind, *_ in raised] == [ZeroDivisionError]
    bench.change("Right answer", label=5)
    settle(window)
    assert bench.story.trace.label == 5
