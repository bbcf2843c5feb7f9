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
from .examiner import Examiner
from .finding import USUAL_BACKGROUND, Finding, Suspicion
from .hypotheses import Verdict
from .learned import Kind, learned_evidence
from .likeness import uncovered
from .overlap import claim
from .selection import DECISIVE, select_best
from .structure import StructureExaminer, is_one_modality

__all__ = [
    "CORRELATION",
    "DECISIVE",
    "DETAIL",
    "OURS",
    "PAD",
    "SHARED",
    "TELLING",
    "THEIRS",
    "USUAL_BACKGROUND",
    "WORK_ROWS",
    "Examiner",
    "Finding",
    "Kind",
    "StructureExaminer",
    "Suspicion",
    "Verdict",
    "check_count",
    "claim",
    "flatten",
    "high_passed",
    "is_one_modality",
    "learned_evidence",
    "local_agreement",
    "passes",
    "select_all",
    "select_best",
    "uncovered",
]
