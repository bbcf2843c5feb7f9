"""Improving and ranking rough poses by their structure, on ever finer grids."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...fit.structure import TemplateStructure, climb
from ...image import Pyramid, parallel_map
from ...model import Array, Motion, Tick, best_first, distinct, joined, stretch_matrix

# The grids over which the final evidence is averaged. Which of them two modalities share is not known.
_BANDS = 20, 32, 52, 80
_COARSE, _MIDDLE, _FINE = _BANDS[:3]
_SHARES = 0.35, 0.25, 0.5  # of the candidates, that go on after each of the three stages
_SPARED = 5  # the best proposals of a look, which go on as they are too: a poor grid may lead them astray
_FEWEST = 5  # that go on: the best, and enough rivals to show what background reaches
_SAME_POSE = 0.05  # of the object's size: nearer poses will converge
_OTHER_POSE = 0.12  # and nearer ones than this would take the places of rivals in the last weighing
# So many poses, this far apart, go on too. Slides along stripes would otherwise fill all the places.
_RIVALS, _ELSEWHERE = 3, 0.4
_PAST_LIMIT = 0.1  # in radians or logs. A candidate further outside the ranges is dropped
_VARIANTS = np.array([stretch_matrix(1.25, degrees) for degrees in range(0, 180, 30)])


class Screener:
    """Screens candidates for one template. Their ``screening`` is a log posterior, up to a constant."""

    def __init__(self, template: TemplateStructure, motion: Motion) -> None:
        self._template, self._motion = template, motion

    def screen(self, image: Pyramid, proposed: Sequence[tuple[int, Array]], tick: Tick) -> Array:
        """Return the few best proposals, improved and weighed. Each group comes with its grid's points."""
        found = joined(*(self._first(image, each, own, tick) for own, each in proposed))
        count = len(found) * _SHARES[1]
        found = self._best(
            self._climbed(image, joined(found, *(each[:_SPARED] for _, each in proposed)), _FINE, 2, tick),
            count,
            _SAME_POSE,
        )
        if self._motion.max_stretch > 1:
            found = joined(found, self._variants(image, found[:1], tick))
        found = self._best(self._climbed(image, found, _FINE, 4, tick), count * _SHARES[2], _OTHER_POSE)
        weighed = parallel_map(lambda points: self._climbed(image, found, points, 0, tick), _BANDS[::-1])
        found = weighed[0]
        for field in "agreement", "screening":
            found[field] = np.mean([each[field] for each in weighed], 0)
        if len(found):
            found["screening"] += self._template.tones.evidence(image, found)
        return best_first(found)

    def _first(self, image: Pyramid, found: Array, points: int, tick: Tick) -> Array:
        """Thin out proposals on their own grid. Coarse ones climb on, or a finer grid would lose them."""
        found = self._climbed(
            image, found, max(each for each in _BANDS if each <= max(points, _COARSE)), 1, tick
        )
        found = self._best(found, len(found) * _SHARES[0], _SAME_POSE)
        return found if points >= _MIDDLE else self._climbed(image, found, _MIDDLE, 3, tick)

    def _variants(self, image: Pyramid, best: Array, tick: Tick) -> Array:
        """Climb from a candidate stretched each way, since it may agree with only a strip of the object."""
        variants, ratio = np.repeat(best, len(_VARIANTS)), self._template.geometry.pixel_ratio
        variants["linear"] = variants["linear"] / ratio @ _VARIANTS[: len(variants)] * ratio
        return self._climbed(image, variants, _MIDDLE, 5, tick)

    def _best(self, found: Array, count: float, apart: float) -> Array:
        physical = found["linear"] / self._template.geometry.pixel_ratio
        found = best_first(found[self._motion.excess(physical).max(0) < _PAST_LIMIT])
        shape = self._template.shape
        best = distinct(found, shape, apart)[: max(round(count), _FEWEST)]
        return distinct(joined(best, distinct(found, shape, _ELSEWHERE)[:_RIVALS]), shape, apart)

    def _climbed(self, image: Pyramid, found: Array, points: int, steps: int, tick: Tick) -> Array:
        template = self._template
        return climb(image, template.band(points), found, steps, template.geometry, self._motion, tick)
