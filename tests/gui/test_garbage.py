import gc
import threading
import weakref
from contextlib import contextmanager

from PySide6.QtCore import QCoreApplication, QEvent, QObject

import cnnviz
from cnnviz.gui.garbage import freeze_what_is_loaded
from tests.gui.driving import draw, settle
from tests.gui.holders import holders_of
from tests.gui.train.driving import push, wait_until
from tests.workbench.material import save_bars


def close(window):
    assert window.close()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@contextmanager
def no_collector():
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def test_closing_frees_the_memory_that_a_large_network_s_passes_keep(qapp):
    window = cnnviz.show(cnnviz.load("roads"))
    settle(window)
    trace = window.session.bench.story.trace
    assert trace.architecture.is_large
    kept, memory = (
        trace.architecture,
        weakref.ref(trace[trace.architecture.layers[0].name].output.base),
    )
    del trace
    close(window)
    gc.collect()
    assert kept and memory() is None


def test_closing_frees_the_numbers_at_once_though_the_window_is_still_named(qapp, tmp_path):
    window = cnnviz.show(cnnviz.load("digits").with_frozen(["conv1"]))
    draw(window.explore.sidebar.input.pad, [[(0.5, 0.2), (0.5, 0.8)]])
    for view in ("learn", "build", "train"):
        window.show_view(view)
    train = window.view("train")
    train.trainer.choose_data(save_bars(tmp_path))
    settle(window)
    push(window, train.desk.transport.batch)
    numbers = [window.session.bench, window.view("build").board, train.trainer.run]
    numbers = [weakref.ref(each) for each in numbers]
    freeze_what_is_loaded()
    with no_collector():
        window.show_view("build")
        close(window)
        assert [each() for each in numbers] == [None] * 3
    assert gc.get_freeze_count() == 0


def test_a_window_that_is_closed_in_the_middle_of_a_change_is_freed(qapp):
    window = cnnviz.show()
    settle(window)
    session = weakref.ref(window.session)
    window.show_view("build")
    close(window)
    gc.collect()
    assert session() is None


def test_a_worker_never_destroys_qt_objects(window):
    threads, has_worked = [], threading.Event()

    class Closed(QObject):
        def __del__(self):
            threads.append(threading.current_thread())

    def work(progress):
        is_dropped.wait()
        has_worked.made = [[] for _ in range(20_000)]
        has_worked.set()

    is_dropped = threading.Event()
    window.session.jobs.start("", work)
    dialog = Closed()
    dialog.itself = dialog
    del dialog
    is_dropped.set()
    has_worked.wait()
    wait_until(lambda: threads)
    assert threads == [threading.main_thread()]


def test_python_collects_as_usual_once_the_workers_have_ended(window):
    window.session.jobs.start("", lambda _: None)
    held = gc.get_threshold()
    wait_until(lambda: gc.get_threshold() < held)


def test_a_holder_in_qt_is_named(qapp):
    class Numbers:
        pass

    def connect(numbers):
        sender.objectNameChanged.connect(lambda: numbers)

    sender = QObject()
    connect(Numbers())
    gc.unfreeze()
    (chain,) = holders_of(lambda thing: type(thing) is Numbers)
    assert chain.startswith("1 from outside Python") and "connect.<locals>.<lambda>" in chain
