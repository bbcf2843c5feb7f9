"""Type aliases shared by the whole package."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Pair = tuple[float, float]
"""Always (row, col), or (low, high) for a range."""
