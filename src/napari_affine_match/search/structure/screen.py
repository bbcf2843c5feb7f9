"""Improving and ranking rough poses by their structure, on ever finer grids."""

from __future__ import annotations

import numpy as np

from ...fit.structure import Band, TemplateStructure, spread, stretch_of, stretch_penalty
from ...image import CORES, Pyramid, parallel_map
from ...model import MOVES, Array, Motion, Tick, best_first, distinct, stretch_matrix

BANDS = (20, 32, 52, 80)
"""The grids over which the final evidence is averaged. Which of them two modalities share is not known."""

_STAGES = ((32, 1, 0.3), (32, 6, 0.3), (52, 3, 0.6))  # points a side, most steps, the share that goes on
_WORTH_A_STEP = 1.0  # a smaller gain in screening score is the last
_STRETCHES = np.array([stretch_matrix(1.3, degrees) for degrees in (0, 45, 90, 135)])
_FEWEST = 4  # that go on: the best, and enough rivals to show what background reaches
_SAME_POSE = 0.05  # of the object's size: nearer poses will converge
_OTHER_POSE = 0.12  # and nearer ones than this would take the places of rivals in the last weighing
_USUAL_SPREAD = 0.5  # of a true pose, whose evidence then stands as it is
_LONGEST_STEP = 2.0  # grid points, beyond which the linearization means nothing
_AT_ONCE = 24_000  # grid points in one batch: its planes then stay in the second-level cache
_PAST_LIMIT = 0.1  # in radians or logs. A candidate further outside the ranges is dropped


class Screener:
    """Screens candidates for one template. Their ``screening`` is a log posterior, up to a constant."""

    def __init__(self, template: TemplateStructure, motion: Motion) -> None:
        self._template, self._motion = template, motion
        (low, high), (small, large) = motion.rotation_range, motion.scale_range
        self._free = np.flatnonzero([True, True, high > low, large > small, *[motion.max_stretch > 1] * 2])

    def screen(self, image: Pyramid, candidates: Array, tick: Tick) -> Array:
        """Return the few best of some proposals, improved and weighed in every band, best first."""
        shape, count = self._template.shape, float(len(candidates))
        for number, (points, steps, share) in enumerate(_STAGES):
            if number == 1 and self._motion.max_stretch > 1:
                candidates = np.concatenate([candidates, self._stretched(candidates[:1])])
            candidates, count = self._improved(image, candidates, points, steps, tick), count * share
            apart = _OTHER_POSE if points == _STAGES[-1][0] else _SAME_POSE
            candidates = distinct(best_first(candidates), shape, apart)[: max(round(count), _FEWEST)]
        return self.weighed(image, candidates)

    def weighed(self, image: Pyramid, candidates: Array) -> Array:
        """Return candidates with their mean evidence over the ``BANDS``, best first."""
        if not len(candidates):
            return candidates

        def evidence(band: Band) -> Array:
            # Chance agreement comes from a few places, and the true pose's from all over the template.
            patches = (band.under(image, each) for each in _batches(candidates, band, 1))
            return np.concatenate(
                [
                    band.agreement(each).evidence * np.sqrt(spread(band.planes, each) / _USUAL_SPREAD)
                    for each in patches
                ]
            )

        candidates = candidates.copy()
        bands = [self._template.band(points) for points in BANDS[::-1]]
        candidates["agreement"] = np.mean(parallel_map(evidence, bands), 0)
        candidates["screening"] = candidates["agreement"] + self._log_prior(candidates)
        return best_first(candidates)

    def _stretched(self, best: Array) -> Array:
        """Return a candidate stretched each way, since it may agree with only a strip of the object."""
        variants = np.repeat(best, len(_STRETCHES))
        linear = self._physical(variants) @ _STRETCHES[: len(variants)]
        variants["linear"] = linear * self._template.geometry.pixel_ratio
        return variants

    def _physical(self, candidates: Array) -> Array:
        return candidates["linear"] / self._template.geometry.pixel_ratio

    def _log_prior(self, candidates: Array) -> Array:
        linear = self._physical(candidates)
        return np.log(np.abs(np.linalg.det(linear))) - stretch_penalty(stretch_of(linear))[0]

    def _improved(self, image: Pyramid, candidates: Array, points: int, steps: int, tick: Tick) -> Array:
        band = self._template.band(points)

        def improve(batch: Array) -> Array:
            tick()
            batch, moving = batch.copy(), np.arange(len(batch))
            for _ in range(steps):
                batch[moving], gains = self._stepped(image, band, batch[moving])
                if not len(moving := moving[gains > _WORTH_A_STEP]):
                    break
            return batch

        if not len(candidates):
            return candidates
        candidates = np.concatenate(parallel_map(improve, _batches(candidates, band, CORES)))
        return candidates[self._motion.excess(self._physical(candidates)).max(0) < _PAST_LIMIT]

    def _stepped(self, image: Pyramid, band: Band, candidates: Array) -> tuple[Array, Array]:
        """Take one inverse-compositional Gauss-Newton step, and score its end. Also return the gain."""
        agreement, free = band.agreement(band.under(image, candidates)), self._free
        stretch = stretch_of(self._physical(candidates))
        precision = stretch_penalty(stretch)[1][:, None]
        pull, curvature = agreement.pull, agreement.curvature + 1e-3 * np.eye(len(MOVES))
        pull[:, 4:] += precision * stretch
        curvature[:, [4, 5], [4, 5]] += precision
        change = np.linalg.solve(curvature[:, free[:, None], free], pull[:, free, None])[..., 0]
        move = np.tensordot(change, MOVES[free], 1)
        length = np.linalg.norm(move * [*np.array(band.support.shape) / 12**0.5, 1], axis=(1, 2))
        share = _LONGEST_STEP / np.maximum(length, _LONGEST_STEP)
        gained = share * np.vecdot(change, pull[:, free]) / 2
        candidates["screening"] = agreement.evidence + gained + self._log_prior(candidates)
        move *= share[:, None, None]
        strides = (candidates["linear"] * band.step) @ np.linalg.inv(np.eye(2) + move[..., :2])
        candidates["center"] -= (strides @ move[..., 2:])[..., 0]
        candidates["linear"] = strides / band.step
        return candidates, gained


def _batches(candidates: Array, band: Band, least: int) -> list[Array]:
    count = max(-(-len(candidates) * band.support.size // _AT_ONCE), least)
    return np.array_split(candidates, min(count, len(candidates)))
