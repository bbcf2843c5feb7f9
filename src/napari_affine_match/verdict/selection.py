"""From findings to matches: their odds, one for each object, and which are ambiguous."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model import CANDIDATE, SAME_POSE, Array, distinct
from .finding import DECISIVE, Finding
from .hypotheses import Verdict

SLIGHT = 0.01
"""A coarse misfit that resampling alone may leave."""
_RIVAL_FINE_SCORE = 0.12  # a rival's is within this of the best pose's, and its misfit at most twice as large
_EQUAL = 0.3  # log odds this close are equal, and the plainer pose is then the one to report


def select_best(verdict: Verdict, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return the best finding, if there is any, with its odds in an image of this shape."""
    least = verdict.options.min_score or 0
    ranked = best_first(verdict, [verdict.weigh(f, shape) for f in findings if f.likeness.score >= least])
    return [
        replace(best, ambiguous=best.ambiguous or any(is_rival(best, other) for other in ranked[1:]))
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
    """Sort weighed findings without repeats: the thing itself, then all others, each by their odds."""

    def worth(found: Finding) -> tuple[bool, float, float]:
        odd = abs(found.pose.rotation) / 180 + found.pose.mirrored + found.inverted
        odds = found.odds_itself if found.odds_itself > 0 else found.odds
        return found.odds_itself > 0, odds - _EQUAL * odd, found.screening

    if len(ordered := sorted(findings, key=worth, reverse=True)) < 2:
        return ordered
    kept = distinct(as_candidates(verdict, ordered), verdict.template.geometry.template_shape, SAME_POSE)
    return [ordered[int(index)] for index in kept["agreement"]]


def is_rival(best: Finding, other: Finding) -> bool:
    """Tell whether another pose explains the image about as well as the best."""
    ours, theirs = best.likeness, other.likeness
    return (
        theirs.fine_score > ours.fine_score - _RIVAL_FINE_SCORE
        and 1 - theirs.whole_score < 2 * (1 - ours.whole_score + SLIGHT)
        and other.odds > min(best.odds - DECISIVE / 2, 0)
    )
