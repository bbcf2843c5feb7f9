"""Whether a template shows one object on a plain ground, and which of its pixels are that object."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..image import Grid, TemplatePlanes
from ..model import Array
from .overlap import Body

_SIDE = 28
_RINGS = 7  # of a fifth of the half-width each; the last holds the corners
_FIELD, _OBJECT = 0.25, 0.5  # variance explained by distance from the center, in random crops and in objects
_GROUND = 0.2  # of the object's contrast: what differs less from the corners is margin


@dataclass(frozen=True, eq=False)
class Figure:
    """A template as figure and ground.

    Attributes
    ----------
    objectness
        From 0, for a field of view whose content runs off its edges, to 1, for one centered object.
        Only objects are expected to have look-alikes.
    body
        What the object takes up: the mask, less a plain margin.
    """

    objectness: float
    body: Body


def figure_of(template: TemplatePlanes) -> Figure:
    """Measure how much of a template depends only on the distance from its center."""
    grid = template.leading.on_grid(
        template.step(min(math.sqrt(template.area), 3 * template.thickness) / _SIDE)
    )
    plane, inside = grid.plane, grid.support > 0
    down, across = ((2 * axis - axis.min() - axis.max()) / (np.ptp(axis) + 1) for axis in inside.nonzero())
    rings, values = np.minimum(5 * np.hypot(down, across), _RINGS - 1).astype(int), plane.pixels[0][inside]
    counts = np.bincount(rings)
    medians = values[np.lexsort((values, rings))][(counts.cumsum() - (counts + 1) // 2)[counts > 0]]
    # Clipping keeps a bright neighbor at the edge from outweighing the object.
    contrast = float(np.ptp(medians))
    values = values.clip(medians.min() - 0.3 * contrast, medians.max() + 0.3 * contrast)
    means = np.bincount(rings, values) / np.maximum(counts, 1)
    explained = means[rings].var() / (values.var() + 0.03 * plane.pixels[0][inside].var() + 1e-20)
    objectness = min(max((float(explained) - _FIELD) / (_OBJECT - _FIELD), 0.0), 1.0)
    objectness = objectness if template.variance is None else 1.0
    body = inside & (np.abs(plane.pixels[0] - medians[-1]) > _GROUND * contrast)
    if objectness < 0.5 or plane.valid is not None or body.mean() < 0.1:
        return Figure(objectness, _body(grid, inside))
    # What has part of the object on both sides of it belongs to the object.
    between = [
        np.maximum.accumulate(body, axis) & np.flip(np.maximum.accumulate(np.flip(body, axis), axis), axis)
        for axis in (0, 1)
    ]
    return Figure(objectness, _body(grid, between[0] & between[1]))


def _body(grid: Grid, mask: Array) -> Body:
    def holds(offsets: Array) -> Array:
        cells = np.rint((offsets - grid.offsets[:, :1]) / np.c_[list(grid.plane.step)]).astype(int)
        return mask[*cells.clip(0, np.c_[list(mask.shape)] - 1)]

    low, high = (end(grid.offsets[:, mask.ravel()], axis=1) for end in (np.min, np.max))
    return Body.of(holds, np.diag(high - low + grid.plane.step) / 2, (low + high) / 2)
