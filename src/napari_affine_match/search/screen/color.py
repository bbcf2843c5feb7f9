"""Telling apart candidates that screening, which sees only the template's leading color, finds equal."""

from __future__ import annotations

import numpy as np

from ...image import Pyramid, TemplatePlanes, gradient, sample_under
from ...model import Array

_SIDE = 10  # of the grid on which colors are compared


def color_agreement(pyramid: Pyramid, template: TemplatePlanes, candidates: Array) -> Array:
    """Return how much of each candidate's correlation is left when all colors count, from 0 to 1."""
    grid = template.on_grid(template.step(template.area**0.5 / _SIDE))
    ours, theirs = (
        gradient(each) * grid.support for each in (grid.pixels, sample_under(pyramid, grid, candidates)[0])
    )
    shared = np.einsum("akyx,aknyx->kn", ours, theirs)
    own, other = np.square(ours).sum((0, 2, 3)), np.square(theirs).sum((0, 3, 4)) + 1e-20
    leading = shared[0] / np.sqrt(own[0] * other[0])
    overall = shared.sum(0) / np.sqrt(own.sum() * other.sum(0))
    return np.clip(overall / np.maximum(leading, 0.1), 0, 1)
