"""Which poses describe the same object, judged by how much their warped masks overlap."""

from __future__ import annotations

import numpy as np

from ..model import Array, place_all, principal_scales
from .objectness import Figure

_POINTS = 127  # on which overlap is counted
_BORROWED = 0.75  # a pose with this much of its support on other objects is pieced together from them
_SHARED = 0.15  # more overlap is allowed with all neighbors together than with any one


def claim(figure: Figure, candidates: Array, max_overlap: float, support: Array | None = None) -> Array:
    """Give each candidate, best first, to the earlier survivor that covers it, or else to itself.

    ``support`` maps, for each, the parts of the template that its evidence rests on.
    """
    from scipy.spatial import cKDTree

    plane, mask, first = figure.grid.plane, figure.body, figure.grid.offsets[:, 0]
    offsets = figure.grid.offsets[:, mask.ravel()]
    linear, centers = candidates["linear"], candidates["center"]
    radii = principal_scales(linear)[0] * (np.hypot(*offsets).max() + max(plane.step))
    offsets = offsets[:, np.linspace(0, offsets.shape[1] - 1, _POINTS).astype(int)]
    points, rests = place_all(candidates, offsets), np.zeros((len(candidates), _POINTS))
    if support is not None and len(support):
        cells = (offsets / np.multiply(plane.shape, plane.step)[:, None] + 0.5) * support.shape[1]
        rests = support[:, *cells.astype(int).clip(0, support.shape[1] - 1)]
    areas = np.abs(np.linalg.det(linear))
    # From image points to the cells of the mask, which is given an empty border.
    mask, to_cells = np.pad(mask, 1), np.linalg.inv(linear) / np.array(plane.step)[:, None]
    shifts = (1.5 - first / plane.step)[:, None] - to_cells @ centers[:, :, None]
    last = np.array(mask.shape)[:, None] - 1

    owners, hidden = np.arange(len(candidates)), np.zeros((len(candidates), _POINTS), bool)
    tree, waiting = cKDTree(centers), np.ones(len(candidates), bool)
    for index, reach in enumerate((radii + radii.max(initial=0)).tolist()):
        if not waiting[index]:
            continue
        waiting[index], near = False, np.array(tree.query_ball_point(centers[index], reach), int)
        near = near[waiting[near]]
        near = near[np.square(centers[near] - centers[index]).sum(1) < np.square(radii[near] + radii[index])]
        if len(near):
            cells = np.minimum(np.maximum(to_cells[index] @ points[near] + shifts[index], 0), last).astype(
                int
            )
            under = mask[cells[:, 0], cells[:, 1]]
            hidden[near] |= under
            shares = np.minimum(under.sum(1) / _POINTS * np.maximum(areas[near] / areas[index], 1), 1)
            borrowed = (hidden[near] * rests[near]).sum(1) > max(_BORROWED, max_overlap) * rests[near].sum(
                1
            ) + 1e-9
            taken = near[
                borrowed | (shares > max_overlap) | (hidden[near].sum(1) > (max_overlap + _SHARED) * _POINTS)
            ]
            owners[taken], waiting[taken] = index, False
    return owners
