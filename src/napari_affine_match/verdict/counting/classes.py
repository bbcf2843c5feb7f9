"""Several templates in one image: each object goes to the class that explains it best."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..finding import Finding
from ..hypotheses import Verdict
from ..overlap import claim
from ..selection import as_candidates
from .crowd import Member

_PER_AREA = 0.05  # fitness for each factor e in area, or a part that fits a little better takes the whole


def compete(classes: Sequence[tuple[Verdict, Sequence[Finding]]]) -> list[list[Finding]]:
    """Return what each class keeps of its selected findings, in their order."""
    findings = [found for _, own in classes for found in own]
    if not findings:
        return [[] for _ in classes]
    poses = np.concatenate([as_candidates(verdict, own) for verdict, own in classes])
    which = np.repeat(np.arange(len(classes)), [len(own) for _, own in classes])
    bodies = [
        next((found.body for found in own if isinstance(found, Member)), None) or verdict.figure.body
        for verdict, own in classes
    ]
    areas = np.array([abs(np.linalg.det(body.linear)) * body.mask.mean() for body in bodies])
    sizes = _PER_AREA * np.log(areas[which] * np.abs(np.linalg.det(poses["linear"])))
    ranks = [_rank(found, size) for found, size in zip(findings, sizes.tolist(), strict=True)]
    order = np.array(sorted(range(len(ranks)), key=ranks.__getitem__, reverse=True))
    overlap = classes[0][0].options.max_overlap
    owners = order[claim(bodies, poses["linear"][order], poses["center"][order], overlap, which[order])]
    # Within a class, overlap has been settled already.
    lost = set(order[which[owners] != which[order]].tolist())
    return [
        [findings[at] for at in np.flatnonzero(which == each).tolist() if at not in lost]
        for each in range(len(classes))
    ]


def _rank(found: Finding, size: float) -> tuple[bool, bool, float]:
    """What the user marked comes first, then the thing itself, then the fittest."""
    if isinstance(found, Member):
        return found.odds == math.inf, False, found.fitness + size
    zoom = abs(math.log(math.prod(found.pose.scale)))  # a larger fit of the same template gains nothing
    return False, found.odds_itself > 0, found.likeness.whole_score - 2 * _PER_AREA * zoom + size
