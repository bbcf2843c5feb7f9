"""A stack redrawn so that a tracked object holds still."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import numpy as np

from ..execution import Series
from ..image import Box, Piece
from ..model import Array
from ..results import Interpolator, Match, antialiasing, draw_mapped, plane_axes

_CHUNK = 2048  # pixels a side: a view of a big frame computes only what it shows
_SPLINE_REACH = 12  # pixels read round a chunk, so that chunks meet without a seam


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
        What was tracked, or another channel or the labels of it.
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

    series = Series("stack", stack)
    by_frame = {found.frame: found for found in reversed(matches) if found.frame is not None}
    if not by_frame:
        raise ValueError("matches has no match with a frame. Pass a result of track that is not empty.")
    if max(by_frame) >= len(series):
        raise ValueError(
            f"matches reach frame {max(by_frame)}, but stack has {len(series)} frames. Pass the one tracked."
        )
    still = by_frame[min(by_frame, key=lambda frame: abs(frame - (reference or 0)))]
    like = series.stand_in() if series.is_stack else series.image(still.frame or 0)
    shape = tuple(like.shape)
    axes = plane_axes("A frame of stack", shape, still.image_shape, channel_axis, still.channel_axis)
    back = np.linalg.inv(still.homography)
    maps = {frame: found.homography @ back for frame, found in by_frame.items()}
    empty = Interpolator(np.zeros((0, 0, 1), like.dtype), order)
    chunks = (1, *(_CHUNK if axis in axes else -1 for axis in range(len(shape))))
    return da.map_blocks(
        _Steadied(series, maps, axes, order, empty).chunk,
        chunks=da.core.normalize_chunks(chunks, (len(series), *shape)),
        meta=np.empty((0,) * len(chunks), empty.dtype),
        dtype=empty.dtype,
        name=f"stabilized-{uuid4().hex}",
    )


@dataclass(frozen=True, eq=False)
class _Steadied:
    """``maps`` take the reference frame's pixels to each frame's, whose rows and columns are ``axes``."""

    series: Series
    maps: dict[int, Array]
    axes: tuple[int, int]
    order: int
    empty: Interpolator

    def __dask_tokenize__(self) -> str:
        return uuid4().hex  # or Dask would hash the whole stack

    def chunk(self, block_info: Any = None) -> Array:
        (frame, _), *spans = block_info[None]["array-location"]
        out = np.full(block_info[None]["chunk-shape"], self.empty.blank, self.empty.dtype)
        if frame not in self.maps:
            return out
        matrix, image, axes = self.maps[frame], self.series.image(frame), self.axes

        def moved(points: Array) -> Array:
            points = matrix[:, :2] @ points + matrix[:, 2:]
            return points[:2] / np.where(points[2] > 0, points[2], np.nan)

        rows, cols = (np.arange(*spans[axis], dtype=float) for axis in axes)
        corners = moved(np.array([rows[[0, 0, -1, -1]], cols[[0, -1, 0, -1]]]))
        blur, shape = (
            antialiasing(matrix[:2, :2] / matrix[2, 2]),
            (image.shape[axes[0]], image.shape[axes[1]]),
        )
        box = Box(0, 0, *shape)
        if np.isfinite(corners).all():
            box = Box.around(corners.min(1), corners.max(1), _SPLINE_REACH + 3 * max(blur), shape)
        index = [slice(None)] * len(image.shape)
        index[axes[0]], index[axes[1]] = np.s_[box.top : box.bottom, box.left : box.right]
        region = Piece(image, tuple(index)).read()
        picture = Interpolator(np.atleast_3d(np.moveaxis(np.asarray(region), axes, (0, 1))), self.order, blur)
        canvas = np.atleast_3d(np.moveaxis(out[0], axes, (0, 1)))
        draw_mapped(
            canvas, picture, rows, cols, lambda points: moved(points) - [[box.top], [box.left]], False
        )
        return out
