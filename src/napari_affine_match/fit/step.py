"""One step of the fit: the regression's unknowns, its normal equations, and their solution within limits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ..image import Grid
from ..model import Array, Pose, kernel
from .gram import BLOCK, inverse, weighted_gram
from .posterior import Posterior
from .rendering import Rendering

# Blur can pass for scale, and uneven gain for a shift, so each is fitted only if it is significant,
# and lighting only if it also explains a share of the residual: lower costs precision on even images.
_SIGNIFICANT = 3.0  # chi-square for each unknown
_LIGHTING_WORTH = 0.1
_DAMPING = 1e-3  # of the information that the same gradients would give if they pointed every way


@dataclass(frozen=True)
class Unknowns:
    """Where each of the regression's unknowns sits.

    A color's images are: geometric, blur, modes, which all colors share and which scale with the
    color's gain; then the template's colors, a plane and lighting, which are its own. The vector of
    unknowns holds the shared ones, then each color's own.
    """

    geometric: int
    mode_count: int
    colors: int

    @staticmethod
    @cache
    def of(geometric: int, mode_count: int, colors: int) -> Unknowns:
        """Return the one layout for these counts, which works out its indices only once."""
        return Unknowns(geometric, mode_count, colors)

    @cached_property
    def blur(self) -> slice:
        """The change in the blur's covariance."""
        return slice(self.geometric, self.geometric + 3)

    @cached_property
    def modes(self) -> slice:
        """The change in the modes' coefficients."""
        return slice(self.blur.stop, self.blur.stop + self.mode_count)

    @cached_property
    def plain(self) -> slice:
        """A color's images for gain and a plane."""
        return slice(self.modes.stop, self.modes.stop + self.colors + 3)

    @cached_property
    def rows(self) -> int:
        """The number of images in each color."""
        return self.plain.stop + 3

    @cached_property
    def size(self) -> int:
        """The number of unknowns."""
        return self.modes.stop + self.colors * (self.rows - self.modes.stop)

    @cached_property
    def places(self) -> Array:
        """(colors, rows): the unknown that multiplies each image."""
        places = np.tile(np.arange(self.rows), (self.colors, 1))
        places[:, self.modes.stop :] += np.arange(self.colors)[:, None] * (self.rows - self.modes.stop)
        return places

    @cached_property
    def optional(self) -> tuple[Array, Array]:
        """The rows that pick out the lighting, and the blur."""
        each = np.eye(self.size)
        return each[self.places[:, self.plain.stop :].ravel()], each[self.blur]

    @cached_property
    def _own_gains(self) -> Array:
        return self.places[:, self.plain].diagonal()

    def gains(self, amounts: Array) -> Array:
        """Return how much of each of the template's colors is in the same color of the image."""
        return amounts[self._own_gains]

    def scaling(self, gain: float) -> Array:
        """Return what each of a color's images is multiplied by."""
        scaling = np.ones(self.rows)
        scaling[: self.modes.stop] = gain
        scaling[: self.geometric] = -gain  # these move the patch, not the model
        return scaling

    def residual(self, rows: Array, amounts: Array, patch: Array) -> Array:
        """Put the patch less its modeled appearance in each color's last row, and return those."""
        for images, own, places, gain in zip(rows, patch, self.places, self.gains(amounts), strict=True):
            model = (amounts[places] * self.scaling(gain))[self.geometric :].astype(np.float32)
            np.subtract(own.ravel(), model @ images[self.geometric : -1], out=images[-1])
        return rows[:, -1].reshape(patch.shape)

    def fill_appearance(self, images: Array, grid: Grid, rendering: Rendering, color: int) -> None:
        """Write all of a color's images but the geometric ones."""
        images[self.blur], images[self.modes] = rendering.bends[:, color], rendering.modes[:, color]
        images[self.plain.start : self.plain.stop - 3] = rendering.reference.reshape(self.colors, -1)
        images[self.plain.stop - 3 : self.plain.stop] = grid.ramps
        # Uneven gain, and a curved response such as gamma.
        reference, lighting = rendering.reference[color].ravel(), images[self.plain.stop : self.rows]
        np.multiply(grid.ramps[1:], reference, out=lighting[:2])
        np.multiply(reference, reference * np.float32(grid.contrast**-0.5), out=lighting[2])


@dataclass(frozen=True, eq=False)
class Normal:
    """The data term's quadratic model, in units of log probability.

    Attributes
    ----------
    curvature, pull
        Its Hessian and negative gradient by all the unknowns.
    count
        Twice its value: about the number of independent residuals.
    variance, area
        The residuals' weighted variance, and how many of them are worth one independent one.
    rows, robust
        Each color's images, with the residual last, and the weights of their pixels.
    """

    unknowns: Unknowns
    curvature: Array
    pull: Array
    count: float
    variance: float
    area: float
    rows: Array
    robust: Array

    @classmethod
    def of(cls, unknowns: Unknowns, rows: Array, robust: Array, gains: Array, area: float) -> Normal:
        """Sum the products of each color's images."""
        curvature, pull, squares = np.zeros((unknowns.size, unknowns.size)), np.zeros(unknowns.size), 0.0
        sums, scratch = np.empty((unknowns.rows + 1, unknowns.rows + 2)), np.empty((2, BLOCK), np.float32)
        for images, weight, places, gain in zip(rows, robust, unknowns.places, gains, strict=True):
            weighted_gram(images, images[-1], weight, scratch, sums)
            _add_color(sums, unknowns.scaling(gain), places, curvature, pull)
            squares += sums[-1, -1]
        variance = squares / (float(robust.sum()) + 1e-6) + 1e-14
        unit = variance * area
        return cls(unknowns, curvature / unit, pull / unit, squares / unit, variance, area, rows, robust)

    def pulls(self, response: Array, gains: Array, shape: tuple[int, int], size: int) -> Array:
        """Return ``response @ pull`` for each square of two by two blocks, which overlap, of this size."""
        total = np.zeros(1)
        for images, weight, places, gain in zip(
            self.rows, self.robust, self.unknowns.places, gains, strict=True
        ):
            mix = response[:, places] * self.unknowns.scaling(gain) / (self.variance * self.area)
            total = total + mix @ _square_sums(images, weight, *shape, size).reshape(len(places), -1)
        return total


@kernel
def _square_sums(images: Array, weight: Array, height: int, width: int, size: int) -> Array:
    """Sum each image times the weighted last one, in the squares that ``pulls`` describes."""
    count, line, force = len(images) - 1, np.empty(width, np.float32), np.empty(size * width, np.float32)
    sums = np.zeros((count, (height - 1) // size + 2, (width - 1) // size + 2))
    for top in range(0, height, size):
        first, rows, y = np.uintp(top * width), min(size, height - top), top // size
        for i in range(rows * width):
            force[i] = weight[first + np.uintp(i)] * images[-1, first + np.uintp(i)]
        for k in range(count):
            line[:] = 0
            for start in range(0, rows * width, width):
                for i in range(width):
                    line[i] += force[np.uintp(start + i)] * images[k, first + np.uintp(start + i)]
            for x in range(sums.shape[2] - 1):
                block = 0.0
                for i in range(x * size, min((x + 1) * size, width)):
                    block += line[i]
                for corner in range(4):
                    sums[k, y + corner // 2, x + corner % 2] += block
    return sums


@kernel
def _add_color(sums: Array, scaling: Array, places: Array, curvature: Array, pull: Array) -> None:
    for j, row in enumerate(places):
        pull[row] += sums[j, -1] * scaling[j]
        for k, col in enumerate(places):
            curvature[row, col] += sums[j, k] * scaling[j] * scaling[k]


class Step(NamedTuple):
    """The minimum of the posterior's quadratic model."""

    change: Array
    """In the geometric unknowns."""
    amounts: Array
    """The new values of the others."""
    size: float
    """The change's squared length, in standard deviations."""
    covariance: Array
    """Of all the unknowns, from the curvature alone."""


def solve(posterior: Posterior, pose: Pose, rendering: Rendering, amounts: Array, normal: Normal) -> Step:
    """Combine the data term with the priors, and step to their minimum."""
    unknowns, prior, modes = normal.unknowns, posterior.penalty(pose), normal.unknowns.modes
    geometric, hessian, pull = slice(unknowns.geometric), normal.curvature.copy(), normal.pull.copy()
    hessian[geometric, geometric] += prior.curvature
    pull[geometric] -= prior.gradient
    diagonal = hessian.ravel()[:: unknowns.size + 1]
    if unknowns.mode_count:
        diagonal[modes] += 1
        pull[modes] -= rendering.coefficients + amounts[modes]
    diagonal += 1e-6 * diagonal + 1e-9
    information = _DAMPING * (normal.curvature[0, 0] + normal.curvature[1, 1]) / 2
    diagonal[: posterior.motion.freedom] += information * posterior.leverage(pose) ** 2

    covariance = inverse(hessian)
    step = covariance @ pull
    left = max(normal.count - float(step @ pull), 1e-3 * normal.count)
    lighting, blur = unknowns.optional
    _hold(
        step, covariance, lighting, -lighting @ amounts, _LIGHTING_WORTH * left + _SIGNIFICANT * len(lighting)
    )
    if not rendering.spread.any():
        _hold(step, covariance, blur, -blur @ amounts, _SIGNIFICANT * len(blur))
    _keep_to_limits(posterior, pose, step, covariance)
    change = step[geometric].copy()
    step[geometric] = 0
    return Step(change, amounts + step, float(change @ hessian[geometric, geometric] @ change), covariance)


@kernel
def _hold(step: Array, covariance: Array, along: Array, at: Array, unless: float) -> None:
    """Condition a Gaussian in place on ``along @ step == at``, unless that costs over a given chi-square."""
    held, narrowed, response, cost, size = step.copy(), covariance.copy(), step.copy(), 0.0, len(step)
    for row in range(len(at)):
        variance, miss = 1e-30, at[row]
        for j in range(size):
            response[j] = 0
            for k in range(size):
                response[j] += narrowed[j, k] * along[row, k]
            variance += (1 + 1e-9) * response[j] * along[row, j]
            miss -= along[row, j] * held[j]
        cost += miss * miss / variance
        for j in range(size):
            held[j] += response[j] * miss / variance
            for k in range(size):
                narrowed[j, k] -= response[j] * response[k] / variance
    for j in range(size if cost <= unless else 0):
        step[j] = held[j]
        for k in range(size):
            covariance[j, k] = narrowed[j, k]


def _keep_to_limits(posterior: Posterior, pose: Pose, step: Array, covariance: Array) -> None:
    """Make a step the best that keeps to the ranges, by holding each limit that it would cross."""
    motion = posterior.motion
    slopes, linear = motion.basis[2:6].T @ pose.linear_jacobian.reshape(4, 4), pose.linear
    if motion.excess(linear + (step[: motion.freedom] @ slopes).reshape(2, 2)).max() <= 0:
        return
    nudged = linear + np.concatenate([np.zeros((1, 2, 2)), 1e-6 * slopes.reshape(-1, 2, 2)])
    excess = motion.excess(nudged)
    normals = np.zeros((len(excess), len(step)))
    normals[:, : motion.freedom] = (excess[:, 1:] - excess[:, :1]) * 1e6
    covariance = covariance.copy()
    for _ in range(3):
        beyond = (excess[:, 0] + normals @ step) * (np.abs(normals).max(1) > 1e-4)
        if beyond[worst := beyond.argmax()] < 1e-7:
            break
        _hold(step, covariance, normals[worst : worst + 1], -excess[worst, :1], 1e300)
