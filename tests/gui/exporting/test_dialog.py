import json

import numpy as np
import pytest
from PIL import Image, ImageQt
from PySide6.QtCore import QCoreApplication, QEvent
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

import cnnviz
from cnnviz.core.network import Network
from cnnviz.gui.exporting.dialog import ExportDialog
from cnnviz.gui.settings import read_settings
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Place
from tests.export.material import frames_of, pixels
from tests.gui.driving import choose, click, find_spot, settle
from tests.training import SMALL
from tests.workbench.material import save_bars


def opened(window, *source):
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    window.export(*source) if source else click(window.export_button)
    settle(window)
    return window.findChild(ExportDialog)


def pick(window, dialog, **titles):
    for name, title in titles.items():
        choose(dialog.form.choices[name], title)
    settle(window)


def export_to(dialog, path):
    click(dialog.save)
    asking = dialog.findChildren(QFileDialog)[-1]
    asking.fileSelected.emit(str(path))
    asking.close()


def test_every_choice_has_a_preview_of_its_own(window):
    dialog, seen = opened(window), set()
    assert dialog.width() <= 1280 and dialog.height() <= 720
    titles = dialog.subject.kinds().values()
    for title in titles:
        choose(dialog.form.choices["kind"], title)
        settle(window)
        dialog.slider.setValue(len(seen))
        settle(window)
        assert dialog.save.isEnabled() and not dialog.message.text(), title
        seen.add(bytes(dialog.preview.image.constBits()))
    assert len(seen) == len(titles) == 15


def test_all_maps_go_into_a_folder_and_nothing_is_replaced_unasked(window, bench, tmp_path):
    (tmp_path / "conv2.npz").write_bytes(b"mine")
    dialog = opened(window)
    pick(window, dialog, still_format="NumPy arrays (.npz)")
    export_to(dialog, tmp_path)
    settle(window)
    assert "conv2.npz is already there" in dialog.message.text()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]
    click(dialog.replace)
    settle(window)
    for record in bench.story.trace:
        with np.load(tmp_path / f"{record.name}.npz") as stored:
            assert np.array_equal(stored[record.name], record.output)
    assert read_settings()[0].choices["export"]["folder"] == str(tmp_path)
    assert opened(window).form.choices["still_format"].currentText() == "NumPy arrays (.npz)"


def test_export_this_starts_on_the_map_that_was_clicked(window, bench, explore, tmp_path):
    def is_wanted(hit):
        return hit.cell and hit.cell.tensor[:2] == ("relu1", "output") and hit.cell.at[0] == 5

    point = find_spot(explore.overview, is_wanted, 12)
    hit = explore.overview.hit(point / explore.overview.zoom())
    explore.clicks.menu_for("overview", hit).actions()[-1].trigger()
    settle(window)
    export_to(window.findChild(ExportDialog), tmp_path / "mine.png")
    settle(window)
    wanted = cnnviz.maps(bench.story.trace, "relu1", map=5)
    assert np.array_equal(pixels(tmp_path / "mine.png"), pixels(wanted))


def test_the_closeup_is_copied_as_it_stands(window, bench):
    commands.choose_label(bench, 8)  # A supposed one would be said so in the window alone.
    bench.go(Place("backward/conv2/weight/3/4/5", mode="formula"))
    window.copy()
    wanted = cnnviz.moment(bench.story.trace, bench.place.address, mode="formula")
    copied = ImageQt.fromqimage(QGuiApplication.clipboard().image())
    assert np.array_equal(pixels(copied), pixels(wanted))


def test_an_animation_can_be_cancelled_and_then_made(window, tmp_path):
    dialog = opened(window)
    pick(window, dialog, kind="Animation: the whole tour")
    export_to(dialog, tmp_path / "a.gif")
    assert dialog.bar.isVisible() and dialog.cancel.text() == "Cancel"
    click(dialog.cancel)
    settle(window)
    assert dialog.isVisible() and not list(tmp_path.iterdir())
    pick(window, dialog, kind="Animation: one layer", layer="pool1", phase="Backward")
    for name, text in (("width", "400"), ("seconds", "2"), ("fps", "3")):
        dialog.form.numbers[name].setValue(float(text))
    settle(window)
    export_to(dialog, tmp_path / "a.gif")
    settle(window)
    frames = frames_of(tmp_path / "a.gif")
    assert frames[0][0].shape[1] == 400 and sum(length for _, length in frames) == 2000
    with Image.open(tmp_path / "a.gif") as film:
        assert json.loads(film.info["comment"])["plays"] == "pool1 · backward"


def test_a_cancel_that_comes_too_late_does_not_deny_the_file(window, tmp_path):
    dialog = opened(window, "closeup")
    export_to(dialog, tmp_path / "a.png")
    for job in window.session.jobs.running:
        job.thread.join()
    dialog.reject()
    settle(window)
    assert (tmp_path / "a.png").exists() and "Saved a.png" in window.banner.message.text()


def test_a_number_that_was_typed_but_not_entered_counts(window):
    dialog = opened(window, "closeup")
    dialog.form.numbers["scale"].selectAll()
    QTest.keyClicks(dialog.form.numbers["scale"], "1")
    click(dialog.copy)
    settle(window)
    assert QGuiApplication.clipboard().image().width() == 1000


def test_the_choices_of_the_first_version_are_read_and_kept(window):
    look = {
        "ground": "dark",
        "labels": False,
        "legend": True,
        "scale": 3.0,
        "cell": None,
        "per_map": False,
    }
    pace = {"seconds": None, "fps": 10, "width": 640, "height": None}
    stored = {
        "version": 1,
        "kind": "layer film",
        "format": "svg",
        "film_format": "webp",
        "look": look,
        "pace": pace,
        "folder": "slides",
    }
    window.session.settings.choices["export"] = stored
    dialog = opened(window)
    assert dialog.words.text().startswith("640 × 243 pixels · 100 frames")
    dialog.reject()
    assert read_settings()[0].choices["export"] == stored


def test_a_remembered_clear_ground_does_not_block_a_gif(window):
    window.session.settings.choices["export"] = {"kind": "tour", "look": {"ground": "transparent"}}
    assert opened(window).save.isEnabled()


def test_gradients_of_a_sure_answer_come_with_a_hint(window):
    dialog = opened(window)
    assert not dialog.form.hint.isVisible()
    pick(window, dialog, kind="Gradients of the maps")
    assert dialog.form.hint.isVisible()


def test_a_failure_is_told_in_the_dialog(window, tmp_path):
    (tmp_path / "file").touch()
    dialog = opened(window, "closeup")
    export_to(dialog, tmp_path / "file" / "a.png")
    settle(window)
    assert "not a folder" in dialog.message.text() and dialog.save.isEnabled()


@pytest.mark.parametrize("stored", [7, {"look": {"scale": -1}}, {"kind": "x", "format": "y"}])
def test_damaged_choices_give_the_defaults(window, stored):
    window.session.settings.choices["export"] = stored
    assert opened(window).words.text().startswith("conv1.png")


def test_an_empty_pad_has_nothing_to_export(window, bench):
    bench.put("Clear", bench.setup.with_source(()))
    assert opened(window) is None and window.banner.isVisible()


def test_the_train_view_gives_its_charts_and_filters(window, bench, tmp_path):
    commands.open_network(bench, Network.untrained(SMALL, 9, name="small"))
    window.show_view("train")
    view = window.view("train")
    view.trainer.choose_data(save_bars(tmp_path))
    settle(window)
    view.desk.driver.start(epochs=2)
    settle(window)
    dialog = opened(window, "slide:accuracy chart")
    pick(window, dialog, still_format="SVG drawing")
    export_to(dialog, tmp_path / "a.svg")
    settle(window)
    assert "Accuracy by epoch" in (tmp_path / "a.svg").read_text(encoding="utf-8")
    dialog = opened(window, "training filters")
    dialog.form.numbers["fps"].setValue(2)
    settle(window)
    export_to(dialog, tmp_path / "a.gif")
    settle(window)
    assert len(frames_of(tmp_path / "a.gif")) == len(view.snapshots) > 1


def test_train_exports_the_layer_on_show_and_not_the_datas_name(window, bench, tmp_path):
    commands.open_network(bench, Network.untrained(SMALL, 9, name="small"))
    window.show_view("train")
    view = window.view("train")
    view.trainer.choose_data(save_bars(tmp_path))
    settle(window)
    view.desk.driver.start(batches=2)
    settle(window)
    view.desk.driver.watch.layer = "softmax1"
    dialog = opened(window, "training filters")
    assert dialog.selection.layer == "dense1"
    pick(window, dialog, kind="Loss")
    export_to(dialog, tmp_path / "a.png")
    settle(window)
    assert b"bars" not in (tmp_path / "a.png").read_bytes()


def test_it_opens_on_the_answer_that_is_on_show(window, bench):
    bench.look(mode="why")
    settle(window)
    assert opened(window).selection.kind == "closeup"
