import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

import cnnviz
from cnnviz.core.layers import KINDS, Layer
from cnnviz.files.pasted import read_code
from cnnviz.gui.build.code import CodeDialog, PasteDialog
from tests.gui.driving import choose, click, click_at, drag, press, settle, type_into


@pytest.fixture
def build(window):
    window.show_view("build")
    window.activateWindow()
    settle(window)
    return window.view("build")


def point(build, name):
    return build.table.row_rect(name).center() - build.table.viewport().pos()


def select(build, name):
    click_at(build.table.viewport(), point(build, name))


def pick(button, text):
    menu = button.menu()
    menu.aboutToShow.emit()
    submenus = filter(None, map(QMenu.menuInAction, menu.actions()))
    inner = [action for submenu in submenus for action in submenu.actions()]
    next(a for a in menu.actions() + inner if a.text().split("\t")[0] == text).trigger()


def cell(build, name, column):
    build.row_rect(name)  # Scrolls to it.
    return build.table.item(build.table.names.index(name), column).text()


def test_an_earlier_design_opens_from_the_menu(window, build):
    build.board.set("conv1", filters=5)
    mine = build.board.draft
    pick(build.buttons["open"], "An empty design")
    window.session.autosave.flush()
    pick(build.buttons["open"], "My earlier designs…")
    settle(window)
    click(QApplication.activeModalWidget().go)
    assert build.board.draft == mine


def test_editing_shows_the_new_numbers_and_undo_works_from_a_field(window, build):
    select(build, "conv2")
    type_into(build.editor.fields["stride"], "2")
    assert cell(build, "conv2", 1) == "16 × 7 × 7\n⌊(14 − 3 + 2 × 1) / 2⌋ + 1 = 7"
    assert f"{80 + 1168 + 4640 + 330:,} weights" in build.totals.text()
    press(window, Qt.Key_Z, Qt.ControlModifier)
    assert "8,778 weights" in build.totals.text()
    type_into(build.editor.fields["size"], "big")
    assert "whole number" in build.editor.error.text() and build.editor.error.isVisible()
    assert build.editor.fields["size"].text() == "3"
    press(window, Qt.Key_Up)
    assert build.board.draft.layer("conv2").size == 4


def test_what_is_being_typed_goes_to_its_own_layer(build):
    select(build, "conv1")
    field = build.editor.fields["filters"]
    field.setFocus()
    field.selectAll()
    QTest.keyClicks(field, "5")
    QTest.mouseClick(build.table.viewport(), Qt.LeftButton, pos=point(build, "conv2"))
    draft = build.board.draft
    assert (draft.layer("conv1").filters, draft.layer("conv2").filters) == (5, 16)


def test_enter_in_the_table_starts_typing_over_the_first_setting(window, build):
    build.table.setFocus()
    press(window, Qt.Key_Return)
    QTest.keyClicks(window.focusWidget(), "4")
    click(build.buttons["train"])
    settle(window)
    assert window.on_show is window.view("train")
    assert window.session.bench.setup.network.layers[0].filters == 4


def test_every_kind_can_be_added_and_edited(window, build):
    for key, kind in KINDS.items():
        select(build, "relu1")
        pick(build.buttons["add"], kind.title)
        layer = build.board.draft.layers[2]
        assert layer.kind == key and build.editor.name.text() == layer.name
        assert set(build.editor.fields) == set(layer.__struct_fields__) - set(
            Layer.__struct_fields__
        )
        click(build.buttons["remove"])
    assert build.board.survey.architecture == cnnviz.load("digits").architecture


def test_a_fault_far_below_the_edit_is_scrolled_into_sight(window, build):
    build.open("residual")
    settle(window)
    build.board.remove(build.board.draft.names[-3])
    settle(window)
    assert not build.table.cards["dense"].visibleRegion().isEmpty()


def test_a_fault_is_shown_in_place_and_one_click_mends_it(window, build):
    select(build, "flatten")
    build.table.setFocus()
    press(window, Qt.Key_Delete)
    assert "needs one row" in build.table.cards["dense"].reason.text()
    assert not build.buttons["train"].isEnabled() and "8,778" not in build.totals.text()
    fix = build.table.cards["dense"].buttons[0]
    assert fix.visibleRegion().boundingRect() == fix.rect()
    click(fix)
    assert not build.table.cards and "8,778" in build.totals.text()


def test_two_faults_are_mended_by_keyboard_alone(window, build):
    build.board.set("dense", units=0)
    build.board.set("conv1", size=40)
    assert cell(build, "pool1", 1) == "not known\nwaits for conv1"
    assert "2 layers" in build.totals.text()
    build.table.setFocus()
    for broken in ("conv1", "dense"):
        press(window, Qt.Key_Tab)
        fix = build.table.cards[broken].buttons[0]
        assert fix.hasFocus() and fix.visibleRegion().boundingRect() == fix.rect()
        press(window, Qt.Key_Space)
        assert build.table.hasFocus()
    assert "8,778" in build.totals.text()
    press(window, Qt.Key_Return)
    press(window, Qt.Key_Escape)
    assert build.table.hasFocus()


def test_long_names_are_shortened_to_fit_their_buttons(window, build):
    build.open("residual")
    for old, new in (("block1_conv2", "W" * 60), ("block1_norm2", "M" * 60)):
        build.board.rename(old, new)
    build.board.set("W" * 60, padding=0)
    build.board.select("block1_add")
    settle(window)
    for each in (*build.table.cards["block1_add"].buttons, build.editor.reads):
        assert each.fontMetrics().horizontalAdvance(each.text()) < each.width() - 16
        assert each.visibleRegion().boundingRect() == each.rect()


def test_reordering_wiring_and_renaming(window, build):
    drag(build.table.viewport(), [point(build, "relu1"), point(build, "pool1")])
    assert build.board.draft.names[1:4] == ["conv1", "pool1", "relu1"]
    build.table.setFocus()
    press(window, Qt.Key_Up, Qt.AltModifier)
    assert build.board.draft.names[1:4] == ["conv1", "relu1", "pool1"]
    choose(build.editor.kind, "Concatenate")
    assert build.board.draft.sources("concat1") == ("conv1", "input")
    assert cell(build, "concat1", 1) == "9 × 28 × 28\n8 + 1 = 9"
    pick(build.editor.reads, "input")
    assert build.board.survey.fault.layer == "concat1"
    pick(build.editor.reads, "input")
    select(build, "conv1")
    type_into(build.editor.name, "<b>&edges")
    assert cell(build, "concat1", 0).startswith("concat1 ← <b>&edges, input")
    select(build, "input")
    type_into(build.editor.fields["channels"], "3")
    assert cell(build, "concat1", 1).startswith("11 × 28 × 28")


def test_one_click_to_explore_keeps_trained_weights_only_if_they_fit(window, bench, build):
    trained = bench.setup.network
    click(build.buttons["explore"])
    assert window.on_show is window.explore and bench.setup.network is trained
    window.show_view("build")
    pick(build.buttons["open"], "colour")
    click(build.buttons["explore"])
    settle(window)
    assert window.on_show is window.explore
    assert bench.setup.network.architecture.parameters == 1_584_098 and bench.story
    window.show_view("build")
    pick(build.buttons["open"], "digits")
    click(build.buttons["explore"])
    assert np.array_equal(
        bench.setup.network.params["dense"]["bias"], trained.params["dense"]["bias"]
    )


def test_a_design_survives_another_network_and_a_restart(window, bench, build):
    type_into(build.editor.fields["filters"], "3")
    mine = build.board.draft
    window.documents.open_network("lenet5")
    settle(window)
    assert build.name.text() == "lenet5"
    click(build.buttons["back"])
    assert build.board.draft == mine
    window.close()
    again = cnnviz.show()
    assert again.view("build").board.draft == mine
    again.close()


def test_toml_goes_out_and_comes_back_and_a_bad_file_changes_nothing(window, build, tmp_path):
    pick(build.buttons["open"], "googlenet")
    layers = build.board.draft.layers
    build.save(tmp_path / "net.toml")
    pick(build.buttons["open"], "An empty design")
    (tmp_path / "bad.toml").write_text("input = [")
    complaints = []
    window.session.said.connect(lambda text, *_: complaints.append(text))
    for name in ("net.toml", "bad.toml"):
        build.open(tmp_path / name)
        settle(window)
    assert build.board.draft.layers == layers and "bad.toml" in complaints[0]


def test_code_goes_in_and_out(window, build, qtbot):
    code = "model = Sequential([\nConv2D(4, 3, input_shape=(8, 8, 1)),\nMystery(),\nFlatten()])"
    QGuiApplication.clipboard().setText(code)
    build.table.setFocus()
    press(window, Qt.Key_V, Qt.ControlModifier)
    dialog = build.findChild(PasteDialog)
    qtbot.waitUntil(dialog.use.isEnabled)
    assert dialog.problems.item(0).text().startswith("Line 3: Mystery")
    click(dialog.use)
    assert build.board.survey.architecture.last.shape == (4 * 6 * 6,)
    click(build.buttons["code"])
    dialog = build.findChild(CodeDialog)
    click(dialog.tabs.buttons["pytorch"])
    click(dialog.copy)
    copied = read_code(QGuiApplication.clipboard().text())
    assert copied.framework == "PyTorch" and copied.layers[0].filters == 4
    dialog.close()


def test_code_comes_back_in_the_framework_that_it_came_in(build, qtbot):
    build.paste_code("import torch.nn as nn\nnet = nn.Sequential(nn.Conv2d(1, 4, 3))")
    qtbot.waitUntil(build.findChild(PasteDialog).use.isEnabled)
    click(build.findChild(PasteDialog).use)
    click(build.buttons["code"])
    assert "nn.Conv2d(1, 4" in build.findChild(CodeDialog).code.toPlainText()
    build.findChild(CodeDialog).close()


def test_it_fits_beside_a_lesson_and_its_landmarks_can_be_found(window, build):
    type_into(build.editor.fields["filters"], "3")
    pick(build.buttons["open"], "resnet18")
    assert build.minimumSizeHint().width() <= 940 and build.minimumSizeHint().height() <= 600
    assert all(build.isAncestorOf(widget) for widget in build.landmarks.values())
    middle = build.row_rect("dense").center()
    assert build.childAt(middle) is build.table.viewport()
    click_at(build.table.viewport(), middle - build.table.viewport().mapTo(build, QPoint()))
    assert build.board.selected == "dense"
    pick(build.buttons["open"], "vgg16")
    assert build.table.verticalScrollBar().value() == 0


@pytest.mark.parametrize("target", ["bias", "diagram"])
def test_a_click_elsewhere_enters_what_was_typed(build, target):
    build.board.select("conv1")
    other = build.diagram if target == "diagram" else build.editor.fields[target]
    for field, text in ((build.editor.fields["filters"], "5"), (build.name, "mine")):
        field.setFocus()
        field.selectAll()
        QTest.keyClicks(field, text)
        QTest.mouseClick(other, Qt.LeftButton, pos=QPoint(8, 8))
    assert build.board.draft.layer("conv1").filters == 5 and build.board.draft.name == "mine"


def test_a_name_that_is_being_typed_is_kept_on_closing(build):
    build.name.selectAll()
    QTest.keyClicks(build.name, "mine")
    build.store_work()
    assert build.board.draft.name == "mine"


def test_saving_a_broken_design_by_key_says_why_not(window, build):
    build.board.set("conv1", size=99)
    build.table.setFocus()
    press(window, Qt.Key_S, Qt.ControlModifier)
    assert "Mend the design" in window.banner.message.text()


def test_frozen_layers_keep_their_weights_under_a_new_last_layer(window, build):
    select(build, "conv2")
    pick(build.buttons["freeze"], "Freeze conv2 and all before it")
    assert "frozen" in cell(build, "conv1", 2) and "frozen" not in cell(build, "conv3", 2)
    assert f"{80 + 1168:,} frozen" in build.totals.text()
    build.board.set("dense", units=3)
    click(build.buttons["explore"])
    settle(window)
    network, digits = window.session.bench.setup.network, cnnviz.load("digits")
    assert network.architecture.frozen == ("conv1", "conv2")
    assert np.array_equal(network.params["conv2"]["weight"], digits.params["conv2"]["weight"])
    assert network.preparation == digits.preparation
