"""How a network, a trace or a layer of it becomes a picture in Jupyter.

The engine cannot paint. The package's top level, which can, hands it a function that does.
"""

from collections.abc import Callable
from typing import ClassVar


class Pictured:
    png_of: ClassVar[Callable[[object], bytes | None]] = staticmethod(lambda _: None)

    def _repr_png_(self) -> bytes | None:
        return Pictured.png_of(self)
