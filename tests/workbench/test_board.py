from typing import Literal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cnnviz
from cnnviz.core.architecture import Architecture
from cnnviz.core.layers import KINDS, Layer
from cnnviz.core.network import Network
from cnnviz.errors import Cancelled, UserError
from cnnviz.files.networks import load_design
from cnnviz.files.networks.architectures import built_in_architectures
from cnnviz.files.pasted import read_code
from cnnviz.workbench import Workbench
from cnnviz.workbench.board import Board, building, survey
from cnnviz.workbench.board.fixes import fixes_for
from cnnviz.workbench.board.layer_settings import setting_text, settings_of, summary
from cnnviz.workbench.explore import commands

DIGITS = cnnviz.load("digits")


def board_with(name="digits"):
    board = Board(DIGITS)
    board.open(load_design(name))
    return board


def wiring(board):
    return {name: row.sources for name, row in board.survey.rows.items()}


def test_a_row_shows_its_working():
    row = board_with("lenet5").survey.rows["conv2"]
    assert row.node.shape == (16, 10, 10)
    assert survey.size_working(row.node) == ["⌊(14 − 5 + 2 × 0) / 1⌋ + 1 = 10"]
    assert survey.weight_working(row.node) == "16 × 6 × 5 × 5 + 16"
    assert survey.multiplication_working(row.node) == "1,600 × 150"
    assert row.field == (14, 14)
    assert summary(row.layer) == "Convolution, 16 filters, 5 × 5"


@pytest.mark.parametrize("name", built_in_architectures())
def test_the_working_of_built_ins_adds_up_with_no_weights(name, monkeypatch):
    monkeypatch.setattr(Network, "untrained", None)
    shown = board_with(name).survey
    total = sum(
        np.prod([int(side) for side in term.split(" × ")])
        for node in shown.nodes.values()
        for term in survey.weight_working(node).split(" + ")
        if term
    )
    known = {"vgg16": 138_357_544, "resnet18": 11_689_512, "colour": 1_584_098}
    assert total == shown.parameters == known.get(name, total)
    assert not any(row.unread for row in shown.rows.values())


def test_references_follow_renaming_removing_and_adding():
    board = board_with("residual")
    board.rename("pool1", "trunk")
    assert wiring(board)["block1_add"] == ("block1_norm2", "trunk")
    added = board.add("dropout", "trunk")
    assert wiring(board)["block1_add"] == ("block1_norm2", added)
    assert wiring(board)["block1_conv1"] == (added,)
    board.remove("block1_norm2")
    assert wiring(board)["block1_add"] == ("block1_conv2", added)
    board.remove("block2_skip_conv")
    assert wiring(board)["block2_skip_norm"] == ("block1_relu2",)


def test_moving_swaps_neighbours_on_a_road_and_leaves_other_roads_alone():
    board = board_with("residual")
    before = wiring(board)
    board.move("block2_skip_conv", -2)
    assert wiring(board) == before
    board.move("block1_norm2", -1)
    assert wiring(board)["block1_add"] == ("block1_conv2", "pool1")
    assert wiring(board)["block1_norm2"] == ("block1_relu1",)


@pytest.mark.parametrize("name", ["", " ", "input", "conv2", "a/b", "a\nb", "x" * 61])
def test_a_bad_name_changes_nothing(name):
    board = board_with()
    with pytest.raises(UserError):
        board.rename("conv1", name)
    assert not board.history.past


@pytest.mark.parametrize(
    ("design", "spoil", "broken", "fix"),
    [
        ("digits", lambda b: b.remove("flatten"), "dense", "Put a flatten layer before it"),
        ("digits", lambda b: b.add("max_pool", "flatten"), "pool4", "Move it before flatten"),
        ("digits", lambda b: b.set("conv3", size=11), "conv3", "Set its size to 3"),
        ("digits", lambda b: b.set("conv1", filters=0), "conv1", "Set its filters to 8"),
        ("digits", lambda b: b.set("relu1", inputs=["dense"]), "relu1", "Read conv1"),
        ("digits", lambda b: b.set_input((1, 4, 4)), "pool3", "Set its size to 1"),
        (
            "residual",
            lambda b: b.set("block1_conv2", padding=0),
            "block1_add",
            'Pad block1_conv2 with "same"',
        ),
        (
            "residual",
            lambda b: b.set("block1_conv2", filters=12),
            "block1_add",
            "Give block1_conv2 8 filters",
        ),
        (
            "residual",
            lambda b: b.remove("block2_skip_conv"),
            "block2_add",
            "1 × 1 convolution on the skip",
        ),
    ],
)
def test_a_broken_layer_is_named_and_one_fix_mends_it(design, spoil, broken, fix):
    board = board_with(design)
    spoil(board)
    assert board.survey.rows[broken].fault and board.survey.parameters is None
    board.apply({each.title: each for each in board.fixes}[fix])
    assert board.survey.architecture


def test_faults_on_two_branches_are_both_named_and_the_sound_branches_keep_their_numbers():
    board = board_with("googlenet")
    before = board.survey.rows
    board.set("mix3a_1_conv", size=99)
    board.set("mix3a_3b_conv", filters=0)
    rows = board.survey.rows
    assert list(board.survey.faults) == ["mix3a_1_conv", "mix3a_3b_conv"]
    assert rows["mix3a_4_conv"] == before["mix3a_4_conv"]
    assert rows["mix3a_3b_relu"].waits_for == "mix3a_3b_conv"
    assert (rows["mix3a"].node, rows["mix3a"].field, board.survey.parameters) == (None, None, None)
    board.apply(fixes_for(board.survey, "mix3a_3b_conv")[0])
    assert list(board.survey.faults) == ["mix3a_1_conv"]


def test_below_a_broken_layer_only_what_is_wrong_on_any_input_is_named():
    board = board_with()
    board.set("conv1", size=99)
    board.set("conv2", size=99)  # It would work if conv1's maps were large enough.
    board.add("rescale", "conv2", scale=[1, 2])  # And so would this, on two channels.
    board.set("conv3", stride=0)
    board.set("dense", units=0)
    reasons = {name: fault.reason for name, fault in board.survey.faults.items()}
    assert list(reasons) == ["conv1", "conv3", "dense"]
    assert (reasons["conv3"], reasons["dense"]) == ("Its stride is 0.", "It has 0 units.")
    titles = [fix.title for fix in fixes_for(board.survey, "conv3")]
    assert titles == ["Set its stride to 1", "Remove it"]


def test_a_design_past_the_limit_shows_its_count_but_cannot_be_used():
    board = board_with("vgg16")
    board.set_input((3, 448, 448))
    assert board.survey.parameters == 138_357_544 + 512 * (14 * 14 - 7 * 7) * 4096
    assert board.survey.architecture is None and "limit" in board.survey.problem


@given(st.sampled_from(["digits", "residual"]), st.randoms(use_true_random=True))
def test_any_edits_keep_references_sound_and_can_be_undone(name, random):
    board = board_with(name)
    start, steps = board.draft, len(board.history.past)
    for _ in range(12):
        layer = random.choice(board.draft.names[1:] or [board.add("relu")])
        kind = random.choice(list(KINDS))
        do, *arguments = random.choice(
            [
                (board.add, kind, layer),
                (board.remove, layer),
                (board.duplicate, layer),
                (board.move, layer, random.randint(-4, 4)),
                (board.set_kind, layer, kind),
                (board.rename, layer, f"n{random.random()}"),
                (board.set_input, [random.randint(1, 30) for _ in range(3)]),
            ]
        )
        do(*arguments)
        names = board.draft.names
        assert len(set(names)) == len(names) and board.selected in names
        for each, sources in wiring(board).items():
            assert set(sources) <= set(names[: names.index(each)])
        if (fixes := board.fixes) and random.random() < 0.7:
            broken = board.survey.fault.layer
            board.apply(random.choice(fixes))
            assert broken in board.survey.nodes or broken not in board.draft.names
        for name, row in board.survey.rows.items():
            # No number is shown that rests on a broken layer, and no other is withheld.
            is_sound = all(source in board.survey.shapes for source in row.sources)
            assert bool(row.node) == (is_sound and not row.fault)
            assert is_sound or row.waits_for in board.survey.faults, name
    while len(board.history.past) > steps:
        board.undo()
    assert board.draft == start


@pytest.mark.parametrize("kind", KINDS)
def test_every_setting_reads_back_from_its_text(kind):
    layer = board_with().draft.new_layer(kind)
    for setting in (each for each in settings_of(type(layer)) if bool not in each.takes):
        value = getattr(layer, setting.key)
        assert setting.parse(setting_text(value)) == value


@pytest.mark.parametrize(
    ("kind", "key", "text", "value"),
    [
        ("conv", "size", "3x5", (3, 5)),
        ("conv", "size", "(3, 5)", (3, 5)),
        ("conv", "padding", '"Same"', "same"),
        ("conv", "padding", "0 1 0 1", (0, 1, 0, 1)),
        ("dense", "units", "4,096", 4096),
        ("dropout", "rate", "0,25", 0.25),
        ("max_pool", "stride", "", None),
        ("rescale", "scale", "0,5", 0.5),
        ("rescale", "scale", "[0.5,0.25,2]", (0.5, 0.25, 2)),
        ("rescale", "offset", "0,5; −1", (0.5, -1)),
    ],
)
def test_settings_as_people_type_them(kind, key, text, value):
    settings = {each.key: each for each in settings_of(KINDS[kind])}
    assert settings[key].parse(text) == value


@pytest.mark.parametrize("value", [(0.5, 2.0), (1 / 255, 1e-9, -3.0), (2.0,)])
def test_a_number_for_each_channel_reads_back_and_steps(value):
    scale, _ = settings_of(KINDS["rescale"])
    assert np.array_equal(np.ravel(scale.parse(setting_text(value))), value)
    assert np.all(np.greater(scale.stepped(value, 1), value))


def test_a_new_kinds_choice_of_words_can_be_typed_and_stepped():
    class Novel(Layer, frozen=True, kw_only=True, tag="novel"):
        mode: Literal["near", "far"] = "near"

    [mode] = settings_of(Novel)
    assert mode.parse("Far") == "far"
    assert (mode.stepped("near", 1), mode.stepped("far", 1)) == ("far", "near")
    with pytest.raises(UserError, match="Mode takes near or far"):
        mode.parse("3")


@given(st.text("0123456789 ,.x×-e()sam", max_size=12), st.integers(0, 9))
def test_any_typed_text_is_taken_or_refused_in_words(text, number):
    board = board_with()
    settings = [each for each in settings_of(KINDS["conv"]) if bool not in each.takes]
    setting = settings[number % len(settings)]
    try:
        board.set("conv2", **{setting.key: setting.parse(text)})
    except UserError as error:
        assert setting.title in str(error) and not board.history.past
    else:
        assert board.survey.architecture or board.survey.problem


def test_following_the_bench_never_loses_edits():
    board = board_with()
    board.set("conv1", filters=5)
    mine = board.draft
    board.follow(DIGITS.with_random_weights())
    assert board.draft == mine
    board.follow(cnnviz.load("lenet5"))
    board.follow(cnnviz.load("dense"))
    assert (board.draft.name, board.aside) == ("dense", mine)
    board.undo()
    assert board.draft == mine


def test_pasted_code_may_be_broken():
    board = board_with()
    board.paste(read_code("Sequential([Input((32, 32, 3)), Conv2D(4, 40)])"))
    assert board.draft.input_shape == (3, 32, 32) and board.survey.fault
    with pytest.raises(UserError):
        board.paste(read_code("print(1)"))


def test_weights_classes_and_preparation_are_kept_where_they_fit():
    bench, board = Workbench(commands.first_setup(DIGITS)), board_with()

    def sent():
        known = building.known_networks(bench)
        commands.open_network(bench, building.build_network(board.draft.design(), known))
        return bench.setup.network

    assert sent() is DIGITS
    board.rename("conv1", "edges")
    assert np.array_equal(sent().params["edges"]["weight"], DIGITS.params["conv1"]["weight"])
    board.set("edges", filters=4)
    changed = sent()
    assert not changed.training and changed.params["edges"]["weight"].shape == (4, 1, 3, 3)
    assert (changed.classes, changed.preparation) == (DIGITS.classes, DIGITS.preparation)
    board.undo()
    assert np.array_equal(sent().params["dense"]["weight"], DIGITS.params["dense"]["weight"])
    board.set("dense", units=3)
    assert sent().classes == () and sent().preparation == DIGITS.preparation
    board.set_input((3, 32, 32))
    assert not sent().preparation.tidy and bench.story


def test_making_weights_can_be_cancelled_and_matches_the_engines_own():
    def cancel(done):
        raise Cancelled

    with pytest.raises(Cancelled):
        building.build_network(load_design("vgg16"), [], cancel)
    design = load_design("lenet5")
    expected = Network.untrained(Architecture((1, 28, 28), design.architecture.layers))
    made = building.build_network(design, [])
    assert np.array_equal(made.params["conv2"]["weight"], expected.params["conv2"]["weight"])


def test_a_padding_layer_s_fault_has_only_fixes_that_it_can_take():
    board = Board(cnnviz.load("digits"))
    board.set(board.add("pad", "conv1"), padding=-2)
    assert board.fixes[-1].title == "Remove it"
    board.apply(board.fixes[0])
    assert not board.survey.fault
