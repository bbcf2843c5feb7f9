"""The one local search: the best fit near a pose that is roughly known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..fit import Posterior
from ..image import Box, Source
from ..model import CANDIDATE, Array, Pose, Tick, as_points, rotation_matrix
from ..verdict import Finding
from .region import Stages
from .screen import FINE, MIDDLING, ROUGH, Stage

# Starts round the expected pose, in object sizes and degrees. Wider apart, objects slip between them.
_SHIFTS = 0.12 * (np.indices((5, 5)).reshape(2, -1).T - 2)
_TURNS = np.array([rotation_matrix(angle) for angle in (-30, -15, 15, 30)])
REACH = 0.5
"""In object sizes: how far from the expected place a pose may end. Further could be a neighbor."""
_AS_GOOD = 0.85  # of the best agreement. Of poses this good, the nearest is the object
_KEPT = 8  # starts that go on after the first grid


def refine_near(
    source: Source, stages: Stages, poses: Sequence[Pose], sign: float, tick: Tick
) -> Finding | None:
    """Fit the best pose near the first of ``poses``, also trying the others. None if nothing there agrees.

    Its odds are charged for searching only that neighborhood.
    """
    verdict, geometry = stages.examiner.verdict, stages.examiner.posterior.geometry
    size = verdict.template.side_at(poses[0])
    starts = _starts(stages.examiner.posterior, poses, size)
    starts["sign"], expected = sign, starts[0]
    half = np.abs(expected["linear"]) @ geometry.template_shape / 2
    box = Box.around(starts["center"].min(0) - half, starts["center"].max(0) + half, 0.2 * size, source.shape)
    pyramid = source.pyramid(box)

    def screen(candidates: Array, stage: Stage) -> Array:
        """The starts lie closer together than proposals do, so half of the steps are enough."""
        return stages.screener.screen(pyramid, candidates, Stage(stage.side, stage.steps // 2), tick)

    found = screen(starts, ROUGH)
    found = found[np.hypot(*(found["center"] - expected["center"]).T) < REACH * size]
    found = screen(found[np.argsort(-found["agreement"])[:_KEPT]], MIDDLING)
    if not len(found):
        return None
    found = found[found["agreement"] >= _AS_GOOD * found["agreement"].max()]
    places = as_points(np.append(found, expected), geometry.template_shape)[0]
    nearest = np.square(places[:-1] - places[-1]).sum(1).argmin()
    for best in screen(found[[nearest]], FINE):
        fitted = stages.examiner.examine(source, geometry.pose(best["linear"], best["center"]), sign, tick)
        room = verdict.search_size((box.bottom - box.top, box.right - box.left))
        return replace(fitted, odds=fitted.evidence - room)
    return None


def _starts(posterior: Posterior, poses: Sequence[Pose], size: float) -> Array:
    """Return the given poses, then the first one shifted and turned."""
    turns = _TURNS if posterior.motion.freedom > 2 else _TURNS[:0]
    starts, given = np.zeros(len(poses) + len(_SHIFTS) + len(turns), CANDIDATE), len(poses)
    starts["linear"], starts["center"] = poses[0].linear, poses[0].center
    starts["linear"][:given], starts["center"][:given] = [p.linear for p in poses], [p.center for p in poses]
    starts["center"][given : given + len(_SHIFTS)] += _SHIFTS * size
    starts["linear"][given + len(_SHIFTS) :] = turns @ poses[0].linear
    starts["linear"] *= posterior.geometry.pixel_ratio
    return starts
