"""Parts of an image or a stack that are read only when, and where, they are needed."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .lazy import is_dask, readable


@dataclass(frozen=True, eq=False)
class Piece:
    """``whole[index]``, or all of ``whole``: an array of any kind, or the path of an image file."""

    whole: Any
    index: Any = None

    def lazy(self) -> Any:
        """Return the piece, unread if its kind of array allows that."""
        if isinstance(self.whole, str | os.PathLike):
            from skimage.io import imread

            return np.squeeze(imread(Path(self.whole).expanduser()))  # one plane is often saved as a stack
        return self.whole if self.index is None else self.whole[self.index]

    def read(self) -> Any:
        """Return the pixels, in memory."""
        part = self.lazy()
        return np.asanyarray(readable(part)[...] if is_dask(part) else part)


def chunk_shape(array: Any) -> tuple[int, ...] | None:
    """Return the shape of the largest block in which an array is stored, if it has blocks."""
    chunks = getattr(array, "chunks", None)
    return tuple(int(np.max(sizes)) for sizes in chunks) if chunks else None
