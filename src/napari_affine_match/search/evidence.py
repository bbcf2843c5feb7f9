"""The verdict: the log odds that the template is at a pose, against background alone."""

from __future__ import annotations

import math

from .likeness import Likeness


def log_evidence(likeness: Likeness) -> float:
    """Return the log of how much likelier this is from the object than from one place of background."""
    same = 8 + sum(0.6 * points**0.5 * max(z - 1.6 * points**-0.18, 0) for points, z in likeness.bands)
    alike = 12 + 12 * (math.atanh(min(likeness.whole, 0.99)) - math.atanh(0.87))
    return max(same, alike) - 100 * max(0.75 - likeness.hue, 0)
