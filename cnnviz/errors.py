"""Faults that the user can mend. Their text is shown as it is, with no traceback."""


class UserError(ValueError):
    """One line in plain words that names the cause."""


class LayerError(UserError):
    """A layer cannot work on what it is given."""

    def __init__(self, layer: str, reason: str, fix: str) -> None:
        super().__init__(f"{layer}: {reason} {fix}")
        self.layer = layer
        self.reason = reason
        self.fix = fix


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""
