"""Patches of features in an object's own frame, and the local search for the pose that suits a filter.

A *placement* is a row of (row, col, angle, log size, log stretch, hand), in grid steps and radians.
The stretch is along the outline's long axis, and a hand of -1 mirrors the short one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import float32, uintp

from ...image import Outline
from ...model import Array, kernel
from .features import Table

ANGLE, SIZE, STRETCH, HAND = 2, 3, 4, 5
_PER_SIZE, _PER_STRETCH = 0.3, 1.0  # off the log of a resemblance, for each squared log of size and stretch
_MARGIN = 1.0  # steps round the outline that count. More takes in neighbors; less loses the outline itself
_LEAST_SEEN = 0.35  # of a filter's energy: a response is raised for no more missing than this leaves


def placements(centers: Array, angle: Array | float = 0.0) -> Array:
    """Return unstretched, unmirrored placements at (N, 2) centers."""
    out = np.zeros((len(centers), 6))
    out[:, :2], out[:, ANGLE], out[:, HAND] = centers, angle, 1
    return out


def linear_maps(placed: Array) -> Array:
    """Return each placement's (2, 2) map from the outline's frame to the grid."""
    cos, sin = np.cos(placed[:, ANGLE]), np.sin(placed[:, ANGLE])
    long = np.exp(placed[:, SIZE] + placed[:, STRETCH])
    short = np.exp(placed[:, SIZE] - placed[:, STRETCH]) * placed[:, HAND]
    return np.moveaxis(np.array([[cos * long, -sin * short], [sin * long, cos * short]]), -1, 0)


def plausibility(placed: Array) -> Array:
    """Return the share of its score that each placement keeps, given its size and stretch."""
    return np.exp(-_PER_SIZE * placed[:, SIZE] ** 2 - _PER_STRETCH * placed[:, STRETCH] ** 2)


@dataclass(frozen=True, eq=False)
class Window:
    """The grid points on and round an upright outline of this half length and radius, in steps."""

    length: float
    radius: float

    @cached_property
    def outline(self) -> Outline:
        """The outline, centered on zero."""
        return Outline(np.zeros(2), 0.0, self.length, self.radius)

    @cached_property
    def points(self) -> Array:
        """(points, 2), row by row, so that reversing them is a half turn."""
        reach = math.ceil(self.length + _MARGIN + 1)
        points = np.indices((2 * reach + 1, 2 * reach + 1)).reshape(2, -1) - reach
        return np.ascontiguousarray(points.T[self.outline.distance(points) < _MARGIN + 0.5], float32)

    @cached_property
    def depth(self) -> Array:
        """(points,): how far inside the outline each lies."""
        return -self.outline.distance(self.points.T).astype(float32)

    @cached_property
    def taper(self) -> Array:
        """(points, 1): 1 within the outline, and less beyond it."""
        return np.clip((self.depth[:, None] + _MARGIN + 1) / (_MARGIN + 0.5), 0, 1)

    @cached_property
    def _mirrored(self) -> Array:
        return np.lexsort((-self.points[:, 1], self.points[:, 0]))

    def symmetric(self, patches: Array) -> Array:
        """Return the part of (N, points, features) patches that has the outline's own symmetry."""
        patches = patches + patches[:, ::-1]
        return (patches + patches[:, self._mirrored]) / 4

    def sample(self, table: Table, placed: Array) -> Array:
        """Return the (N, points, features) patches at placements."""
        out = np.empty((len(placed), len(self.points), table.values.shape[2]), float32)
        _sample_all(table.values, table.features, self.points, np.ascontiguousarray(placed), out)
        return out

    def climb(self, table: Table, weights: Array, placed: Array, limits: Array, rounds: int) -> Array:
        """Move placements uphill on a (points, features) filter's response, within (2, 5) limits."""
        steps = np.array([0.7, 0.7, min(0.8 / max(self.length - self.radius / 2, 1), 0.3), 0.12, 0.1])
        shares = np.square(weights).sum(1)
        placed, patch = placed.copy(), np.empty(weights.shape, float32)
        _climb(
            table.values,
            table.features,
            self.points,
            weights.ravel(),
            shares / (shares.sum() + 1e-30),
            steps,
            limits,
            rounds,
            patch,
            placed,
        )
        return placed


@kernel
def _sample(table: Array, features: tuple[int, ...], points: Array, placed: Array, out: Array) -> None:
    rows, cols, _ = table.shape
    cos, sin = 2 * math.cos(placed[ANGLE]), 2 * math.sin(placed[ANGLE])
    long = math.exp(placed[SIZE] + placed[STRETCH])
    short = math.exp(placed[SIZE] - placed[STRETCH]) * placed[HAND]
    a, b, c, d = float32(cos * long), float32(-sin * short), float32(sin * long), float32(cos * short)
    row, col, one = float32(2 * placed[0] + 1), float32(2 * placed[1] + 1), uintp(1)
    for i in range(len(points)):
        y = min(max(row + a * points[i, 0] + b * points[i, 1], float32(0)), float32(rows - 1))
        x = min(max(col + c * points[i, 0] + d * points[i, 1], float32(0)), float32(cols - 1))
        top, left = uintp(min(int(y), rows - 2)), uintp(min(int(x), cols - 2))
        u, v = y - float32(top), x - float32(left)
        w3 = u * v
        w2, w1 = u - w3, v - w3
        w0 = float32(1) - u - w1
        for k in range(len(features)):
            out[i, k] = (
                w0 * table[top, left, k]
                + w1 * table[top, left + one, k]
                + w2 * table[top + one, left, k]
                + w3 * table[top + one, left + one, k]
            )


@kernel
def _sample_all(table: Array, features: tuple[int, ...], points: Array, placed: Array, out: Array) -> None:
    for index in range(len(placed)):
        _sample(table, features, points, placed[index], out[index])


@kernel
def _response(
    features: tuple[int, ...],
    table: Array,
    points: Array,
    weights: Array,
    shares: Array,
    placed: Array,
    patch: Array,
) -> float:
    _sample(table, features, points, placed, patch)
    flat, total = patch.reshape(-1), float32(0)
    for i in range(len(weights)):
        total += flat[i] * weights[i]
    # The response is averaged over the points with data, or the border would push objects inward.
    seen = float32(0)
    for i in range(len(points)):
        seen += shares[i] * (patch[i, 0] != 0)
    prior = _PER_SIZE * placed[SIZE] ** 2 + _PER_STRETCH * placed[STRETCH] ** 2
    return float(total) * math.exp(-prior) / max(float(seen), _LEAST_SEEN)


@kernel
def _climb(
    table: Array,
    features: tuple[int, ...],
    points: Array,
    weights: Array,
    shares: Array,
    steps: Array,
    limits: Array,
    rounds: int,
    patch: Array,
    placements: Array,
) -> None:
    """Move each parameter in turn to the top of a parabola through three responses, by at most a step."""
    for placed in placements:
        here = _response(features, table, points, weights, shares, placed, patch)
        for turn in range(rounds * len(steps)):
            k = turn % len(steps)
            if limits[0, k] == limits[1, k]:
                continue
            start = placed[k]
            placed[k] = start - steps[k]
            before = _response(features, table, points, weights, shares, placed, patch)
            placed[k] = start + steps[k]
            after = _response(features, table, points, weights, shares, placed, patch)
            slope, bend = (after - before) / 2, 2 * here - before - after
            goal = start + steps[k] * slope / max(bend, abs(slope), 1e-12)
            placed[k] = min(max(goal, limits[0, k]), limits[1, k])
            moved = (placed[k] - start) / steps[k]
            here += slope * moved - bend * moved**2 / 2
