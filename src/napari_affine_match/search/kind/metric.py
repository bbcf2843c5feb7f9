"""How alike two patches are, once what is common in this image has been discounted."""

from __future__ import annotations

import numpy as np

from ...model import Array
from .patches import Window

_SHRINKAGE = 14.0  # times the mean variance, added to each. Less fits the noise; more discounts too little
_RANK = 48  # directions that are discounted. The rest vary far less than the shrinkage
_WEAKEST = 0.15  # of the leading color's variance: a feature with less counts for less
_DETAIL = 0.6  # the last feature's weight. More tells textured objects from clutter; less resists noise
_CONTRAST = 0.15  # the power to which contrast counts beside correlation. More admits bright clutter


class Metric:
    """Whitens patches by the covariance of the ``background``: an image's own patches, at random places."""

    def __init__(self, window: Window, background: Array, examples: Array) -> None:
        spread = sum(np.square(patches * window.taper).mean((0, 1)) for patches in (background, examples))
        self._weights = (window.taper / np.sqrt(spread + _WEAKEST * np.max(spread) + 1e-6)).astype(np.float32)
        self._weights[:, -1] *= _DETAIL
        flat = (background * self._weights).reshape(len(background), -1)
        # Two steps of subspace iteration, from some of the patches themselves, find the leading directions.
        basis = flat[:_RANK].T
        for _ in range(2):
            basis = np.linalg.qr(flat.T @ (flat @ basis))[0]
        variances, turn = np.linalg.eigh((along := flat @ basis).T @ along / len(flat))
        floor = _SHRINKAGE * np.vdot(flat, flat) / flat.size + 1e-3
        self._common = (basis @ turn) * np.sqrt(1 - (1 + variances.clip(0) / floor) ** -0.5)
        self._plain = np.linalg.norm(self.whiten(examples)) / (np.linalg.norm(self._colors(examples)) + 1e-9)

    def whiten(self, patches: Array) -> Array:
        """Take (N, points, features) patches to (N, points * features) vectors."""
        return self._discounted((patches * self._weights).reshape(len(patches), self._weights.size))

    def _discounted(self, flat: Array) -> Array:
        return flat - flat @ self._common @ self._common.T

    def portraits(self, patches: Array) -> Array:
        """Return whitened patches beside their plain colors, which tell similar kinds apart better."""
        return np.hstack([self.whiten(patches), self._plain * self._colors(patches)])

    def _colors(self, patches: Array) -> Array:
        colors, weights = patches[..., :-3], self._weights[:, :-3]
        colors = (colors - colors.mean(1, keepdims=True)) * weights
        return colors.reshape(len(patches), weights.size)

    def filter(self, vector: Array) -> Array:
        """Return the (points, features) weights whose response to a patch is its product with a vector."""
        return self._discounted(vector.astype(np.float32)).reshape(self._weights.shape) * self._weights

    def levels(self, vector: Array) -> Array:
        """Return the part of a vector that a constant in each feature explains."""
        points, features = self._weights.shape
        constants = self.whiten(np.repeat(np.eye(features, dtype=np.float32)[:, None], points, 1))
        return np.linalg.lstsq(constants.T, vector)[0] @ constants


def resemblance(vectors: Array, model: Array) -> Array:
    """Return each vector's correlation with a model, times a power of its relative contrast."""
    ours, theirs = np.linalg.norm(vectors, axis=1) + 1e-9, np.linalg.norm(model) + 1e-9
    return vectors @ model / (ours * theirs) * (ours / theirs) ** _CONTRAST


def fitness(vectors: Array, models: Array) -> Array:
    """Return the (vectors, models) shares of their joint energy that they have in common: Dice's index."""
    ours, theirs = (np.square(each).sum(1) + 1e-18 for each in (vectors, models))
    return 2 * vectors @ models.T / np.add.outer(ours, theirs)
