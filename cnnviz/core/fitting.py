"""Making an architecture suit the data that it is to be trained on."""

from msgspec.structs import replace

from cnnviz.core.architecture import Architecture
from cnnviz.core.arrays import Shape, shape_text
from cnnviz.errors import UserError

# The settings that say how many channels or numbers a layer gives.
WIDTHS = ("units", "filters")


def fit_to_data(architecture: Architecture, input_shape: Shape, class_count: int) -> Architecture:
    """The same layers on this input, with the last dense or convolution giving a score a class."""
    layers = list(architecture.layers)
    for place, layer in reversed(list(enumerate(layers))):
        if widths := {width: class_count for width in WIDTHS if hasattr(layer, width)}:
            layers[place] = replace(layer, **widths)
            break
    try:
        fitted = Architecture(input_shape, layers)
    except UserError as error:
        raise UserError(
            f"This network cannot work on pictures of {shape_text(input_shape)} in "
            f"{class_count} classes. {error}"
        ) from error
    if fitted.class_count != class_count:
        raise UserError(
            f"This network ends in {shape_text(fitted.last.shape)} numbers, not in one score for "
            f"each of the {class_count} classes. End it with a flatten layer and a dense layer."
        )
    return fitted
