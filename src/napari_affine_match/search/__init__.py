"""Finding the posterior's minima in one region of an image: the best one, or every one."""

from .driver import DECISIVE, is_settled, search
from .simplex import simplex_search

__all__ = ["DECISIVE", "is_settled", "search", "simplex_search"]
