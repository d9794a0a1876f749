"""Masks as people save them."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from cnnviz import UserError, limits
from cnnviz.core.tasks import Classification, Detection, Segmentation
from cnnviz.core.tasks.detection import true_boxes
from cnnviz.core.tasks.segmentation import IGNORED
from cnnviz.files.datasets import load_data, scenes
from cnnviz.files.datasets.bundled import bundled_split
from tests.marked import blocks, put, voc_text

SCENES = [
    (picture.repeat(2, 0).repeat(2, 1), mask.repeat(2, 0).repeat(2, 1), rows)
    for picture, mask, rows in blocks(6)
]
MASKS = np.array([mask for _, mask, _ in SCENES])
COLOURS = np.array([[0, 0, 0], [0, 200, 0], [255, 0, 0]], np.uint8)


def write(root, draw=np.asarray, picture="{s}/images/{n}.png", mask="{s}/masks/{n}.png"):
    for n, (pixels, classes, _) in enumerate(SCENES):
        split = "train" if n < 4 else "test"
        put(root / picture.format(s=split, n=n), pixels)
        put(root / mask.format(s=split, n=n), draw(classes))


def labels_of(data):
    assert isinstance(data.task, Segmentation) and (len(data.train), len(data.test)) == (4, 2)
    return data.train.joined(data.test).labels


def with_palette(mask, colours):
    image = Image.fromarray(mask)
    image.putpalette(np.ravel(colours).tolist())
    return image


def painted_layer(mask):
    return np.dstack([np.zeros((*mask.shape, 3), np.uint8), np.uint8(255) * (mask > 0)])


THREE_CLASSES = {
    "numbers": np.asarray,
    "16 bits": lambda mask: mask.astype(np.uint16),
    "numbers as RGB": lambda mask: np.dstack([mask] * 3),
    "greys": lambda mask: np.array([0, 128, 255], np.uint8)[mask],
    "colours": lambda mask: COLOURS[mask],
    "on white": lambda mask: np.where(mask[..., None], COLOURS[mask], np.uint8(255)),
    "palette": lambda mask: with_palette(mask, COLOURS[[0, 2, 1]]),
    "black palette": lambda mask: with_palette(mask, 0 * COLOURS),
    "own palettes": lambda mask: Image.fromarray(COLOURS[mask]).quantize(3),
    "from 1": lambda mask: np.array([2, 1, 3], np.uint8)[mask],
}
TWO_CLASSES = {
    "0 and 1": lambda mask: np.uint8(mask > 0),
    "0 and 255": lambda mask: np.uint8(255) * (mask > 0),
    "either": lambda mask: np.uint8(255 if (mask == MASKS[0]).all() else 1) * (mask > 0),
    "one bit": lambda mask: mask > 0,
    "black on white": lambda mask: mask == 0,
    "a painted layer": painted_layer,
}


@pytest.mark.parametrize("name", [*THREE_CLASSES, *TWO_CLASSES])
def test_every_way_to_store_classes_gives_the_same_masks(name, tmp_path):
    write(tmp_path, (THREE_CLASSES | TWO_CLASSES)[name])
    data = load_data(tmp_path)
    assert data.classes[0] == "background" and not data.left_out
    np.testing.assert_array_equal(labels_of(data), MASKS if name in THREE_CLASSES else MASKS > 0)


@pytest.mark.parametrize(("blur", "ending"), [(0, "jpg"), (1.2, "png"), (0.8, "jpg")])
@pytest.mark.parametrize("name", ["0 and 255", "colours"])
def test_soft_and_noisy_edges_add_no_classes(name, blur, ending, tmp_path):
    def draw(mask):
        sharp = Image.fromarray((THREE_CLASSES | TWO_CLASSES)[name](mask))
        return sharp.filter(ImageFilter.GaussianBlur(blur))

    write(tmp_path, draw, mask="{s}/masks/{n}." + ending)
    data, wanted = load_data(tmp_path), MASKS if name == "colours" else MASKS > 0
    assert len(data.classes) == wanted.max() + 1
    assert np.mean(labels_of(data) == wanted) > 0.985


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("{s}/{n}.png", "{s}/{n}_mask.png"),
        ("{s}/{n}_sat.png", "{s}/{n}_mask.gif"),
        ("seg data/img/{s}/img_{n}.png", "seg data/ann/{s}/mask00{n}.png"),
        ("{s}/f{n}.png", "{s}_labels/f{n}_L.png"),
        ("{s}/images/{n}_training.tif", "{s}/1st_manual/{n}_manual1.gif"),
        ("{s}/{n}/image.png", "{s}/{n}/label.png"),
        ("{s}/Bilder/{n}.png", "{s}/Masken/{n}.png"),
    ],
)
def test_masks_find_their_pictures(picture, mask, tmp_path):
    write(tmp_path, picture=picture, mask=mask)
    np.testing.assert_array_equal(labels_of(load_data(tmp_path, task=Segmentation())), MASKS)


def test_pascal_voc_has_masks_with_ignored_rims_and_boxes_too(tmp_path):
    def draw(mask):
        rimmed = mask.copy()
        rimmed[:3] = IGNORED
        return with_palette(rimmed, [*COLOURS, *[[9, 9, 9]] * 252, [224, 224, 192]])

    write(tmp_path, draw, "JPEGImages/{n}.png", "SegmentationClass/{n}.png")
    for n, (_, mask, rows) in enumerate(SCENES):
        put(tmp_path / f"SegmentationObject/{n}.png", 3 * mask)
        put(tmp_path / f"Annotations/{n}.xml", voc_text(rows))
    put(tmp_path / "ImageSets/Segmentation/val.txt", "4\n5\n")
    put(
        tmp_path / "labelmap.txt",
        "# label:color_rgb:parts\nbackground:0,0,0::\nb:255,0,0::\na:0,200,0::",
    )
    data = load_data(tmp_path, task=Segmentation())
    assert data.classes == ("background", "a", "b") and (labels_of(data)[:, :3] == IGNORED).all()
    np.testing.assert_array_equal(labels_of(data)[:, 3:], MASKS[:, 3:])
    assert load_data(tmp_path, task=Detection()).classes == ("bright", "dim")


@pytest.mark.parametrize(
    "line",
    [
        '"{0}:{1},{2},{3}::"',
        '"{0}:{1}","{2}","{3}::"',
        '"{1} {2} {3} {0}"',
        '"{0}","{1}","{2}","{3}"',
    ],
)
def test_a_list_of_colours_keeps_its_names_in_a_spreadsheets_quotes(tmp_path, line):
    write(tmp_path, lambda mask: np.array(COLOURS, np.uint8)[mask])
    rows = (line.format(name, *colour) for name, colour in zip("xyz", COLOURS, strict=True))
    put(tmp_path / "labelmap.txt", "\n".join(['"# label:color_rgb:parts"', *rows]))
    assert load_data(tmp_path).classes == ("x", "y", "z")


def test_unmatched_files_are_counted_and_named(tmp_path):
    write(tmp_path)
    put(tmp_path / "classes.txt", "ground\nbright\ndim")
    put(tmp_path / "train/images/bare.png", SCENES[0][0] // 2)
    put(tmp_path / "train/masks/5.png", MASKS[0])
    put(tmp_path / "train/images/odd.png", SCENES[0][0] // 3)
    put(tmp_path / "train/masks/odd.png", MASKS[0].T)
    put(tmp_path / "train/images/cut.png", SCENES[0][0] // 4)
    put(tmp_path / "train/masks/cut.png", "no picture")
    data = load_data(tmp_path)
    np.testing.assert_array_equal(labels_of(data), MASKS)
    assert data.classes == ("ground", "bright", "dim")
    assert set(data.left_out) == {
        ("pictures with no mask", 1, "train/images/bare.png"),
        ("masks with no picture", 1, "train/masks/5.png"),
        ("masks of another shape than their picture", 1, "train/masks/odd.png"),
        ("pictures or masks that cannot be read", 1, "train/masks/cut.png"),
    }


@pytest.mark.parametrize(
    "table",
    [
        'name,r,g,b\nsky,0,0,0\n"a b",0,200,0\nc,255,0,0',
        "id;Blue;Green;Red;Class\r\n0;0;0;0;sky\r\n1;0;200.0;0;a b\r\n2;0;0;255;c",
        "0 0 0\tsky\n0 200 0\ta b\n255 0 0 c\n",
    ],
)
def test_colours_are_named_by_a_table(table, tmp_path):
    write(tmp_path, THREE_CLASSES["colours"])
    put(tmp_path / "class_dict.csv", table)
    assert load_data(tmp_path).classes == ("sky", "a b", "c")


def test_photos_of_masks_are_a_class(tmp_path):
    random = np.random.default_rng(0)
    for path in (f"{folder}/{n}.png" for folder in ("mask", "bare") for n in range(4)):
        put(tmp_path / path, random.integers(0, 256, (30, 30, 3), np.uint8))
    assert load_data(tmp_path).task == Classification()


def test_thin_lines_keep_a_fixed_scale_and_are_cut_into_tiles(tmp_path):
    for n in range(4):
        mask = np.zeros((300, 600), np.uint8)
        mask[:, 100 + n : 106 + n] = mask[50 + n : 56 + n] = 255
        put(tmp_path / f"images/{n}.png", mask // 2 + 9)
        put(tmp_path / f"masks/{n}.png", mask)
    data = load_data(tmp_path)
    assert data.preparation.scale == 0.5 and data.crop and data.input_shape == (1, 144, 144)
    assert data.train.labels.shape == (6, 300, 300) and len(data.test) == 2
    assert data.task.weights == (1, pytest.approx(3.2, abs=0.1))
    again = load_data(tmp_path, (1, 64, 64), preparation=data.preparation)
    np.testing.assert_array_equal(again.train.pictures, data.train.pictures)


@pytest.mark.parametrize(
    ("draw", "ending", "cause"),
    [(np.zeros_like, "png", "only one value"), (np.asarray, "jpg", "numbers saved as JPEG")],
)
def test_masks_that_tell_nothing_are_refused(draw, ending, cause, tmp_path):
    write(tmp_path, draw, mask="{s}/masks/{n}." + ending)
    with pytest.raises(UserError, match=cause):
        load_data(tmp_path)


def test_a_mask_past_the_limit_is_refused(tmp_path, monkeypatch):
    write(tmp_path)
    monkeypatch.setattr(limits, "MASK_PIXELS", MASKS[0].size - 1)
    with pytest.raises(UserError, match=r"masks/4\.png is larger than a mask's limit"):
        load_data(tmp_path)


def test_a_scene_s_boxes_are_those_of_its_mask():
    pictures, labels, masks = scenes.draw_scenes(20, bundled_split("mnist", "t10k"), 0)
    for picture, rows, mask in zip(pictures, labels, masks, strict=True):
        assert picture[0][mask > 0].min() > 60
        for label, *corners in true_boxes(rows):
            left, top, right, bottom = np.multiply(corners, scenes.SIDE).astype(int)
            own = mask[top:bottom, left:right] == label + 1
            assert own[0].any() and own[-1].any() and own[:, 0].any() and own[:, -1].any()
            mask[top:bottom, left:right] = 0
        assert not mask.any()
