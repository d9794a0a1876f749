"""A script or notebook as a network, with the weights of a state dict if there is one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Shape, shape_text
from cnnviz.core.layers import Dropout
from cnnviz.core.network import Network
from cnnviz.errors import UserError
from cnnviz.files.interop.refusals import NeedsInputShape
from cnnviz.files.networks.architectures import Design
from cnnviz.files.pasted.calls import Call
from cnnviz.files.pasted.choosing import Candidate, Program, framework_of
from cnnviz.files.pasted.input_size import Basis
from cnnviz.files.pasted.notebooks import Script, open_script
from cnnviz.files.pasted.problems import Aside
from cnnviz.files.pasted.reading import Reading, read_model
from cnnviz.files.pasted.transforms import preparation_of
from cnnviz.files.pasted.values import children, is_model, within
from cnnviz.files.pasted.weights import Pairing, listing
from cnnviz.files.state_dict import StateDict, open_state_dicts
from cnnviz.files.storage.reading import as_text, reading

# Where checkpoints usually keep the weights, if they have several sets that fit.
USUAL_KEYS = ("", "state_dict", "model_state_dict", "model_state", "model", "net")
# The variables in which scripts keep the names of the classes.
CLASS_LISTS = (
    *("classes", "class_names", "classnames", "labels", "label_names", "labels_map", "categories"),
)
MOST_TRIED = 16


@dataclass
class Fitting:
    """One of the code's models, with one of the file's sets of weights."""

    candidate: Candidate
    key: str
    pairing: Pairing
    reading: Reading
    misfits: list[str]

    @property
    def doubts(self) -> list[object]:
        return [problem for problem in self.reading.problems if not isinstance(problem, Aside)]


def read_script(
    path: Path, weights: Path | None = None, input_shape: Shape | None = None
) -> Network:
    """With no weights it is read as pasted code is, and its description has the problems."""
    if weights is None:
        design = script_design(path, input_shape)
        return Network.untrained(
            design.architecture, name=design.name, description=design.description
        )
    with _following(path):
        script = open_script(path)
        program = _followed(script)
        if framework_of(program.candidates[0].model) != "torch":
            raise UserError(
                "it is Keras code, and a state dict is PyTorch's. Open the .keras or .h5 file."
            )
    with open_state_dicts(weights) as stored:
        with _following(path):
            fitting = _best_fitting(script, program, stored, weights, input_shape)
            architecture = _checked(script, fitting, input_shape)
        with reading(weights):
            if fitting.misfits:
                raise UserError(f"it does not fit {path.name}: {listing(fitting.misfits)}")
            params = fitting.pairing.params(fitting.reading.trial, architecture)
    calls = program.found.calls
    preparation = preparation_of(calls, architecture.input_shape[0])
    about = [f"From {as_text(path.name)}, with the weights of {as_text(weights.name)}."]
    network = Network(
        architecture,
        params,
        as_text(path.stem),
        preparation=preparation,
        training={"imported": "PyTorch"},
    )
    description = "\n".join([*about, *_remarks(script, fitting.reading)])
    return replace(network, description=description, classes=_class_names(program, architecture))


def script_design(path: Path, input_shape: Shape | None = None) -> Design:
    with _following(path):
        script = open_script(path)
        program = _followed(script)
        found = read_model(program, program.candidates[0], input_shape)
        if not found.trial.layers or not found.trial.works:
            raise UserError(
                " ".join(["its network cannot be built.", *map(script.told, found.problems)])
            )
        architecture = Architecture(found.trial.shape, found.trial.layers)
    return Design(as_text(path.stem), architecture, "\n".join(_remarks(script, found)))


@contextmanager
def _following(path: Path) -> Iterator[None]:
    with reading(path):
        try:
            yield
        except RecursionError as error:
            raise UserError("its code is nested too deeply to be followed.") from error


def _followed(script: Script) -> Program:
    program = Program(script.tree)
    if not program.candidates:
        told = [
            script.told(problem)
            for problem in (*script.problems, *(p for p, _ in program.problems))
        ]
        advice = "If it imports its model, give the file that defines that."
        raise UserError(
            " ".join(["no Keras or PyTorch layers were found in it.", advice, *told[:5]])
        )
    return program


def _remarks(script: Script, found: Reading) -> list[str]:
    remarks = [script.told(problem) for problem in sorted({*script.problems, *found.problems})]
    if found.basis is not Basis.GIVEN:
        remarks.insert(
            0, f"The code does not give the input, so {shape_text(found.trial.shape)} is a guess."
        )
    return remarks


def _best_fitting(
    script: Script,
    program: Program,
    stored: dict[str, StateDict],
    weights: Path,
    input_shape: Shape | None,
) -> Fitting:
    """The weights tell which model was saved. Where they cannot, it is refused."""
    # A model may have been saved without the one that wraps it.
    wrapped = [
        replace(each, model=part)
        for each in program.candidates
        for part in children(each.model).values()
        if is_model(part)
    ]
    pairs = [
        (candidate, key, Pairing(candidate.model, stored[key]))
        for candidate in [*program.candidates, *wrapped][: 4 * MOST_TRIED]
        for key in sorted(stored, key=lambda key: key not in USUAL_KEYS)[:MOST_TRIED]
    ]
    named_alike = [pair for pair in pairs if pair[2].entries and not pair[2].strays]
    whole = [pair for pair in named_alike if pair[0] in program.candidates]
    nearest = max(
        pairs, key=lambda pair: len(pair[2].entries) if pair[0] in program.candidates else -1
    )
    tried = [
        _try_fitting(program, *pair, input_shape)
        for pair in (whole or named_alike or [nearest])[:MOST_TRIED]
    ]
    exact = [each for each in tried if not each.misfits and not each.reading.trial.misfits]
    if not exact:
        return min(tried, key=lambda each: (not each.reading.trial.works, len(each.misfits)))
    # First the one that the code saves, and then one that it makes and does not only define.
    saved = _saved_models(program, weights)
    exact = [each for each in exact if each.candidate.model in saved] or exact
    exact = [each for each in exact if each.candidate.maker is None] or exact
    exact = [each for each in exact if each.key in USUAL_KEYS] or exact
    first = exact[0]
    for other in exact:
        if other.key != first.key:
            raise UserError(
                f"{weights.name} has several sets of weights that fit it: "
                f"{first.key!r} and {other.key!r}. Save one alone."
            )
        if _outline(other) != _outline(first):
            places = [
                script.told(Aside(each.candidate.model.line, "")).rstrip(": ").lower()
                for each in (other, first)
            ]
            raise UserError(
                f"the weights fit two models that differ, at {places[0]} and at {places[1]}. "
                "Remove the one that was not saved."
            )
    return first


def _try_fitting(
    program: Program, candidate: Candidate, key: str, pairing: Pairing, input_shape: Shape | None
) -> Fitting:
    with pairing.filled_in():
        found = read_model(program, candidate, input_shape)
    trial = found.trial
    misfits = pairing.misfits(trial) if trial.works else []
    return Fitting(candidate, key, pairing, found, misfits)


def _outline(fitting: Fitting) -> list[object]:
    """What decides its answers."""
    layers = fitting.reading.trial.layers
    return [
        len(fitting.doubts),
        *(layer.kind if isinstance(layer, Dropout) else layer for layer in layers),
    ]


def _saved_models(program: Program, weights: Path) -> list[object]:
    """Those whose weights the code saves to a file of this name, or loads from it."""

    def is_on_file(value: object, kind: str) -> bool:
        if not (isinstance(value, Call) and value.kind == kind):
            return False
        texts = (each for each in value.given if isinstance(each, str))
        return any(PureWindowsPath(text).name == weights.name for text in texts)

    models = []
    for call in program.found.calls:
        if is_on_file(call, "save"):
            saved = (each for each in within(call.given) if isinstance(each, Call))
            models += [each.args[0] for each in saved if each.name == "state_dict"]
        elif call.name == "load_state_dict" and is_on_file(
            call.given[1:] and call.given[1], "load"
        ):
            models.append(call.args[0])
    return models


def _checked(script: Script, fitting: Fitting, input_shape: Shape | None) -> Architecture:
    """With weights, a network that is only nearly the code's would give wrong answers."""
    found, trial = fitting.reading, fitting.reading.trial
    doubts = sorted(p for p in {*script.problems, *found.problems} if not isinstance(p, Aside))
    if found.basis is Basis.SMALLEST and len(doubts) == 1:
        raise NeedsInputShape(trial.shape)
    if doubts or not trial.layers:
        told = " ".join(script.told(problem) for problem in doubts[:20])
        advice = (
            " If its pictures have another size, give that with --input-shape."
            if trial.misfits
            else ""
        )
        raise UserError(
            f"it is not wholly understood, so its weights would give wrong answers. {told}{advice}"
        )
    if found.basis is Basis.USUAL and not fitting.misfits and found.takes_other_sizes:
        raise NeedsInputShape(trial.shape)
    return Architecture(trial.shape, trial.layers)


def _class_names(program: Program, architecture: Architecture) -> tuple[str, ...]:
    for name, value in program.scope.names.items():
        if name.lower() in CLASS_LISTS and isinstance(value, list | tuple | dict):
            names = [value.get(n) for n in range(len(value))] if isinstance(value, dict) else value
            are_names = all(
                isinstance(each, str) and each.isprintable() and each.strip() for each in names
            )
            if are_names and len(set(names)) == len(names) == architecture.class_count:
                return tuple(map(str, names))
    return ()
