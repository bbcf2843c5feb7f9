"""The hypothesis that a pose shows the template in another stain or modality."""

from __future__ import annotations

import math

import numpy as np

from ..fit.deform import deform
from ..fit.structure import Glance, StructureFitter, structure_covariance
from ..image import Source
from ..model import CANDIDATE, Array, Options, Pose, Tick, best_first, distinct
from .finding import Finding
from .likeness import Likeness
from .poses import within_limits
from .weights import weighed

_SLID = 0.25  # of the object's size. A nearer pose has only slid along the edges, and is no rival
# The fine scores that only one modality reaches: in a photograph, and in a drawing.
_SAME_TEXTURE, _SAME_INK = 0.75, 0.4


def is_one_modality(likeness: Likeness) -> bool:
    """Tell whether a fit by intensity shows pictures so alike that their differences count against it."""
    return likeness.fine_score > _SAME_TEXTURE + (_SAME_INK - _SAME_TEXTURE) * likeness.flat_ink


def structure_features(scores: Array, count: int, seen: Glance) -> dict[str, float]:
    """Return what weighs the claim that the first ``count`` of some screening scores are the template's.

    The next two are the background. Detail of the same sign is no other modality, so it counts against:
    intensity should have found that.
    """
    own, *rivals = np.log1p(np.maximum(scores[count - 1 : count + 2], 0)).tolist()
    return {
        "constant": 1.0,
        "score": own,
        "background": (rivals[0] + rivals[-1]) / 2 if rivals else 0.0,
        "alone": float(not rivals),
        "twins": count - 1,
        "same_detail": seen.same_detail,
        "out_of_view": math.sqrt(max(1 - seen.in_view, 0)),
    }


class StructureExaminer:
    """Weighs screened candidates against each other, and fits those that match."""

    def __init__(self, fitter: StructureFitter, options: Options) -> None:
        self.fitter, self._template, self._options = fitter, fitter.template, options

    def rivals(self, candidates: Array, every: bool) -> Array:
        """Return candidates best first, and far enough apart for each to be an object or else background."""
        pool, shape = best_first(candidates), self._template.shape
        if every:  # compare only their centers
            places = np.zeros(len(pool), CANDIDATE)
            places["center"], places["agreement"] = pool["center"], np.arange(len(pool))
            places["linear"] = np.sqrt(np.abs(np.linalg.det(pool["linear"])))[:, None, None] * np.eye(2)
            apart = max(1 - self._options.max_overlap, _SLID)
            return pool[distinct(places, (min(shape), min(shape)), apart)["agreement"].astype(int)]
        return distinct(pool, shape, _SLID)

    def odds(self, source: Source, pool: Array, every: bool) -> list[float]:
        """Return the log odds of the ``rivals`` above a clear drop in score, or else of the first."""
        if not len(pool):
            return []
        scores, counts = pool["screening"], range(1, len(pool) + 1)

        def glance(index: int) -> Glance:
            return self.fitter.glance(source, self._template.pose(pool[index]))

        def one_of(index: int, count: int, seen: Glance) -> float:
            return weighed("structure", structure_features(np.r_[scores[index], scores[count:]], 1, seen))

        first = glance(0)
        if every:
            count = max((k for k in counts if one_of(k - 1, k, first) > 0), default=1)
            return [one_of(index, count, glance(index)) for index in range(count)]
        odds, count = max((weighed("structure", structure_features(scores, k, first)), k) for k in counts)
        return [odds] * count

    def examine(self, source: Source, start: Pose, odds: float, tick: Tick) -> Finding:
        """Fit the object near a pose, with any deformation that the options ask for."""
        plain, outside = within_limits(self.fitter.fit(source, start, tick), self._options.limits, tick)
        fitted = deform(source, plain, self._options.deformation, tick)[0]
        seen = min(float(fitted.residuals.seen.sum() / fitted.grid.area), 1.0)
        score = self.fitter.score(source, fitted.pose)
        odds = -math.inf if outside else odds
        return Finding(
            pose=fitted.pose,
            inverted=False,
            modes=(0.0,) * len(self._template.planes.modes),
            covariance=structure_covariance(fitted),
            likeness=Likeness(score=score, in_view=seen, visible=seen),
            out_of_range=outside,
            odds=odds,
            odds_itself=odds,
            appearance="structure",
        )
