"""Whether a template shows one object on a plain ground, and which of its pixels are that object."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ..image import Plane, TemplatePlanes, silhouette
from ..model import Array
from .overlap import Body

_RINGS = 7  # of a fifth of the half-width each, so that the last holds the corners
_FIELD = 0.25  # of a random crop's variance depends on the distance from its center; of an object's, twice


class Figure:
    """A template as figure and ground."""

    def __init__(self, template: TemplatePlanes) -> None:
        across = min(math.sqrt(template.area), 3 * template.thickness)
        self._is_learned = template.variance is not None
        self._grid = template.leading.on_grid(template.step(across / (4 * _RINGS)))

    @cached_property
    def objectness(self) -> float:
        """From 0, for a field of view whose content runs off its edges, to 1, for one centered object.

        Only objects are expected to have look-alikes.
        """
        if self._is_learned:
            return 1.0
        grid = self._grid
        inside = grid.support > 0
        down, across = (
            (2 * axis - axis.min() - axis.max()) / (np.ptp(axis) + 1) for axis in inside.nonzero()
        )
        rings = np.minimum(5 * np.hypot(down, across), _RINGS - 1).astype(int)
        counts, raw = np.bincount(rings), grid.plane.pixels[0][inside]
        medians = raw[np.lexsort((raw, rings))][(counts.cumsum() - (counts + 1) // 2)[counts > 0]]
        # Clipping keeps a bright neighbor at the edge from outweighing the object.
        values = raw.clip(medians.min() - 0.3 * np.ptp(medians), medians.max() + 0.3 * np.ptp(medians))
        means = np.bincount(rings, values) / np.maximum(counts, 1)
        explained = means[rings].var() / (values.var() + 0.03 * raw.var() + 1e-20)
        return min(max(float(explained) / _FIELD - 1, 0.0), 1.0)

    @cached_property
    def body(self) -> Body:
        """What the object takes up: the mask, less a plain margin."""
        grid = self._grid
        mask, step = grid.support > 0, grid.plane.step
        if self.objectness > 0.5 and grid.plane.valid is None:
            mask = silhouette(Plane(grid.plane.pixels), (1.0, 1.0), True)

        def holds(offsets: Array) -> Array:
            cells = np.rint((offsets - grid.offsets[:, :1]) / np.c_[list(step)]).astype(int)
            return mask[*cells.clip(0, np.c_[list(mask.shape)] - 1)]

        low, high = (end(grid.offsets[:, mask.ravel()], axis=1) for end in (np.min, np.max))
        return Body.of(holds, np.diag(high - low + step) / 2, (low + high) / 2)
