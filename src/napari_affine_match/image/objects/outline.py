"""The outline of the object that a box was drawn round, as a capsule: a line segment with a radius."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...model import Array, Pair, kernel, rotation_matrix
from ..filters import blur, gradient
from ..plane import Plane

_SIDE = 36  # of the grid on which outlines are tried
_POINTS = 20  # on each half of an outline
_FILL = 0.8  # of a box's sides, that the object usually spans
_THINNEST = 0.12  # the least radius, as a share of the object's lesser half-extent
_CLEAR = 0.45  # a strength that few outlines in clutter reach
_ROD, _CLEAR_ROD = 3.5, 0.35  # less will do for one so elongated, because its box says little of it
_MASK_EDGE = 0.3  # of the picture's contrast: a mask's edge outlines the object where nothing else does
# Charged for each squared shift, and log of fill, on both axes; and for the squared log of roundness.
# Higher trusts the box more, and faint edges less.
_CHARGES = np.array([0.5, 0.5, 0.7, 0.7, 0.03])
_SHIFTS, _FILLS = np.linspace(-0.3, 0.3, 7), (-0.17, 0, 0.17)
_ROUNDNESS = (-0.7, -0.45, -0.3, -0.2, 0.2, 0.3, 0.45, 0.7, 1)  # the sign chooses the box's diagonal
_CLIMBED, _STEPS = 12, (0.06, 0.06, 0.04, 0.04, 0.03, 0.02, 0.02, 0.01, 0.01)


class Outline(NamedTuple):
    """A capsule, in physical units, from the center of the first pixel.

    Attributes
    ----------
    angle
        Of its long axis, in radians from the direction of the rows' index.
    length, radius
        Half of its long axis, and half of its short one.
    strength
        The mean contrast across it: about 0.3 in clutter, and 0.7 round a clear object.
    """

    center: Array
    angle: float
    length: float
    radius: float
    strength: float = 0.0

    @property
    def is_clear(self) -> bool:
        """Whether it lies on an edge all round, and so can be trusted for the object's shape."""
        return self.strength > (_CLEAR_ROD if self.length > _ROD * self.radius else _CLEAR)

    def distance(self, points: Array) -> Array:
        """Return how far each of (2, N) points lies outside the capsule. Inside is negative."""
        along, across = rotation_matrix(-math.degrees(self.angle)) @ (points - self.center[:, None])
        return np.hypot(np.maximum(np.abs(along) - self.length + self.radius, 0), across) - self.radius


def boxed_outline(plane: Plane, spacing: Pair, like: Plane) -> Outline:
    """Return the capsule that about fills a picture, with its long axis where that of another picture is."""
    shape, other = np.multiply(plane.shape, spacing), np.multiply(like.shape, spacing)
    long, short = np.sort(other)[::-1] * _FILL / 2 * math.sqrt(shape.prod() / other.prod())
    return Outline((shape - spacing) / 2, math.pi / 2 * (other[1] > other[0]), long, short)


def find_outline(plane: Plane, spacing: Pair = (1.0, 1.0)) -> Outline:
    """Return the capsule with the most consistent contrast across it, among those that about fill a box."""
    length = math.sqrt(math.prod(plane.shape) * math.prod(spacing)) / _SIDE
    small = plane.resampled((length / spacing[0], length / spacing[1]))
    pixels, low, high = small.pixels, np.zeros(2), np.array(small.shape, float)
    if small.valid is not None:
        pixels = np.concatenate([pixels, small.valid * np.float32(_MASK_EDGE * np.ptp(pixels[0]))])
        inside = np.argwhere(small.valid[0] >= small.valid.max() / 2)
        low, high = inside.min(0), inside.max(0) + 1.0
    slopes = gradient(blur(pixels, 0.5, 0.5))
    size = np.sqrt(np.square(slopes).sum((0, 1)))
    slopes = np.ascontiguousarray((slopes / (size + size.mean() + 1e-12)).transpose(2, 3, 1, 0))
    middle, half = (low + high - 1) / 2, (high - low) / 2

    def capsules(trials: Array) -> Array:
        extent = np.exp(trials[:, 2:4]) * _FILL * half
        radius = np.abs(trials[:, 4]).clip(_THINNEST, 1) * extent.min(1)
        segment = extent - radius[:, None]
        segment[:, 1] *= np.sign(trials[:, 4])
        return np.column_stack([middle + trials[:, :2] * half, segment, radius])

    def strengths(trials: Array) -> Array:
        out = np.empty(len(trials))
        _contrast_across(slopes, capsules(trials), np.empty(len(pixels)), out)
        return out

    def scores(trials: Array) -> Array:
        oddness = np.column_stack([trials[:, :4], np.log(np.abs(trials[:, 4]).clip(_THINNEST, 1))])
        return strengths(trials) ** 2 - oddness**2 @ _CHARGES

    trials = np.reshape(np.meshgrid(_SHIFTS, _SHIFTS, _FILLS, _FILLS, _ROUNDNESS), (5, -1)).T
    trials = trials[np.argsort(-scores(trials), kind="stable")[:_CLIMBED]]
    for step in _STEPS:
        moved = trials[:, None] + step * np.vstack([np.zeros(5), np.eye(5), -np.eye(5)])
        trials = moved[np.arange(len(moved)), scores(moved.reshape(-1, 5)).reshape(len(moved), -1).argmax(1)]
    best = trials[[scores(trials).argmax()]]
    row, col, down, across, radius = capsules(best)[0] * length
    center = np.multiply(small.origin, spacing) + np.array([row, col])
    reach = math.hypot(down, across) + radius
    return Outline(center, math.atan2(across, down), reach, radius, float(strengths(best)[0]))


@kernel
def _contrast_across(slopes: Array, capsules: Array, total: Array, out: Array) -> None:
    """Average the outward slope of (rows, cols, colors, 2) round each (center, half segment, radius)."""
    rows, cols, colors, _ = slopes.shape
    for index in range(len(capsules)):
        row, col, down, across, radius = capsules[index]
        half = math.hypot(down + 1e-9, across)
        down, across = (down + 1e-9) / half, across / half
        total[:], seen = 0, 0
        for point in range(_POINTS):
            walked = (point + 0.5) / _POINTS * (2 * half + math.pi * radius)
            along, turn = min(walked - half, half), max(walked - 2 * half, 0) / radius
            sin, cos = math.sin(turn), math.cos(turn)
            out_row, out_col = sin * down - cos * across, sin * across + cos * down
            for side in (-1, 1):
                y = row + side * (along * down + radius * out_row)
                x = col + side * (along * across + radius * out_col)
                if 0 <= y < rows - 1 and 0 <= x < cols - 1:
                    seen += 1
                    for i in range(int(y), int(y) + 2):
                        for j in range(int(x), int(x) + 2):
                            weight = side * (1 - abs(y - i)) * (1 - abs(x - j))
                            for color in range(colors):
                                total[color] += weight * (
                                    slopes[i, j, color, 0] * out_row + slopes[i, j, color, 1] * out_col
                                )
        # What a hasty box cuts off is given half of the contrast of the rest.
        out[index] = math.sqrt(np.sum(total * total)) / (_POINTS + seen / 2)
