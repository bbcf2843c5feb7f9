"""The odds that a pose shows the template in another stain or modality."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..fit.structure import DETAIL, ORIENTATION, Band, smoothed
from ..model import Array

_RIVALS = 3  # after the runner-up, whose mean is the background
_TYPICAL = 20.0  # the score that a rival is taken to have in an image with no room to show one
_OFFSET = 5.0  # added to scores before their log, so that those near zero are all alike
_WINDOW = 2.5  # grid points: the standard deviation of a local comparison
_IDENTICAL = 0.9  # two modalities seldom correlate this well, even locally

WEIGHTS = {"constant": -6.0, "score": 7.2, "runner_up": -4.3, "background": -2.3, "partial_copy": -11.0}


class StructureFeatures(NamedTuple):
    """What the verdict weighs.

    Attributes
    ----------
    score, runner_up, background
        The logs of the pose's screening score, of the best rejected pose's, and of the next few's mean.
    partial_copy
        See ``partial_copy``.
    """

    score: float
    runner_up: float
    background: float
    partial_copy: float

    @classmethod
    def of(cls, score: float, rejected: Array, copied: float) -> StructureFeatures:
        """Set a screening score against those of the image's rejected poses, best first."""
        filler = min(rejected[-1], _TYPICAL) if len(rejected) else _TYPICAL
        runner_up, *rivals = np.r_[rejected, [filler] * (1 + _RIVALS)][: 1 + _RIVALS].tolist()
        first, second, third = (
            math.log(max(x, 0) + _OFFSET) for x in (score, runner_up, sum(rivals) / _RIVALS)
        )
        return cls(first, second, third, copied)

    @property
    def odds(self) -> float:
        """The log odds that the pose is right."""
        return WEIGHTS["constant"] + sum(WEIGHTS[name] * value for name, value in self._asdict().items())


def partial_copy(band: Band, theirs: Array) -> Array:
    """Return how far each patch, of (features, count, rows, cols), is the template in part and another thing.

    That is the share of their edges where the detail is identical, times the share that only one has.
    It is large for a word with other letters or a caption on another scene, which are no other modality.
    """

    def local(first: Array, second: Array) -> tuple[Array, Array]:
        shared, own, other = (
            smoothed((a * b).sum(0), _WINDOW) for a, b in ((first, second), (first, first), (second, second))
        )
        return shared / np.sqrt(np.abs(own * other) + 1e-6), np.abs(own + other)

    ours = band.planes[:, None]
    directions, edges = local(ours[ORIENTATION], theirs[ORIENTATION])
    detail = np.abs(local(ours[DETAIL][:1], theirs[DETAIL][:1])[0])
    edges /= edges.sum((1, 2), keepdims=True) + 1e-9
    identical = (edges * (np.minimum(detail, directions) > _IDENTICAL)).sum((1, 2))
    return np.sqrt(identical) * (edges * (directions < _IDENTICAL / 2)).sum((1, 2))
