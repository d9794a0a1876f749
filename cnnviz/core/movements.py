"""Reading a picture or a mask through a movement, as augmentation and resizing do.

A movement is 2 × 3: it takes (x, y, 1) in the result to (x, y) in the original. Places are shares
of the sides, from 0 to 1, so one movement serves a picture, its mask and its boxes.
"""

import numpy as np

from cnnviz.core.arrays import Array, Shape, frozen
from cnnviz.core.jit import kernel

STILL = frozen(np.eye(2, 3))


def warped_picture(
    picture: Array, movement: Array, size: Shape, gains: Array | float = 1.0
) -> Array:
    """Bytes (C, H, W). What comes from outside the picture has the colour of its top row.

    Its brightness is multiplied by one gain, or by one for each channel.
    """
    result = np.empty((len(picture), *size), np.uint8)
    gains = np.full(len(picture), gains, np.float32)
    _warp_picture(frozen(picture.view()), frozen(movement.view()), gains, result)
    return result


def warped_mask(mask: Array, movement: Array, size: Shape, outside: int) -> Array:
    """Each pixel takes the class that lies under its middle."""
    result = np.full(size, outside, np.uint8)
    _warp_mask(frozen(mask.view()), frozen(movement.view()), result)
    return result


@kernel
def _warp_picture(picture: Array, movement: Array, gains: Array, result: Array) -> None:
    """Each pixel is blended from the four nearest.

    Training waits for this. So each row goes through three simple loops in 32 bits, of which the
    compiler can do the first and the last for many pixels at once.
    """
    channels, height, width = picture.shape
    _, rows, columns = result.shape
    planes, grounds = picture.reshape(channels, -1), picture[:, 0].sum(axis=1) / width
    # The top left of each pixel's four, how far it lies from that, and whether it is inside.
    places, inside = np.empty(columns, np.uint32), np.empty(columns, np.bool_)
    across, down = np.empty(columns, np.float32), np.empty(columns, np.float32)
    # Their four bytes, in one number.
    fours = np.empty(columns, np.uint32)
    beside, below = np.uint32(width > 1), np.uint32(width * (height > 1))
    zero, half, white = np.float32(0), np.float32(0.5), np.float32(255)
    last_x, last_y = np.float32(width - 1), np.float32(height - 1)
    last_left, last_top = np.int32(max(width - 2, 0)), np.int32(max(height - 2, 0))
    step_x, step_y = movement[0, 0] * width / columns, movement[1, 0] * height / columns
    for row in range(rows):
        first_x = (movement[0, 1] * (row + 0.5) / rows + movement[0, 2]) * width + (step_x - 1) / 2
        first_y = (movement[1, 1] * (row + 0.5) / rows + movement[1, 2]) * height + (step_y - 1) / 2
        for column in range(columns):
            x = np.float32(first_x) + np.float32(np.int32(column)) * np.float32(step_x)
            y = np.float32(first_y) + np.float32(np.int32(column)) * np.float32(step_y)
            inside[column] = (
                (x >= -half) & (x <= last_x + half) & (y >= -half) & (y <= last_y + half)
            )
            x, y = min(max(x, zero), last_x), min(max(y, zero), last_y)
            left, top = min(np.int32(x), last_left), min(np.int32(y), last_top)
            places[column] = top * np.int32(width) + left
            across[column], down[column] = x - np.float32(left), y - np.float32(top)
        for channel in range(channels):
            plane, ground, gain = planes[channel], np.float32(grounds[channel]), gains[channel]
            for column in range(columns):
                place, under = places[column], places[column] + below
                top_two = np.int64(plane[place]) | np.int64(plane[place + beside]) << 8
                bottom_two = np.int64(plane[under]) | np.int64(plane[under + beside]) << 8
                fours[column] = top_two | bottom_two << 16
            line = result[channel, row]
            for column in range(columns):
                four = fours[column]
                upper, lower = (
                    np.float32(np.int32(four & 255)),
                    np.float32(np.int32(four >> 16 & 255)),
                )
                upper += (np.float32(np.int32(four >> 8 & 255)) - upper) * across[column]
                lower += (np.float32(np.int32(four >> 24)) - lower) * across[column]
                level = upper + (lower - upper) * down[column] if inside[column] else ground
                line[column] = np.int32(min(level * gain + half, white))


@kernel
def _warp_mask(mask: Array, movement: Array, result: Array) -> None:
    (height, width), (rows, columns) = mask.shape, result.shape
    step_x, step_y = movement[0, 0] * width / columns, movement[1, 0] * height / columns
    for row in range(rows):
        first_x = (movement[0, 1] * (row + 0.5) / rows + movement[0, 2]) * width + step_x / 2
        first_y = (movement[1, 1] * (row + 0.5) / rows + movement[1, 2]) * height + step_y / 2
        for column in range(columns):
            x, y = first_x + column * step_x, first_y + column * step_y
            if 0 <= x < width and 0 <= y < height:
                result[row, column] = mask[int(y), int(x)]


def winners(scores: Array, size: Shape) -> Array:
    """A mask of this size: at each pixel, the class whose smoothly resized scores are highest."""
    mask = np.empty(size, np.min_scalar_type(len(scores) - 1))
    _fill_winners(frozen(scores.astype(np.float32, copy=False).view()), mask)
    return mask


@kernel
def _fill_winners(scores: Array, mask: Array) -> None:
    classes, height, width = scores.shape
    blended = np.empty((classes, width))
    for row in range(mask.shape[0]):
        y = max((row + 0.5) * height / mask.shape[0] - 0.5, 0.0)
        top, bottom, down = int(y), min(int(y) + 1, height - 1), y - int(y)
        for unit in range(classes):
            for column in range(width):
                above, below = scores[unit, top, column], scores[unit, bottom, column]
                blended[unit, column] = above + (below - above) * down
        for column in range(mask.shape[1]):
            x = max((column + 0.5) * width / mask.shape[1] - 0.5, 0.0)
            left, right, across = int(x), min(int(x) + 1, width - 1), x - int(x)
            winner, best = 0, -np.inf
            for unit in range(classes):
                score = blended[unit, left] * (1 - across) + blended[unit, right] * across
                if score > best:
                    winner, best = unit, score
            mask[row, column] = winner
