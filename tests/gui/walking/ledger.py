"""An account of what a walk has made, kept apart from the code that stores it.

A typed number or text, a drawing or a design is owed from when it is made until the user types
over it, goes on with it, undoes it or removes it. Whatever My work has listed must stay listed.
"""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np

from cnnviz.core.terms import PICTURE
from cnnviz.files.storage.places import user_folder
from cnnviz.gui.explore.work import ExploreWork
from cnnviz.gui.my_work.dialog import MyWorkDialog, read_lines, work_kinds
from cnnviz.gui.train.driver import Driver
from cnnviz.gui.train.work import Runs
from cnnviz.workbench import Workbench
from cnnviz.workbench.board import Board
from cnnviz.workbench.board.stored import read_designs
from cnnviz.workbench.explore import commands, stored
from cnnviz.workbench.training.symbols import Symbols
from tests.gui.train.driving import wait_until

SYMBOL_CHANGES = ("rename", "remove_symbol", "undo", "redo")


def drawing_of(setup):
    return "drawing", tuple(np.array(stroke, float).tobytes() for stroke in setup.strokes or ())


def text_of(setup):
    return "text", setup.source if isinstance(setup.source, str) else ""


def design_of(draft):
    return "design", repr((draft.input_shape, draft.layers))


def number_of(setup, cell):
    if cell.tensor == PICTURE:
        return "number", cell, dict(setup.pixels).get(cell.at)
    layer, _, key = cell.tensor
    values = setup.network.params.get(layer, {}).get(key, np.zeros(0))
    fits = values.ndim == len(cell.at) and all(np.less(cell.at, values.shape))
    return "number", cell, float(values[cell.at]) if fits else None


def holds(setup, thing):
    if thing[0] == "number":
        return thing == number_of(setup, thing[1])
    return thing == (text_of if thing[0] == "text" else drawing_of)(setup)


def _family(kind):
    """One of Explore's pieces changes its kind when a drawing gains a typed weight."""
    return "Explore" if isinstance(kind, ExploreWork) else kind.title


class Ledger:
    def __init__(self):
        self.owed, self.listed = set(), set()
        self.made = self.removed = 0
        # Explore's pieces as they were last read, by their keys and times of writing.
        self._read = {}

    def forget_readings(self):
        """A piece's weights lie in a file that it shares, so now and then all is read afresh."""
        self._read = {}

    def forgive(self):
        """For another user's folder, or once a loss has been reported."""
        self.owed, self.listed = set(), set()

    def check(self, window):
        """Against the disk as it is. Nothing is written first."""
        lines, problems = read_lines(work_kinds(window))
        assert not problems + [line.item.problem for line in lines if line.item.problem]
        listed = {(_family(line.kind), line.item.key) for line in lines}
        assert not self.listed - listed, f"gone from My work: {self.listed - listed}"
        self.listed = listed
        assert not (missing := self._missing()), f"not on disk: {str(missing)[:500]}"

    def expect_runs_of(self, window):
        """Before closing: each that has learned anything, a lesson's too, must then be listed."""
        runs = (driver.trainer.run for driver in window.findChildren(Driver))
        self.listed |= {("Run", run.state.key) for run in runs if run and run.state.step}

    def _missing(self):
        pieces = [(key, (user_folder() / key).stat().st_mtime_ns) for key in stored.all_keys()]
        self._read = {each: self._read.get(each) or stored.read(each[0])[0] for each in pieces}
        setups = self._read.values()
        designs = {design_of(entry.decoded()) for entry in read_designs().designs.values()}
        return {each for each in self.owed - designs if not any(holds(s, each) for s in setups)}

    def _trade(self, old, new):
        self.owed = self.owed - {old} | {new}
        self.made += 1

    @contextmanager
    def watching(self):
        """Each of these runs around the real function, which is called at its `yield`."""

        def set_number(bench, cell, *_, **__):
            old = bench.setup
            yield
            if bench.edit_listeners:  # Lessons work things out on benches of their own.
                self._trade(number_of(old, cell), number_of(bench.setup, cell))

        def draw(bench, strokes, *_, **__):
            old = bench.setup
            yield
            if bench.edit_listeners and strokes:
                self._trade(drawing_of(old), drawing_of(bench.setup))

        def write(bench, text, *_, **__):
            old = bench.setup
            yield
            if bench.edit_listeners and text.strip():
                self._trade(text_of(old), text_of(bench.setup))

        def edit(board, *_, **__):
            old = board.draft
            yield
            if board.edit_listeners and board.draft is not old:
                self._trade(design_of(old), design_of(board.draft))

        def undo_on_bench(bench):
            old = bench.setup
            yield
            self.owed -= {t for t in self.owed if holds(old, t) and not holds(bench.setup, t)}

        def undo_on_board(board):
            old = board.draft
            yield
            if design_of(board.draft) != design_of(old):
                self.owed.discard(design_of(old))

        def remove(dialog):
            dialog.session.autosave.flush()
            self.check(dialog.main)
            keys = {line.item.key for line in dialog.selected}
            yield
            wait_until(lambda: not dialog.removing)
            self.listed = {each for each in self.listed if each[1] not in keys}
            self.owed -= self._missing()
            self.removed += len(keys)

        def remove_run(runs, key):
            yield
            self.listed.discard(("Run", key))

        def change_symbols(symbols, *_):
            yield
            self.listed -= {
                ("Symbol", name) for _, name in self.listed if name not in symbols.drawings
            }

        with ExitStack() as stack:
            for owner, name, around in (
                (commands, "set_number", set_number),
                (commands, "draw", draw),
                (commands, "write", write),
                (Board, "edit", edit),
                *((Workbench, name, undo_on_bench) for name in ("undo", "redo")),
                *((Board, name, undo_on_board) for name in ("undo", "redo")),
                (MyWorkDialog, "_remove", remove),
                (Runs, "remove_run", remove_run),
                *((Symbols, name, change_symbols) for name in SYMBOL_CHANGES),
            ):
                stack.enter_context(_wrapped(owner, name, contextmanager(around)))
            yield


def _wrapped(owner, name, around):
    real = getattr(owner, name)

    def both(*arguments, **options):
        with around(*arguments, **options):
            return real(*arguments, **options)

    return mock.patch.object(owner, name, both)
