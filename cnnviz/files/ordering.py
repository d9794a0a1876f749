"""Names in the order that people expect."""

import re


def natural_order(name: str) -> tuple[str, str]:
    """An alphabetical sorting key that puts 2 before 10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name.casefold()), name
