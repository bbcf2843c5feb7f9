"""Rough poses in bulk, as proposing makes them and screening refines them."""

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
        ("merit", float),  # at the latest stage
        ("total", float),  # summed over the stages of screening
    ]
)

SAME_POSE = 0.04
"""Poses whose pixels differ by less than this share of the object's size are one pose."""


def best_first(candidates: Array) -> Array:
    """Sort candidates by their totals."""
    return candidates[np.argsort(-candidates["total"], kind="stable")]


def as_points(candidates: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Return vectors as far apart as the candidates' corresponding pixels are, and each candidate's size."""
    spread = (candidates["linear"] * (np.array(shape) / 12**0.5)).reshape(-1, 4)
    polarity = candidates["sign"][:, None] * 1e6
    return np.concatenate([candidates["center"], spread, polarity], 1), np.sqrt(6 * (spread**2).sum(1))


def distinct(candidates: Array, shape: tuple[int, int], tolerance: float) -> Array:
    """Drop each candidate that differs from an earlier one by less than ``tolerance`` of its size."""
    if len(candidates) < 2:
        return candidates
    place, sizes = as_points(candidates, shape)
    limit = tolerance * sizes
    order = np.argsort(place[:, 0], kind="stable")
    place, limit = place[order], limit[order]
    # Only neighbors in this order can be close, so a large image needs no table of all pairs.
    counts = np.searchsorted(place[:, 0], place[:, 0] + limit, "right") - np.arange(len(order)) - 1
    first = np.repeat(np.arange(len(order)), counts)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(counts) - counts, counts)
    close = ((place[first] - place[second]) ** 2).sum(1) < limit[first] ** 2
    keep = np.ones(len(order), bool)
    keep[np.maximum(order[first[close]], order[second[close]])] = False
    return candidates[keep]
