"""Following objects through a stack, and holding it still."""

from .stabilizing import stabilize
from .tracker import Tracker

__all__ = ["Tracker", "stabilize"]
