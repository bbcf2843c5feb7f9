"""A stack redrawn so that a tracked object holds still."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import numpy as np

from ..model import Array
from ..results import Interpolator, Match, Steadied

_CHUNK = 2048  # pixels a side: a view of a big frame computes only what it shows


def stabilize(
    stack: Any,
    matches: Sequence[Match],
    reference: int | None = None,
    *,
    order: int = 3,
    channel_axis: int | None = None,
) -> Any:
    """Return a lazy copy of a stack in which the object stays as it lies in one frame.

    The whole frame moves with the object's affine or perspective pose. A deformation is left in.

    Parameters
    ----------
    stack
        What was tracked, or another channel or the labels of it, as an array or a path.
    matches
        From `track`. Of several in one frame, the first counts.
    reference
        The frame that does not move, or the nearest to it that has a match. None takes the first.
    order
        3 is cubic and 1 linear. 0, for labels, keeps the values and their type.
    channel_axis
        Where one frame's channels are. By default, where those of the tracked stack were.

    Returns
    -------
    dask.array.Array
        Shaped like the stack. It is NaN (0 for labels) in frames without a match, and off the image.
    """
    import dask.array as da

    steadied = Steadied.of(stack, matches, reference, channel_axis)
    shape = tuple(steadied.like.shape)
    empty = Interpolator(np.zeros((0, 0, 1), steadied.like.dtype), order)
    chunks = (1, *(_CHUNK if axis in steadied.axes else -1 for axis in range(len(shape))))
    return da.map_blocks(
        _Chunks(steadied, empty).chunk,
        chunks=da.core.normalize_chunks(chunks, (len(steadied.series), *shape)),
        meta=np.empty((0,) * len(chunks), empty.dtype),
        dtype=empty.dtype,
        name=f"stabilized-{uuid4().hex}",
    )


@dataclass(frozen=True, eq=False)
class _Chunks:
    steadied: Steadied
    empty: Interpolator

    def __dask_tokenize__(self) -> str:
        return uuid4().hex  # or Dask would hash the whole stack

    def chunk(self, block_info: Any = None) -> Array:
        steadied, ((frame, _), *spans) = self.steadied, block_info[None]["array-location"]
        out = np.full(block_info[None]["chunk-shape"], self.empty.blank, self.empty.dtype)
        if frame in steadied.maps:
            rows, cols = (slice(*spans[axis]) for axis in steadied.axes)
            image = steadied.series.image(frame)
            moved = steadied.draw(frame, image, rows, cols, slice(None), self.empty.order)
            if moved is not None:
                np.atleast_3d(np.moveaxis(out[0], steadied.axes, (0, 1)))[:] = moved
        return out
