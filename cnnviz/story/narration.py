"""The narrated tour: chapters of plain sentences, each with what is on show while it is read."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from cnnviz.core.analysis.bottleneck import bottleneck, is_autoencoder
from cnnviz.core.analysis.skips import skips_of
from cnnviz.core.analysis.spots import detects, has_spots, segments
from cnnviz.core.arrays import Progress, no_progress, shape_text
from cnnviz.core.layers import GlobalMaxPool, MaxPool, ReLU, Softmax
from cnnviz.core.layers.topic import Scene
from cnnviz.core.network import Trace
from cnnviz.core.preparation import medium_of
from cnnviz.core.tasks import Classification
from cnnviz.story import captions, tour
from cnnviz.story.beats import Beat, Sight, SpotView
from cnnviz.story.captions import called
from cnnviz.story.channels import colour_names
from cnnviz.story.findings import answer_text, overlap_of, relabelled, suppression_of, truth_of
from cnnviz.story.frame import GLIDE, Playhead
from cnnviz.story.numbers import counted, percent
from cnnviz.story.rehearsal import (
    Rehearsal,
    chance_of_right_answer,
    rehearse,
    rough_loss,
    supposed_story,
)
from cnnviz.story.stage_words import amount
from cnnviz.story.stages import Group, is_row, mixes_cells, stages_of
from cnnviz.story.story import Story, runner_up
from cnnviz.story.timeline import Segment

CHAPTERS = ("The input", "Filters", "Stages", "The answer", "The loss", "Backward", "Learning")


def up_to_learning(story: Story) -> list[Beat]:
    """All that needs only the pass. `learning` goes on from there, and takes longer to make."""
    script = _Script(story)
    return [*script.input(), *script.filters(), *script.stages(), *script.answer(), *script.back()]


def learning(story: Story, progress: Progress = no_progress) -> list[Beat]:
    return list(_Script(story).learning(progress))


class _Script:
    """The sentences for one pass. Each chapter speaks only of what this network has."""

    def __init__(self, story: Story) -> None:
        self.story, self.trace, self.network = story, story.trace, story.trace.network
        self.segments = story.timeline.segments
        self.tree = stages_of(self.network.architecture)
        self.noun = medium_of(self.network.preparation)
        self.classifies = isinstance(self.network.task, Classification)
        self.convolution = story.timeline.first_with("forward", Scene.WINDOW)

    def input(self) -> Iterator[Beat]:
        chapter, first = CHAPTERS[0], self.segments[0]
        text = f"A network turns the {self.noun} on the left into the answer on the right."
        if detects(self.network):
            text = "A detector says what is in the picture, and where: a box round each thing."
        elif segments(self.network):
            text = "This network gives every single pixel of the picture a class of its own."
        if has_spots(self.network):
            steps = len(suppression_of(self.trace).steps) if detects(self.network) else 0
            question: SpotView = "suppression" if detects(self.network) else "scores"
            yield self._asking(chapter, text, question, first, steps + 1)
            text = "It turns the picture on the left into the maps of scores on the right."
        yield self._beat(chapter, text, "whole", first)
        text = "Nobody wrote its rules: it learned them from examples, and you will see how."
        if not self.network.training:
            text = "This one has not been trained yet, so its answer is only a guess."
        yield self._beat(chapter, text, "whole", first)
        if first is self.convolution and self.noun == "picture":
            preparation = self.network.preparation
            is_ink = preparation and preparation.tidy and not preparation.invert
            text = "To the network a picture is just numbers, which say how bright each pixel is."
            if is_ink and self.trace.input.min() == 0:
                text = "To the network a picture is just numbers: 0 for paper, and up to 1 for ink."
            elif colour_names(self.network):
                text = "To the network a photo is just numbers: its pixels' red, green and blue."
            yield replace(self._waiting(chapter, text, first), up_to="window")
        elif self.noun == "sound":
            text = "The sound becomes a picture, a spectrogram: time runs right, and pitch upward."
            yield self._beat(chapter, text, "whole", first)
        elif self.noun == "text":
            text = (
                "Each word is looked up in a table, which gives it some numbers that were learned."
            )
            yield self._beat(chapter, text, "stages", first)

    def filters(self) -> Iterator[Beat]:
        chapter, segment = CHAPTERS[1], self.convolution
        if segment is None:
            return
        text = "A filter is a small grid of numbers, called weights, that stands for a pattern."
        waiting = self._waiting(chapter, text, segment)
        yield replace(waiting, up_to="filter")
        leg = waiting.leg
        one, slid = leg.slow_seconds, leg.slow_steps * leg.slow_seconds + leg.run_seconds
        text = "Each number under the filter is multiplied by its weight, and all are added up"
        has_bias = "bias" in self.network.params.get(segment.layer, ())
        text += ", with one extra number, the bias." if has_bias else "."
        yield Beat(chapter, text, "closeup", leg, (waiting.part[1], one - 1e-6))
        text = "The filter slides along, and maps where it finds its pattern: a convolution (conv)."
        yield Beat(chapter, text, "closeup", leg, (one, leg.seconds))
        if (count := segment.shape[0]) > 1:
            text = f"There are {count} filters here, so {count} maps: one for each pattern."
            yield Beat(chapter, text, "layers", leg, (slid, leg.seconds))

    def stages(self) -> Iterator[Beat]:
        chapter, (first, *later) = CHAPTERS[2], self.tree.stages
        if self.noun == "text" and len(later) > 1:  # Its first stage only looks words up.
            first, *later = later
        told = set()
        for segment in self._within(first, "forward"):
            if segment.scene not in told and (text := self._what_it_does(segment)):
                told.add(segment.scene)
                beat = self._beat(chapter, text, "closeup", segment)
                yield replace(beat, stop=self._at_a_negative(beat.leg))
        middle = bottleneck(self.network)
        for number, stage in enumerate(later[:-1]):
            shown = next(s for s in self._within(stage, "forward") if s.layer == stage.shown.name)
            text = _of_later_stage(stage, number)
            if middle and middle.name in stage.layers:
                count = counted(math.prod(middle.shape), "number")
                text = f"In {stage.title}, all that is left of the {self.noun} is {count}."
            elif middle and self.tree.order[stage.lead.name] > self.tree.order[middle.name]:
                text = f"{stage.title} grows them again, into {amount(stage.shown.shape)}."
            yield self._beat(chapter, text, "stages", shown)

    def answer(self) -> Iterator[Beat]:
        chapter, last = CHAPTERS[3], self._within(self.tree.stages[-1], "forward")
        if has_spots(self.network):
            for text, question, step in _of_spots(self.story):
                yield self._asking(chapter, text, question, last[-1], step)
            return
        if not self.classifies:
            shape = shape_text(self.trace.output.shape)
            text = f"The last layer gives the answer, which here is {shape} numbers."
            if is_autoencoder(self.network):
                text = f"The last layer gives the {self.noun} back, as well as it can be rebuilt."
            yield self._beat(chapter, text, "stages", last[-1])
            return
        for segment in last if self.noun == "text" else ():
            if isinstance(self.trace[segment.layer].layer, GlobalMaxPool):
                text = "Of each map only its best match is kept, wherever in the text that is."
                yield self._beat(chapter, text, "closeup", segment)
        for segment in [each for each in last if each.scene is Scene.DENSE][-1:]:
            text = "In the dense layer, each possible answer weighs all those numbers into a score."
            beat = self._beat(chapter, text, "closeup", segment)
            # It stays with the winning class.
            stop = Playhead(beat.leg.start, together=1.0)
            yield replace(beat, part=(0, beat.leg.slow_seconds), stop=stop)
        shares = " and ".join(
            f"{percent(self.trace.probabilities[unit])} for {called(self.network, unit)}"
            for unit in (self.trace.prediction, runner_up(self.trace))
        )
        is_softmax = isinstance(self.trace.last.layer, Softmax)
        text = (
            "Softmax turns the scores into chances" if is_softmax else "The scores become chances"
        )
        yield self._beat(chapter, f"{text}: {shares}.", "whole", last[-1])

    def back(self) -> Iterator[Beat]:
        """The loss, and then the way backward from it."""
        loss, trace = self.story.timeline.find("loss"), self.trace
        if loss is None:
            return
        yield replace(self._with_bars(CHAPTERS[4], self._aim(), loss, [trace]), up_to="bars")
        text = f"The loss says how far off it was: {rough_loss(trace)}, where 0 is perfect."
        yield self._with_bars(CHAPTERS[4], text, loss, [trace])
        texts = [
            "To do better, it works backward, and asks how much each number is to blame.",
            "That is its gradient: violet numbers should have been lower, and orange ones higher.",
            "Each stage hands the blame on to the stage before, which is called backpropagation.",
            "Along the way every weight gets a gradient too, which says how it should change.",
        ]
        stages = [stage for stage in self.tree.stages[::-1] if self._within(stage, "backward")]
        for number, text in enumerate(texts if stages else ()):
            stage = stages[-(-number * (len(stages) - 1) // (len(texts) - 1))]
            *_, last = (each for each in self._within(stage, "backward") if not each.is_aside)
            yield self._beat(CHAPTERS[5], text, "stages", last)

    def learning(self, progress: Progress) -> Iterator[Beat]:
        chapter, result = CHAPTERS[6], self.story.timeline.find("update", "result")
        moving = self.story.timeline.first_with("update", Scene.UPDATE)
        if result is None or moving is None or self.story.update.after.overflowed:
            return
        update = self.story.update
        text = "Now every weight takes a small step, in the direction that lowers the loss."
        yield self._beat(chapter, text, "closeup", moving)
        text = (
            f"The same {self.noun} goes through again, and the loss has "
            f"{'fallen' if update.lowers_loss else 'gone'} "
            f"from {rough_loss(self.trace)} to {rough_loss(update.after)}."
        )
        after = self._with_bars(chapter, text, result, [self.trace, update.after])
        yield replace(after, updates=(0, 1))
        ending = "Training is just that, over and over, on thousands of examples."
        still = replace(after, part=(after.leg.seconds, after.leg.seconds), updates=(1, 1))
        has_class = self.classifies and self.trace.label is not None
        rehearsal = rehearse(self.story, progress) if has_class else None
        if supposed := supposed_story(self.story):
            for classes in islice(relabelled(supposed.trace), 1):
                said, meant = (called(self.network, unit) for unit in classes)
                text = (
                    f"It knew that one. Suppose that {said} was meant as {meant}: a step does more."
                )
                still = replace(still, supposed=supposed)
                yield replace(still, sentence=text)
        if rehearsal is None or len(rehearsal.traces) <= 2:
            yield replace(still, sentence=ending)
            return
        count = len(rehearsal.traces) - 1
        texts = (*_of_rehearsal(rehearsal, self.noun), ending)
        spans = (0, 0), (0, count), (count, count), (count, count)
        for text, updates in zip(texts, spans, strict=True):
            yield replace(still, sentence=text, rehearsal=rehearsal, updates=updates)

    def _aim(self) -> str:
        trace = self.trace
        if self.story.is_supposed:
            return captions.supposition(self.story)
        if is_autoencoder(self.network):
            return f"It needs no labels to learn: the right answer is the {self.noun} itself."
        if self.story.aims_at_itself:
            return "Nobody has marked this picture, so its own answer is taken as the right one."
        if has_spots(self.network):
            marks = "true boxes" if detects(self.network) else "true class of every pixel"
            return f"To learn, it is shown the {marks}, and each place gets a loss of its own."
        if trace.label is None or not self.classifies:
            return "To learn, the network must be shown the right answer."
        right = called(self.network, trace.label)
        if trace.label != trace.prediction:
            return f"That is wrong, as the right answer is {right}, so there is much to learn."
        if self.story.is_sure:
            return f"The right answer is {right}, and the network is already sure of it."
        return f"If the right answer is {right}, the network could be surer of it."

    def _what_it_does(self, segment: Segment) -> str:
        """For the layers of the first stage that a beginner should meet."""
        record = self.trace[segment.layer]
        if isinstance(record.layer, ReLU):
            return "Next, every negative number becomes 0, so that only the matches are left: ReLU."
        if segment.scene is Scene.CURVE:
            return f"Next, each number is bent along a curve, called {record.layer.title}."
        if segment.scene is Scene.POOL and record.output.size < record.input.size:
            kept = "its largest number" if isinstance(record.layer, MaxPool) else "one number"
            return f"Pooling then shrinks the maps: of each small patch it keeps just {kept}."
        if segment.scene is Scene.DENSE and len(self.tree.stages) > 1:
            return "Each unit multiplies every number by a weight of its own, and adds them up."
        return ""

    def _beat(self, chapter: str, sentence: str, shown: Sight, segment: Segment) -> Beat:
        """The whole of a segment. Without the close-up, its slow steps could not be seen."""
        leg = tour.leg(self.story, segment, patient=True)
        skipped = leg.slow_steps * leg.slow_seconds if shown != "closeup" else 0
        start = leg.seconds if shown == "whole" else skipped
        return Beat(chapter, sentence, shown, leg, (start, leg.seconds))

    def _asking(
        self, chapter: str, text: str, question: SpotView, segment: Segment, step: int | None
    ) -> Beat:
        beat = self._beat(chapter, text, "whole", segment)
        return replace(beat, shown="closeup", question=question, step=step)

    def _with_bars(self, chapter: str, text: str, segment: Segment, traces: list[Trace]) -> Beat:
        """A classifier's bars are plainer than the close-up."""
        beat = self._beat(chapter, text, "closeup", segment)
        if not self.classifies or self.trace.label is None:
            return beat
        return replace(
            beat, shown="rehearsal", rehearsal=Rehearsal(traces, is_supposed=self.story.is_supposed)
        )

    def _waiting(self, chapter: str, sentence: str, segment: Segment) -> Beat:
        """The window is in its place, but nothing is worked out yet."""
        leg = tour.leg(self.story, segment, self._at_an_edge(segment), patient=True)
        arrived = leg.slow_seconds * (GLIDE - 1e-6)
        return Beat(chapter, sentence, "closeup", leg, (arrived, arrived))

    def _at_an_edge(self, segment: Segment) -> int:
        """Soon after the opening, the step whose window has the most unlike numbers."""
        start = self.story.opening(segment)
        last = start + segment.map_steps - 1 - (start - segment.first) % segment.map_steps

        def spread(position: int) -> float:
            return float(self.story.frame_at(position).step_terms.factors[0].values.std())

        return max(range(start, min(start + 8, last) + 1), key=spread)

    def _at_a_negative(self, leg: tour.Leg) -> Playhead | None:
        """A ReLU is best left on the lowest number of its map, as it changes no positive one."""
        record, segment = self.trace[leg.segment.layer], leg.segment
        if not isinstance(record.layer, ReLU):
            return None
        first = leg.end + 1 - segment.map_steps
        inputs = record.input.ravel()[first - segment.first :][: segment.map_steps]
        return Playhead(first + int(inputs.argmin()), together=1.0) if inputs.min() < 0 else None

    def _within(self, stage: Group, phase: str) -> list[Segment]:
        return [s for s in self.segments if s.phase == phase and s.layer in stage.layers]


def _of_spots(story: Story) -> Iterator[tuple[str, SpotView, int | None]]:
    """How boxes or a mask come of the last maps: sentences, each with what is shown meanwhile."""
    trace = story.trace
    if segments(trace.network):
        if skips_of(trace.architecture):
            text = "Together the stages make a U, and its skips carry fine detail across."
            yield text, "skips", None
        text = "At the end each pixel has a score for each class, and the highest wins."
        yield text, "scores", None
        if truth_of(story) is not None:
            iou = overlap_of(trace).iou
            text = f"IoU says how well that overlaps the truth: {iou:.2f}, where 1 is perfect."
            yield text, "scores", None
        return
    candidates, steps = suppression_of(trace)
    text = "The last maps are a grid, in which each cell says what it sees, and gives a box."
    yield text, "scores", None
    if steps:
        found = counted(len(candidates), "candidate")
        yield f"Cells that are sure enough put their boxes forward: here {found}.", "suppression", 0
        text = "The best box is kept, and any that overlaps it too much is dropped."
        yield text, "suppression", 1
        text = f"The same is done with the rest, which leaves {answer_text(trace)}."
        yield text, "suppression", len(steps) + 1


def _of_later_stage(stage: Group, number: int) -> str:
    """`number` counts from the second stage."""
    before, shape = stage.nodes[0].input_shapes[0], stage.shown.shape
    if is_row(shape):
        return f"{stage.title} weighs all of that together, into {counted(shape[0], 'number')}."
    maps = amount(shape)
    if max(shape[1:]) > max(before[1:], default=1):
        return f"{stage.title} enlarges the maps again, to say where things are: {maps}."
    if not any(map(mixes_cells, stage.nodes)) or number > 1:
        return f"{stage.title} goes on in the same way, and makes {maps}."
    if number == 0:
        return f"{stage.title} slides its filters over those maps, to find patterns of patterns."
    return f"{stage.title} makes {maps}, which say more of what is there, and less of where."


def _of_rehearsal(rehearsal: Rehearsal, noun: str) -> tuple[str, str, str]:
    """Before its updates, during them and after them."""
    first, last = rehearsal.traces[0], rehearsal.traces[-1]
    assert first.label is not None
    right, said = (called(first.network, unit) for unit in (first.label, first.prediction))
    opening = f"Here is the {noun} again, as it was at first, for a few steps in a row."
    if not rehearsal.is_same_picture:
        opening = f"Here is a harder one: it is meant as {right}, but the network sees {said}."
    elif rehearsal.is_supposed:
        opening = f"Now let it learn in a few steps that this {noun} is {right}, and not {said}."

    def chance(trace: Trace) -> str:
        return percent(chance_of_right_answer(trace))

    return (
        opening,
        "Watch the bars, as it goes forward, goes backward and takes a step, again and again.",
        f"The network has learned: the chance of {right} rose from {chance(first)} to "
        f"{chance(last)}.",
    )
