"""The worker: progress, Cancel, and keeping the window responsive meanwhile."""

from .responsiveness import collect_once, preparation
from .runner import Job, Runner, explain
