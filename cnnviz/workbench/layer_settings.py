"""A layer's settings as text to read and type. They come from its fields, whatever its kind."""

import re
from dataclasses import dataclass
from typing import Any

import msgspec.inspect as types
from msgspec.structs import fields

from cnnviz import limits
from cnnviz.core.arrays import shape_text
from cnnviz.core.layers import Layer
from cnnviz.errors import UserError
from cnnviz.story.numbers import parse_number

# A setting that is not listed is shown under its own name.
ABOUT = {
    "filters": "How many filters there are. Each makes one map of the output.",
    "units": "How many numbers come out. In the last dense layer: one for each class.",
    "size": "The window's side, or its height and width, such as 3 × 5.",
    "stride": "How many cells the window moves at each step.",
    "padding": "Cells added around the input: a number, same (keeps the size) or valid (none).",
    "dilation": "The distance between the window's cells. 1 leaves no gaps.",
    "bias": "Add one learned number for each filter or unit.",
    "rate": "The share of cells that are dropped in training, from 0 to below 1.",
    "ceil_mode": "Keep a last window that hangs over the edge.",
    "count_padding": "Count padding cells when dividing.",
    "leak": "What negative numbers are multiplied by.",
    "epsilon": "Added to the variance, so that nothing is divided by 0.",
    "momentum": "How far each batch moves the running mean and variance.",
    "scale": "Every number is multiplied by this.",
    "offset": "This is then added to every number.",
}
TITLES = {"ceil_mode": "Round up"}
# What a setting of None is called.
UNSET = "as size"


@dataclass(frozen=True)
class Setting:
    key: str
    # Which of bool, int, float, tuple and None it can be.
    takes: frozenset[type | None]
    words: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return TITLES.get(self.key, self.key.replace("_", " ").capitalize())

    @property
    def about(self) -> str:
        return ABOUT.get(self.key, self.title)

    def parse(self, text: str) -> Any:
        """The value that typed text means. Whether it suits the layer is the layer's to say."""
        typed = text.strip().strip("\"'()[]").lower()
        if typed in self.words:
            return typed
        if None in self.takes and typed in ("", UNSET, "none"):
            return None
        if float in self.takes:
            return parse_number(text)
        parts = re.split(r"\s*[×x*,;]\s*|\s+", typed.replace("−", "-"))
        if tuple not in self.takes and re.fullmatch(r"\d{1,3}([, ]\d{3})+", typed):
            parts = ["".join(parts)]
        if all(re.fullmatch(r"-?\d{1,9}", part) for part in parts):
            numbers = tuple(map(int, parts))
            if len(numbers) == 1:
                return numbers[0]
            if tuple in self.takes and len(numbers) <= 4:
                return numbers
        forms = ["a whole number", *["a pair such as 3 × 5"] * (tuple in self.takes), *self.words]
        raise UserError(f"{self.title} takes {', or '.join(forms)}.")

    def stepped(self, value: Any, steps: int) -> Any:
        """The value after pressing an arrow."""
        if float in self.takes:
            small = 0 < abs(value) < 0.05
            return float(f"{value * 2.0**steps if small else round(value + 0.05 * steps, 6):.6g}")
        if isinstance(value, tuple):
            return tuple(self.stepped(each, steps) for each in value)
        least = 0 if self.key == "padding" else 1
        return min(max(least, (value if isinstance(value, int) else least) + steps), limits.WEIGHTS)


def settings_of(layer: Layer) -> list[Setting]:
    plain: dict[type, type | None] = {
        types.BoolType: bool,
        types.IntType: int,
        types.FloatType: float,
        types.VarTupleType: tuple,
        types.NoneType: None,
    }
    settings = []
    for field in fields(layer):
        if field.name not in ("name", "inputs"):
            info = types.type_info(field.type)
            options = getattr(info, "types", [info])
            takes = frozenset(plain[type(each)] for each in options if type(each) in plain)
            words = tuple(word for each in options for word in getattr(each, "values", ()))
            settings.append(Setting(field.name, takes, words))
    return settings


def setting_text(value: Any) -> str:
    if isinstance(value, tuple):
        return shape_text(value, " × " if len(value) == 2 else ", ")
    # As tutorials write it: 1/255.
    if isinstance(value, float) and 1e-6 < value < 1 and len(str(value)) > 10:
        divisor = round(1 / value, 1)
        if 1 / divisor == value:
            return f"1/{divisor:.8g}"
    return UNSET if value is None else str(value)


def summary(layer: Layer) -> str:
    """Its kind and the settings that matter, such as: Convolution, 8 filters, 3 × 3, padding 1."""
    parts = [layer.title]
    for field in fields(layer):
        key, value = field.name, getattr(layer, field.name)
        words = TITLES.get(key, key).lower().replace("_", " ")
        if field.required:
            parts.append(f"{value:,} {words.removesuffix('s') if value == 1 else words}")
        elif key == "size":
            parts.append(setting_text((value, value) if isinstance(value, int) else value))
        elif key not in ("name", "inputs") and (value != field.default or key == "rate"):
            switch = words if value else f"no {words}"
            parts.append(switch if isinstance(value, bool) else f"{words} {setting_text(value)}")
    return ", ".join(parts)
