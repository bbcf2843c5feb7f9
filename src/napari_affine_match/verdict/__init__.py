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
from .evidence import search_size
from .finding import Finding, examine
from .learned import is_loose, learned_evidence
from .likeness import uncovered
from .objectness import figure
from .overlap import claim
from .selection import best_odds, select_all, select_best

__all__ = [
    "CORRELATION",
    "DETAIL",
    "OURS",
    "PAD",
    "SHARED",
    "TELLING",
    "THEIRS",
    "WORK_ROWS",
    "Finding",
    "best_odds",
    "check_count",
    "claim",
    "examine",
    "figure",
    "flatten",
    "high_passed",
    "is_loose",
    "learned_evidence",
    "local_agreement",
    "passes",
    "search_size",
    "select_all",
    "select_best",
    "uncovered",
]
