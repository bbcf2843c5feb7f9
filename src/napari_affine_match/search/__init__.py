"""Finding the posterior's minima in one region of an image: the best one, or every one."""

from .bars import one_for_each_bar
from .find_best import is_settled
from .local import REACH, agreement_near, judge_at, refine_near
from .searcher import Searcher
