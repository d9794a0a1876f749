"""How a network wants its pictures."""

import msgspec


class Preparation(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A picture is resized to brightness 0 … 1, then becomes (brightness − mean) / std."""

    # Find the ink, make it 1 on a ground of 0, crop and centre it. For digits and symbols.
    tidy: bool = False
    # Use 1 − brightness; after tidying, that is dark ink on a light ground.
    invert: bool = False
    # One number, or one for each channel.
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
