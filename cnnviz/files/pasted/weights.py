"""Giving a state dict's weights to the layers of the code that was trained."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Array, Params, frozen, shape_text
from cnnviz.core.layers import BatchNorm
from cnnviz.errors import UserError
from cnnviz.files.interop.spelling import without_rank
from cnnviz.files.interop.torch.layers import torch_params, torch_shapes
from cnnviz.files.pasted.calls import Call, Keywords, Numbers
from cnnviz.files.pasted.library.arrays import MOST_NUMBERS
from cnnviz.files.pasted.library.harmless import WRAPPED
from cnnviz.files.pasted.library.parts import named_modules
from cnnviz.files.pasted.python.snapshots import SavedValues
from cnnviz.files.pasted.tensors.layout import AxisOrder
from cnnviz.files.pasted.tensors.settings import by_name
from cnnviz.files.pasted.trials import Trial
from cnnviz.files.pasted.values import Instance, Model, base_of, is_known
from cnnviz.files.state_dict import StateDict

MOST_NAMED = 20
# The settings that a layer's weights show, by the axes of those.
SHOWN_SETTINGS = {
    "Linear": ("out_features", "in_features"),
    "Conv": ("out_channels",),
    "Embedding": ("num_embeddings", "embedding_dim"),
}


class Pairing:
    """Which entries of a state dict belong to which of a model's layers."""

    def __init__(self, model: Model, stored: StateDict) -> None:
        self.modules = {_unwrapped(path): part for path, part in named_modules(model).items()}
        # Each layer's entries, and its name in the state dict.
        self.entries: dict[Call, StateDict] = {}
        self.paths: dict[Call, str] = {}
        self.buffers: list[tuple[Numbers, str]] = []
        # Those that belong to nothing in the code.
        self.strays: list[str] = []
        self.stored = stored
        for path, part in self.modules.items():
            if isinstance(layer := base_of(part), Call):
                self.paths.setdefault(layer, path)
        for key, tensor in stored.items():
            path, _, name = _unwrapped(key).rpartition(".")
            part = self.modules.get(path)
            own = part.attributes.get(name) if isinstance(part, Instance) else None
            layer = base_of(part)
            if isinstance(own, Numbers):
                self.buffers.append((own, key))
            elif isinstance(layer, Call):
                self.entries.setdefault(layer, {})[name] = tensor
            elif own is None and not _is_in_opaque_part(self.modules, _unwrapped(key)):
                self.strays.append(key)

    @contextmanager
    def filled_in(self) -> Iterator[None]:
        """The weights give what the code cannot, such as len(classes), and its buffers' numbers."""
        before = SavedValues([layer.keywords for layer in self.entries])
        for layer, entries in self.entries.items():
            kind = without_rank(layer.kind.removeprefix("Lazy"))
            sides, given = entries["weight"].shape if "weight" in entries else (), by_name(layer)
            shown: Keywords = dict(zip(SHOWN_SETTINGS.get(kind, ()), sides, strict=False))
            if kind == "ConvTranspose" and len(sides) > 1 and given.get("groups", 1) == 1:
                shown["out_channels"] = sides[1]
            if kind.startswith("Conv") and len(sides) > 2:
                shown["kernel_size"] = sides[2:]
                if kind == "Conv" and given.get("groups", 1) == 1:
                    shown["in_channels"] = sides[1]
            for key, value in shown.items():
                if key not in given or not is_known(given[key]):
                    layer.keywords[key] = value
        for numbers, key in self.buffers:
            if np.prod(self.stored[key].shape) <= MOST_NUMBERS:
                numbers.values = self.stored[key].read().astype(float)
        yield
        before.undo()

    def misfits(self, trial: Trial) -> list[str]:
        found = []
        for step, layer in zip(trial.steps, trial.layers, strict=True):
            shapes = [trial.shapes[source] for source in step.sources]
            wanted = {} if layer.shares else torch_shapes(layer, shapes)
            path, entries = self.paths.get(step.call), self.entries.get(step.call, {})
            if isinstance(layer, BatchNorm) and by_name(step.call).get("affine") is False:
                wanted = {key: shape for key, shape in wanted.items() if key.startswith("running")}
            if wanted and path is None:
                reason = "is in no attribute or ModuleList, so PyTorch saves no weights for it"
                found.append(f"{step.call.kind} on line {step.call.line} {reason}")
            elif wanted:
                for key, shape in wanted.items():
                    if key not in entries:
                        found.append(f"{path}.{key} is missing".lstrip("."))
                    elif entries[key].shape != shape:
                        sides = (
                            f"{shape_text(entries[key].shape)}, but should be {shape_text(shape)}"
                        )
                        found.append(f"{path}.{key} is {sides}".lstrip("."))
                spare = entries.keys() - wanted.keys() - {"num_batches_tracked"}
                found += [f"{path}.{key} is not in the code" for key in sorted(spare)]
        weighted = {step.call for step in trial.steps if step.layer.param_axes}
        for call in {step.call for step in trial.steps} - weighted:
            found += [
                f"{self.paths[call]}.{key} is not in the code" for key in self.entries.get(call, ())
            ]
        return found + [f"{key} is not in the code" for key in self.strays]

    def params(self, trial: Trial, architecture: Architecture) -> dict[str, Params]:
        """For weights that fit."""
        params: dict[str, Params] = {}
        for step, node in zip(trial.steps, architecture, strict=True):
            if node.param_shapes and node.owner == node.name:
                path, entries = self.paths[step.call], self.entries[step.call]
                arrays = {key: entries[key].read() for key in node.param_shapes if key in entries}
                for key, values in arrays.items():
                    if not np.isfinite(values).all() or (key == "running_var" and values.min() < 0):
                        raise UserError(
                            f"{path}.{key} holds numbers that are not finite, or cannot be right."
                        )
                if step.gets.order:
                    arrays["weight"] = arrays["weight"][:, _places(step.gets).argsort()]
                made = torch_params(node.layer, node.input_shapes, arrays)
                params[node.name] = {
                    key: frozen(np.ascontiguousarray(values, np.float32))
                    for key, values in made.items()
                }
            elif node.param_shapes:
                params[node.name] = params[node.owner]
        return params


def listing(misfits: list[str]) -> str:
    printable = [each if each.isprintable() else repr(each) for each in misfits[:MOST_NAMED]]
    more = f"; and {len(misfits) - MOST_NAMED:,} more" if len(misfits) > MOST_NAMED else ""
    return f"{'; '.join(each[:200] for each in printable)}{more}."


def _unwrapped(key: str) -> str:
    """DataParallel and torch.compile put a name of their own before every other."""
    return ".".join(name for name in key.split(".") if name not in WRAPPED)


def _is_in_opaque_part(modules: dict[str, object], key: str) -> bool:
    """Such as a loss or a metric that the model keeps. If the output used it, that is a problem."""
    names = key.split(".")
    owners = ((modules.get(".".join(names[:n])), names[n]) for n in range(len(names)))
    return any(
        isinstance(owner, Instance)
        and isinstance(value := owner.attributes.get(name), Call)
        and not value.makes_layer
        for owner, name in owners
    )


def _places(row: AxisOrder) -> Array:
    """For each cell of a row that was flattened from permuted maps, its place in cnnviz's row."""
    assert row.order is not None
    sides, strides = row.order
    return np.asarray(np.tensordot(strides, np.indices(sides), 1).ravel())
