"""Judging fits: what is measured of each, its odds, and which become matches."""

from .agreement import (
    CORRELATION,
    DETAIL,
    OURS,
    PAD,
    SHARED,
    TELLING,
    THEIRS,
    WORK_ROWS,
    flatten,
    high_passed,
    local_agreement,
)
from .cuts import check_count, passes
from .every import select_all
from .evidence import Verdict
from .finding import Examiner, Finding
from .learned import Kind, learned_evidence
from .likeness import Likeness, uncovered
from .overlap import claim
from .selection import best_odds, select_best
from .structure import StructureFeatures, partial_copy

__all__ = [
    "CORRELATION",
    "DETAIL",
    "OURS",
    "PAD",
    "SHARED",
    "TELLING",
    "THEIRS",
    "WORK_ROWS",
    "Examiner",
    "Finding",
    "Kind",
    "Likeness",
    "StructureFeatures",
    "Verdict",
    "best_odds",
    "check_count",
    "claim",
    "flatten",
    "high_passed",
    "learned_evidence",
    "local_agreement",
    "partial_copy",
    "passes",
    "select_all",
    "select_best",
    "uncovered",
]
