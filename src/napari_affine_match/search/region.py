"""One region of an image, and the stages of the search as they apply to it."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..fit import Prepared
from ..image import Box, Source, parallel_map
from ..model import SAME_POSE, Array, Tick, as_points, best_first, distinct
from ..verdict import Finding, examine
from .propose import Look, Proposals, propose
from .screen import color_agreement, screen

GLANCE = Look(diameter=1, discs=1, radius=4.5, components=32, angles=20, stretches=4, levels=3)
"""The whole template at once: enough for nine objects in ten."""
PARTS = Look(diameter=0.56, discs=5, radius=4.5, components=32, angles=20, stretches=4, levels=3)
"""Parts of it, for objects that are covered, cut, or plain in the middle."""
EVEN_PARTS = replace(PARTS, diameter=0.66, even=True)
"""The same at even contrast, for sparse fields, in which the brightest spot would decide each disc."""

ROUGH, MIDDLING, FINE, FINEST = (14, 6), (24, 7), (44, 5), (72, 3)
"""The stages of screening: the side of the grid, and the most steps taken on it."""

_FEW, _CLOSE = (
    2,
    0.8,
)  # color is looked at when more than so many candidates have this share of the best total
_PER_COLOR = 1.0  # of a merit, for colors that do not agree at all
_LARGE_TEMPLATE = 128**2  # a smaller one's fit is mostly Python, so threads would only wait for each other
_OTHER_POSE = 0.15  # of the object's size; a nearer pose shares the candidate's own agreement
_BACKGROUND = 0.5  # a total that anything reaches
_TYPICAL_BACKGROUND = 1.5  # one that background commonly reaches, for an image with no room to show it


class Region:
    """A box of a source, with its pyramid."""

    def __init__(self, source: Source, prepared: Prepared, box: Box) -> None:
        self.source, self.prepared, self.pyramid = source, prepared, source.pyramid(box)
        self._colors = source.pyramid(box, None)
        self.shape = box.bottom - box.top, box.right - box.left
        self.room = math.prod(self.shape) * math.prod(prepared.geometry.image_spacing) / prepared.area
        """Its area over the template's."""

    def propose(self, look: Look, keep: float, tick: Tick) -> Proposals:
        """Return the best proposals of one look."""
        return propose(self.pyramid, self.shape, self.prepared, look, round(keep), tick)

    def screen(self, candidates: Array, stage: tuple[int, int], tick: Tick) -> Array:
        """Return candidates after one stage of screening, best first and without repeats."""
        return self.distinct(screen(self.pyramid, self.prepared, candidates, *stage, tick))

    def by_color(self, candidates: Array) -> Array:
        """Rank candidates by their color too, if it could change which of them go on."""
        crowded = len(candidates) > _FEW and candidates["total"][_FEW] > _CLOSE * candidates["total"][0]
        if len(self.prepared.plane.pixels) == 1 or not crowded:
            return candidates
        agreement = color_agreement(self._colors, self.prepared, candidates)
        candidates["total"] -= _PER_COLOR * (1 - agreement) * candidates["merit"]
        return best_first(candidates)

    def distinct(self, *groups: Array) -> Array:
        """Merge candidates, best first and without repeats."""
        merged = np.concatenate(groups) if len(groups) > 1 else groups[0]
        return distinct(best_first(merged), self.prepared.geometry.template_shape, SAME_POSE)

    def examine(self, candidates: Array, tick: Tick) -> list[Finding]:
        """Fit and judge each candidate."""

        def one(index: int) -> Finding:
            start = self.prepared.geometry.pose(candidates["linear"][index], candidates["center"][index])
            sign = float(candidates["sign"][index])
            found = examine(self.source, self.prepared, start, sign, tick)
            return replace(found, total=float(candidates["total"][index]))

        if math.prod(self.prepared.geometry.template_shape) < _LARGE_TEMPLATE:
            return [one(index) for index in range(len(candidates))]
        return parallel_map(one, range(len(candidates)))

    def apart(self, poses: Array, others: Array) -> Array:
        """Tell which poses are too far from their partners to share their agreement with the image."""
        shape = self.prepared.geometry.template_shape
        (places, _), (partners, sizes) = as_points(poses, shape), as_points(others, shape)
        return np.asarray(np.linalg.norm(places - partners, axis=1) > _OTHER_POSE * sizes)

    def lead(self, pool: Array, candidate: Array | np.void) -> float:
        """Return a candidate's total over the background's.

        Other poses on the same spot count: they show what any object does on an empty ground.
        """
        away = self.apart(pool, np.array([candidate]))
        level = background(pool["total"][away])
        return float(pool["total"][~away].max(initial=level) / level)


def background(totals: Array) -> float:
    """Return the third best of some totals, so that a twin or two among them do not count."""
    return max(float(np.sort(totals)[-3:][0]), _BACKGROUND) if len(totals) else _TYPICAL_BACKGROUND
