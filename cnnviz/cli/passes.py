"""From a command's picture or data set to the pass or the training run that it shows."""

from dataclasses import replace
from typing import TYPE_CHECKING

from cnnviz.cli.classes import two_classes_advice
from cnnviz.cli.console import note, progress_bar
from cnnviz.cli.inputs import load_with_progress, sample_called
from cnnviz.core.conventions import may_be_two_classes
from cnnviz.errors import UserError
from cnnviz.export.choices import SURE
from cnnviz.files.inputs import TEXT_SUFFIXES, open_input
from cnnviz.files.storage.places import exists

if TYPE_CHECKING:
    from cnnviz.core.network import Network, Trace
    from cnnviz.core.training import Run
    from cnnviz.story.story import Story
    from cnnviz.workbench.explore.setup import Setup


def setup_for(image: str, network: "Network", label: int | None, tidy: bool | None) -> "Setup":
    """A file or a sample comes before a text of several words."""
    from cnnviz.core.analysis.spots import has_spots
    from cnnviz.files.prepare import Adjustments, require_preparation
    from cnnviz.workbench.explore.setup import Setup

    if label is not None and has_spots(network):
        raise UserError(
            f"{network.name} answers for each cell or pixel, so --label cannot be its right "
            "answer. Its samples bring their own."
        )
    medium = require_preparation(network).medium
    setup = Setup(network, adjustments=Adjustments(tidy=tidy))
    if sample := sample_called(image):
        setup = setup.with_sample(sample)
        return setup if label is None else replace(setup, label=label)
    is_sentence = " " in image and not image.lower().endswith(TEXT_SUFFIXES)
    if medium == "text" and is_sentence and not exists(image):
        return setup.with_source(image, "", label)
    return setup.with_source(open_input(image, medium), image, label)


def story_of(setup: "Setup", teaches: bool = False) -> "Story":
    """It `teaches` only in what people look at: numbers for programs are of the plain pass."""
    from cnnviz.workbench.explore.setup import run

    outcome = run(replace(setup, teaches=teaches))
    if outcome.story is None:
        problem = outcome.problem.removesuffix(" Try Undo.")
        raise UserError(f"{setup.source_name or setup.network.name}: {problem}")
    return outcome.story


def note_on_gradients(story: "Story") -> None:
    """Call this where gradients are shown."""
    from cnnviz.story.captions import supposition

    note_if_no_loss(story.trace)
    if story.is_supposed:
        advice = "" if story.trace.label is None else " --label chooses the right answer."
        note(supposition(story) + advice)
    elif story.aims_at_itself:
        note("No true boxes or mask are known, so its own answer is taken as right.")
    elif story.is_sure:
        note(f"{SURE} Another --label gives more to see.")


def note_if_no_loss(trace: "Trace") -> None:
    if trace.loss is None:
        network = trace.network
        text = f"{network.name} has no loss, so backward starts from an example gradient."
        if may_be_two_classes(network):
            text += f" It ends in one number. {two_classes_advice(network)}"
        note(text)


def trained_run(network: "Network", source: str, epochs: int, snapshots: int) -> "Run":
    from cnnviz.core.training import Run, Settings, fresh_network
    from cnnviz.export.training import train

    settings, data = Settings(epochs=epochs), load_with_progress(source)
    fresh = fresh_network(network.architecture, data, settings.seed, name=network.name)
    run = Run(fresh, data, settings)
    with progress_bar("Training") as progress:
        train(run, snapshots, progress)
    return run
