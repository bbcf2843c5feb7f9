"""The search of one region: propose, screen and fit, looking harder until the answer is clear."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..model.types import Array
from .bank import Look
from .candidates import CANDIDATE, best_first, distinct
from .finding import Finding, examine
from .prepared import Prepared
from .propose import propose
from .screen import screen
from .selection import SAME_POSE, claim, search_size
from .source import Box, Source
from .symmetry import with_rivals
from .threads import parallel_map, single_threaded_blas

Tick = Callable[[], None]

GLANCE = Look(diameter=1, discs=1, radius=4.5, components=32, angles=20, stretches=4, levels=3, keep=60)
STARE = Look(diameter=1, discs=1, radius=5.5, components=48, angles=24, stretches=6, levels=3, keep=200)
PARTS = Look(diameter=0.6, discs=4, radius=4.5, components=32, angles=20, stretches=4, levels=3, keep=600)

DECISIVE = 12.0
"""Log odds at which looking harder would not change the answer."""
_ORDINARY_IMAGE = 30  # times the template's area. A larger image has more look-alikes, so more are kept


def search(
    source: Source,
    prepared: Prepared,
    box: Box,
    every: bool,
    progress: Callable[[float], None],
    hasty: bool = False,
) -> list[Finding]:
    """Return the fitted poses that could be the best, or if ``every`` is set, any object, in a region.

    They may overlap or repeat, and have no odds yet: ``selection`` does the rest.
    A ``hasty`` search for the best stops after its first round.
    """
    with single_threaded_blas():
        region = _Region(source, prepared, box)
        return region.every(progress) if every else region.best(progress, hasty)


def is_settled(prepared: Prepared, findings: list[Finding], shape: tuple[int, int]) -> bool:
    """Tell whether looking harder at an image of this shape would not change its best match."""
    return any(found.evidence > search_size(prepared, shape) + DECISIVE for found in findings)


class _Region:
    def __init__(self, source: Source, prepared: Prepared, box: Box) -> None:
        self.source, self.prepared, self.pyramid = source, prepared, source.pyramid(box)
        self.shape = box.bottom - box.top, box.right - box.left
        self.room = math.prod(self.shape) * math.prod(prepared.geometry.image_spacing) / prepared.area
        self.template_shape = prepared.geometry.template_shape

    def best(self, progress: Callable[[float], None], hasty: bool) -> list[Finding]:
        findings: list[Finding] = []
        tried = np.zeros(0, CANDIDATE)
        for look, done in ((GLANCE, 0.0), (STARE, 0.2), (PARTS, 0.4)):
            tick = partial(progress, done)
            keep = round(look.keep * max(self.room / _ORDINARY_IMAGE, 1) ** 0.7)
            found = self.screen(
                propose(self.pyramid, self.shape, self.prepared, look, keep, tick), 14, 4, tick
            )
            found = self.screen(_leaders(found, 0.45, keep // 4), 24, 3, tick)
            found = with_rivals(self.prepared, _leaders(found, 0.65, 8), 3)
            found = _leaders(self.screen(found, 44, 2, tick), 0.85, 3)
            if len(tried):
                found = found[found["total"] > 0.9 * tried["total"].max()]
            new = distinct(np.concatenate([tried, found]), self.template_shape, SAME_POSE)[len(tried) :]
            tried = np.concatenate([tried, new])
            findings += self.examine(new, partial(progress, done + 0.1))
            if hasty or is_settled(self.prepared, findings, self.source.shape):
                break
        return findings

    def every(self, progress: Callable[[float], None]) -> list[Finding]:
        tick = partial(progress, 0.0)
        proposals = [
            propose(self.pyramid, self.shape, self.prepared, look, look.keep + round(10 * self.room), tick)
            for look in (STARE, PARTS)
        ]
        found = self.screen(np.concatenate(proposals), 14, 4, tick)
        found = self.screen(found[found["merit"] > 0.5], 24, 3, tick)
        owners = np.array(claim(self.prepared, found, 0.7), int)
        found = found[owners == np.arange(len(found))]
        return self.examine(found[found["total"] > 1.0], partial(progress, 0.5))

    def screen(self, candidates: Array, side: int, steps: int, tick: Tick) -> Array:
        screened = best_first(screen(self.pyramid, self.prepared, candidates, side, steps, tick))
        return distinct(screened, self.template_shape, SAME_POSE)

    def examine(self, candidates: Array, tick: Tick) -> list[Finding]:
        def one(index: int) -> Finding:
            start = self.prepared.geometry.pose(candidates["linear"][index], candidates["center"][index])
            return examine(self.source, self.prepared, start, float(candidates["sign"][index]), tick)

        return parallel_map(one, range(len(candidates)))


def _leaders(candidates: Array, share: float, most: int) -> Array:
    """Keep the first few candidates, down to a share of the best one's total."""
    return candidates[:most][candidates["total"][:most] >= share * candidates["total"].max(initial=0)]
