"""What a lesson may declare. It is all data: docs/writing-lessons.md describes each key."""

from typing import Annotated, Any, Literal

import msgspec

from cnnviz.core.optimizers import OptimizerName
from cnnviz.core.trace import LossName
from cnnviz.story.timeline import Phase
from cnnviz.workbench.explore.bench import Mode

VERSION = 2
# Letters of free text.
LONGEST_ANSWER = 5_000

View = Literal["explore", "build", "train", "sheet", "pixels", "maps", "signal", "scan", "sizes"]
Panel = Literal["sidebar", "overview", "closeup", "timeline"]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**31)]
# A number, or rows of numbers to any depth.
Numbers = float | list[Any]
# One row of a sheet.
Row = Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=14)]


class Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A TOML table in a lesson file. An unknown key is a mistake."""


class Declared(Table, frozen=True, kw_only=True):
    """A small network, written out in the lesson."""

    # As in an architecture file. A layer may also give its `weight` and its `biases`.
    layers: list[dict[str, Any]]
    # The input's numbers; or for a network that reads pictures, its shape.
    numbers: list[Any] | None = None
    shape: tuple[int, int, int] | None = None
    classes: tuple[str, ...] = ()
    # Pictures are handwriting, to be cropped and centred.
    tidy: bool = False


class LessonHeader(Table, frozen=True, kw_only=True):
    """The table at the top of a lesson file."""

    # From 2 on, the checker fails what it would otherwise warn of.
    version: int = 1
    networks: dict[str, Declared] = {}
    # Its heading and its picture on the course map.
    chapter: str = ""
    picture: str = ""
    # The topic of Practice that its last step offers.
    practice: str = ""


class PlotChoices(Table, frozen=True, kw_only=True):
    """The keys of a change's `plot`."""

    # One weight or pixel gives curves, and two a landscape.
    over: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=2)]
    # The lowest and highest value of each.
    ends: tuple[tuple[float, float], ...]
    # Words for the axes, in place of the cells' own names.
    names: tuple[str, ...] = ()
    of: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=3)] = ("loss",)
    # Each optimizer's rate, where "rate" is the one that the learner sets.
    paths: dict[OptimizerName, Annotated[float, msgspec.Meta(gt=0)] | Literal["rate"]] = {}
    steps: Annotated[int, msgspec.Meta(ge=1, le=100)] = 1


class Headings(Table, frozen=True, kw_only=True):
    """What a grid's rows and columns stand for."""

    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()


class TrainChoices(Table, frozen=True, kw_only=True):
    """The keys of a change's `train`."""

    data: str = "mnist"
    # What the charts call the run, in place of its number.
    name: str = ""
    panel: Literal[
        "data", "augmentation", "filters", "map", "gradients", "confusion", "mistakes", "runs"
    ] = "filters"
    # The filters are shown less their first, random weights.
    learned_only: bool = False
    # Only a new last layer learns, on the stage's trained network.
    borrow: bool = False
    # Slow motion: batches a second. 0 is full speed.
    pace: Count = 0
    # 0 is all of them.
    pictures: Count = 0
    augment: bool = False
    epochs: int = 1
    batch_size: int = 32
    optimizer: OptimizerName = "adam"
    rate: float | None = None
    seed: int = 0


class Change(Table, frozen=True, kw_only=True):
    """A stage, a link, a solution or a reveal. What it does not name stays as it is."""

    network: str | None = None
    sandbox: dict[str, Any] | None = None
    random: Count | None = None
    input: str | None = None
    draw: str | None = None
    text: str | None = None
    label: Count | None = None
    classic: str | None = None
    set: dict[str, Numbers] = {}
    off: list[str] | None = None
    move: dict[str, float] | None = None
    # Every pixel of the sample goes so many levels of brightness up the loss.
    push: Annotated[int, msgspec.Meta(ge=0, le=255)] | None = None
    # A detector's least_score and most_overlap.
    boxes: dict[str, float] | None = None
    loss: LossName | None = None
    optimizer: OptimizerName | None = None
    rate: float | None = None
    dropout: bool | None = None
    updates: Annotated[int, msgspec.Meta(ge=0, le=50)] = 0

    design: str | None = None
    # By a layer's name: its new settings.
    layers: dict[str, dict[str, Any]] = {}
    train: dict[str, Any] | None = None

    until: Phase | None = None
    at: str | None = None
    select: str | None = None
    channel: Count | None = None
    mode: Mode | None = None
    # What that mode is asked.
    inquiry: dict[str, Any] | None = None

    view: View | None = None
    show: Annotated[tuple[Panel, ...], msgspec.Meta(min_length=1)] | None = None
    page: Literal["draw", "move", "edit"] | None = None
    # The parts of Explore, Build or Train that stay on show. None named leaves them all.
    only: tuple[str, ...] | None = None
    sheet: Annotated[tuple[Row, ...], msgspec.Meta(min_length=1, max_length=3)] | None = None
    # By a grid's title: words for its rows, and for its columns.
    headings: dict[str, Headings] = {}
    plot: PlotChoices | None = None
    # The sliders under a sheet.
    controls: tuple[str, ...] | None = None
    strip: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=6)] | None = None
    slide: Count | None = None
    compare: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=8)] | None = None

    # These are not handed on to later steps.
    # Train to the end, or on so many batches.
    start: bool | Count = False
    # The learner's own design, if the last step left one, takes the place of `design`.
    keep: bool = False
    wait: bool = False
    # While the question is open, the place cannot be left. `wait` does that too.
    hold: bool = False
    play: Literal["step", "layer", "phase"] | None = None
    point: tuple[str, ...] = ()
    cover: tuple[str, ...] = ()
    # Cells of the sheet that stay empty until the exercise is done.
    blank: tuple[str, ...] | None = None
    # An empty cell is filled in once the window has been there.
    fill: bool = False
    edit: str | None = None
    expect: tuple[str, ...] = ()


class WrongAnswer(Table, frozen=True, kw_only=True):
    """A likely wrong answer to a question."""

    # A reading, where the numbers are fresh.
    answer: Numbers | str
    say: str


class Option(Table, frozen=True, kw_only=True):
    """One of a question's choices."""

    text: str
    say: str = ""
    right: bool = False


class LessonQuestion(Table, frozen=True, kw_only=True):
    """An exercise that is answered by typing numbers, picking a choice or writing."""

    ask: str
    # A number, a grid, or a claim such as "conv[0, 0, 0] = 5", which the engine decides.
    answer: float | list[Any] | str | None = None
    within: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    choices: tuple[Option, ...] = ()
    # The answer is in the learner's own words, for a teacher to read.
    free_text: bool = False
    wrong: tuple[WrongAnswer, ...] = ()
    hints: tuple[str, ...] = ()
    then: Change = Change()
    # Once it is answered, this is filled in afresh whenever the learner changes something.
    status: str = ""
    # The answer is meant to be one that a lazy guess would find.
    obvious: bool = False

    def __post_init__(self) -> None:
        if self.free_text and (self.answer is not None or self.choices or self.wrong):
            raise ValueError("free text is not marked, so it takes no answer, choices or wrong")
        if not self.free_text and (self.answer is None) == (not self.choices):
            raise ValueError("a question needs an answer or choices, and not both")
        right = [choice for choice in self.choices if choice.right]
        if self.choices and (len(self.choices) < 2 or len(right) != 1):
            raise ValueError("choices must be two or more, with right = true on just one")


class WrongTurn(Table, frozen=True, kw_only=True):
    """A likely wrong turn in a task."""

    when: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    say: str
    # A change that takes this turn, for the checker to try.
    example: Change | None = None


class LessonTask(Table, frozen=True, kw_only=True):
    """An exercise that is done by using the app until its goal holds."""

    ask: str
    goal: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    solution: Change
    # Filled in afresh as the learner works.
    status: str = ""
    wrong: tuple[WrongTurn, ...] = ()
    hints: tuple[str, ...] = ()
    obvious: bool = False
