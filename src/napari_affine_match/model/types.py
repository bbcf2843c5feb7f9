"""Types shared by the whole package."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pair = tuple[float, float]
"""Always (row, col), or (low, high) for a range."""
Progress = Callable[[float], None]
"""Called with the fraction done. Raising from it cancels the work."""
Tick = Callable[[], None]
"""Called between steps, so that raising from it cancels the work."""


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type in which to compute with pixels: float32 if it holds them, or else float64."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)
