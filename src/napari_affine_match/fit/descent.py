"""The one forward Gauss-Newton descent on the posterior, equation (10).

The residual is the image at ``W(p)`` less the template's appearance. Each step solves one weighted
regression for the motion, the deformation and the appearance together, under their priors.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..image import Source, gradient
from ..model import Array, Deformation, Elastic, Penalty, Pose, Tick, affine_penalty, huber_weight
from .appearance import Appearance, blurred
from .field import Field, placed
from .grid import Crop, Grid, grid_for
from .prepared import Prepared
from .start import first_amounts
from .step import Layout, Normal, solve
from .visibility import Visibility, correlation_area

_HUBER_WIDTH = 3.0  # tau, in standard deviations of the residuals. Less wastes Gaussian noise
_SETTLED = 0.8  # stop at a step of this many standard deviations: what is left is a small part of that
_NEGLIGIBLE = 2e-4  # or at one of this many grid pixels
_LONGEST_STEP = 0.06  # of the template's size, beyond which the linearization means nothing


@dataclass(frozen=True, eq=False)
class Fit:
    """A minimum of the posterior, and the state of the last step towards it.

    Images are on ``grid``, in the units of ``crop.plane``, with the contrast made positive.

    Attributes
    ----------
    sign
        -1 if the image's contrast is reversed.
    patch, residual
        (colors, rows, cols): the rectified object, and what the model leaves of it.
    seen
        (rows, cols): the template's mask, less what is off the image or missing from it.
    weight
        (rows, cols): the weight of each residual in equation (8).
    gains
        Of each color.
    threshold
        The ``tau`` of equation (7).
    to_image
        (2, 2, 1 or points): takes a gradient on the template to one in the image.
    normal
        The last regression, which holds the data term's curvature.
    covariance
        Of its unknowns, priors included, from the curvature alone. ``uncertainty`` gives the one to report.
    field
        An elastic deformation's part of that regression, which ``normal`` has eliminated.
    """

    prepared: Prepared
    grid: Grid
    crop: Crop
    pose: Pose
    sign: float
    appearance: Appearance
    modes: Array
    patch: Array
    residual: Array
    seen: Array
    visibility: Visibility
    weight: Array
    gains: Array
    threshold: float
    to_image: Array
    normal: Normal
    covariance: Array
    field: Field | None

    @property
    def gradient(self) -> Array:
        """The (colors, 2, points) image gradient, as the template predicts it."""
        return _gradient(self.to_image, self.appearance, self.gains)


def _gradient(to_image: Array, appearance: Appearance, gains: Array) -> Array:
    return np.array(
        [gain * in_image(to_image, appearance.slopes[:, k]) for k, gain in enumerate(gains.tolist())]
    )


def _listed(pose: Pose) -> Deformation | None:
    """Return the deformation if its parameters are among the regression's unknowns, not in a ``Field``."""
    return None if isinstance(pose.deformation, Elastic) else pose.deformation


def in_image(to_image: Array, slopes: Array) -> Array:
    """Take a (2, points) gradient from the template's frame to the image's."""
    return to_image[..., 0] @ slopes if to_image.shape[2] == 1 else (to_image * slopes).sum(1)


def descent(prepared: Prepared, grid: Grid, pose: Pose, slopes: Array) -> Array:
    """Return how the patch changes with each free parameter, given its (2, points) image gradient."""
    offsets = grid.offsets.astype(np.float32)
    rows = prepared.options.motion.descent(pose, prepared.geometry, offsets, slopes)
    return rows if (local := _listed(pose)) is None else np.vstack([rows, local.descent(offsets, slopes)])


def penalty(prepared: Prepared, pose: Pose) -> Penalty:
    """Return the negative log prior, with derivatives by the motion's then the deformation's parameters."""
    motion, affine = prepared.options.motion, affine_penalty(pose.scale, pose.shear, prepared.options.prior)
    slope, bend = affine.gradient @ motion.basis, motion.basis.T @ affine.curvature @ motion.basis
    if (deformation := _listed(pose)) is None:
        return Penalty(affine.value, slope, bend)
    local = deformation.penalty(prepared.options.prior)
    curvature = np.zeros((len(slope) + len(local.gradient),) * 2)
    curvature[: len(slope), : len(slope)], curvature[len(slope) :, len(slope) :] = bend, local.curvature
    return Penalty(affine.value + local.value, np.concatenate([slope, local.gradient]), curvature)


def fit(
    source: Source,
    prepared: Prepared,
    start: Pose,
    sign: float = 1.0,
    *,
    after: Fit | None = None,
    steps: int = 12,
    tick: Tick = lambda: None,
) -> Fit:
    """Descend from a pose within a few pixels of the object to the posterior's minimum.

    Parameters
    ----------
    start
        Its deformation, if any, is fitted too.
    after
        An earlier fit of the same object in the same image, whose pixels and blur are reused.
    steps
        The most steps to take. With 0 the pose is only evaluated.
    """
    motion, geometry, colors = prepared.options.motion, prepared.geometry, prepared.channels
    pose = motion.nearest(start)
    if after is None:
        grid = grid_for(prepared, pose)
        crop = Crop.read(source, geometry, grid, pose)
        appearance = prepared.part(unblurred, grid)
    else:
        grid, crop, appearance = after.grid, after.crop, after.appearance
    count = motion.freedom + (0 if (local := _listed(pose)) is None else len(local.parameters))
    layout = Layout(count, len(appearance.modes), colors)
    rows = np.empty((colors, layout.rows + 1, grid.offsets.shape[1]), np.float32)
    filled, pace, last = None, 1.0, None
    lengths = math.sqrt(grid.support.sum()) * grid.step

    for step in range(max(steps, 1)):
        tick()
        points = placed(geometry, grid, pose)
        patch, seen = crop.patch(grid, points, slice(colors))
        patch = blurred(patch if sign > 0 else -patch, appearance.softening)
        if filled is not appearance:
            filled = appearance
            for color in range(colors):
                layout.fill_appearance(rows[color], grid, appearance, color)
        if step == 0:
            amounts = first_amounts(layout, rows, grid, appearance, patch, seen)
        residual = layout.residual(rows, amounts, patch)
        gains = layout.gains(amounts)
        visibility = Visibility.of(grid, residual, seen, appearance.texture, gains[0])
        weight = visibility.weight * appearance.trust
        total = float(weight.sum()) + 1e-6
        variance = float(np.vdot(residual * weight, residual)) / (total * colors) + 1e-14
        given = prepared.options.huber_threshold
        threshold = _HUBER_WIDTH * math.sqrt(variance) if given is None else given / crop.plane.unit

        to_image = _to_image(prepared, grid, pose, points)
        for color in range(colors):
            slopes = in_image(to_image, appearance.slopes[:, color])
            rows[color, :count] = descent(prepared, grid, pose, slopes)
        robust = (weight * huber_weight(residual, threshold)).reshape(colors, -1)
        normal = Normal.of(layout, rows, robust, gains, correlation_area(residual[0], weight))
        field, before = None, amounts
        if isinstance(pose.deformation, Elastic):
            field = Field.of(pose.deformation, grid, normal, gains, _gradient(to_image, appearance, gains))
            normal = field.eliminated_from(normal)
        change, amounts, size, covariance = solve(
            prepared, pose, appearance, amounts, normal, penalty(prepared, pose)
        )
        if not steps:
            break

        # The template's gradient is only nearly the image's, so learn the step's length from the last.
        curvature = normal.curvature[:count, :count]
        if field is not None:
            elastic, change, curvature = field.completed(
                change, amounts - before, curvature, prepared.options.prior
            )
            pose, size = replace(pose, deformation=elastic), float(change @ curvature @ change) / 10
        if last is not None:
            repeat = (change @ curvature @ last) / (last @ curvature @ last + 1e-30)
            pace = min(max(pace / max(1 - repeat, 0.5), 0.3), 1.8)
        last = change
        pose, moved = _advance(prepared, grid, pose, pace * change, _LONGEST_STEP * lengths)
        if step == steps - 1:
            break
        refreshed, amounts = _refresh(layout, grid, appearance, amounts)
        if refreshed is appearance and (size < _SETTLED**2 * count or moved < _NEGLIGIBLE):
            break
        if refreshed is not appearance:
            appearance, last = refreshed, None

    modes = appearance.coefficients + amounts[layout.modes]
    return Fit(
        prepared, grid, crop, pose, sign, appearance, modes, patch, residual, seen,
        visibility, weight, gains, threshold, to_image, normal, covariance, field,
    )  # fmt: skip


def unblurred(prepared: Prepared, grid: Grid) -> Appearance:
    """Return the appearance that a fit starts from: no blur, and none of the modes."""
    return Appearance.of(grid, prepared.channels, np.zeros((2, 2)), np.zeros(len(grid.modes)))


def _to_image(prepared: Prepared, grid: Grid, pose: Pose, points: Array) -> Array:
    """Return the inverse transpose of the map's Jacobian, once or at each point."""
    if pose.deformation is None and not any(pose.perspective):
        (a, b), (c, d) = prepared.geometry.linear(pose).tolist()
        return np.array([[[d], [-c]], [[-b], [a]]], np.float32) / np.float32(a * d - b * c)
    relative = (points - np.array(pose.center)[:, None]).astype(np.float32).reshape(2, *grid.shape)
    (a, c), (b, d) = gradient(relative).reshape(2, 2, -1) / np.float32(grid.step)
    determinant = a * d - b * c
    return np.array([[d, -c], [-b, a]]) / np.copysign(np.maximum(np.abs(determinant), 1e-3), determinant)


def _advance(prepared: Prepared, grid: Grid, pose: Pose, change: Array, longest: float) -> tuple[Pose, float]:
    """Take as much of a step as is short enough and folds nothing. Also return its length in grid pixels."""
    motion, geometry = prepared.options.motion, prepared.geometry
    probes = prepared.part(_probes, grid)
    before, scale = geometry.place(pose, probes), math.sqrt(abs(np.linalg.det(geometry.linear(pose))))
    for _ in range(8):
        values = pose.parameters + motion.basis @ change[: motion.freedom]
        shrink = 0.5
        if min(values[3:5]) > 0 and abs(values[5]) < 89 and np.abs(values[6:]) @ geometry.middle < 0.7:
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


def _probes(_: Prepared, grid: Grid) -> Array:
    """A few dozen offsets under the mask, by which to measure a step."""
    inside = np.flatnonzero(grid.support > 0.5 * grid.support.max())
    return grid.offsets[:, inside[np.linspace(0, len(inside) - 1, 47).astype(int)]]


def _refresh(layout: Layout, grid: Grid, appearance: Appearance, amounts: Array) -> tuple[Appearance, Array]:
    """Redraw the template once its blur or its modes have changed by more than their linear terms hold."""
    rows, cols, cross = amounts[layout.blur].tolist()
    change, modes = np.array([[rows, cross], [cross, cols]]), amounts[layout.modes]
    room = 0.3 + 0.12 * abs(np.trace(appearance.spread))
    if np.abs(change).max() < room and np.abs(modes).max(initial=0) < 0.5:
        return appearance, amounts
    # A linear term finds only part of a large blur.
    eager = 1 + min(np.abs(change).max() / (1.5 + 0.5 * abs(np.trace(appearance.spread))), 1.0)
    refreshed = Appearance.of(
        grid, layout.colors, appearance.spread + eager * change, appearance.coefficients + modes
    )
    if np.abs(refreshed.spread - appearance.spread).max() < 0.5 * room and np.abs(modes).max(initial=0) < 0.5:
        return appearance, amounts
    amounts = amounts.copy()
    amounts[layout.blur] = amounts[layout.modes] = 0
    return refreshed, amounts
