"""The values that the code gets from libraries, which it does not define itself."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from cnnviz.core.arrays import Array

Keywords = dict[str, Any]
# The first names under which each framework is imported.
FRAMEWORKS = {"torch": "torch", "keras": "keras", "tensorflow": "keras", "tf_keras": "keras"}
# What code with no imports calls them.
USUAL_NAMES = {"tf": "keras", "layers": "keras", "K": "keras", "nn": "torch", "F": "torch"}


class Described:
    def __repr__(self) -> str:
        """For messages, which should not show an address in memory."""
        return f"<{type(self).__name__.lower()}>"


class Origin(Enum):
    # Only running the code would give it.
    COMPUTED = auto()
    # It is somewhere in a model, as model.layers[n] is for an unknown n.
    MODEL = auto()
    IMPORTED = auto()
    # A name that is used but never set, as in a few lines out of a longer program.
    UNSET = auto()


@dataclass(frozen=True)
class Unknown:
    """A name from a library, or a value that only running the code would give."""

    text: str
    origin: Origin = Origin.COMPUTED
    line: int = field(default=0, compare=False)

    def __repr__(self) -> str:
        return self.text

    @property
    def is_name(self) -> bool:
        return self.origin in (Origin.IMPORTED, Origin.UNSET)

    @property
    def last_name(self) -> str:
        """Conv2D for layers.Conv2D."""
        return self.text.rpartition(".")[2] if self.is_name else ""

    @property
    def framework(self) -> str:
        """Empty unless the name itself says."""
        *path, _ = self.text.split(".")
        if self.origin is Origin.IMPORTED:
            return FRAMEWORKS.get(self.text.partition(".")[0], "")
        known = FRAMEWORKS | USUAL_NAMES
        return next((known[name] for name in path if name in known), "") if self.is_name else ""

    @property
    def is_from_framework(self) -> bool:
        """A class or function such as F.relu, and not a switch such as torch.backends.….enabled."""
        places = ("nn", "F", "functional", "layers", "activations", "torch")
        return bool(self.framework) and self.text.split(".")[-2:][0] in places

    @property
    def is_framework_class(self) -> bool:
        return self.is_from_framework and self.last_name[:1].isupper()


# A batch's size, which differs from one pass to the next.
BATCH = Unknown("the batch's size")


@dataclass(eq=False)
class Call:
    """A call of something that the code does not define; perhaps one that makes a layer."""

    name: str
    args: list[Any]
    keywords: Keywords
    line: int
    # "torch" or "keras". Empty for what comes from anywhere else.
    framework: str = ""
    makes_layer: bool = False
    # After `b.weight = a.weight`, the layer whose weights this one has, by their names.
    tied: dict[str, "Call"] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"{self.name}(…)"

    @property
    def kind(self) -> str:
        """Conv2D for layers.Conv2D. Quoted code, which is no name, stays whole."""
        return self.name if self.name.endswith("`") else self.name.rpartition(".")[2]

    @property
    def given(self) -> list[Any]:
        return [*self.args, *self.keywords.values()]


@dataclass(frozen=True, repr=False)
class LayerWeights(Unknown):
    """Such as conv.weight."""

    layer: Call | None = None


@dataclass(eq=False, repr=False)
class Numbers(Described):
    """An array that does not come from the input. Where only its shape is known, it holds NaN."""

    values: Array
