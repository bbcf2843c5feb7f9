"""The hypothesis that a pose shows the template in another stain or modality."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..fit.deform import deform
from ..fit.structure import DETAIL, StructureFitter, orientation_score, structure_covariance
from ..image import Source
from ..model import CANDIDATE, Array, Options, Pose, Tick, best_first, distinct
from .finding import Finding
from .likeness import Likeness
from .poses import within_limits
from .weights import weighed

_RIVALS = 2  # the best rejected poses, whose mean screening score is the background
_TYPICAL = 20.0  # the score of a rival in an image with no room to show one
_OFFSET = 5.0  # added to scores before their log, so that those near zero are all alike
_SLID = 0.25  # of the object's size. A nearer pose has only slid along the edges, and is no rival
_PER_TWIN = 2.0  # log odds against a best match, for each other pose that is as good

_SAME_TEXTURE, _SAME_INK = (
    0.75,
    0.4,
)  # fine scores that only one modality reaches: in a photograph, in a drawing


def is_one_modality(likeness: Likeness) -> bool:
    """Tell whether a fit by intensity shows pictures so alike that their differences count against it."""
    return likeness.fine_score > _SAME_TEXTURE + (_SAME_INK - _SAME_TEXTURE) * likeness.flat_ink


def structure_features(score: float, rejected: Array, same_detail: float) -> dict[str, float]:
    """Return what a screening score is weighed by, given those of the image's rejected poses, best first.

    ``same_detail`` is the share of the template's detail that one channel shows, with the same sign.
    That much is no other modality, so intensity should have found it.
    """
    rivals = np.r_[rejected[:_RIVALS], [min(_TYPICAL, *rejected[-1:], math.inf)] * _RIVALS][:_RIVALS]
    own, background = (math.log(max(each, 0) + _OFFSET) for each in (score, rivals.mean()))
    return {"constant": 1.0, "score": own, "background": background, "same_detail": same_detail}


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

    def same_detail(self, source: Source, candidate: Array) -> float:
        """Return the share of the template's detail that any one channel shows, with the same sign."""
        band, pose = self._template.band(self.fitter.SCORED), self._template.pose(candidate)
        image = replace(source, mixing=None).pyramid(self.fitter.box(source, pose, 0), None)
        ours, theirs = band.planes[DETAIL][0].ravel(), band.under(image, np.array([candidate]))[DETAIL]
        theirs = theirs.reshape(len(theirs), -1)
        correlations = theirs @ ours / (np.linalg.norm(theirs, axis=1) * np.linalg.norm(ours) + 1e-9)
        return max(float(correlations.max()), 0) ** 2

    def odds(self, source: Source, pool: Array, every: bool) -> list[float]:
        """Return the log odds of the ``rivals`` above a clear drop in score, or else of the first."""
        scores = pool["screening"]

        def of(index: int, count: int, same_detail: float) -> float:
            odds = weighed("structure", structure_features(scores[index], scores[count:], same_detail))
            return odds if every else odds - _PER_TWIN * (count - 1)

        if not len(pool):
            return []
        counts, same = range(1, len(pool) + 1), self.same_detail(source, pool[0])
        if every:
            count = max((k for k in counts if of(k - 1, k, same) > 0), default=1)
            return [of(index, count, self.same_detail(source, pool[index])) for index in range(count)]
        count = max(counts, key=lambda k: of(k - 1, k, same))
        return [of(count - 1, count, same)] * count

    def examine(self, source: Source, start: Pose, odds: float, tick: Tick) -> Finding:
        """Fit the object near a pose, with any deformation that the options ask for."""
        plain, outside = within_limits(self.fitter.fit(source, start, tick), self._options.limits, tick)
        fitted = deform(source, plain, self._options.deformation, tick)[0]
        seen = min(float(fitted.residuals.seen.sum() / fitted.grid.support.sum()), 1.0)
        score = orientation_score(self.fitter.compared_at(source, fitted.pose))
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
