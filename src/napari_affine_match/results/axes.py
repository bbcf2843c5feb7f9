"""Which axes of an array are the rows and columns that a match knows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..files import ImageFile, is_path, open_image
from ..image import stored_levels
from ..model import Array


def plane_axes(
    name: str, sizes: tuple[int, ...], shape: tuple[int, int], given: int | None, remembered: int | None
) -> tuple[int, int]:
    """Return the axes of an array that are its rows and columns, which have the sizes ``shape``.

    A channel axis, the given one or else the remembered one, is one of the array's last three.
    """
    count, channel_axis = len(sizes), remembered if given is None else given
    readings = [(axis, axis + 1) for axis in range(count - 1)]
    if channel_axis is not None and count > 2:
        rows, cols = (count - 3 + axis for axis in range(3) if axis != channel_axis % 3)
        if given is not None or (sizes[rows], sizes[cols]) == tuple(shape):
            readings = [(rows, cols)]
    readings = [(rows, cols) for rows, cols in readings if (sizes[rows], sizes[cols]) == tuple(shape)]
    if not readings:
        raise ValueError(f"{name} has shape {sizes}, but must have the rows and columns {tuple(shape)}.")
    if len(readings) > 1:
        raise ValueError(
            f"{name} has shape {sizes}, so more than one pair of axes could be its rows and columns. "
            "Set channel_axis to the axis that is neither."
        )
    return readings[0]


def read_planes(
    name: str, array: Any, shape: tuple[int, int], box: tuple[slice, slice], *axes: int | None
) -> tuple[Array, Any]:
    """Read a box of an array as (rows, cols, planes). Also return what puts a result's axes back."""
    array = open_image(array) if is_path(array) else stored_levels(array)[0]
    if isinstance(array, ImageFile) and "C" in array.axes:
        axes = (2, None)
    array = array if hasattr(array, "dtype") else np.asarray(array)
    plane = plane_axes(name, tuple(array.shape), shape, *axes)
    index = [slice(None)] * len(array.shape)
    index[plane[0]], index[plane[1]] = box
    region = np.asanyarray(array[tuple(index)])
    if region.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {region.dtype}, but must hold real numbers.")
    if np.ma.is_masked(region):
        region = np.where(np.ma.getmaskarray(region), np.nan, region)
    region = np.moveaxis(np.asarray(region), plane, (0, 1))
    others = region.shape[2:]

    def restore(canvas: Array) -> Array:
        return np.moveaxis(canvas.reshape(*canvas.shape[:2], *others), (0, 1), plane)

    return region.reshape(*region.shape[:2], math.prod(others)), restore
