"""One-click fixes for a broken layer. Each is tried first, and offered only if it works."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import fields

from cnnviz import limits
from cnnviz.core.arrays import shape_text
from cnnviz.workbench.draft import STARTING, Draft
from cnnviz.workbench.survey import Survey, placed


class Fix(NamedTuple):
    title: str
    draft: Draft


def fixes_for(survey: Survey) -> list[Fix]:
    """At most two repairs, the likeliest first, and then removing the layer."""
    if survey.fault is None:
        return []
    name, repairs = survey.fault.layer, []
    for fix in _candidates(survey, name):
        if name in placed(fix.draft)[0]:
            repairs.append(fix)
        if len(repairs) == 2:
            break
    return [*repairs, Fix("Remove it", survey.draft.without(name))]


def with_partner(draft: Draft, name: str) -> Draft:
    """Give a joining layer a second input: the nearest earlier one that suits, if one does."""
    first, earlier = draft.sources(name)[0], draft.names[: draft.place(name)]
    nodes = placed(draft)[0]
    # A skip is of use only if it passes over some weights.
    weighted = [n for n, each in enumerate(earlier) if each in nodes and nodes[each].parameters]
    end = weighted[-1] if weighted else len(earlier) - 1
    others = [*reversed(earlier[:end]), *earlier[end:]]
    tries = (draft.with_settings(name, inputs=(first, other)) for other in others[:20])
    return next(
        (tried for tried in tries if name in placed(tried)[0]),
        draft.with_settings(name, inputs=(first, others[0])),
    )


def _candidates(survey: Survey, name: str) -> Iterator[Fix]:
    draft, row = survey.draft, survey.rows[name]
    layer, before = row.layer, draft.names[draft.place(name) - 1]
    known = all(source in survey.shapes for source in row.sources)
    if not known or layer.many_inputs != (len(row.sources) > 1):
        tried = draft.with_settings(name, inputs=())
        tried = with_partner(tried, name) if layer.many_inputs else tried
        yield Fix(f"Read {' and '.join(tried.sources(name))}", tried)
        return
    has_room = len(draft.layers) < limits.LAYERS
    if layer.many_inputs:
        yield from _joins(survey, name, has_room)
        return
    shape = survey.shapes[row.sources[0]]
    if len(shape) == 1:
        flat = (n for n in reversed(survey.nodes.values()) if len(n.input_shapes[0]) == 3)
        first = next(flat).name if before in survey.nodes else name
        steps = draft.place(first) - draft.place(name)
        yield Fix(f"Move it before {first}", draft.moved(name, steps))
    elif has_room:
        flatten = draft.new_layer("flatten")
        yield Fix("Put a flatten layer before it", draft.with_layer(flatten, row.sources[0], name))
    changes = [
        (field.name, STARTING.get(field.name, 1) if field.required else field.default)
        for field in fields(layer)
        if field.name not in ("name", "inputs")
    ]
    for key, value in [*changes, ("size", min(shape[-2:])), ("padding", "same")]:
        if getattr(layer, key, value) != value:
            words = "the default" if value is None else value
            yield Fix(f"Set its {key} to {words}", draft.with_settings(name, **{key: value}))


def _joins(survey: Survey, name: str, has_room: bool) -> Iterator[Fix]:
    draft, sources = survey.draft, survey.rows[name].sources
    roads = [_road(survey, source) for source in sources]
    shared = set.intersection(*map(set, roads))
    own = [each for road in roads for each in road if each not in shared]
    padded, changed = draft, []
    for each in dict.fromkeys(own):
        if getattr(draft.layer(each), "padding", None) in (0, "valid"):
            padded = padded.with_settings(each, padding="same")
            changed.append(each)
    if changed:
        which = changed[0] if len(changed) == 1 else f"{len(changed)} layers"
        yield Fix(f'Pad {which} with "same"', padded)
    # The shorter road is the skip.
    skip, *_, main = sorted(sources, key=lambda source: len(roads[sources.index(source)]))
    have, wanted = survey.shapes[skip], survey.shapes[main]
    widens = (each for each in roads[sources.index(main)] if each in own)
    conv_name = next((each for each in widens if hasattr(draft.layer(each), "filters")), None)
    if conv_name and have[0] != wanted[0]:
        matched = draft.with_settings(conv_name, filters=have[0])
        yield Fix(f"Give {conv_name} {have[0]} filters", matched)
    if has_room and len(have) == len(wanted) == 3:
        stride = max(1, round(have[1] / wanted[1]))
        conv = draft.new_layer("conv", filters=wanted[0], size=1, stride=stride)
        yield Fix("1 × 1 convolution on the skip", draft.with_layer(conv, skip, name))
    tried = with_partner(draft.with_settings(name, inputs=(main,)), name)
    other = tried.sources(name)[1]
    if other != main:
        yield Fix(f"Join {main} with {other} ({shape_text(survey.shapes[other])})", tried)


def _road(survey: Survey, name: str) -> list[str]:
    """From a layer back to the input, by each layer's first input."""
    road = [name]
    while road[-1] in survey.nodes:
        road.append(survey.nodes[road[-1]].sources[0])
    return road
