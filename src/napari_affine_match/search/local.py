"""The one local search: the best fit near a pose that is roughly known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..image import Box, Source
from ..model import CANDIDATE, Array, Pose, Tick, apart, joined
from ..verdict import Finding
from .region import Region
from .screen import FINE, MIDDLING, ROUGH
from .searcher import Searcher

# Starts are drawn round the given pose, with these standard deviations: of both shifts, in object sizes,
# and of the turn, the zoom and two stretches, in radians and logs. Wider needs more starts to be as sure.
_SPREAD = np.array([0.12, 0.12, 0.2, 0.12, 0.1, 0.1])
_STARTS = 150
REACH = 0.5
"""In object sizes: how far from the expected place a pose may end. Further could be a neighbor."""
_AS_GOOD = 0.85  # of the best agreement. Of poses this good, the nearest is the object
_SETTLED = 3.0  # log odds by intensity at which structure is not tried
_KEPT, _RIVALS = 16, 3  # starts that go on after the first grid; other poses that show the background


def refine_near(
    source: Source,
    searcher: Searcher,
    poses: Sequence[Pose],
    signs: Sequence[float],
    tick: Tick,
    starts: int = _STARTS,
) -> Finding | None:
    """Fit the best pose near the first of ``poses``, also trying the others. None if nothing there agrees.

    It compares intensities, at each sign of the contrast, and then structure unless that has settled it.
    The odds are charged for searching only that neighborhood. More ``starts`` round the pose reach further.
    """
    appearance, found = searcher.options.appearance, []
    if appearance != "structure":
        found = [
            each for sign in signs if (each := _by_intensity(source, searcher, poses, sign, tick, starts))
        ]
    if appearance != "intensity" and not any(each.odds > _SETTLED for each in found):
        found += filter(None, [searcher.structure.near(source, poses, tick)])
    return max(found, key=lambda each: each.odds, default=None)


def agreement_near(source: Source, searcher: Searcher, pose: Pose, tick: Tick) -> float:
    """Return the best agreement of intensities that screening reaches round a pose, without any fit."""
    return float(_screened(source, searcher, [pose], 1.0, tick, _STARTS // 2)[2]["agreement"].max(initial=0))


def _screened(
    source: Source, searcher: Searcher, poses: Sequence[Pose], sign: float, tick: Tick, count: int
) -> tuple[Region, Array, Array]:
    """Return the neighborhood, the expected pose, and what the starts reach on the two coarse grids."""
    starts = _starts(searcher, poses, searcher.planes.side_at(poses[0]), count)
    starts["sign"] = sign
    region = Region(source, _neighborhood(source, searcher, poses[0]), searcher.stages)
    rough = _within_reach(searcher, poses[0], region.screen(starts, ROUGH, tick))
    return region, starts[:1], _within_reach(searcher, poses[0], region.screen(rough[:_KEPT], MIDDLING, tick))


def _within_reach(searcher: Searcher, pose: Pose, found: Array) -> Array:
    return found[np.hypot(*(found["center"] - pose.center).T) < REACH * searcher.planes.side_at(pose)]


def _by_intensity(
    source: Source, searcher: Searcher, poses: Sequence[Pose], sign: float, tick: Tick, count: int
) -> Finding | None:
    geometry, (region, expected, found) = (
        searcher.geometry,
        _screened(source, searcher, poses, sign, tick, count),
    )
    if not len(found):
        return None
    good = found[found["agreement"] >= _AS_GOOD * found["agreement"].max()]
    nearest = good[[apart(good, expected, geometry.template_shape).argmin()]]
    pool = region.screen(joined(nearest, found[region.apart(found, nearest)][:_RIVALS]), FINE, tick)
    pool = _within_reach(searcher, poses[0], pool)
    away = region.apart(pool, nearest)
    for best in pool[~away][:1]:
        start = geometry.pose(best["linear"], best["center"])
        fitted = searcher.stages.examiner.examine(source, start, sign, tick)
        if away.any():  # so few understate the background: take their best, or at least what is usual
            background = max(*pool["screening"][away], region.standing(pool[~away], nearest).background)
            fitted = replace(fitted, screening=max(best["screening"], background), background=background)
        return _with_odds(searcher, fitted, region.box)
    return None


def judge_at(source: Source, searcher: Searcher, pose: Pose, sign: float) -> Finding:
    """Weigh a pose where it is, with the odds that ``refine_near`` would give it."""
    examiner = searcher.stages.examiner
    found = examiner.examine(source, replace(pose, deformation=None), sign, steps=0)
    return _with_odds(searcher, found, _neighborhood(source, searcher, pose))


def _neighborhood(source: Source, searcher: Searcher, pose: Pose) -> Box:
    margin = REACH * searcher.planes.side_at(pose)
    return Box.around(*searcher.geometry.bounds(pose), margin, source.shape)


def _with_odds(searcher: Searcher, found: Finding, box: Box) -> Finding:
    return (searcher.select([found], (box.bottom - box.top, box.right - box.left)) or [found])[0]


def _starts(searcher: Searcher, poses: Sequence[Pose], size: float, count: int) -> Array:
    """Return the given poses, then many round the first.

    Those keep only half of its stretch, which is what a hand gets most wrong.
    """
    motion, given = searcher.options.motion, len(poses)
    draws = np.random.default_rng(0).normal(0, _SPREAD * (np.arange(6) < motion.freedom), (count, 6))
    turn, zoom, along, slant = draws[:, 2:].T
    cos, sin = np.exp(zoom) * np.cos(turn), np.exp(zoom) * np.sin(turn)
    changes = np.stack([cos + along, slant - sin, slant + sin, cos - along], 1).reshape(-1, 2, 2)
    starts = np.zeros(given + count, CANDIDATE)
    starts["linear"][:given] = [motion.nearest(pose).linear for pose in poses]
    plain = replace(motion, model="similarity").nearest(poses[0]).linear
    starts["linear"][given:] = changes @ (starts["linear"][0] + plain) / 2
    starts["center"] = [*(pose.center for pose in poses), *(poses[0].center + size * draws[:, :2])]
    starts["linear"] *= searcher.geometry.pixel_ratio
    return starts
