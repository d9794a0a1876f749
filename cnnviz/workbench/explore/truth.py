"""True boxes or a true mask, and the label that they give for the part that the network sees."""

from typing import NamedTuple

import numpy as np

from cnnviz.core.arrays import Array, Shape
from cnnviz.core.movements import warped_mask
from cnnviz.core.tasks.segmentation import IGNORED
from cnnviz.files.prepare.regions import Region, boxes_in_region, in_picture

# The crop and the turn of the picture, then the shifts, the turn and the scale of the input.
Pose = tuple[object, ...]
STILL: Pose = (None, 0, 0, 0, 0, 1)


class Truth(NamedTuple):
    # Rows of a class and a box, in shares of the picture's sides; or a mask of whole numbers.
    marks: Array
    # It holds only while the input lies as it did.
    pose: Pose = STILL

    @classmethod
    def of_boxes(cls, rows: Array, region: Region, pose: Pose) -> "Truth":
        """From the boxes in an input that shows this region."""
        return cls(np.column_stack([rows[:, 0], in_picture(rows[:, 1:], region)]), pose)

    def label_for(self, region: Region, output: Shape) -> Array:
        if self.marks.dtype.kind == "f":
            return boxes_in_region(self.marks, region)
        left, top, right, bottom = region
        movement = np.array([[right - left, 0, left], [0, bottom - top, top]], float)
        return warped_mask(self.marks, movement, output[1:], IGNORED)
