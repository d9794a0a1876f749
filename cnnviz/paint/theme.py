"""Colours and fonts, for the window and for exports alike."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache

from PySide6.QtGui import QColor, QFont, QFontDatabase

from cnnviz.files.storage.places import asset
from cnnviz.paint.per_thread import cached_per_thread


@dataclass(frozen=True, eq=False)
class Theme:
    name: str
    window: str
    panel: str
    text: str
    muted: str
    border: str
    # Empty bars, and cells that are not yet worked out.
    soft: str
    # The colour of zero on every scale.
    neutral: str
    forward: str
    loss: str
    backward: str
    update: str
    amber: str
    error: str
    # Each scale's colours from its negative end to its positive end, without the neutral middle.
    value_ends: tuple[str, ...]
    weight_ends: tuple[str, ...]
    gradient_ends: tuple[str, ...]

    def of_phase(self, phase: str) -> str:
        return str(getattr(self, phase))

    def of_quantity(self, quantity: str, negative: bool = False) -> str:
        """For writing a number or a symbol."""
        if negative and quantity != "plain":
            return str(getattr(self, f"{quantity}_ends")[0])
        colours = {"value": self.forward, "weight": self.update, "gradient": self.backward}
        return colours.get(quantity, self.text)

    def tint(self, colour: str, strength: float) -> str:
        """The colour, faded toward the panel."""
        return _mixed(colour, self.panel, strength)


@lru_cache(maxsize=512)
def _mixed(colour: str, other: str, strength: float) -> str:
    ink, ground = QColor(colour), QColor(other)
    pairs = (ink.red(), ground.red()), (ink.green(), ground.green()), (ink.blue(), ground.blue())
    return QColor(*(round(b + (a - b) * strength) for a, b in pairs)).name()


# Warm is negative and cool is positive on every scale, also to colour-blind eyes. The light ones
# follow Cynthia Brewer's RdBu, BrBG and PuOr, with a teal that is blue enough not to look grey.
LIGHT = Theme(
    name="light",
    window="#f1f3f6",
    panel="#ffffff",
    text="#1b2230",
    muted="#566074",
    border="#d9dee6",
    soft="#eceff4",
    neutral="#ffffff",
    forward="#2166ac",
    loss="#b85f00",
    backward="#6a35a8",
    update="#00717f",
    amber="#e07b00",
    error="#b2182b",
    value_ends=("#7a0c14", "#cb4335", "#f7b799", "#a3cbe8", "#2f74b8", "#08306b"),
    weight_ends=("#5a3806", "#a87722", "#e6d09a", "#94d8e8", "#0f8aa3", "#00475c"),
    gradient_ends=("#8a3400", "#e0700f", "#fdcb8f", "#c6bbee", "#7a55c4", "#38137a"),
)
DARK = Theme(
    name="dark",
    window="#12151b",
    panel="#1c212b",
    text="#e8ecf3",
    muted="#a3adbf",
    border="#39414f",
    soft="#2d3441",
    neutral="#242932",
    forward="#6fb1f2",
    loss="#f5a742",
    backward="#c3a3f7",
    update="#4fcbdb",
    amber="#ffab2e",
    error="#ff8a8a",
    value_ends=("#ffb09c", "#ee6650", "#86382f", "#27568c", "#4f9fee", "#b0dcff"),
    weight_ends=("#f5dc9a", "#c99f45", "#6e5526", "#16607a", "#2fb2d1", "#9aeeff"),
    gradient_ends=("#ffcd8a", "#f08a24", "#80481c", "#524296", "#9a80ee", "#d9ccff"),
)
THEMES = {"light": LIGHT, "dark": DARK}

SANS, MONO = "Inter", "DejaVu Sans Mono"


@cache
def load_fonts() -> None:
    """The fonts are bundled: without system fonts, text would be empty boxes."""
    for path in sorted(asset("fonts").glob("*.?tf")):
        QFontDatabase.addApplicationFont(str(path))


@cached_per_thread
def font(size: int = 13, bold: bool = False, mono: bool = False) -> QFont:
    load_fonts()
    chosen = QFont([MONO] if mono else [SANS, MONO])
    chosen.setPixelSize(size)
    chosen.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    # Unhinted text has the same width at every scale, so a layout holds in any export.
    chosen.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    chosen.setStyleStrategy(QFont.StyleStrategy.NoSubpixelAntialias)
    # Beside digits, Inter would swap + − × = for raised forms that a PDF cannot copy or read aloud.
    with suppress(TypeError):  # PySide6 6.8.0, the last for older ARM Linux, cannot make a tag.
        chosen.setFeature(QFont.Tag("calt"), 0)
    return chosen
