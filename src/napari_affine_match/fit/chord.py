"""The chord method: refitting an unchanged object in a later image, with an earlier fit's linearization.

A step is then one product with a fixed matrix. It declines wherever the full descent might answer otherwise.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..image import Source
from ..model import Array, Pose, kernel
from .crop import Crop
from .descent import Fit
from .rendering import blurred
from .uncertainty import UNDETERMINED

_STEPS = 6
_EVERYWHERE = 10**7  # the side of a template under which all of any image lies
_SETTLED = 0.06  # grid pixels. The last step is taken too, and leaves about a tenth of itself
_REACH = 0.08  # of the object's size: further, the pixels have not been read
_WORSE = 1.3  # a residual this many times the fit's, in size and also as a share, means a change
_BETTER = 0.5  # and so does this share of it: a cover has gone, or the fit's weights were too loose
_EXACT = 0.005  # of the object's contrast: a smaller residual is the arithmetic's, and no sign of a change
_FADED, _ZOOMED = 1.6, 1.12  # ratios of contrast and of size, beyond which weights and blur are out of date


class Chord:
    """What is kept of an affine fit, whose pose had this 6 x 6 covariance."""

    def __init__(self, fit: Fit, covariance: Array) -> None:
        self._fit, self._covariance = fit, covariance
        posterior, residuals, grid = fit.posterior, fit.residuals, fit.grid
        basis, colors = posterior.motion.basis[:6], len(residuals.gains)
        variances = covariance.diagonal() @ basis
        free = np.flatnonzero((variances > 0) & (variances < UNDETERMINED))
        model = (residuals.patch - residuals.values).ravel()
        moves = (fit.normal.rows[:, free] * -residuals.gains[:, None, None]).swapaxes(0, 1)
        bends = (fit.compared.rendering.bends * residuals.gains[:, None]).reshape(
            3, -1
        )  # sampling blurs unevenly
        design = np.vstack(
            [model, moves.reshape(len(free), model.size), np.kron(np.eye(colors), grid.ramps), bends]
        )
        weight = np.tile(residuals.weight.ravel(), colors)
        weighted = design * weight
        gram = weighted @ design.T
        inverse = np.linalg.inv(gram + np.diag(1e-7 * gram.diagonal() + 1e-20))
        self._floor = _EXACT**2 * float(np.square(model) @ weight) + 1e-12
        self._misfit = float(np.square(residuals.values.ravel()) @ weight) + self._floor

        # What each free parameter does to the template's own offsets, as a 2 x 3 displacement.
        linear, changes = posterior.geometry.linear(fit.pose), np.zeros((6, 2, 3))
        changes[:2, :, 2], changes[2:, :, :2] = (
            np.eye(2),
            fit.pose.linear_jacobian * posterior.geometry.pixel_ratio,
        )
        self._inverse, moves = np.linalg.inv(linear), np.zeros((len(design), 2, 3))
        moves[1 : 1 + len(free)] = self._inverse @ np.tensordot(basis[:, free].T, changes, 1)
        self._system = *(each.astype(np.float32) for each in (inverse @ weighted, design, weight)), moves
        self._offsets = np.vstack([grid.offsets, grid.ramps[0]])
        self._corner, self._seen = posterior.geometry.middle, float(residuals.seen.sum()) + 1e-6
        self._blur = grid.step, *np.rint(np.log(np.hypot(*linear.T)) / math.log(_ZOOMED)).tolist()

    def refit(
        self, source: Source, start: Pose, shared: dict[Any, Crop] | None = None
    ) -> tuple[Pose, Array] | None:
        """Return the pose near a start and its covariance, or None if the object there is not as it was.

        With ``shared``, the whole image is read and kept there, for all objects of the same size and colors.
        """
        fit, geometry, grid = self._fit, self._fit.posterior.geometry, self._fit.grid
        compared, crop = fit.compared, self._crop(source, start, shared)
        matrix, travel = np.column_stack([geometry.linear(start), start.center]), 0.0
        for _ in range(_STEPS):
            points = matrix @ self._offsets
            patch = blurred(
                crop.at(points)[: compared.appearance.colors].reshape(-1, *grid.shape),
                compared.rendering.softening,
            ).ravel()
            gain, shift, reach, left = _step(patch, self._system, self._corner, matrix)
            if gain * compared.sign <= 0:
                return None
            travel += shift
            if travel > _REACH * max(geometry.template_shape) + 2:
                return None
            if reach < _SETTLED * grid.step:
                break
        else:
            return None
        worse = (left / gain**2 + self._floor) / self._misfit
        contrast = abs(gain) * crop.plane.unit / compared.crop.plane.unit
        pose = fit.posterior.motion.nearest(geometry.pose(matrix[:, :2], matrix[:, 2]))
        zoom = [now / then for now, then in zip(pose.scale, fit.pose.scale, strict=True)]
        if (
            not _BETTER / max(contrast**2, 1) < worse < _WORSE / min(contrast**2, 1)
            or not 1 / _FADED < contrast < _FADED
            or not all(1 / _ZOOMED < each < _ZOOMED for each in zoom)
            or abs(crop.plane.coverage(crop.plane.to_local(points)) @ grid.support.ravel() / self._seen - 1)
            > 1e-3
        ):
            return None
        change = np.diag([1, 1, 1, *zoom, 1])
        change[:2, :2] = matrix[:, :2] @ self._inverse
        covariance = worse * change @ self._covariance @ change.T
        return pose, np.where(self._covariance < UNDETERMINED, covariance, self._covariance)

    def _crop(self, source: Source, start: Pose, shared: dict[Any, Crop] | None) -> Crop:
        compared, geometry = self._fit.compared, self._fit.posterior.geometry
        if shared is None or source.mixing is not None:
            return compared.appearance.read(source, compared.grid, start)
        if self._blur not in shared:
            everything = replace(geometry, template_shape=(_EVERYWHERE, _EVERYWHERE))
            shared[self._blur] = compared.appearance.read(source, compared.grid, self._fit.pose, everything)
        return shared[self._blur]


@kernel
def _step(
    patch: Array, system: tuple[Array, ...], corner: Array, matrix: Array
) -> tuple[float, float, float, float]:
    """Move a 2 x 3 map by one step. Return the gain, how far the center and a corner went, and the misfit."""
    solver, design, weight, moves = system
    left, move, gain = patch.copy(), np.zeros((2, 3)), np.float32(0)
    for row in range(len(solver)):
        amount = np.float32(0)
        for i in range(len(patch)):
            amount += solver[row, i] * patch[i]
        for i in range(len(patch)):
            left[i] -= amount * design[row, i]
        gain = gain if row else amount + np.float32(1e-30)
        for k in range(6):
            move[k // 3, k % 3] += amount / gain * moves[row, k // 3, k % 3]
    misfit, reach = np.float32(0), 0.0
    for i in range(len(patch)):
        misfit += weight[i] * left[i] * left[i]
    for y in range(2):
        down, across = matrix[y, 0], matrix[y, 1]
        for x in range(3):
            matrix[y, x] += down * move[0, x] + across * move[1, x]
        reach = max(reach, abs(move[y, 0]) * corner[0] + abs(move[y, 1]) * corner[1] + abs(move[y, 2]))
    return float(gain), math.hypot(move[0, 2], move[1, 2]), reach, float(misfit)
