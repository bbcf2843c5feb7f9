"""One step of the fit: the regression's unknowns, its normal equations, and their solution within limits."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..image import Grid
from ..model import Array, Pose
from .gram import BLOCK, weighted_gram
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

    def gains(self, amounts: Array) -> Array:
        """Return how much of each of the template's colors is in the same color of the image."""
        return amounts[self.places[:, self.plain].diagonal()]

    def scaling(self, gain: float) -> Array:
        """Return what each of a color's images is multiplied by."""
        scaling = np.ones(self.rows)
        scaling[: self.modes.stop] = gain
        scaling[: self.geometric] = -gain  # these move the patch, not the model
        return scaling

    def of_color(self, amounts: Array, color: int) -> Array:
        """Return the amount of each of a color's images in its model."""
        return amounts[self.places[color]] * self.scaling(self.gains(amounts)[color])

    def residual(self, rows: Array, amounts: Array, patch: Array) -> Array:
        """Put the patch less its modeled appearance in each color's last row, and return those."""
        for color, images in enumerate(rows):
            model = self.of_color(amounts, color)[self.geometric :].astype(np.float32)
            np.subtract(patch[color].ravel(), model @ images[self.geometric : -1], out=images[-1])
        return rows[:, -1].reshape(patch.shape)

    def fill_appearance(self, images: Array, grid: Grid, rendering: Rendering, color: int) -> None:
        """Write all of a color's images but the geometric ones."""
        images[self.blur], images[self.modes] = rendering.bends[:, color], rendering.modes[:, color]
        images[self.plain.start : self.plain.stop - 3] = rendering.reference.reshape(self.colors, -1)
        images[self.plain.stop - 3 : self.plain.stop] = grid.ramps
        images[self.plain.stop : self.rows] = rendering.lighting(grid, color)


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
        sums = np.empty((unknowns.rows, unknowns.rows + 1))
        for images, weight, places, gain in zip(rows, robust, unknowns.places, gains, strict=True):
            weighted_gram(images[:-1], images[-1], weight, np.empty(BLOCK, np.float32), sums)
            scaling = unknowns.scaling(gain)
            curvature[places[:, None], places] += sums[:, :-1] * scaling * scaling[:, None]
            pull[places] += sums[:, -1] * scaling
            squares += float(np.vdot(images[-1] * weight, images[-1]))
        variance = squares / (float(robust.sum()) + 1e-6) + 1e-14
        unit = variance * area
        return cls(unknowns, curvature / unit, pull / unit, squares / unit, variance, area, rows, robust)

    def pulls(self, response: Array, gains: Array) -> Array:
        """Return ``response @ pull`` before the sum over pixels."""
        total = np.zeros((len(response), self.rows.shape[2]), np.float32)
        for images, weight, places, gain in zip(
            self.rows, self.robust, self.unknowns.places, gains, strict=True
        ):
            mix = response[:, places] * self.unknowns.scaling(gain) / (self.variance * self.area)
            total += (mix.astype(np.float32) @ images[:-1]) * (weight * images[-1])
        return total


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
    unknowns, prior = normal.unknowns, posterior.penalty(pose)
    geometric, modes = slice(unknowns.geometric), np.arange(unknowns.modes.start, unknowns.modes.stop)
    hessian, pull = normal.curvature.copy(), normal.pull.copy()
    hessian[geometric, geometric] += prior.curvature
    pull[geometric] -= prior.gradient
    hessian[modes, modes] += 1
    pull[modes] -= rendering.coefficients + amounts[modes]
    diagonal = hessian.ravel()[:: unknowns.size + 1]
    diagonal += 1e-6 * diagonal + 1e-9
    freedom = posterior.motion.freedom
    diagonal[:freedom] += (
        _DAMPING * (normal.curvature[0, 0] + normal.curvature[1, 1]) / 2 * posterior.leverage(pose) ** 2
    )

    covariance = np.linalg.inv(hessian)
    step = covariance @ pull
    left = max(normal.count - float(step @ pull), 1e-3 * normal.count)
    optional = [(unknowns.places[:, unknowns.plain.stop :].ravel(), _LIGHTING_WORTH)]
    if not rendering.spread.any():
        optional.append((np.arange(unknowns.blur.start, unknowns.blur.stop), 0.0))
    for entries, worth in optional:
        step, covariance = _hold(
            step,
            covariance,
            np.eye(unknowns.size)[entries],
            -amounts[entries],
            worth * left + _SIGNIFICANT * len(entries),
        )
    step = _within_limits(posterior, pose, step, covariance)
    change = step[geometric].copy()
    step[geometric] = 0
    return Step(change, amounts + step, float(change @ hessian[geometric, geometric] @ change), covariance)


def _hold(
    step: Array, covariance: Array, along: Array, at: Array, unless: float = np.inf
) -> tuple[Array, Array]:
    """Condition a Gaussian on ``along @ step == at``, unless that costs more than a given chi-square."""
    response = along @ covariance
    inner = response @ along.T
    inverse, miss = np.linalg.inv(inner + np.diag(1e-9 * inner.diagonal() + 1e-30)), at - along @ step
    if miss @ inverse @ miss > unless:
        return step, covariance
    return step + miss @ inverse @ response, covariance - response.T @ inverse @ response


def _within_limits(posterior: Posterior, pose: Pose, step: Array, covariance: Array) -> Array:
    """Return the best step that keeps to the ranges, by holding each limit that it would cross."""
    motion = posterior.motion
    slopes, linear = motion.basis[2:6].T @ pose.linear_jacobian.reshape(4, 4), pose.linear
    if motion.excess(linear + (step[: motion.freedom] @ slopes).reshape(2, 2)).max() <= 0:
        return step
    nudged = linear + np.concatenate([np.zeros((1, 2, 2)), 1e-6 * slopes.reshape(-1, 2, 2)])
    excess = motion.excess(nudged)
    normals = np.zeros((len(excess), len(step)))
    normals[:, : motion.freedom] = (excess[:, 1:] - excess[:, :1]) * 1e6
    for _ in range(3):
        beyond = (excess[:, 0] + normals @ step) * (np.abs(normals).max(1) > 1e-4)
        if beyond[worst := beyond.argmax()] < 1e-7:
            break
        step, covariance = _hold(step, covariance, normals[worst, None], -excess[worst, :1])
    return step
