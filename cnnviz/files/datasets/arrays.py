"""Data sets that come as arrays."""

from cnnviz import limits
from cnnviz.errors import UserError


def check_size(size: int) -> None:
    if size > limits.DATA_SET_BYTES:
        raise UserError(
            f"it holds {size / 1024**3:,.1f} GiB of data; "
            f"the limit is {limits.DATA_SET_BYTES // 1024**3} GiB."
        )
