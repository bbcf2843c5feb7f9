"""Rough poses in bulk, as proposing makes them and screening refines them.

A candidate's ``agreement`` is the mean local correlation of its detail with the template's, on the
latest grid. Its ``screening`` score adds up the agreements on every grid so far, the finer counting more.
"""

from __future__ import annotations

import numpy as np

from .types import Array

CANDIDATE = np.dtype(
    [
        ("linear", float, (2, 2)),  # template pixels to image pixels
        ("center", float, 2),
        ("sign", float),  # -1 for reversed contrast
        ("anchor", float, 2),  # the offset in the template near which the pose is known to be good
        ("reach", float),  # and how near, in template pixels; 0 for everywhere
        ("agreement", float),
        ("screening", float),
    ]
)

MOVES = np.array(
    [
        [[0, 0, 1], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 1]],
        [[0, -1, 0], [1, 0, 0]],
        [[1, 0, 0], [0, 1, 0]],
        [[1, 0, 0], [0, -1, 0]],
        [[0, 1, 0], [1, 0, 0]],
    ],
    float,
)
"""The movements that screening fits, as 2 x 3 maps: two shifts, a turn, a zoom and two stretches."""

SAME_POSE = 0.04
"""Poses whose pixels differ by less than this share of the object's size are one pose."""


def best_first(candidates: Array) -> Array:
    """Sort candidates by their screening scores."""
    return candidates[np.argsort(-candidates["screening"], kind="stable")]


def place_all(candidates: Array, offsets: Array) -> Array:
    """Take (2, N) template offsets to (candidates, 2, N) image points."""
    return candidates["linear"] @ offsets + candidates["center"][:, :, None]


def as_points(candidates: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Return vectors as far apart as the candidates' corresponding pixels are, and each candidate's size."""
    spread = (candidates["linear"] * (np.array(shape) / 12**0.5)).reshape(-1, 4)
    polarity = candidates["sign"][:, None] * 1e6
    return np.concatenate([candidates["center"], spread, polarity], 1), np.sqrt(6 * (spread**2).sum(1))


def distinct(candidates: Array, shape: tuple[int, int], tolerance: float) -> Array:
    """Drop each candidate that differs from an earlier one by less than ``tolerance`` of its size."""
    from scipy.spatial import cKDTree

    if len(candidates) < 2:
        return candidates
    place, sizes = as_points(candidates, shape)
    limit = tolerance * sizes
    earlier, later = cKDTree(place).query_pairs(limit.max(), output_type="ndarray").T
    keep = np.ones(len(candidates), bool)
    keep[later[np.square(place[earlier] - place[later]).sum(1) < limit[earlier] ** 2]] = False
    return candidates[keep]
