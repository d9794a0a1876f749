"""One-click fixes for a broken layer. Each is tried first, and offered only if it works."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from cnnviz import limits
from cnnviz.core.arrays import shape_text
from cnnviz.core.terms import INPUT
from cnnviz.errors import LayerError, UserError
from cnnviz.workbench.board.draft import Draft
from cnnviz.workbench.board.layer_settings import settings_of
from cnnviz.workbench.board.survey import Diagnosis, Survey

MOST_REPAIRS = 2
MOST_PARTNERS_TRIED = 20


class Fix(NamedTuple):
    title: str
    draft: Draft


def fixes_for(survey: Survey, name: str) -> list[Fix]:
    """Repairs for this broken layer, the likeliest first, and then removing it."""

    def works(fix: Fix) -> bool:
        after = Diagnosis(fix.draft.as_far_as(name))
        # One that waits for another broken layer cannot be placed yet, whatever is done to it.
        return name not in after.faults if name in survey.waits_for else name in after.nodes

    repairs = islice(filter(works, _candidates(survey, name)), MOST_REPAIRS)
    return [*repairs, Fix("Remove it", survey.draft.without(name))]


def with_partner(draft: Draft, name: str) -> Draft:
    """Give a joining layer a second input: the nearest earlier one that suits, if one does."""
    first, earlier = draft.sources(name)[0], draft.names[: draft.place(name)]
    weighted = {each for each, node in Diagnosis(draft).nodes.items() if node.parameters}
    # A skip is of use only if it passes over some weights.
    places = [place for place, each in enumerate(earlier) if each in weighted]
    end = places[-1] if places else len(earlier) - 1
    others = [*reversed(earlier[:end]), *earlier[end:]]
    for other in others[:MOST_PARTNERS_TRIED]:
        tried = draft.with_settings(name, inputs=(first, other))
        if name in Diagnosis(tried.as_far_as(name)).nodes:
            return tried
    return draft.with_settings(name, inputs=(first, others[0]))


def could_share(survey: Survey, name: str) -> list[str]:
    """The earlier layers whose weights would fit this one."""
    layer, sources = survey.draft.layer(name), survey.rows[name].sources
    if not all(source in survey.shapes for source in sources):
        return []
    try:
        needed = layer.param_shapes([survey.shapes[source] for source in sources])
    except (LayerError, ZeroDivisionError):
        return []
    earlier = survey.draft.names[: survey.draft.place(name)]
    nodes = (survey.nodes[other] for other in earlier if other in survey.nodes)
    return [node.name for node in nodes if node.parameters and node.param_shapes == needed]


def _candidates(survey: Survey, name: str) -> Iterator[Fix]:
    draft, row = survey.draft, survey.rows[name]
    layer, earlier = row.layer, draft.names[: draft.place(name)]
    if layer.shares:
        yield Fix("Give it weights of its own", draft.with_settings(name, shares=""))
    if layer.reads_numbering and row.sources != (INPUT,):
        yield Fix("Make it the first layer", draft.moved(name, -len(draft.layers)))
    if not set(row.sources) <= set(earlier) or layer.many_inputs != (len(row.sources) > 1):
        tried = draft.with_settings(name, inputs=())
        tried = with_partner(tried, name) if layer.many_inputs else tried
        yield Fix(f"Read {' and '.join(tried.sources(name))}", tried)
    elif row.waits_for:
        yield from _resets(draft, name)
    elif layer.many_inputs:
        yield from _joins(survey, name)
    elif len(shape := survey.shapes[row.sources[0]]) == 1:
        rows = [each for each in _road(survey, row.sources[0]) if len(survey.shapes[each]) == 1]
        steps = draft.place(rows[-1]) - draft.place(name)
        yield Fix(f"Move it before {rows[-1]}", draft.moved(name, steps))
        yield from _resets(draft, name)
    else:
        if len(draft.layers) < limits.LAYERS:
            flattened = draft.with_layer(draft.new_layer("flatten"), row.sources[0], name)
            yield Fix("Put a flatten layer before it", flattened)
        yield from _resets(draft, name, ("size", min(shape[1:])), ("padding", "same"))


def _resets(draft: Draft, name: str, *more: tuple[str, Any]) -> Iterator[Fix]:
    """Each setting in turn back to where it starts, and then to any more values that are given."""
    layer = draft.layer(name)
    changes = [(setting.key, setting.starting) for setting in settings_of(type(layer))]
    for key, value in dict.fromkeys([*changes, *more]):
        if getattr(layer, key, value) != value:
            words = "the default" if value is None else value
            with suppress(UserError):  # Not every kind takes every value.
                yield Fix(f"Set its {key} to {words}", draft.with_settings(name, **{key: value}))


def _joins(survey: Survey, name: str) -> Iterator[Fix]:
    draft = survey.draft
    roads = {source: _road(survey, source) for source in survey.rows[name].sources}
    shared = set.intersection(*map(set, roads.values()))
    branches = {
        source: [each for each in road if each not in shared] for source, road in roads.items()
    }
    yield from _padded(draft, [each for branch in branches.values() for each in branch])
    # The shortest road is the skip.
    skip, *_, main = sorted(survey.rows[name].sources, key=lambda source: len(roads[source]))
    have, wanted = survey.shapes[skip], survey.shapes[main]
    convs = [each for each in branches[main] if draft.layer(each).has_filters]
    if convs and have[0] != wanted[0]:
        matched = draft.with_settings(convs[0], filters=have[0])
        yield Fix(f"Give {convs[0]} {have[0]} filters", matched)
    if len(draft.layers) < limits.LAYERS and len(have) == len(wanted) == 3:
        stride = max(1, round(have[1] / wanted[1]))
        conv = draft.new_layer("conv", filters=wanted[0], size=1, stride=stride)
        yield Fix("1 × 1 convolution on the skip", draft.with_layer(conv, skip, name))
    tried = with_partner(draft.with_settings(name, inputs=(main,)), name)
    other = tried.sources(name)[1]
    if other != main and other in survey.shapes:
        yield Fix(f"Join {main} with {other} ({shape_text(survey.shapes[other])})", tried)


def _padded(draft: Draft, names: list[str]) -> Iterator[Fix]:
    bare = [
        name
        for name in dict.fromkeys(names)
        if getattr(draft.layer(name), "padding", None) in (0, "valid")
    ]
    for name in bare:
        draft = draft.with_settings(name, padding="same")
    if bare:
        which = bare[0] if len(bare) == 1 else f"{len(bare)} layers"
        yield Fix(f'Pad {which} with "same"', draft)


def _road(survey: Survey, name: str) -> list[str]:
    """From a layer back to the input, by each layer's first input."""
    road = [name]
    while road[-1] in survey.nodes:
        road.append(survey.nodes[road[-1]].sources[0])
    return road
