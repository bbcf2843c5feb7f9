"""From findings to one match for each object."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model import Array, principal_scales
from .evidence import Verdict, resemblance
from .finding import Finding
from .overlap import claim
from .selection import as_candidates, best_first, best_odds, is_rival

_IN_VIEW = 0.6  # of an object, to be counted. With less, the pose rests on too little, and may be anything

_LIKELY = 3.0  # log odds at which a match counts as half a member of its kind
_SURE = 6.0  # log odds at which a match shows that the image holds the template
_MORE, _MORE_OBJECTS = 0.5, 2.5  # and so raises the log odds of all others, the more for a single object
_KINSHIP = np.array([0.15, 0.15, 0.5])  # matches this near in both log scales and resemblance are of one kind
_PER_KIN = 20.0  # each match of the same kind counts as this many expected objects
_MOST_KIN = 400  # compared with each finding; more are sampled


def select_all(verdict: Verdict, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return one finding for each object that is mostly inside an image of this shape, best first."""
    ranked = best_first(verdict, [found for found in findings if found.likeness.in_view >= _IN_VIEW])
    support = np.array([found.likeness.support for found in ranked])
    owners = claim(
        verdict.figure, as_candidates(verdict, ranked), verdict.options.max_overlap, support
    ).tolist()
    doubted = {owner for i, owner in enumerate(owners) if owner != i and is_rival(ranked[owner], ranked[i])}
    kept = [
        replace(found, ambiguous=found.ambiguous or index in doubted)
        for index, found in enumerate(ranked)
        if owners[index] == index
    ]
    odds = _odds_together(verdict, kept, shape)
    # Beyond doubt, odds differ only by the prior, so the evidence gives the order.
    order = np.argsort(-np.minimum(odds, 2 * _SURE), kind="stable")
    return [replace(kept[index], odds=float(odds[index])) for index in order]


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
