"""The picture as the answer sheet, with real keys and a real pointer."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QSlider

from cnnviz.course.lessons.progress import CourseProgress
from cnnviz.gui.learn.figures.sheet.plots import PlotPiece
from tests.gui.driving import click, press, settle
from tests.gui.learn.test_learn import named, open_step
from tests.gui.train.driving import texts_of

LEFT = Qt.MouseButton.LeftButton


def middle(figure, name):
    return figure.to_pixels(figure.part(name)).center()


def words_in(figure):
    return {text for _, text in texts_of(figure)}


def drag(figure, start, *points):
    QTest.mousePress(figure, LEFT, pos=start)
    for point in points:
        QTest.mouseMove(figure, point)
    QTest.mouseRelease(figure, LEFT, pos=points[-1])


def enter(window, *texts):
    for text in texts:
        QTest.keyClicks(window.focusWidget(), str(text))
        press(window, Qt.Key_Return)


def test_an_answer_is_typed_into_the_map_and_the_window_follows(window, bench):
    page = open_step(window, "convolution", "A row on your own")
    figure = page.director.figure
    assert figure.hit(figure.part("map[0, 2, 2]").center()).text == ""
    enter(window, 3)
    assert bench.focus.cell.at == (0, 2, 1)
    enter(window, 7, 4)
    assert not page.card.is_done and figure.editor.cell.at == (0, 2, 1)
    enter(window, 0)
    assert page.card.is_done and not page.keeper.isVisible()
    effort = CourseProgress().effort(page.visit.lesson, page.visit.step)
    assert [each.answer for each in effort.submissions] == [["3", "7", "4"], ["3", "0", "4"]]


def test_the_part_of_a_turned_filter_that_counts_is_framed(window):
    figure = open_step(window, "backpropagation", "The same sum, by sliding").director.figure
    figure.grab()
    turned = next(piece for piece in figure.pieces if piece.title == "filter, turned")
    frames = [box for ends in turned.markings.sources.boxes if (box := turned.rect_of(*ends))]
    assert frames == [turned.rect.adjusted(turned.rect.width() / 2, 0, 0, 0)]


def test_a_slider_beside_a_choice_may_be_tried(window, bench):
    page = open_step(window, "finding-things", "Which mistake is worse?")
    before = bench.setup
    slider = page.director.figure.dials.findChild(QSlider)
    QTest.keyClick(slider, Qt.Key_End)
    settle(window)
    assert bench.setup != before and not page.keeper.isVisible()


def test_a_click_starts_typing_and_never_loses_the_window(window, bench):
    page = open_step(window, "convolution", "A window and a filter")
    figure = page.director.figure
    for name in ("input[0, 4, 4]", "filter[0, 0, 1, 1]", "products[2, 1]"):
        QTest.mouseClick(figure, LEFT, pos=middle(figure, name))
        assert bench.focus.cell.at == (0, 0, 0) and not page.keeper.isVisible()
    enter(window, -1)
    assert page.card.fields.texts == [""] * 7 + ["-1", ""]


def test_a_digit_goes_to_the_answer_after_the_window_was_moved_away(window):
    page = open_step(window, "convolution", "Slide one step")
    figure = page.director.figure
    QTest.mouseClick(figure, LEFT, pos=middle(figure, "input[0, 4, 4]"))
    enter(window, 5)
    assert page.card.is_done


def test_dragging_the_window_fills_the_map(window):
    page = open_step(window, "convolution", "Fill the map")
    figure = page.director.figure
    centres = [middle(figure, f"input[0, {r}, {c}]") for r in (1, 2, 3) for c in (1, 2, 3)]
    drag(figure, *centres[:-1])
    assert page.card.status.toPlainText() == "Empty cells: 1."
    press(window, Qt.Key_Right)
    assert page.card.is_done


def test_a_number_is_dragged_to_another_cell(window, bench):
    page = open_step(window, "pooling", "What it forgets")
    figure = page.director.figure
    home, outside, inside = (middle(figure, f"input[0, {at}]") for at in ("1, 1", "1, 2", "0, 0"))
    drag(figure, home, outside)
    assert bench.story.trace.input[0, 1].tolist() == [2, 1, 8, 1]
    assert "crossed" in page.card.feedback.toPlainText()
    drag(figure, outside, inside)
    assert page.card.is_done


def test_a_weight_is_dragged_along_its_curve_in_one_undo(window, bench):
    page = open_step(window, "gradients", "Nudge a weight")
    figure = page.director.figure
    figure.grab()
    axes = next(piece for piece in figure.pieces if isinstance(piece, PlotPiece)).axes
    points = [(axes.point(x, 6) * figure.zoom()).toPoint() for x in (1, 0.5, 0)]
    drag(figure, *points)
    assert bench.story.trace.loss == 5 and figure.surveyor.heights is not None
    bench.undo()
    assert bench.story.trace.loss == 6.5


def test_the_paths_start_again_from_where_the_ball_is_dropped(window):
    page = open_step(window, "gradient-descent", "Three ways down")
    figure = page.director.figure
    click(page.card.show_me)
    settle(window)
    figure.grab()
    drag(figure, middle(figure, "plot"), middle(figure, "plot") + QPoint(40, 40))
    settle(window)
    start = page.director.state.plot.place_in(page.director.bench.story.trace)
    assert [each.name for each in figure.surveyor.paths] == ["sgd", "momentum", "adam"]
    assert {tuple(stops[0, :2]) for stops in figure.surveyor.paths.values()} == {start}


def test_fresh_numbers_stay_until_new_ones_are_asked_for_and_lead_to_practice(window, bench):
    def numbers():
        settle(window)
        return bench.story.trace.input.tolist(), bench.story.trace.output.tolist()

    open_step(window, "pooling", "On your own")
    player, first = window.view("learn").player, numbers()
    click(player.restart)
    assert numbers() == first
    click(named(player, "New numbers"))
    assert numbers() != first
    click(named(player, "Practice: Pooling"))
    assert window.on_show.drill.bookmark.topic == "pooling"


def test_a_presented_figure_has_the_screen_and_its_question(window):
    page = open_step(window, "convolution", "Slide one step")
    view, stage = window.view("learn"), page.director.live_view
    window.entries["present"].do()
    settle(window)
    assert view.width() == 0 and "next cell" in stage.headline.text()
    enter(window, 7)
    assert "Mind the sign" in stage.headline.text()
    press(window, Qt.Key_F6)
    assert view.width() > 300 and page.text.isVisible()
    press(window, Qt.Key_PageDown)
    settle(window)
    assert view.player.page.visit.step.title == "A row on your own"


def test_another_network_leaves_the_sheet_with_a_plain_sentence(window, bench):
    page = open_step(window, "gradients", "Nudge a weight")
    window.documents.open_network("digits")
    settle(window)
    page.director.figure.grab()
    assert "Press Restart" in page.director.figure.accessibleDescription()


def test_the_caption_asks_for_typing_where_one_number_is_to_be_changed(window):
    for lesson, step, grid in (
        ("convolution", "The bias", "bias"),
        ("gradients", "Nudge a weight", "weights"),
    ):
        words = words_in(open_step(window, lesson, step).director.figure)
        assert f"Type a new number in the marked cell of “{grid}”." in words


def test_whole_pixels_are_written_without_decimals(window):
    page = open_step(window, "pictures-are-numbers", "What the network is given")
    assert {"84", "185", "159", "222", "67", "72"} <= words_in(page.director.figure)


def test_a_sheet_that_is_being_exported_outlasts_its_step(window):
    figure = open_step(window, "convolution", "A row on your own").director.figure
    open_step(window, "design-your-own", "The challenge")
    assert words_in(figure) == {"The lesson has left this figure."}


def test_a_wrong_cell_is_red_though_the_box_lies_on_it(window):
    editor = open_step(window, "convolution", "A row on your own").director.figure.editor

    def is_red():
        colour = editor.grab().toImage().pixelColor(5, 5)
        return colour.red() > colour.green() + 15

    enter(window, 3, 7)
    assert not is_red()
    enter(window, 4)
    assert is_red()
    QTest.keyClicks(editor, "0")
    assert not is_red()
