"""Local correlation in plain NumPy, on 2D arrays, for the kernels that compute it on flattened ones."""

from types import SimpleNamespace

import numpy as np
from scipy import ndimage

_TAPS = np.array([0.11, 0.24, 0.3, 0.24, 0.11])


def local_sum(values):
    return ndimage.correlate(np.asarray(values, float), np.outer(_TAPS, _TAPS), mode="constant")


def local_statistics(template, patch, seen):
    """Both pictures less their local means, the local sums of their products, and each place's weight."""
    ours, theirs = (each - local_sum(seen * each) / (local_sum(seen) + 1e-6) for each in (template, patch))
    own, other, shared = (local_sum(seen * each) for each in (ours**2, theirs**2, ours * theirs))
    return SimpleNamespace(
        ours=ours,
        theirs=theirs,
        own=own,
        other=other,
        shared=shared,
        correlation=shared / np.sqrt(own * other + 1e-24),
        weight=seen * own / (own + 0.05 * np.average(ours**2, weights=seen)),
    )
