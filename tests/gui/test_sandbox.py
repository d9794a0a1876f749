"""The sandbox's chain: typing, pasting, its parts, and keeping its numbers."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

import cnnviz
from cnnviz.core.layers import Tanh
from cnnviz.core.terms import PICTURE, TARGET, ArrayRef, Cell
from cnnviz.files.samples import sample
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.outlines import outlines
from tests.gui.driving import choose, click, click_at, find_spot, press, settle, type_into
from tests.names import MARKUP

FILTER = ArrayRef("conv", "param", "weight")


@pytest.fixture
def window(first_window):
    first_window.entries["sandbox"].do()
    settle(first_window)
    yield first_window
    QGuiApplication.clipboard().clear()


def click_cell(explore, tensor, *at):
    click_at(explore.chain, find_spot(explore.chain, lambda hit: hit.cell == Cell(tensor, at), 12))


def keys(window, *typed):
    for each in typed:
        if isinstance(each, str):
            QTest.keyClicks(window.focusWidget(), each)
        else:
            press(window, each)


def paste(window, text):
    QGuiApplication.clipboard().setText(text)
    press(window, Qt.Key_V, Qt.ControlModifier)


def test_grids_are_typed_into_like_a_spreadsheet(window, bench, explore):
    enter, tab = Qt.Key_Return, Qt.Key_Tab
    click_cell(explore, FILTER, 0, 0, 0, 0)
    keys(window, "9", enter, "8", enter, "7", enter, "1/2", tab, "-4", enter, "5", Qt.Key_Right)
    keys(window, "oops", enter, "6", Qt.Key_Down, "44", Qt.Key_Escape)
    assert bench.story.trace.array(FILTER)[0, 0].tolist() == [[9, 0.5, -4], [8, 5, 6], [7, 0, -1]]
    assert not explore.chain.editor.isVisible() and not explore.closeup.isVisible()
    click_cell(explore, TARGET, 1)
    keys(window, "3")
    click_cell(explore, ArrayRef("conv"), 0, 1, 2)
    assert bench.story.trace.target.tolist() == [1, 3]
    assert explore.closeup.isVisible() and bench.frame.cell == Cell(ArrayRef("conv"), (0, 1, 2))


def test_the_box_follows_its_cell_and_its_number(window, bench, explore):
    editor, cell = explore.chain.editor, Cell(FILTER, (0, 0, 2, 1))
    click_cell(explore, FILTER, *cell.at)
    commands.set_number(bench, cell, 17)
    assert editor.text() == "17"
    before = editor.geometry()
    window.resize(1600, 900)
    settle(window)
    middle = editor.geometry().center().toPointF() / explore.chain.zoom()
    assert editor.geometry() != before and explore.chain.hit(middle).cell == cell


def test_a_pasted_block_fills_its_grid_and_undoes_as_one(window, bench, explore):
    before, block = bench.story.trace.input, np.arange(56).reshape(7, 8)
    QGuiApplication.clipboard().setText(repr(block))
    window.entries["paste"].do()
    assert bench.story.trace.input[0].tolist() == block.tolist()
    window.entries["undo"].do()
    np.testing.assert_array_equal(bench.story.trace.input, before)
    click_cell(explore, FILTER, 0, 0, 1, 1)
    paste(window, "1\t2\t3\r\n4\t5\t6\r\n7\t8\t9\r\n")
    paste(window, "0, 0\n0, 0")
    paste(window, "1 1 1 1")
    assert "do not fit" in window.banner.message.text()
    assert bench.story.trace.array(FILTER)[0, 0].tolist() == [[1, 2, 3], [4, 0, 0], [7, 0, 0]]


def test_parts_come_and_go_and_the_update_is_kept(window, bench, explore):
    page, panel = explore.sidebar.show_page("sandbox"), explore.chain_panel
    type_into(panel.rate, "0,003")
    trace, promised = bench.story.trace, bench.story.update.after.loss
    click(panel.keep)
    moved = trace.array(FILTER) - 0.003 * trace["conv"].param_grads["weight"]
    np.testing.assert_allclose(bench.story.trace.array(FILTER), moved, atol=1e-6)
    assert bench.story.trace.loss == promised < trace.loss
    choose(page.loss, "Cross-entropy")
    choose(page.right, "B")
    assert bench.story.trace.loss == pytest.approx(-np.log(bench.story.trace.output[1]), rel=1e-4)
    for part in ("update", "dense", "pool", "loss", "conv", "backward"):
        page.parts[part].click()
        settle(window)
    assert [segment.path for segment in bench.story.timeline.segments] == [["forward", "relu"]]
    page.parts["relu"].click()
    assert "needs" in page.problem.text() and window.size().toTuple() == (1280, 720)
    page.parts["conv"].click()
    np.testing.assert_allclose(bench.story.trace.array(FILTER), moved, atol=1e-6)


def test_typed_numbers_survive_build_and_another_network(window, bench):
    typed = {Cell(PICTURE, (0, 1, 2)): 7, Cell(FILTER, (0, 0, 1, 1)): 5}
    commands.set_numbers(bench, typed | {Cell(TARGET, (0,)): 4})
    window.show_view("build")
    build = window.view("build")
    build.board.open(build.board.draft.with_layer(Tanh(name="bend"), after="conv"))
    build.put_on_bench(lambda: None)
    assert "bend" in bench.story.trace
    assert {cell: bench.story.trace.value(cell) for cell in typed} == typed
    commands.open_network(bench, cnnviz.load("digits"))
    window.entries["sandbox"].do()
    assert {cell: bench.story.trace.value(cell) for cell in typed} == typed
    assert bench.story.trace.target[0] == 4
    window.close()
    assert [each.kind for each in outlines()] == ["sandbox"]


def test_an_opened_picture_is_listed_under_its_own_name(window, bench, explore, tmp_path):
    name = f"my {MARKUP}mug.png"
    sample("coffee").image.save(tmp_path / name)
    window.documents.open(tmp_path / name)
    settle(window)
    page, own = explore.sidebar.show_page("sandbox"), bench.story.trace.input
    assert page.source.currentText() == name
    choose(page.source, "Cat")
    settle(window)
    assert (bench.story.trace.input != own).any()
    choose(page.source, name)
    settle(window)
    np.testing.assert_array_equal(bench.story.trace.input, own)
    commands.set_number(bench, Cell(FILTER, (0, 0, 1, 1)), 5)
    window.close()
    assert [each.name for each in outlines()] == [f"Sandbox, {name}"]
