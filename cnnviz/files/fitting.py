"""From a picture of any size to brightness of the size that is wanted.

Single pictures and whole data sets both come this way, so a network is shown what it learned on.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from cnnviz.core.arrays import Array, Pair, Shape
from cnnviz.core.preparation import Preparation
from cnnviz.files.tidying.ink import find_writing
from cnnviz.files.tidying.paper import border_of
from cnnviz.files.tidying.pen import fitted, is_tidy, thickened


@dataclass(frozen=True, eq=False)
class Fitted:
    # Float32 from 0 to 1: (3, H, W) in RGB, or (1, H, W).
    levels: Array
    blank: bool
    # What was done, in a few words.
    notes: tuple[str, ...] = ()
    # Titles and pictures of what came between, each (H, W) from 0 to 1.
    stages: tuple[tuple[str, Array], ...] = ()

    def as_bytes(self) -> Array:
        return np.asarray(np.rint(self.levels * 255), np.uint8)


def fit_picture(
    image: Image.Image, shape: Shape, preparation: Preparation, invert: bool = False
) -> Fitted:
    """The picture is as `open_picture` gives it. `invert` overrules the guess at its polarity."""
    size = (shape[1], shape[2])
    inked = preparation.tidy or preparation.dark_ground
    image = flattened(image, contrasting=inked)
    if preparation.tidy:
        return _tidied(image, size, invert)
    image = _in_mode(image, "RGB" if shape[0] == 3 else "L")
    notes = []
    if invert != (preparation.dark_ground and has_light_ground(image)):
        image = ImageOps.invert(image)
        notes.append("inverted")
    if image.width * size[0] != image.height * size[1] or preparation.crop_fraction < 1:
        aspect = {"crop": "from the middle", "pad": "with margins", "stretch": "stretched"}
        notes.append(aspect[preparation.resize])
    levels = np.atleast_3d(np.asarray(_resized(image, size, preparation))).transpose(2, 0, 1)
    # One even grey says nothing. One even colour may be just what the network tells apart.
    blank = int(np.ptp(levels)) <= 3
    return Fitted(levels / np.float32(255), blank, tuple(notes))


def flattened(image: Image.Image, contrasting: bool = False) -> Image.Image:
    """Put a transparent picture on white or, if asked, on a ground that its ink shows up on."""
    if image.mode not in ("LA", "RGBA"):
        return image
    mode = image.mode[:-1]
    alpha = image.getchannel("A")
    if alpha.getextrema() == (255, 255):
        return image.convert(mode)
    flat = Image.new(mode, image.size, _ground_for(image, contrasting) * len(mode))
    flat.paste(image, mask=alpha)
    return flat


def has_light_ground(image: Image.Image) -> bool:
    """Whether the border is lighter than the picture as a whole."""
    grey = np.asarray(image.resize((32, 32), Image.Resampling.BOX).convert("L"))
    border = float(np.median(border_of(grey)))
    return bool(border > grey.mean() if abs(border - grey.mean()) > 0.5 else border > 127) and (
        border > 64
    )


def _ground_for(image: Image.Image, contrasting: bool) -> tuple[int]:
    box = image.getchannel("A").getbbox()
    if box is None:
        return (255,)
    content = image.crop(box)
    pixels = np.asarray(content.reduce(-(-max(content.size) // 256)).convert("LA"))
    grey, alpha = pixels[..., 0], pixels[..., 1]
    shown = grey[alpha >= alpha.max() // 2]
    usual = int(np.median(shown))
    if not contrasting:
        # White on white would vanish.
        return (0 if shown.min() > 240 else 255,)
    # A card with writing on it, such as a screenshot with round corners, is its own ground.
    if shown.size > 0.75 * grey.size and np.ptp(shown) > 40:
        return (usual,)
    return (0 if usual > 127 else 255,)


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)


def _tidied(image: Image.Image, size: Pair, invert: bool) -> Fitted:
    as_it_is = None
    if image.size == size[::-1]:
        grey = np.asarray(image.convert("L"))
        inverted = invert != bool(np.median(grey) > 127)
        as_it_is = (255 - grey if inverted else grey) / np.float32(255)
        unchanged = Fitted(as_it_is[None], False, ("inverted" if inverted else "as it is",))
        if is_tidy(1 - as_it_is if invert else as_it_is):
            return unchanged
    writing = find_writing(image, invert)
    if writing.ink is not None:
        thick = thickened(writing.ink)
        stages = [("Ground removed", writing.marks), ("Cropped to the ink", writing.ink)]
        if thick is not writing.ink:
            stages.append(("Strokes thickened", thick))
        return Fitted(fitted(thick, size)[None], False, ("cropped and centred",), tuple(stages))
    # A dot in a file of just the right size is a test pattern, not a speck.
    if as_it_is is not None and np.ptp(as_it_is) > 0.9:
        return unchanged
    if _is_busy(image):
        shrunk = np.asarray(_resized(image.convert("L"), size, Preparation(resize="pad")))
        levels = (~shrunk if invert else shrunk) / np.float32(255)
        return Fitted(levels[None], False, ("no handwriting found", "only shrunk"))
    nothing = np.zeros((1, *size), np.float32)
    return Fitted(nothing, True, ("no ink found",), (("Ground removed", writing.marks),))


def _is_busy(image: Image.Image) -> bool:
    """A photo of a cat has no ink either, but it is not an empty page."""
    glance = np.asarray(image.resize((16, 16), Image.Resampling.BOX).convert("L"), np.float32)
    return bool((np.hypot(*np.gradient(glance)) > 9).mean() > 0.6)


def _resized(image: Image.Image, size: Pair, preparation: Preparation) -> Image.Image:
    resample = Image.Resampling[preparation.resample.upper()]
    wanted, have = np.array(size[::-1]), np.array(image.size)
    if preparation.resize == "stretch":
        return image.resize(size[::-1], resample)
    if preparation.resize == "pad":
        inner = np.maximum(np.rint(have * (wanted / have).min()), 1).astype(int)
        small = image.resize(inner.tolist(), resample)
        ground = np.median(border_of(np.atleast_3d(np.asarray(small))), axis=0).astype(int)
        padded = Image.new(image.mode, size[::-1], tuple(ground.tolist()))
        padded.paste(small, tuple(((wanted - inner) // 2).tolist()))
        return padded
    # Rounded as torchvision's Resize and CenterCrop do it, but only the middle is computed.
    scale = (np.floor(wanted / preparation.crop_fraction + 1e-6) / have).max()
    whole = np.floor(have * scale + 1e-6)
    corner = np.rint((whole - wanted) / 2)
    box = np.concatenate([corner, corner + wanted]) * np.tile(have, 2) / np.tile(whole, 2)
    return image.resize(size[::-1], resample, tuple(box.tolist()))
