"""One candidate, with what the viewer needs of it."""

from __future__ import annotations

import math
import weakref
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...model import Array, Template
from ...results import Match

_PEAK = 0.09  # the height of the mark on an outline's top, as a share of the template's size
# Each template's outline in its own pixels, by whether it has the extra points that a deformation needs.
_OUTLINES: weakref.WeakKeyDictionary[Template, dict[bool, Array]] = weakref.WeakKeyDictionary()


@dataclass(eq=False)
class Entry:
    """A candidate, with what the viewer needs of it. Each part is computed once, best in a worker."""

    match: Match
    accepted: bool = True

    @cached_property
    def row(self) -> dict[str, Any]:
        """Its row of the table."""
        return self.match.to_dict()

    @cached_property
    def undetermined(self) -> tuple[str, ...]:
        """The match's ``undetermined``, which the table asks for with every cell."""
        return self.match.undetermined

    @cached_property
    def outline(self) -> Array:
        """Image points round the object, with a peak on the template's top edge."""
        found, bent = self.match, self.match.pose.deformation is not None
        known = _OUTLINES.setdefault(found.template, {})
        if bent not in known:
            known[bent] = _with_peak(found.unmap(found.outline()), *found.geometry.template_shape)
        return found.map(known[bent])

    @cached_property
    def box(self) -> Array:
        """The first and one past the last (row, col) of the image that the object reaches."""
        low, high = self.match.geometry.bounds(self.match.pose)
        return np.clip([np.floor(low) - 1, np.ceil(high) + 2], 0, self.match.image_shape).astype(int)

    @property
    def size(self) -> float:
        """About how many image pixels the object is across."""
        return float(np.ptp(self.outline, axis=0).mean())

    @property
    def is_judged(self) -> bool:
        """Whether the pixels have been compared at its pose, as they are not after a move by hand."""
        return not self.match.by_hand or self.match.visible_fraction > 0

    def measure(self, cells: dict[str, float]) -> None:
        """Add measurements to the match, and so to its row."""
        values = tuple((name, value if math.isfinite(value) else None) for name, value in cells.items())
        self.match, self.row = replace(self.match, measurements=values), self.row | cells


def _with_peak(points: Array, rows: int, cols: int) -> Array:
    """Raise a small roof on the edge that is nearest to the middle of the template's top."""
    sides, top = np.roll(points, -1, 0) - points, np.array([-0.5, (cols - 1) / 2])
    lengths = np.maximum(np.hypot(*sides.T), 1e-9)
    along = np.clip(((top - points) * sides).sum(1) / lengths**2, 0, 1)
    nearest = np.argmin(np.hypot(*(points + along[:, None] * sides - top).T))
    marks = np.cumsum(lengths) - lengths
    apex, perimeter = marks[nearest] + along[nearest] * lengths[nearest], lengths.sum()
    half = min(_PEAK * math.sqrt(rows * cols), perimeter / 16)
    roof = [np.interp([apex - half, apex, apex + half], marks, axis, period=perimeter) for axis in points.T]
    roof[0][1] -= half
    past = (marks - apex - half) % perimeter
    kept = np.flatnonzero((past > 1e-6) & (past < perimeter - 2 * half - 1e-6))
    return np.vstack([points[kept[np.argsort(past[kept])]], np.transpose(roof)])
