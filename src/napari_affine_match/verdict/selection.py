"""From findings to matches: their odds, one for each object, and which are ambiguous."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model import CANDIDATE, SAME_POSE, Array, distinct, principal_scales
from .evidence import Verdict, resemblance
from .finding import Finding
from .overlap import claim

# A rival's texture correlates within this of the best pose's, and its coarse misfit is at most so many
# times as large, plus a little: more for another copy, which is sampled differently, than on the same pixels.
_RIVAL_CLOSENESS, _RIVAL_MISFIT, _SLIGHT_MISFIT = 0.12, 2.0, (0.03, 0.004)
_SAME_PLACE = 3.0  # pixels
_AMPLE = 40.0  # evidence beyond which more says only that the image is clean
_EQUAL = 0.01  # evidences this close are equal, and the plainer pose is then the one to report

_IN_VIEW = 0.6  # of an object, to be counted. With less, the pose rests on too little, and may be anything

_LIKELY = 3.0  # log odds at which a match counts as half a member of its kind
_SURE = 6.0  # log odds at which a match shows that the image holds the template
_MORE, _MORE_OBJECTS = 0.5, 2.5  # and so raises the log odds of all others, the more for a single object
_KINSHIP = np.array([0.15, 0.15, 0.5])  # matches this near in both log scales and resemblance are of one kind
_PER_KIN = 20.0  # each match of the same kind counts as this many expected objects
_MOST_KIN = 400  # compared with each finding; more are sampled


def best_odds(verdict: Verdict, found: Finding, shape: tuple[int, int]) -> float:
    """Return the log odds of a finding that is the best in an image of this shape."""
    return (
        found.evidence + verdict.lead_evidence(shape, found.lead, found.likeness) - verdict.search_size(shape)
    )


def select_best(verdict: Verdict, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return the best finding, if there is any, with its odds in an image of this shape."""
    least = verdict.options.min_score or 0
    ranked = _ranked(verdict, [found for found in findings if found.likeness.score >= least])
    return [
        replace(
            best,
            odds=best_odds(verdict, best, shape),
            ambiguous=any(_rivals(best, other) for other in ranked[1:]),
        )
        for best in ranked[:1]
    ]


def select_all(verdict: Verdict, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return one finding for each object that is mostly inside an image of this shape, best first."""
    ranked = _ranked(verdict, [found for found in findings if found.likeness.in_view >= _IN_VIEW])
    support = np.array([found.likeness.support for found in ranked])
    owners = claim(
        verdict.figure, as_candidates(verdict, ranked), verdict.options.max_overlap, support
    ).tolist()
    doubted = {owner for i, owner in enumerate(owners) if owner != i and _rivals(ranked[owner], ranked[i])}
    kept = [
        replace(found, ambiguous=found.ambiguous or index in doubted)
        for index, found in enumerate(ranked)
        if owners[index] == index
    ]
    odds = _odds_together(verdict, kept, shape)
    # Beyond doubt, odds differ only by the prior, so the evidence gives the order.
    order = np.argsort(-np.minimum(odds, 2 * _SURE), kind="stable")
    return [replace(kept[index], odds=float(odds[index])) for index in order]


def as_candidates(verdict: Verdict, findings: Sequence[Finding]) -> Array:
    """Return the findings' affine poses, with each one's index as its agreement."""
    candidates = np.zeros(len(findings), CANDIDATE)
    for index, found in enumerate(findings):
        linear, sign = verdict.template.geometry.linear(found.pose), -1 if found.inverted else 1
        candidates[index] = (linear, found.pose.center, sign, 0, 0, index, 0)
    return candidates


def _ranked(verdict: Verdict, findings: Sequence[Finding]) -> list[Finding]:
    """Sort best first, without repeats."""

    def worth(found: Finding) -> float:
        odd = abs(found.pose.rotation) / 180 + found.pose.mirrored + found.inverted
        return found.evidence - _EQUAL * odd * abs(found.evidence)

    ordered = sorted(findings, key=worth, reverse=True)
    kept = distinct(as_candidates(verdict, ordered), verdict.template.geometry.template_shape, SAME_POSE)
    return [ordered[int(index)] for index in kept["agreement"]]


def _rivals(best: Finding, other: Finding) -> bool:
    """Tell whether another pose explains the image about as well as the best."""
    here = math.dist(best.pose.center, other.pose.center) < _SAME_PLACE
    return (
        other.likeness.closeness > best.likeness.closeness - _RIVAL_CLOSENESS
        and 1 - other.likeness.whole < _RIVAL_MISFIT * (1 - best.likeness.whole) + _SLIGHT_MISFIT[here]
        and other.evidence > min(best.evidence / 2, _AMPLE)
    )


def _odds_together(verdict: Verdict, findings: Sequence[Finding], shape: tuple[int, int]) -> Array:
    """Return each finding's log odds, under a prior that the others inform.

    Objects of a kind come in numbers: each likely match makes another of its size and likeness likelier.
    """
    alone = np.array([best_odds(verdict, found, shape) for found in findings])
    if not (alone > _SURE).any():
        return alone
    gained = [verdict.log_evidence(f.likeness, True) - verdict.log_evidence(f.likeness) for f in findings]
    odds = start = alone + gained + _MORE + _MORE_OBJECTS * verdict.figure.objectness
    scales = principal_scales(np.array([found.pose.linear for found in findings]))
    traits = (
        np.column_stack([*np.log(scales), [resemblance(found.likeness) for found in findings]]) / _KINSHIP
    )
    stride = math.ceil(len(findings) / _MOST_KIN)
    sample, traits = traits[::stride].astype(np.float32), traits.astype(np.float32)
    kinship = np.exp(traits @ sample.T - ((traits**2).sum(1)[:, None] + (sample**2).sum(1)) / 2)
    np.fill_diagonal(kinship[::stride], 0)
    for _ in range(3):
        # Only what is likely without help is counted, or clutter would vouch for itself.
        likely = 1 / (1 + np.exp(np.clip(_LIKELY - odds[::stride], -50, 50)))
        odds = start + np.log1p(_PER_KIN * stride * (kinship @ likely))
    return odds
