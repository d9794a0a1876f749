"""Moving pictures into their lanes, changed at random if asked, and results out of them."""

import math
from typing import NamedTuple

import numpy as np

from cnnviz.core.kernels.tuned.chance import either_way
from cnnviz.core.kernels.tuned.native import Grid, Pointer, line, moved, tuned
from cnnviz.core.kernels.tuned.vectors import if_above, load, splat, store


class Changes(NamedTuple):
    """The most that augmentation may do. See training.settings.Augmentation."""

    shift: float
    turn: float
    zoom: float
    slant: float
    warp: float
    contrast: float
    mirror: float


@tuned
def place(out: Grid, lane: int, picture: Pointer) -> None:
    for channel in range(out.height):
        target, source = moved(line(out, channel), lane), moved(picture, channel * out.width)
        for cell in range(out.width):
            target[out.columns[cell]] = source[cell]


@tuned
def _waves(spare: Pointer, count: int, height: float, key: int, draw: int) -> None:
    """A sine wave of random length and phase along one side of the picture."""
    angle = (5 + 3 * either_way(key, draw)) / count
    phase = math.pi * either_way(key, draw + 1)
    now, before, twice_cosine = math.sin(phase), math.sin(phase - angle), 2 * math.cos(angle)
    height *= either_way(key, draw + 2)
    for cell in range(count):
        spare[cell] = height * now
        now, before = twice_cosine * now - before, now


@tuned
def place_changed(
    out: Grid, lane: int, picture: Pointer, width: int, most: Changes, key: int, spare: Pointer
) -> None:
    """Each pixel is read from where a random movement takes it, between the four nearest.

    `spare` has room for two numbers a row and two a column.
    """
    height = out.width // width
    angle = math.radians(most.turn) * either_way(key, 0)
    sine, cosine, slant = math.sin(angle), math.cos(angle), most.slant * either_way(key, 1)
    wide, tall = 1 + most.zoom * either_way(key, 2), 1 + most.zoom * either_way(key, 3)
    if most.mirror and either_way(key, 4) > 0:
        wide = -wide
    middle_x, middle_y = (width - 1) / 2, (height - 1) / 2
    shift_x = middle_x + most.shift * width * either_way(key, 5)
    shift_y = middle_y + most.shift * height * either_way(key, 6)
    gain = np.float32(1 + most.contrast * either_way(key, 7))

    # The place to read from is a part that depends on the column plus one for the row.
    column_x, column_y = spare, moved(spare, width)
    row_x, row_y = moved(spare, 2 * width), moved(spare, 2 * width + height)
    _waves(column_x, width, most.warp * width, key, 10)
    _waves(column_y, width, most.warp * height, key, 20)
    _waves(row_x, height, most.warp * width, key, 30)
    _waves(row_y, height, most.warp * height, key, 40)
    for column in range(width):
        column_x[column] += (column - middle_x) * wide * cosine
        column_y[column] += (column - middle_x) * wide * sine
    for row in range(height):
        row_x[row] += shift_x + (row - middle_y) * tall * (slant * cosine - sine)
        row_y[row] += shift_y + (row - middle_y) * tall * (slant * sine + cosine)

    zero, last_x, last_y = np.float32(0), np.float32(width - 1), np.float32(height - 1)
    for channel in range(out.height):
        target, source = moved(line(out, channel), lane), moved(picture, channel * out.width)
        for row in range(height):
            for column in range(width):
                x = min(max(column_x[column] + row_x[row], zero), last_x)
                y = min(max(column_y[column] + row_y[row], zero), last_y)
                left, top = int(x), int(y)
                across, down = x - np.float32(left), y - np.float32(top)
                right = min(left + 1, width - 1)
                upper = moved(source, top * width)
                lower = moved(source, min(top + 1, height - 1) * width)
                above = _between(np.float32(upper[left]), np.float32(upper[right]), across)
                below = _between(np.float32(lower[left]), np.float32(lower[right]), across)
                value = min(_between(above, below, down) * gain, np.float32(255))
                target[out.columns[row * width + column]] = value


@tuned
def _between(start: np.float32, end: np.float32, share: np.float32) -> np.float32:
    return start + (end - start) * share


@tuned
def rescale(maps: Grid, scales: Grid) -> None:
    """A row of scales is a channel's factor and offset."""
    for channel in range(maps.height):
        cells = line(maps, channel)
        factor, offset = splat(line(scales, channel)[0]), splat(line(scales, channel)[1])
        for cell in range(maps.width):
            store(cells, maps.columns[cell], load(cells, maps.columns[cell]) * factor + offset)


@tuned
def record(maps: Grid, lane: int, results: Pointer) -> None:
    for channel in range(maps.height):
        source = moved(line(maps, channel), lane)
        for cell in range(maps.width):
            results[channel * maps.width + cell] = source[maps.columns[cell]]


@tuned
def peaks(out: Grid, maps: Grid) -> None:
    """Each channel's largest value, or 0 if none is positive."""
    for channel in range(maps.height):
        source, largest = line(maps, channel), splat(0)
        for cell in range(maps.width):
            value = load(source, maps.columns[cell])
            largest = if_above(value, largest, value, largest)
        store(line(out, channel), 0, largest)
