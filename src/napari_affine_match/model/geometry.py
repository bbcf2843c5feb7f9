"""From a pose, which is physical, to the map between template pixels and image pixels."""

from __future__ import annotations

from dataclasses import dataclass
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
        tilt = [*pose.perspective, -self.middle @ pose.perspective]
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

    def bounds(self, pose: Pose) -> tuple[Array, Array]:
        """Return the least and the greatest (row, col) that the template's area reaches."""
        bent = pose.deformation is not None
        points = self.place(pose, (_LATTICE if bent else _CORNERS) * np.array(self.template_shape)[:, None])
        return points.min(1), points.max(1)


_CORNERS = np.array([[-0.5, -0.5, 0.5, 0.5], [-0.5, 0.5, -0.5, 0.5]])
_LATTICE = np.indices((33, 33)).reshape(2, -1) / 32 - 0.5
