"""From a pose, which is physical, to the map between template pixels and image pixels."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .pose import Pose
from .types import Array, Pair


@dataclass(frozen=True)
class Geometry:
    """The template's size and both pixel sizes: what a pose needs to become a map."""

    template_shape: tuple[int, int]
    image_spacing: Pair = (1.0, 1.0)
    template_spacing: Pair = (1.0, 1.0)

    @cached_property
    def middle(self) -> Array:
        """The template's center, ``c``."""
        return (np.array(self.template_shape) - 1) / 2

    @cached_property
    def pixel_ratio(self) -> Array:
        """What each entry of a physical ``A`` is multiplied by to act on pixels."""
        return np.array(self.template_spacing)[None, :] / np.array(self.image_spacing)[:, None]

    def linear(self, pose: Pose) -> Array:
        """Return ``A`` in pixels."""
        return pose.linear * self.pixel_ratio

    def magnification(self, pose: Pose) -> float:
        """Return how many image pixels one template pixel covers."""
        return math.prod((*pose.scale, *self.template_spacing)) / math.prod(self.image_spacing)

    def pose(self, linear: Array, center: Pair | Array) -> Pose:
        """Return the pose whose ``A``, in pixels, is ``linear``."""
        return Pose.from_linear(linear / self.pixel_ratio, center)

    def matrix(self, pose: Pose) -> Array:
        """Return the 3 x 3 affine map: without deformation, and tangent at ``c`` to any perspective."""
        matrix = np.eye(3)
        matrix[:2, :2] = self.linear(pose)
        matrix[:2, 2] = pose.center - matrix[:2, :2] @ self.middle
        return matrix

    def homography(self, pose: Pose) -> Array:
        """Return the 3 x 3 projective map, without deformation."""
        tilt = np.append(pose.perspective, -self.middle @ pose.perspective)
        return self.matrix(pose) + np.outer([*pose.center, 1.0], tilt)

    def place(self, pose: Pose, offsets: Array) -> Array:
        """Equation (3): take (2, N) offsets from ``c`` to (2, N) image points."""
        points = self.linear(pose) @ offsets
        if any(pose.perspective):
            points /= 1 + np.array(pose.perspective) @ offsets
        if pose.deformation is not None:
            points += pose.deformation.displacement(offsets)
        points += np.array(pose.center)[:, None]
        return points

    def unplace(self, pose: Pose, points: Array) -> Array:
        """Undo ``place``. A point beyond a perspective's horizon gives NaN."""
        if pose.deformation is not None:
            return self._unbend(pose, points)
        offsets = np.linalg.inv(self.linear(pose)) @ (points - np.array(pose.center)[:, None])
        if any(pose.perspective):
            depth = 1 - np.array(pose.perspective) @ offsets
            offsets /= np.where(depth > 0, depth, np.nan)
        return offsets

    def jacobian(self, pose: Pose, offsets: Array) -> Array:
        """Return the (2, 2, N) derivatives of ``place``: by image axis, then by template axis."""
        here = self.place(pose, offsets)
        return (
            np.stack([self.place(pose, offsets + step[:, None]) - here for step in np.eye(2) * _STEP], 1)
            / _STEP
        )

    def _unbend(self, pose: Pose, points: Array) -> Array:
        """Solve ``place(offsets) = points`` by Newton's method, halving any step that overshoots."""
        offsets = self.unplace(replace(pose, deformation=None), points)
        miss = points - self.place(pose, offsets)
        stride = np.ones(points.shape[1])
        for _ in range(_MAX_STEPS):
            (left,) = np.nonzero(np.abs(miss).max(0) > _TOLERANCE)
            if not left.size:
                break
            (a, b), (c, d) = self.jacobian(pose, offsets[:, left])
            down, across = miss[:, left]
            step = np.array([d * down - b * across, a * across - c * down]) / (a * d - b * c)
            trial = offsets[:, left] + stride[left] * step
            trial_miss = points[:, left] - self.place(pose, trial)
            closer = np.hypot(*trial_miss) < np.hypot(down, across)
            offsets[:, left[closer]], miss[:, left[closer]] = trial[:, closer], trial_miss[:, closer]
            stride[left] = np.where(closer, 1.0, stride[left] / 2)
        return offsets

    def bounds(self, pose: Pose) -> tuple[Array, Array]:
        """Return the least and the greatest (row, col) that the template's area reaches."""
        bent = pose.deformation is not None
        points = self.place(pose, (_LATTICE if bent else _CORNERS) * np.array(self.template_shape)[:, None])
        return points.min(1), points.max(1)


_STEP = 1e-3  # template pixels, for finite differences
_TOLERANCE = 1e-6  # image pixels
_MAX_STEPS = 50
_CORNERS = np.array([[-0.5, -0.5, 0.5, 0.5], [-0.5, 0.5, -0.5, 0.5]])
_LATTICE = np.indices((33, 33)).reshape(2, -1) / 32 - 0.5
