"""Parts of an image or a stack that are read only when, and where, they are needed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..files import LARGEST_READ, ImageFile, is_path, open_image
from .lazy import is_dask, readable


@dataclass(frozen=True, eq=False)
class Piece:
    """``whole[index]``, or all of ``whole``: an array of any kind, or the path of an image file."""

    whole: Any
    index: Any = None

    def lazy(self) -> Any:
        """Return the piece, unread if its kind of array allows that."""
        whole = open_image(self.whole) if is_path(self.whole) else self.whole
        return whole if self.index is None else whole[self.index]

    def read(self) -> Any:
        """Return the pixels, in memory. Only an image file that is big stays lazy."""
        part = self.lazy()
        if isinstance(part, ImageFile):
            small = part.levels[0].nbytes <= LARGEST_READ
            return replace(part, levels=[Piece(part.levels[0]).read()]) if small else part
        return np.asanyarray(readable(part)[...] if is_dask(part) else part)


def sliceable(array: Any) -> Any:
    """Return an array that can be sliced and transposed without being read: NumPy's or Dask's."""
    array = array.levels[0] if isinstance(array, ImageFile) else array
    array = array.data if hasattr(array, "coords") and is_dask(array) else array
    if isinstance(array, np.ndarray) or is_dask(array):
        return array
    import dask.array as da

    return da.from_array(array, chunk_shape(array) or "auto", name=False, meta=np.empty(0, array.dtype))


def chunk_shape(array: Any) -> tuple[int, ...] | None:
    """Return the shape of the largest block in which an array is stored, if it has blocks."""
    chunks = getattr(array, "chunks", None)
    return tuple(int(np.max(sizes)) for sizes in chunks) if chunks else None
