"""From a picture of any size to brightness of the size that is wanted.

Single pictures and whole data sets both come this way, so a network is shown what it learned on.
"""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from cnnviz.core.arrays import Array, Pair, Shape
from cnnviz.core.preparation import Preparation
from cnnviz.files.pictures import shrunk
from cnnviz.files.prepare.regions import WHOLE, Point, Region, centred_on, is_part, middle, spanning
from cnnviz.files.prepare.tidying.ink import find_writing
from cnnviz.files.prepare.tidying.lines import find_lines
from cnnviz.files.prepare.tidying.measures import border_colour, border_of, median
from cnnviz.files.prepare.tidying.pen import centred, is_tidy, thickened

BLACK, WHITE = 0, 255
# A picture is resized whole, and then cropped, up to so many times the area that is kept.
LARGEST_WHOLE = 4
# Sides that cnnviz chooses are multiples of this, so that they can be halved four times.
SIZE_STEP = 16
# Writing that would need a longer side than this is made smaller.
LONGEST_PAGE = 1536
RESIZE_NOTES = {"crop": "from the middle", "pad": "with margins", "stretch": "stretched"}


@dataclass(frozen=True, eq=False)
class Fitted:
    # Float32 from 0 to 1: (3, H, W) in RGB, or (1, H, W).
    levels: Array
    blank: bool
    # What was done, in a few words.
    notes: tuple[str, ...] = ()
    # Titles and pictures of what came between, each (H, W) from 0 to 1.
    stages: tuple[tuple[str, Array], ...] = ()
    # The part of the picture that it shows. One tidied symbol does not keep track of that.
    region: Region = WHOLE

    def as_bytes(self) -> Array:
        return np.asarray(np.rint(self.levels * 255), np.uint8)


def in_steps(side: float, step: int = SIZE_STEP) -> int:
    return step * max(1, round(side / step))


def fit_picture(
    image: Image.Image,
    shape: Shape,
    preparation: Preparation,
    invert: bool = False,
    step: int = 0,
    centre: Point | None = None,
) -> Fitted:
    """The picture is as `open_picture` gives it. `invert` overrules the guess at its polarity.

    With a step, a preparation that has a scale or a line height gives the size that the whole
    picture needs, in multiples of that step. Without, one that has a scale takes the part about
    the `centre`.
    """
    channels, height, width = shape
    image = flattened(image, contrasting=preparation.tidy or preparation.dark_ground)
    if preparation.tidy and preparation.line_height:
        return _lined(image, (height, width), preparation.line_height, invert, step)
    if preparation.tidy:
        return _tidied(image, (height, width), invert)
    mode = "RGB" if channels == 3 else "L"
    if image.mode != mode:
        image = image.convert(mode)
    notes = []
    guessed_negative = preparation.dark_ground and _has_light_ground(image)
    if guessed_negative != invert:
        image = ImageOps.invert(image)
        notes.append("inverted")
    resample = Image.Resampling[preparation.resample.upper()]
    if preparation.scale and step:
        width, height = (in_steps(side * preparation.scale, step) for side in image.size)
        image, region = image.resize((width, height), resample), WHOLE
    elif preparation.scale:
        image, region = _to_scale(image, width, height, preparation.scale, resample, centre)
        part = "a part" if centre else "the middle"
        notes += [f"{part}, at {preparation.scale:.0%}"] * is_part(region)
    elif image.size == (width, height) and preparation.crop_fraction == 1:
        region = WHOLE
    else:
        if image.width * height != image.height * width or preparation.crop_fraction < 1:
            notes.append(RESIZE_NOTES[preparation.resize])
        region = _region(image.size, width, height, preparation)
        image = _resized(image, width, height, preparation)
    levels = np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
    # One even grey says nothing. One even colour may be just what the network tells apart.
    blank = int(levels.max()) - int(levels.min()) <= 3
    return Fitted(levels / np.float32(255), blank, tuple(notes), region=region)


def flattened(image: Image.Image, contrasting: bool) -> Image.Image:
    """Put a transparent picture on white or, if asked, on a ground that its ink shows up on."""
    if image.mode not in ("LA", "RGBA"):
        return image
    mode = image.mode.removesuffix("A")
    alpha = image.getchannel("A")
    if alpha.getextrema() == (255, 255):
        return image.convert(mode)
    flat = Image.new(mode, image.size, (_ground_for(image, contrasting),) * len(mode))
    flat.paste(image, mask=alpha)
    return flat


def _ground_for(image: Image.Image, contrasting: bool) -> int:
    box = image.getchannel("A").getbbox()
    if box is None:
        return WHITE
    pixels = np.asarray(shrunk(image.crop(box), 256).convert("LA"))
    grey, alpha = pixels[..., 0], pixels[..., 1]
    shown = grey[alpha >= alpha.max() // 2]
    if not contrasting:
        # White on white would vanish.
        return BLACK if shown.min() > 240 else WHITE
    usual = int(np.median(shown))
    # A card with writing on it, such as a screenshot with round corners, is its own ground.
    if shown.size > 0.75 * grey.size and np.ptp(shown) > 40:
        return usual
    return BLACK if usual > 127 else WHITE


def _has_light_ground(image: Image.Image) -> bool:
    """Whether the border is lighter than the picture as a whole, and is not itself dark."""
    grey = np.asarray(image.resize((32, 32), Image.Resampling.BOX).convert("L"))
    border, mean = median(border_of(grey)), float(grey.mean())
    if abs(border - mean) <= 0.5:
        return border > 127
    return border > max(mean, 64)


def _lined(image: Image.Image, size: Pair, line_height: int, invert: bool, step: int) -> Fitted:
    lines = find_lines(image, invert)
    if lines is None:
        return Fitted(np.zeros((1, *size), np.float32), True, ("no ink found",))
    if step:
        needed = np.clip(lines.room(line_height), size, LONGEST_PAGE)
        size = step * math.ceil(needed[0] / step), step * math.ceil(needed[1] / step)
    levels, region = lines.fitted(size, line_height)
    stages = (("Cropped to the ink", lines.ink),)
    return Fitted(levels[None], False, ("cropped and centred",), stages, region)


def _tidied(image: Image.Image, size: Pair, invert: bool) -> Fitted:
    height, width = size
    unchanged = None
    if image.size == (width, height):
        grey = np.asarray(image if image.mode == "L" else image.convert("L"))
        inverted = (median(grey) > 127) != invert
        levels = (255 - grey if inverted else grey) / np.float32(255)
        unchanged = Fitted(levels[None], False, ("inverted" if inverted else "as it is",))
        if is_tidy(1 - levels if invert else levels):
            return unchanged
    writing = find_writing(image, invert)
    stages = [("Ground removed", writing.marks)]
    if writing.ink is not None:
        stages.append(("Cropped to the ink", writing.ink))
        thick = thickened(writing.ink)
        if thick is not writing.ink:
            stages.append(("Strokes thickened", thick))
        return Fitted(centred(thick, size)[None], False, ("cropped and centred",), tuple(stages))
    # A dot in a file of just the right size is a test pattern, not a speck.
    if unchanged is not None and np.ptp(unchanged.levels) > 0.9:
        return unchanged
    if _is_busy(image):
        grey = np.asarray(_padded(image.convert("L"), width, height, Image.Resampling.BILINEAR))
        levels = (255 - grey if invert else grey) / np.float32(255)
        return Fitted(levels[None], False, ("no handwriting found", "only shrunk"))
    return Fitted(np.zeros((1, height, width), np.float32), True, ("no ink found",), tuple(stages))


def _is_busy(image: Image.Image) -> bool:
    """A photo of a cat has no ink either, but it is not an empty page."""
    grey = np.asarray(image.resize((16, 16), Image.Resampling.BOX).convert("L"), np.float32)
    return bool((np.hypot(*np.gradient(grey)) > 9).mean() > 0.6)


def _to_scale(
    image: Image.Image,
    width: int,
    height: int,
    scale: float,
    resample: Image.Resampling,
    centre: Point | None,
) -> tuple[Image.Image, Region]:
    """As much as fits. One of about the right size is taken whole."""
    shares = np.divide((width, height), image.size) / scale
    across, down = np.where(abs(shares - 1) < 0.1, 1, shares).tolist()
    region = centred_on(middle(across, down), centre) if centre else middle(across, down)
    left, top, right, bottom = np.clip(region, 0, 1) * (image.size * 2)
    size = max(round(width / max(across, 1)), 1), max(round(height / max(down, 1)), 1)
    part = image.resize(size, resample, (left, top, right, bottom))
    return _on_margins(part, width, height), region


def _region(size: Pair, width: int, height: int, preparation: Preparation) -> Region:
    """What `_resized` shows of a picture of this width and height."""
    if preparation.resize == "stretch":
        return WHOLE
    scales = np.divide((width, height), size)
    if preparation.resize == "crop":
        return middle(*scales / scales.max() * preparation.crop_fraction)
    # The margins are whole pixels, and an odd one goes after the picture.
    inner = np.maximum(np.round(scales.min() * np.array(size)), 1)
    start = -(((width, height) - inner) // 2) / inner
    return spanning(start, (width, height) / inner)


def _resized(image: Image.Image, width: int, height: int, preparation: Preparation) -> Image.Image:
    resample = Image.Resampling[preparation.resample.upper()]
    if preparation.resize == "pad":
        return _padded(image, width, height, resample)
    if preparation.resize == "stretch":
        return image.resize((width, height), resample)
    whole = _scaled_size(image.size, (width, height), preparation.crop_fraction)
    # A published network's margin comes with torchvision's exact pixels. A data set has no margin,
    # and its pixels must never change, or its saved runs could not go on.
    if preparation.crop_fraction < 1 and math.prod(whole) <= LARGEST_WHOLE * width * height:
        left, top = round((whole[0] - width) / 2), round((whole[1] - height) / 2)
        return image.resize(whole, resample).crop((left, top, left + width, top + height))
    # Computing only the middle saves memory, but a few pixels may round the other way.
    box = crop_box(image.size, (width, height), preparation.crop_fraction)
    return image.resize((width, height), resample, box)


def crop_box(size: Pair, wanted: Pair, fraction: float) -> tuple[float, float, float, float]:
    """What torchvision's Resize and CenterCrop keep of a picture of this width and height."""
    whole = _scaled_size(size, wanted, fraction)
    left, right = _middle(size[0], whole[0], wanted[0])
    top, bottom = _middle(size[1], whole[1], wanted[1])
    return left, top, right, bottom


def _scaled_size(size: Pair, wanted: Pair, fraction: float) -> Pair:
    """Of the whole picture before it is cropped, rounded as torchvision's Resize does it."""
    scale = max(_floor(new / fraction) / old for old, new in zip(size, wanted, strict=True))
    return _floor(size[0] * scale), _floor(size[1] * scale)


def _padded(image: Image.Image, width: int, height: int, resample: Image.Resampling) -> Image.Image:
    scale = min(width / image.width, height / image.height)
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    return _on_margins(image.resize(size, resample), width, height)


def _on_margins(small: Image.Image, width: int, height: int) -> Image.Image:
    padded = Image.new(small.mode, (width, height), border_colour(small))
    padded.paste(small, ((width - small.width) // 2, (height - small.height) // 2))
    return padded


def _middle(side: int, scaled: int, wanted: int) -> tuple[float, float]:
    """Where the middle `wanted` pixels of a scaled side begin and end, before the scaling."""
    start = round((scaled - wanted) / 2)
    return start * side / scaled, (start + wanted) * side / scaled


def _floor(number: float) -> int:
    """255.99999999 is 256 with a rounding error."""
    return math.floor(number + 1e-6)
