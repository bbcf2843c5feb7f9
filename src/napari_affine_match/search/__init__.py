"""Finding the posterior's minima in one region of an image: the best one, or every one."""

from .find_best import DECISIVE, is_settled
from .local import REACH, refine_near
from .searcher import Searcher
from .simplex import simplex_search

__all__ = ["DECISIVE", "REACH", "Searcher", "is_settled", "refine_near", "simplex_search"]
