"""Which poses describe the same object, judged by how much their warped masks overlap."""

from __future__ import annotations

from collections import defaultdict
from itertools import product

import numpy as np

from ..model.motion import principal_scales
from ..model.types import Array
from .figure import footprint
from .prepared import Prepared

_POINTS = 127  # on which overlap is counted
_SHARED = 0.15  # more overlap is allowed with all neighbors together than with any one


def claim(prepared: Prepared, candidates: Array, max_overlap: float) -> Array:
    """Give each candidate, best first, to the earlier survivor that covers it, or else to itself."""
    plane, mask = prepared.part(footprint)
    offsets = plane.coordinates()[:, mask.ravel()] - prepared.geometry.middle[:, None]
    linear, centers = candidates["linear"], candidates["center"]
    radii = principal_scales(linear)[0] * (np.hypot(*offsets).max() + max(plane.step))
    points = (
        linear @ offsets[:, np.linspace(0, offsets.shape[1] - 1, _POINTS).astype(int)] + centers[:, :, None]
    )
    areas = np.abs(np.linalg.det(linear))
    # From image points to the cells of the mask, which is given an empty border.
    mask, to_cells = np.pad(mask, 1), np.linalg.inv(linear) / np.array(plane.step)[:, None]
    shifts = ((prepared.geometry.middle - plane.origin) / plane.step + 1.5)[:, None] - to_cells @ centers[
        :, :, None
    ]
    last = np.array(mask.shape)[:, None] - 1

    owners, size = np.arange(len(candidates)), 2 * radii.max(initial=1)
    survivors: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for index, (row, col) in enumerate((centers // size).astype(int).tolist()):
        if near := survivors.get((row, col)):
            cells = np.minimum(np.maximum(to_cells[near] @ points[index] + shifts[near], 0), last).astype(int)
            hidden = mask[cells[:, 0], cells[:, 1]]
            shares = np.minimum(hidden.sum(1) / _POINTS * np.maximum(areas[index] / areas[near], 1), 1)
            if shares.max() > max_overlap or hidden.any(0).sum() > (max_overlap + _SHARED) * _POINTS:
                owners[index] = near[shares.argmax()]
                continue
        for cell in product((row - 1, row, row + 1), (col - 1, col, col + 1)):
            survivors[cell].append(index)
    return owners
