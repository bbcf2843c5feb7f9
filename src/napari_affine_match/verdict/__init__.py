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
    high_pass,
    local_agreement,
)
from .counting import (
    CrowdFeatures,
    Member,
    Questions,
    among_clutter,
    among_rivals,
    among_strangers,
    best_level,
    compete,
    copies_stand_apart,
    select_all,
    weakest,
)
from .cuts import check_count, passes
from .examiner import Examiner
from .finding import DECISIVE, IN_VIEW, Finding, Suspicion
from .hypotheses import Verdict, drift_features
from .likeness import Likeness, uncovered
from .overlap import Body, claim
from .selection import as_candidates, select_best
from .structure import StructureExaminer, is_one_modality
from .weights import weighed
