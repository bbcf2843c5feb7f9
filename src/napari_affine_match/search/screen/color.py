"""Telling apart candidates that screening, which sees only the template's leading color, finds equal."""

from __future__ import annotations

import numpy as np

from ...fit import Prepared
from ...image import Pyramid, gradient, sample
from ...model import Array
from .stage import level_indices

_SIDE = 10  # of the grid on which colors are compared


def color_agreement(pyramid: Pyramid, prepared: Prepared, candidates: Array) -> Array:
    """Return how much of each candidate's correlation is left when all colors count, from 0 to 1."""
    plane = prepared.plane.resampled(prepared.step(prepared.area**0.5 / _SIDE))
    offsets = plane.coordinates() - prepared.geometry.middle[:, None]
    points = (candidates["linear"] @ offsets + candidates["center"][:, :, None]).swapaxes(0, 1)
    indices, patches = (
        level_indices(candidates, plane),
        np.empty((len(plane.pixels), *points.shape[1:]), np.float32),
    )
    for index in set(indices.tolist()):
        level, mine = pyramid.level(index), indices == index
        values = sample(level.pixels, level.to_local(points[:, mine].reshape(2, -1)))
        patches[:, mine] = values.reshape(len(values), -1, offsets.shape[1])
    weight = 1 if plane.valid is None else plane.valid[0] ** 3
    ours = gradient(plane.pixels) * weight
    theirs = gradient(patches.reshape(*patches.shape[:2], *plane.shape)) * weight
    shared = np.einsum("akyx,aknyx->kn", ours, theirs) * candidates["sign"]
    own, other = np.square(ours).sum((0, 2, 3)), np.square(theirs).sum((0, 3, 4)) + 1e-20
    leading = shared[0] / np.sqrt(own[0] * other[0])
    overall = shared.sum(0) / np.sqrt(own.sum() * other.sum(0))
    return np.clip(overall / np.maximum(leading, 0.1), 0, 1)
