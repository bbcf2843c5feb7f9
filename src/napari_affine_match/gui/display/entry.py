"""One candidate, with what the viewer needs of it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...model import Array
from ...results import Match

_PEAK = 0.09  # the height of the mark on an outline's top, as a share of the template's size


@dataclass(frozen=True, eq=False)
class Entry:
    """A candidate, with what the viewer needs of it. Each part is computed once, best in a worker."""

    match: Match
    accepted: bool = True

    @cached_property
    def row(self) -> dict[str, Any]:
        """Its row of the table. Measuring adds to it."""
        return self.match.to_dict()

    @cached_property
    def undetermined(self) -> tuple[str, ...]:
        """The match's ``undetermined``, which the table asks for with every cell."""
        return self.match.undetermined

    @cached_property
    def outline(self) -> Array:
        """Image points round the object, with a peak on the template's top edge."""
        points = self.match.outline()
        rows, cols = self.match.geometry.template_shape
        middle = np.array([rows - 1, cols - 1]) / 2
        above, center = self.match.map([middle - (rows / 2, 0), middle])
        return _with_peak(points, above, above - center, _PEAK * math.sqrt(cols / rows) * 2)

    @property
    def in_series(self) -> bool:
        """Whether it is one frame of a track or of drift, which its label names better than its row."""
        return self.match.find in ("track", "drift")

    @property
    def size(self) -> float:
        """About how many image pixels the object is across."""
        return float(np.ptp(self.outline, axis=0).mean())

    @cached_property
    def box(self) -> Array:
        """The first and one past the last (row, col) of the image that the object reaches."""
        low, high = self.match.geometry.bounds(self.match.pose)
        return np.clip([np.floor(low) - 1, np.ceil(high) + 2], 0, self.match.image_shape).astype(int)


def is_measured(found: Match) -> bool:
    """Tell whether the pixels have been compared at a match's pose, as they are not after a move by hand."""
    return not found.by_hand or found.visible_fraction > 0


def _with_peak(points: Array, above: Array, up: Array, size: float) -> Array:
    """Raise a small roof, ``size`` times as high as ``up`` is long, on the edge nearest to ``above``."""
    sides = np.roll(points, -1, 0) - points
    lengths = np.maximum(np.hypot(*sides.T), 1e-9)
    along = np.clip(((above - points) * sides).sum(1) / lengths**2, 0, 1)
    nearest = np.argmin(np.hypot(*(points + along[:, None] * sides - above).T))
    marks = np.cumsum(lengths) - lengths
    apex, perimeter = marks[nearest] + along[nearest] * lengths[nearest], lengths.sum()
    half = min(size * math.hypot(*up), perimeter / 16)
    roof = np.column_stack(
        [np.interp(apex + np.array([-half, 0, half]), marks, axis, period=perimeter) for axis in points.T]
    )
    roof[1] += half * up / math.hypot(*up)
    past = (marks - apex - half) % perimeter
    kept = np.flatnonzero((past > 1e-6) & (past < perimeter - 2 * half - 1e-6))
    return np.vstack([points[kept[np.argsort(past[kept])]], roof])
