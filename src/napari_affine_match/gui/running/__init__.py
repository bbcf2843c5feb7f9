"""The worker: progress, Cancel, and keeping the window responsive meanwhile."""

from .responsiveness import collect_once, preparation
from .runner import PREPARING, Job, Runner, explain

__all__ = ["PREPARING", "Job", "Runner", "collect_once", "explain", "preparation"]
