"""Whose a name is: PyTorch's, Keras's, or neither's."""

import ast
from collections import Counter

from cnnviz.files.interop.keras.layers import TRAINING_ONLY
from cnnviz.files.pasted.calls import FRAMEWORKS, Origin, Unknown
from cnnviz.files.pasted.tensors.settings import arguments_of

OTHERS = "Jittor Paddle MindSpore Flax Haiku Equinox MLX tinygrad Chainer MXNet OneFlow MegEngine"
OTHER_FRAMEWORKS = {name.lower(): name for name in OTHERS.split()}
# Words that only one framework's code has.
TELLING = {
    **dict.fromkeys(
        ("keras", "tf", "tensorflow", "Conv2D", "Dense", "Input", "Activation"), "keras"
    ),
    **dict.fromkeys(("torch", "nn", "F", "Conv2d", "Linear", "Module"), "torch"),
}
CONTAINERS = ("Sequential", "ModuleList", "ModuleDict")
# In torch.nn and keras.layers, but no layers.
NO_LAYERS = (
    *("Loss", "Parameter", "ParameterList", "ParameterDict", "Buffer", "Parallel", "Module"),
    *("Layer", "InputSpec"),
)


class Imports:
    """What a paste as a whole says about the names that it does not import."""

    def __init__(self, tree: ast.Module) -> None:
        votes: Counter[str] = Counter()
        packages, starred = set(), set()
        for node in ast.walk(tree):
            match node:
                case ast.Import(aliases):
                    packages |= {alias.name.partition(".")[0] for alias in aliases}
                case ast.ImportFrom(module, [first, *_]):
                    packages.add(package := (module or "").partition(".")[0])
                    starred |= {package} if first.name == "*" else set()
                case ast.Name(word) | ast.Attribute(_, word) if word in TELLING:
                    votes[TELLING[word]] += 1
        imported = {FRAMEWORKS[name] for name in packages & FRAMEWORKS.keys()}
        others = sorted(packages & OTHER_FRAMEWORKS.keys())
        # The name of a framework that cnnviz does not read, if the code is written for one.
        self.other = OTHER_FRAMEWORKS[others[0]] if others else ""
        self.is_other = bool(self.other) and not imported
        likeliest = "torch" if votes["torch"] > votes["keras"] else "keras"
        self.framework = imported.pop() if len(imported) == 1 else likeliest
        # After `from my_layers import *` alone, a bare Dense is theirs.
        self._has_own_names = bool(starred) and not starred & FRAMEWORKS.keys()

    def framework_of(self, name: Unknown) -> str:
        *path, kind = name.text.split(".")
        if path[:1] == ["self"]:
            return ""
        if name.framework or name.origin is not Origin.UNSET or (self._has_own_names and not path):
            return name.framework
        having = [each for each in ("torch", "keras") if arguments_of(each, kind) is not None]
        if len(having) == 1:
            return having[0]
        is_usual = not path or path[-1] in ("ops", "activations", "backend", "functional")
        is_augmenting = kind in TRAINING_ONLY and self.framework == "keras"
        is_theirs = having or is_usual or is_augmenting or kind in (*CONTAINERS, "Model")
        return self.framework if is_theirs else ""


def makes_layer(name: Unknown, framework: str) -> bool:
    """Whether calling it makes a layer, be it one that cnnviz has or not."""
    *path, kind = name.text.split(".")
    if not framework or kind in CONTAINERS:
        return False
    is_augmenting = kind in TRAINING_ONLY and framework == "keras"
    if is_augmenting or arguments_of(framework, kind) is not None:
        return True
    in_library = ("nn" in path or "layers" in path) and not kind.endswith(NO_LAYERS)
    return kind[:1].isupper() and (in_library or kind.upper().endswith(("1D", "2D", "3D")))
