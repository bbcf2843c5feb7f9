"""The one forward Gauss-Newton descent on the posterior, equation (10).

The residual is the image at ``W(p)`` less the template's appearance. Each step solves one weighted
regression for the motion, the deformation and the appearance together, under their priors.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..image import Grid, gradient
from ..model import Array, Elastic, Geometry, Pose, Tick, huber_weight, kernel
from .appearance import Comparison
from .field import Field, placed
from .posterior import Posterior
from .rendering import Rendering
from .start import first_amounts
from .step import Normal, Unknowns, solve
from .visibility import Visibility, correlation_area

_HUBER_WIDTH = 3.0  # tau, in standard deviations of the residuals. Less wastes Gaussian noise
_SETTLED = 0.8  # stop at a step of this many standard deviations: what is left is a small part of that
_NEGLIGIBLE = 2e-4  # or at one of this many grid pixels
_CAUTION = 20.0  # a longer step is the last too, if steps shrink this many times faster than they need to
_LONGEST_STEP = 0.06  # of the template's size, beyond which the linearization means nothing

_huber_weight = kernel(huber_weight)


@dataclass(frozen=True, eq=False)
class Residuals:
    """What the template leaves unexplained at one pose, in the crop's units, with the contrast made positive.

    Attributes
    ----------
    patch, values
        (colors, rows, cols): the rectified object, and what the model leaves of it.
    seen
        (rows, cols): the template's mask, less what is off the image or missing from it.
    weight
        (rows, cols): the weight of each residual in equation (8).
    gains
        Of each color.
    threshold
        The ``tau`` of equation (7).
    """

    patch: Array
    values: Array
    seen: Array
    visibility: Visibility
    weight: Array
    gains: Array
    threshold: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """A minimum of the posterior, and the state of the last step towards it.

    Attributes
    ----------
    modes
        The coefficients of a learned template's modes.
    to_image
        (2, 2, 1 or points): takes a gradient on the template to one in the image.
    normal
        The last regression, which holds the data term's curvature.
    covariance
        Of its unknowns, priors included, from the curvature alone. Report ``pose_covariance`` instead.
    field
        An elastic deformation's part of that regression, which ``normal`` has eliminated.
    """

    posterior: Posterior
    compared: Comparison
    pose: Pose
    modes: Array
    residuals: Residuals
    to_image: Array
    normal: Normal
    covariance: Array
    field: Field | None

    @property
    def grid(self) -> Grid:
        """The grid that the residuals lie on."""
        return self.compared.grid

    @property
    def gradient(self) -> Array:
        """The (colors, 2, points) image gradient, as the template predicts it."""
        return _gradient(self.to_image, self.compared.rendering, self.residuals.gains)


def _gradient(to_image: Array, rendering: Rendering, gains: Array) -> Array:
    return np.array(
        [gain * in_image(to_image, rendering.slopes[:, k]) for k, gain in enumerate(gains.tolist())]
    )


def in_image(to_image: Array, slopes: Array) -> Array:
    """Take a (2, points) gradient from the template's frame to the image's."""
    return to_image[..., 0] @ slopes if to_image.shape[2] == 1 else (to_image * slopes).sum(1)


def fit(
    posterior: Posterior, compared: Comparison, start: Pose, steps: int = 12, tick: Tick = lambda: None
) -> Fit:
    """Descend from a pose within a few pixels of the object to the posterior's minimum.

    Parameters
    ----------
    compared
        From ``Appearance.compare``, or from an earlier fit of the same object, whose blur is then reused.
    start
        Its deformation, if any, is fitted too.
    steps
        The most steps to take. With 0 the pose is only evaluated.
    """
    pose, grid, colors = posterior.motion.nearest(start), compared.grid, compared.appearance.colors
    count, offsets = posterior.count(pose), grid.offsets.astype(np.float32)
    unknowns = Unknowns.of(count, len(compared.rendering.modes), colors)
    rows = np.empty((colors, unknowns.rows + 1, offsets.shape[1]), np.float32)
    filled, pace, last = None, 1.0, None
    longest = _LONGEST_STEP * math.sqrt(grid.area) * grid.step

    for step in range(max(steps, 1)):
        tick()
        points, rendering = placed(posterior.geometry, grid, pose), compared.rendering
        patch, seen = compared.patch(points)
        if filled is not rendering:
            filled = rendering
            for color in range(colors):
                unknowns.fill_appearance(rows[color], grid, rendering, color)
        if step == 0:
            amounts, visibility = first_amounts(unknowns, rows, grid, rendering, patch, seen)
            values, gains = rows[:, -1].reshape(patch.shape), unknowns.gains(amounts)
        else:
            values, gains = unknowns.residual(rows, amounts, patch), unknowns.gains(amounts)
            visibility = Visibility.of(grid, values, seen, rendering.texture, gains[0])
        weight = visibility.weight * rendering.trust
        given = (posterior.huber_threshold or 0) / compared.crop.plane.unit
        threshold, robust = _robust(rows, weight.ravel(), given)

        turning = _at_each_point(posterior.geometry, grid, pose, points)
        for color in range(colors):
            slopes = in_image(turning, rendering.slopes[:, color])
            posterior.descent(pose, offsets, slopes, rows[color, :count])
        normal = Normal.of(unknowns, rows, robust, gains, correlation_area(rows[0, -1], weight))
        field, before = None, amounts
        if isinstance(pose.deformation, Elastic):
            field = Field.of(pose.deformation, grid, normal, gains, _gradient(turning, rendering, gains))
            normal = field.eliminated_from(normal)
        change, amounts, size, covariance = solve(posterior, pose, rendering, amounts, normal)
        if not steps:
            break

        curvature = normal.curvature[:count, :count]
        if field is not None:
            elastic, change, curvature = field.completed(change, amounts - before, curvature, posterior.prior)
            pose, size = replace(pose, deformation=elastic), float(change @ curvature @ change) / 10
        left = 1.0  # the share of this step's squared length that the next is expected to have
        if last is not None:
            # The template's gradient is only nearly the image's, so learn the step's length from the last.
            repeat = (change @ curvature @ last) / (last @ curvature @ last + 1e-30)
            pace = min(max(pace / max(1 - repeat, 0.5), 0.3), 1.8)
            left = min(_CAUTION * (change @ curvature @ change) / (last @ curvature @ last + 1e-30), 1.0)
        last = change
        pose, moved = _advance(posterior, grid, pose, pace * change, longest)
        if step == steps - 1:
            break
        refreshed, amounts = _refresh(unknowns, compared, amounts)
        if refreshed is not rendering:
            compared, last = replace(compared, rendering=refreshed), None
        elif size * left < _SETTLED**2 * count or moved < _NEGLIGIBLE:
            break

    return Fit(
        posterior=posterior,
        compared=compared,
        pose=pose,
        modes=rendering.coefficients + amounts[unknowns.modes],
        residuals=Residuals(patch, values, seen, visibility, weight, gains, threshold),
        to_image=turning,
        normal=normal,
        covariance=covariance,
        field=field,
    )


@kernel
def _robust(rows: Array, weight: Array, given: float) -> tuple[float, Array]:
    """Return Huber's threshold, estimated unless it is given, and the weight of each color's last row."""
    squares, total, robust = np.float32(0), np.float32(1e-6), np.empty((len(rows), weight.size), np.float32)
    for color in range(len(rows)):
        for i in range(weight.size):
            squares, total = squares + weight[i] * rows[color, -1, i] ** 2, total + weight[i]
    threshold = np.float32(given or _HUBER_WIDTH * math.sqrt(squares / total + 1e-14))
    for color in range(len(rows)):
        for i in range(weight.size):
            robust[color, i] = weight[i] * _huber_weight(rows[color, -1, i], threshold)
    return float(threshold), robust


def to_image(geometry: Geometry, pose: Pose) -> Array:
    """Return the (2, 2, 1) inverse transpose of the map's Jacobian at the template's center."""
    (a, b), (c, d) = geometry.linear(pose).tolist()
    return np.array((d, -c, -b, a), np.float32).reshape(2, 2, 1) / np.float32(a * d - b * c)


def _at_each_point(geometry: Geometry, grid: Grid, pose: Pose, points: Array) -> Array:
    """Return ``to_image`` at each point, if it varies."""
    if pose.deformation is None and not any(pose.perspective):
        return to_image(geometry, pose)
    relative = (points - np.array(pose.center)[:, None]).astype(np.float32).reshape(2, *grid.shape)
    (a, c), (b, d) = gradient(relative).reshape(2, 2, -1) / np.float32(grid.step)
    determinant = a * d - b * c
    return np.array([[d, -c], [-b, a]]) / np.copysign(np.maximum(np.abs(determinant), 1e-3), determinant)


def _advance(
    posterior: Posterior, grid: Grid, pose: Pose, change: Array, longest: float
) -> tuple[Pose, float]:
    """Take as much of a step as is short enough and folds nothing. Also return its length in grid pixels."""
    motion, geometry = posterior.motion, posterior.geometry
    probes, scale = grid.probes, math.sqrt(geometry.magnification(pose))
    before = geometry.place(pose, probes)
    for _ in range(8):
        values = pose.parameters + motion.basis @ change[: motion.freedom]
        shrink = 0.5
        if values[3] > 0 < values[4] and abs(values[5]) < 89 and np.abs(values[6:]) @ geometry.middle < 0.7:
            moved = motion.nearest(pose.with_parameters(values))
            if pose.deformation is not None:
                bent = pose.deformation.with_parameters(
                    pose.deformation.parameters + change[motion.freedom :]
                )
                moved = replace(moved, deformation=bent)
            length = float(np.abs(geometry.place(moved, probes) - before).max()) / scale
            if length > longest:
                shrink = 0.9 * longest / length
            elif moved.deformation is None or not moved.deformation.folds(geometry.linear(moved)):
                return moved, length / grid.step
        change = change * shrink
    return pose, 0.0


def _refresh(unknowns: Unknowns, compared: Comparison, amounts: Array) -> tuple[Rendering, Array]:
    """Redraw the template once its blur or its modes have changed by more than their linear terms hold."""
    rendering = compared.rendering
    (rows, cols, cross), modes = amounts[unknowns.blur].tolist(), amounts[unknowns.modes]
    width, longest = abs(rendering.spread[0, 0] + rendering.spread[1, 1]), max(map(abs, (rows, cols, cross)))
    room, same_modes = 0.3 + 0.12 * width, max(map(abs, modes), default=0) < 0.5
    if longest < room and same_modes:
        return rendering, amounts
    # A linear term finds only part of a large blur.
    change = np.array([[rows, cross], [cross, cols]]) * (1 + min(longest / (1.5 + 0.5 * width), 1.0))
    refreshed = Rendering.of(
        compared.grid,
        unknowns.colors,
        rendering.spread + change,
        rendering.coefficients + modes,
        compared.appearance.blurs,
    )
    if np.abs(refreshed.spread - rendering.spread).max() < 0.5 * room and same_modes:
        return rendering, amounts
    amounts = amounts.copy()
    amounts[unknowns.blur] = amounts[unknowns.modes] = 0
    return refreshed, amounts
