"""From the changes that a lesson declares to states."""

from dataclasses import replace

from cnnviz.core.arrays import Array, Progress, no_progress
from cnnviz.core.network import Network
from cnnviz.core.terms import Cell
from cnnviz.course.lessons.blocks import convert
from cnnviz.course.lessons.claims import Claim
from cnnviz.course.lessons.errors import WordsError, caused_by
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.course.lessons.loading import as_boxes, load_design, load_sample, load_setup
from cnnviz.course.lessons.names import cell_named, part_of, settable_block
from cnnviz.course.lessons.scanning import scan
from cnnviz.course.lessons.schema import Change
from cnnviz.course.lessons.setups import change_setup
from cnnviz.course.lessons.sheets import change_sheet
from cnnviz.course.lessons.state import State
from cnnviz.course.lessons.training import training_of
from cnnviz.errors import UserError
from cnnviz.story.frame import Focus
from cnnviz.workbench.board.draft import Draft
from cnnviz.workbench.explore import commands
from cnnviz.workbench.explore.bench import Place
from cnnviz.workbench.explore.inquiry import Inquiry


def state_at(lesson: Lesson, number: int, progress: Progress = no_progress) -> State:
    """A step's stage. It builds on those before, back to the last with a network or design."""
    first, state = _nearest_start(lesson, number, progress)
    for place, step in enumerate(lesson.steps[first : number + 1], first):
        with step.source_of("stage").locating_errors():
            state = apply_change(replace(state, blank=()), step.stage, lesson, progress)
        # Without its pass, which may be large.
        lesson.loaded["after step", str(place)] = replace(state, known=None)
    return state


def _nearest_start(lesson: Lesson, number: int, progress: Progress) -> tuple[int, State]:
    """The first step that has to be staged on the way to this one, and the state before it."""
    steps = lesson.steps
    while number > 0 and not (steps[number].stage.network or steps[number].stage.design):
        if earlier := lesson.loaded.get(("after step", str(number - 1))):
            return number, earlier
        number -= 1
    with steps[number].source_of("stage").locating_errors(), caused_by("network ="):
        return number, State(load_setup(lesson, steps[number].stage.network or "digits", progress))


def apply_change(
    state: State, change: Change, lesson: Lesson, progress: Progress = no_progress
) -> State:
    setup, place = state.setup, state.place
    if change.network:
        with caused_by("network ="):
            setup, place = load_setup(lesson, change.network, progress), Place()
    view = change.view or ("sheet" if change.sheet else state.view)
    # The parts of one view mean nothing in another.
    only = state.only if view == state.view else ()
    state = replace(
        state,
        setup=change_setup(setup, change, lesson),
        view=view,
        only=only if change.only is None else change.only,
        show=change.show or state.show,
        page=change.page or state.page,
        controls=state.controls if change.controls is None else change.controls,
    )
    state = _change_comparison(state, change, lesson)
    state = _change_draft(state, change, lesson)
    state = _change_training(state, change, lesson)
    state = _change_scan(state, change, lesson, progress)
    state = replace(state, place=_change_place(state, place, change), known=state.outcome)
    state = change_sheet(state, change, lesson)
    if change.edit and state.view != "sheet":
        with caused_by("edit ="):
            editable(state, change.edit)
    for text in change.expect:
        with caused_by(text):
            Claim.parse(text)
    return state


def editable(state: State, name: str) -> tuple[Cell, Array]:
    """The weights or pixels that a step puts into boxes in the lesson, and their values."""
    block = settable_block(name, state.architecture)
    values = part_of(state.story.trace.array(block.tensor), block.at, name)
    as_boxes(values, name)
    return block, values


def at_slide(state: State, slide: int) -> State:
    """The part of the strip under the window becomes the network's input."""
    assert state.scan is not None
    setup = state.setup.with_source(state.scan.window(slide), "strip")
    return replace(state, setup=setup, slide=slide)


def _change_comparison(state: State, change: Change, lesson: Lesson) -> State:
    if change.compare:
        with caused_by("compare ="):
            designs = tuple(load_design(lesson, name) for name in change.compare)
        return replace(state, compared=designs)
    if state.view == "sizes" and not state.compared:
        raise WordsError("view =", 'the view "sizes" needs networks to compare.')
    return state


def _change_draft(state: State, change: Change, lesson: Lesson) -> State:
    draft, network = state.draft, state.setup.network
    if change.design:
        with caused_by("design ="):
            draft = Draft.of(load_design(lesson, change.design))
    elif change.network or (draft is None and (state.view == "build" or change.layers)):
        draft = Draft.of_network(network)
    if draft is None:
        return state
    for name, settings in change.layers.items():
        with caused_by("layers ="):
            draft = draft.with_settings(name, **settings)
    layer = state.layer if state.layer in draft.names else ""
    if change.select and state.view == "build":
        with caused_by("select ="):
            layer = draft.names[draft.place(change.select)]
    return replace(state, draft=draft, layer=layer)


def _change_training(state: State, change: Change, lesson: Lesson) -> State:
    wanted = change.start or (state.view == "train" and state.training is None)
    if change.train is not None or wanted:
        with caused_by("train ="):
            state = replace(state, training=training_of(state.training, change.train or {}, lesson))
    if state.view == "train" and state.draft and (change.design or change.layers):
        design = state.draft.design()
        network = Network.untrained(design.architecture, name=design.name)
        state = replace(state, setup=commands.first_setup(network))
    return state


def _change_scan(state: State, change: Change, lesson: Lesson, progress: Progress) -> State:
    if change.strip:
        with caused_by("strip ="):
            samples = [load_sample(lesson, name) if name else None for name in change.strip]
            state = replace(state, scan=scan(state.setup.live_network, samples, progress))
        state = at_slide(state, 0)
    if state.scan is None and (state.view == "scan" or change.slide is not None):
        raise WordsError("view =", 'the view "scan" needs a strip of samples.')
    if state.scan and change.slide is not None:
        if change.slide >= state.scan.places:
            raise WordsError("slide =", f"the window's last place is {state.scan.places - 1}.")
        state = at_slide(state, change.slide)
    return state


def _change_place(state: State, place: Place, change: Change) -> Place:
    if change.at:
        with caused_by("at ="):
            _require_address(state, change.at)
        place = Place(change.at)
    if change.select and state.view != "build":
        with caused_by("select ="):
            cell = cell_named(change.select, state.architecture)
            if not state.story.trace.has(cell):
                raise UserError(f"{change.select} is not one number of this pass.")
        place = replace(place, focus=Focus(cell))
    if change.channel is not None:
        place = replace(place, focus=place.focus._replace(channel=change.channel))
    if change.inquiry is not None:
        with caused_by("inquiry ="):
            inquiry = convert(change.inquiry, Inquiry)
            inquiry.require_classes(state.setup.network)
            if inquiry.pictures not in ("", "mnist", "fashion", "shapes"):
                raise UserError("the pictures are mnist, fashion or shapes.")
        place = replace(place, inquiry=inquiry)
    return replace(place, mode=change.mode or place.mode)


def _require_address(state: State, address: str) -> None:
    story = state.story
    try:
        story.position(address)
    except UserError as error:
        layers = list(story.trace.layers)
        advice = f'Write it as in "forward/{layers[0]}". The layers are: {", ".join(layers)}.'
        raise UserError(f"{error} {advice}") from error
