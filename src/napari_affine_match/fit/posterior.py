"""What a descent minimizes, besides the pixels: the family of poses, their prior and the loss's threshold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..model import Array, Geometry, Motion, Penalty, Pose, Prior, Wave, affine_penalty


@dataclass(frozen=True, eq=False)
class Posterior:
    """The terms of equation (10) that do not depend on the image.

    The regression's geometric unknowns are the motion's parameters, then a wave's. An elastic field has
    too many to list there: ``Field`` eliminates them.
    """

    geometry: Geometry
    motion: Motion
    prior: Prior
    huber_threshold: float | None = None

    def count(self, pose: Pose) -> int:
        """Return the number of geometric unknowns."""
        wave = pose.deformation
        return self.motion.freedom + (len(wave.parameters) if isinstance(wave, Wave) else 0)

    def descent(self, pose: Pose, offsets: Array, slopes: Array, out: Array) -> None:
        """Write how the patch changes with each geometric unknown, given its (2, points) image gradient."""
        self.motion.descent(pose, self.geometry, offsets, slopes, out[: self.motion.freedom])
        if isinstance(pose.deformation, Wave):
            out[self.motion.freedom :] = pose.deformation.descent(offsets, slopes)

    def penalty(self, pose: Pose) -> Penalty:
        """Return the negative log prior, with derivatives by the geometric unknowns."""
        basis, affine = self.motion.basis, affine_penalty(pose.scale, pose.shear, self.prior)
        slope, bend = affine.gradient @ basis, basis.T @ affine.curvature @ basis
        if not isinstance(pose.deformation, Wave):
            return Penalty(affine.value, slope, bend)
        local = pose.deformation.penalty(self.prior)
        curvature = np.zeros((self.count(pose),) * 2)
        curvature[: len(slope), : len(slope)], curvature[len(slope) :, len(slope) :] = bend, local.curvature
        return Penalty(affine.value + local.value, np.concatenate([slope, local.gradient]), curvature)

    def leverage(self, pose: Pose) -> Array:
        """Return how far a unit of each motion parameter moves the template's pixels (root mean square)."""
        rows, cols = (size**2 / 12 for size in self.geometry.template_shape)
        maps = np.concatenate([pose.linear[None], pose.linear_jacobian]) * self.geometry.pixel_ratio
        size, *linear = (np.square(maps).reshape(5, 4) @ (rows, cols, rows, cols)).tolist()
        return np.sqrt(np.dot([1, 1, *linear, rows * size, cols * size], self.motion.basis))
