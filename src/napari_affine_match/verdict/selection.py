"""From findings to matches: their odds, one for each object, and which are ambiguous."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model import CANDIDATE, SAME_POSE, Array, distinct
from .evidence import Verdict
from .finding import Finding

# A rival's texture correlates within this of the best pose's, and its coarse misfit is at most so many
# times as large, plus a little: more for another copy, which is sampled differently, than on the same pixels.
_RIVAL_CLOSENESS, _RIVAL_MISFIT, _SLIGHT_MISFIT = 0.12, 2.0, (0.03, 0.004)
_SAME_PLACE = 3.0  # pixels
_AMPLE = 40.0  # evidence beyond which more says only that the image is clean
_EQUAL = 0.01  # evidences this close are equal, and the plainer pose is then the one to report


def best_odds(verdict: Verdict, found: Finding, shape: tuple[int, int]) -> float:
    """Return the log odds of a finding that is the best in an image of this shape."""
    return (
        found.evidence + verdict.lead_evidence(shape, found.lead, found.likeness) - verdict.search_size(shape)
    )


def select_best(verdict: Verdict, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return the best finding, if there is any, with its odds in an image of this shape."""
    least = verdict.options.min_score or 0
    ranked = best_first(verdict, [found for found in findings if found.likeness.score >= least])
    return [
        replace(
            best,
            odds=best_odds(verdict, best, shape),
            ambiguous=any(is_rival(best, other) for other in ranked[1:]),
        )
        for best in ranked[:1]
    ]


def as_candidates(verdict: Verdict, findings: Sequence[Finding]) -> Array:
    """Return the findings' affine poses, with each one's index as its agreement."""
    candidates = np.zeros(len(findings), CANDIDATE)
    for index, found in enumerate(findings):
        linear, sign = verdict.template.geometry.linear(found.pose), -1 if found.inverted else 1
        candidates[index] = (linear, found.pose.center, sign, 0, 0, index, 0)
    return candidates


def best_first(verdict: Verdict, findings: Sequence[Finding]) -> list[Finding]:
    """Sort best first, without repeats."""

    def worth(found: Finding) -> float:
        odd = abs(found.pose.rotation) / 180 + found.pose.mirrored + found.inverted
        return found.evidence - _EQUAL * odd * abs(found.evidence)

    ordered = sorted(findings, key=worth, reverse=True)
    kept = distinct(as_candidates(verdict, ordered), verdict.template.geometry.template_shape, SAME_POSE)
    return [ordered[int(index)] for index in kept["agreement"]]


def is_rival(best: Finding, other: Finding) -> bool:
    """Tell whether another pose explains the image about as well as the best."""
    here = math.dist(best.pose.center, other.pose.center) < _SAME_PLACE
    return (
        other.likeness.closeness > best.likeness.closeness - _RIVAL_CLOSENESS
        and 1 - other.likeness.whole < _RIVAL_MISFIT * (1 - best.likeness.whole) + _SLIGHT_MISFIT[here]
        and other.evidence > min(best.evidence / 2, _AMPLE)
    )
