from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

import cnnviz
from cnnviz.core.architecture import Architecture
from cnnviz.core.layers import Flatten
from cnnviz.core.network import Network
from cnnviz.core.preparation import CLOTHES, HANDWRITING, SCALINGS, Preparation
from cnnviz.errors import UserError
from cnnviz.files.datasets.bundled import bundled_split
from cnnviz.files.pictures import picture_of
from cnnviz.files.prepare import Adjustments, brightness, prepare_drawing, prepare_picture
from cnnviz.files.samples import sample
from tests import scenes


def reader(shape, preparation):
    return Network(Architecture(shape, [Flatten(name="flatten")]), {}, preparation=preparation)


DIGITS = reader((1, 28, 28), HANDWRITING)
FOUR = sample("drawn-4").strokes


def likeness(x, strokes):
    """The cosine between an input and the same strokes redrawn as vectors, give or take a pixel.

    Two different digits reach about 0.8 at most.
    """
    drawn = prepare_drawing(strokes, DIGITS).x
    shifts = [(down, across) for down in (-1, 0, 1) for across in (-1, 0, 1)]
    overlap = max((np.roll(x, shift, (1, 2)) * drawn).sum() for shift in shifts)
    return overlap / (np.linalg.norm(x) * np.linalg.norm(drawn) + 1e-9)


@pytest.mark.parametrize("scene", scenes.SCENES)
def test_the_digit_is_found_in(scene):
    for digit in (1, 5, 8):
        strokes = sample(f"drawn-{digit}").strokes
        prepared = prepare_picture(scene(strokes, np.random.default_rng(digit)), DIGITS)
        assert not prepared.blank
        assert likeness(prepared.x, strokes) > 0.87


@pytest.mark.parametrize("scene", scenes.CLOSE_PHOTOS)
def test_at_most_one_in_twenty_soft_digits_is_misread(scene):
    random, test = np.random.default_rng(20), bundled_split("mnist", "t10k").take(slice(20))
    digits = cnnviz.load("digits")
    inputs = [cnnviz.prepare(scene(picture[0], random), digits) for picture in test.pictures]
    assert np.sum([digits.trace(x).prediction for x in inputs] != test.labels) <= 1


@pytest.mark.parametrize("scene", scenes.PHOTOS)
def test_nothing_is_found_in_an_empty(scene):
    prepared = prepare_picture(scene((), np.random.default_rng(0)), DIGITS)
    assert prepared.blank
    assert not prepared.x.any()


def test_the_corners_of_a_sheet_and_scraps_at_the_edge_are_not_ink():
    def page(corners):
        image = Image.new("L", (480, 360), 200)
        ImageDraw.Draw(image).polygon(corners, 90)
        return scenes.photographed(image.convert("RGB"), np.random.default_rng(0))

    sheet = scenes.sheet_on_a_desk((), np.random.default_rng(58))
    end_of_a_line = page([400, 300, 480, 305, 480, 309, 400, 304])
    tip_of_a_shadow = page([466, 200, 480, 200, 480, 240])
    for image in (sheet, end_of_a_line, tip_of_a_shadow):
        assert prepare_picture(image, DIGITS).blank


@pytest.mark.parametrize("preparation", [HANDWRITING, CLOTHES, Preparation()])
@pytest.mark.parametrize("colour", ["white", "black", "grey", (0, 0, 0, 0)])
@pytest.mark.parametrize("size", [(1, 1), (28, 28), (300, 200)])
def test_an_even_picture_is_blank(preparation, colour, size):
    assert prepare_picture(Image.new("RGBA", size, colour), reader((1, 28, 28), preparation)).blank


def test_a_photo_with_no_handwriting_is_shrunk_and_says_so():
    cat = sample("cat").image
    prepared = prepare_picture(cat, DIGITS)
    assert not prepared.blank
    assert "no handwriting found" in prepared.summary
    shrunk = cat.convert("L").resize((28, 19), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(prepared.x[0, 4:23] * 255, shrunk, atol=0.01)


def test_a_small_digit_in_twelve_megapixels():
    image = Image.new("L", (4000, 3000), 210)
    ink = scenes.cover(FOUR, (200, 200), 110, 4)
    image.paste(scenes.painted(ink, (50,) * 3, (210,) * 3), (3000, 600))
    assert likeness(prepare_picture(image, DIGITS).x, FOUR) > 0.9


def test_a_broad_stroke_may_run_off_the_edge():
    image = scenes.painted(scenes.cover(FOUR, (200, 200), 140, 22, (0.5, 0.63)))
    assert likeness(prepare_picture(image, DIGITS).x, FOUR) > 0.87


def test_a_lone_stroke_from_edge_to_edge_is_not_ruling():
    one = sample("drawn-1").strokes
    image = scenes.painted(scenes.cover(one, (300, 300), 300, 4))
    assert likeness(prepare_picture(image, DIGITS).x, one) > 0.87


@pytest.mark.parametrize(("name", "preparation"), [("mnist", HANDWRITING), ("fashion", CLOTHES)])
def test_pictures_of_the_training_set_come_through_unchanged(name, preparation):
    network = reader((1, 28, 28), preparation)
    test = bundled_split(name, "t10k")
    for number in range(300):
        image = picture_of(test.pictures[number])
        for same in (image, image.convert("RGBA"), ImageOps.invert(image)):
            np.testing.assert_allclose(cnnviz.prepare(same, network), test.input(number), atol=1e-6)


def test_a_single_pixel_stays_in_its_place():
    image = Image.new("L", (28, 28))
    image.putpixel((20, 2), 255)
    assert np.argwhere(cnnviz.prepare(image, DIGITS)).tolist() == [[0, 2, 20]]


@pytest.mark.parametrize("resize", ["crop", "pad"])
def test_a_disc_is_not_squashed(resize):
    disc = np.hypot(*np.mgrid[-50:50, -150:150]) < 40
    x = cnnviz.prepare(Image.fromarray(disc), reader((1, 60, 60), Preparation(resize=resize)))
    height, width = np.ptp(np.argwhere(x[0] > 0.5), axis=0) + 1
    assert height == width == round(79 * {"crop": 60 / 100, "pad": 60 / 300}[resize])


def test_a_colour_network_gets_its_own_resizing_and_scaling():
    photo = sample("cat").image
    own = Preparation(crop_fraction=0.875, resample="bicubic").with_scaling("imagenet")
    # torchvision: Resize(256), CenterCrop(224), ToTensor, Normalize.
    resized = photo.resize((int(256 * 451 / 300), 256), Image.Resampling.BICUBIC)
    levels = np.asarray(resized)[16:240, 80:304] / 255
    expected = (levels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    x = cnnviz.prepare(photo, reader((3, 224, 224), own))
    assert x.dtype == np.float32
    np.testing.assert_allclose(x, expected.transpose(2, 0, 1), atol=1e-5)


def test_caffe_scaling_and_its_undoing():
    network = reader((3, 2, 2), SCALINGS["caffe"])
    x = cnnviz.prepare(Image.new("RGB", (2, 2), (200, 100, 50)), network)
    np.testing.assert_allclose(x[:, 0, 0], [50 - 103.939, 100 - 116.779, 200 - 123.68], atol=1e-3)
    np.testing.assert_allclose(brightness(x, network)[:, 0, 0] * 255, [200, 100, 50], atol=1e-3)


def test_a_network_for_dark_ink():
    dark = replace(DIGITS, preparation=msgspec.structs.replace(HANDWRITING, invert=True))
    image = sample("mnist-test-0").image
    np.testing.assert_allclose(cnnviz.prepare(image, dark), 1 - cnnviz.prepare(image, DIGITS))
    np.testing.assert_allclose(prepare_drawing(FOUR, dark).x, 1 - prepare_drawing(FOUR, DIGITS).x)


def test_transparency_is_white_for_a_photo_network():
    image = Image.new("RGBA", (2, 1), (255, 0, 0, 255))
    image.putpixel((1, 0), (0, 0, 0, 0))
    x = cnnviz.prepare(image, reader((3, 1, 2), Preparation()))
    assert x[:, 0].T.tolist() == [[1, 0, 0], [1, 1, 1]]


@pytest.mark.parametrize("degrees", [90, 180, 35])
def test_rotating_is_clockwise(degrees):
    upright = scenes.painted(scenes.cover(FOUR, (200, 200), 120, 9))
    askew = upright.rotate(degrees, Image.Resampling.BILINEAR, fillcolor="white")
    assert likeness(prepare_picture(askew, DIGITS, Adjustments(rotate=degrees)).x, FOUR) > 0.9
    turned = prepare_picture(upright, DIGITS, Adjustments(rotate=degrees)).x
    drawn = prepare_drawing(FOUR, DIGITS, Adjustments(rotate=degrees)).x
    assert np.corrcoef(turned.ravel(), drawn.ravel())[0, 1] > 0.8


def test_cropping_picks_one_of_two_digits():
    two = sample("drawn-2").strokes
    both = (*(s / 2 + [0, 0.25] for s in two), *(s / 2 + [0.5, 0.25] for s in FOUR))
    image = scenes.painted(scenes.cover(both, (300, 300), 230, 8))
    right = Adjustments(crop=(0.5, 0, 1, 1))
    prepared = prepare_picture(image, DIGITS, right)
    assert likeness(prepared.x, FOUR) > 0.9
    assert likeness(prepare_drawing(both, DIGITS, right).x, FOUR) > 0.99
    assert [title for title, _ in prepared.stages] == [
        *("Original", "Cropped", "Ground removed"),
        *("Cropped to the ink", "Strokes thickened", "Input"),
    ]
    np.testing.assert_allclose(prepared.stages[-1][1], prepared.x[0] * 255, atol=0.51)


def test_inverting_overrules_the_guess():
    image = sample("mnist-test-0").image
    flipped = prepare_picture(image, DIGITS, Adjustments(invert=True)).x
    np.testing.assert_allclose(flipped, 1 - cnnviz.prepare(image, DIGITS), atol=1e-6)
    # A long dark line outweighs the light digit beside it, so the guess is wrong.
    levels = 128 + 100 * scenes.cover(FOUR, (300, 300), 60, 5)
    levels -= 120 * scenes.cover(sample("drawn-0").strokes, (300, 300), 270, 5)
    image = Image.fromarray(levels.astype(np.uint8))
    assert likeness(prepare_picture(image, DIGITS).x, FOUR) < 0.7
    assert likeness(prepare_picture(image, DIGITS, Adjustments(invert=True)).x, FOUR) > 0.9


def test_without_tidying_the_digit_stays_where_it_is():
    image = scenes.painted(scenes.cover(FOUR, (280, 280), 80, 14, (0.25, 0.25)))
    x = prepare_picture(image, DIGITS, Adjustments(tidy=False)).x
    assert x[0, :14, :14].max() > 0.8
    assert x[0, 14:].max() == x[0, :, 14:].max() == 0


def test_an_empty_pad_is_blank():
    assert prepare_drawing((), DIGITS).blank
    assert prepare_drawing(FOUR, DIGITS, Adjustments(crop=(0, 0, 0.1, 0.1))).blank


def test_unknown_or_unfitting_scaling_is_not_guessed():
    with pytest.raises(UserError, match="--scaling"):
        prepare_drawing(FOUR, reader((1, 28, 28), None))
    with pytest.raises(UserError, match="3 channels"):
        prepare_drawing(FOUR, reader((1, 28, 28), SCALINGS["imagenet"]))


@pytest.mark.parametrize("text", ['{"std": [0]}', '{"mean": []}', '{"crop_fraction": 0}'])
def test_a_file_cannot_hold_an_impossible_preparation(text):
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(text, type=Preparation)


SIDES = st.sampled_from([1, 2, 3, 7, 28, 65, 90, 700])


@settings(max_examples=150)
@given(
    st.tuples(SIDES, SIDES),
    st.sampled_from(["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "F"]),
    st.tuples(st.integers(1, 4), st.sampled_from([1, 5, 28]), st.sampled_from([1, 5, 28])),
    st.sampled_from([HANDWRITING, CLOTHES, Preparation(crop_fraction=0.9)]),
    st.builds(
        Adjustments,
        st.sampled_from([None, (0.99, 0.2, 1, 0.21)]),
        st.sampled_from([0, 90, 10]),
        st.booleans(),
    ),
    st.integers(1, 40),
)
def test_any_picture_gives_an_input(size, mode, shape, preparation, adjustments, grain):
    blotches = np.random.default_rng(grain).integers(0, 256, (grain, grain, 4), np.uint8)
    image = Image.fromarray(blotches).resize(size, grain % 3).convert(mode)
    x = prepare_picture(image, reader(shape, preparation), adjustments).x
    assert x.shape == shape
    assert 0 <= x.min() <= x.max() <= 1
