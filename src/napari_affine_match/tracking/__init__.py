"""Following objects through a stack, and holding it still."""

from .detail import Detail, working_plane
from .drift import Registration, register_all
from .stabilizing import stabilize
from .target import Target
from .tracker import Tracker
