"""From findings to one match for each object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .finding import Finding
from .hypotheses import Verdict
from .overlap import claim
from .selection import as_candidates, best_first, is_rival

_IN_VIEW = 0.6  # of an object, to be counted. With less, the pose rests on too little, and may be anything


def select_all(verdict: Verdict, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return one finding for each object that is mostly inside an image of this shape, best first."""
    ranked = best_first(
        verdict, [verdict.weigh(f, shape) for f in findings if f.likeness.in_view >= _IN_VIEW]
    )
    support = np.array([found.likeness.support for found in ranked])
    owners = claim(
        verdict.figure, as_candidates(verdict, ranked), verdict.options.max_overlap, support
    ).tolist()
    doubted = {owner for i, owner in enumerate(owners) if owner != i and is_rival(ranked[owner], ranked[i])}
    return [
        replace(found, ambiguous=found.ambiguous or index in doubted)
        for index, found in enumerate(ranked)
        if owners[index] == index
    ]
