"""The motion models: which of a pose's parameters are free, and the ranges that they must keep to."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .compiling import kernel
from .geometry import Geometry
from .pose import Pose, rotation_matrix, wrap_angle
from .types import Array, Pair

# For each model, the entries of Pose.parameters that each free parameter drives.
_FREE = {
    "translation": ([0], [1]),
    "rigid": ([0], [1], [2]),
    "similarity": ([0], [1], [2], [3, 4]),
    "affine": ([0], [1], [2], [3], [4], [5]),
    "perspective": ([0], [1], [2], [3], [4], [5], [6], [7]),
}
_BASES = {
    name: np.array([[row in each for each in free] for row in range(8)], float)
    for name, free in _FREE.items()
}
MODELS = tuple(_FREE)
_ROOM = 1.25  # times a limit: as far outside its ranges as the search reaches an object


@dataclass(frozen=True)
class Motion:
    """A family of poses: a model, within ranges. Make one with ``Motion.of``."""

    model: str
    rotation_range: Pair
    scale_range: Pair
    max_stretch: float

    @classmethod
    def of(cls, model: str, rotation_range: Pair, scale_range: Pair, max_stretch: float) -> Motion:
        """Return the family, with the ranges narrowed to what the model can reach, and the reverse."""
        if model == "affine" and (max_stretch == 1 or scale_range[0] == scale_range[1]):
            model = "similarity"
        freedom = len(_FREE[model])
        return cls(
            model,
            rotation_range if freedom > 2 else (0.0, 0.0),
            scale_range if freedom > 3 else (1.0, 1.0),
            min(max_stretch, scale_range[1] / scale_range[0]) if freedom > 4 else 1.0,
        )

    @property
    def freedom(self) -> int:
        """The number of free parameters."""
        return len(_FREE[self.model])

    @property
    def turns_freely(self) -> bool:
        """Whether every rotation is allowed."""
        return self.rotation_range[1] - self.rotation_range[0] >= 360

    def widened(self) -> Motion:
        """Return the family with room past each limit. A range of no width fixes its parameter, and stays."""
        (first, last), (low, high) = self.rotation_range, self.scale_range
        turn = math.degrees(math.log(_ROOM))
        return replace(
            self,
            rotation_range=(first - turn, last + turn) if last > first else (first, last),
            scale_range=(low / _ROOM, high * _ROOM) if high > low else (low, high),
            max_stretch=self.max_stretch * _ROOM if self.max_stretch > 1 else 1.0,
        )

    @property
    def basis(self) -> Array:
        """The (8, freedom) matrix from a step in the free parameters to one in ``Pose.parameters``."""
        return _BASES[self.model]

    def descent(
        self, pose: Pose, geometry: Geometry, offsets: Array, gradient: Array, out: Array | None = None
    ) -> Array:
        """Return the (freedom, N) products of the image gradient with the map's Jacobian."""
        out = np.empty((self.freedom, offsets.shape[1]), gradient.dtype) if out is None else out
        if self.model == "perspective":
            offsets = offsets / (1 + np.array(pose.perspective) @ offsets)
            out[6:] = -offsets * np.sum(gradient * (geometry.linear(pose) @ offsets), 0)
        entries = self.basis[2:6, 2:6].T @ (pose.linear_jacobian * geometry.pixel_ratio).reshape(4, 4)
        _affine_descent(
            *(np.ascontiguousarray(each, out.dtype) for each in (entries, offsets, gradient)), out
        )
        return out

    def excess(self, linear: Array) -> Array:
        """Return how far each (..., 2, 2) ``A`` is past each of five limits. Inside is negative.

        The limits are stacked first: both ends of the rotation, in radians, then both ends of the
        scale and the stretch, in logs.
        """
        limits = map(float, (*map(math.radians, self.rotation_range), *self.scale_range, self.max_stretch))
        found = _excess(np.ascontiguousarray(linear, float).reshape(-1, 4), self.turns_freely, *limits)
        return found.reshape(5, *linear.shape[:-2])

    def _holds_scales(self, large: float, small: float) -> bool:
        return self.scale_range[0] <= small and large <= min(self.scale_range[1], small * self.max_stretch)

    def nearest(self, pose: Pose) -> Pose:
        """Return a pose of this family close to the given one: itself, if it is one."""
        if self.freedom < 6:
            (a, b), (c, d) = pose.linear * [1, -1 if pose.mirrored else 1]
            size = min(max(math.sqrt(a * d - b * c), self.scale_range[0]), self.scale_range[1])
            rotation = math.degrees(math.atan2(c - b, a + d))
            pose = replace(pose, rotation=rotation, scale=(size, size), shear=0.0)
        elif not self._holds_scales(*principal_scales(pose.linear)):
            left, scales, right = np.linalg.svd(pose.linear)
            relax = max(1.0, math.sqrt(scales[0] / scales[1] / self.max_stretch))
            scales = np.clip(scales * [1 / relax, relax], *self.scale_range)
            inside = Pose.from_linear(left * scales @ right)
            pose = replace(pose, rotation=inside.rotation, scale=inside.scale, shear=inside.shear)
        if self.turns_freely:
            return pose
        low, high = self.rotation_range
        turn = wrap_angle(pose.rotation - (low + high) / 2) + (low + high) / 2
        return replace(pose, rotation=wrap_angle(min(max(turn, low), high)))


@kernel
def _affine_descent(entries: Array, offsets: Array, gradient: Array, out: Array) -> None:
    """Fill a row for each shift, then one for each change of the four entries of ``A``."""
    for i in range(out.shape[1]):
        out[0, i], out[1, i] = gradient[0, i], gradient[1, i]
    for row in range(len(entries)):
        a, b, c, d = entries[row, 0], entries[row, 1], entries[row, 2], entries[row, 3]
        for i in range(out.shape[1]):
            down, across = a * offsets[0, i] + b * offsets[1, i], c * offsets[0, i] + d * offsets[1, i]
            out[2 + row, i] = gradient[0, i] * down + gradient[1, i] * across


def _singular_values(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any]:
    direct, mirrored = ((a + d) ** 2 + (c - b) ** 2) ** 0.5 / 2, ((a - d) ** 2 + (c + b) ** 2) ** 0.5 / 2
    return direct + mirrored, abs(direct - mirrored) + 1e-12


_compiled_singular_values = kernel(_singular_values)


def principal_scales(linear: Array) -> tuple[Any, Any]:
    """Return the larger and the smaller singular value of each (..., 2, 2) matrix."""
    entries = (
        linear.ravel().tolist()
        if linear.ndim == 2
        else np.moveaxis(linear.reshape(*linear.shape[:-2], 4), -1, 0)
    )
    return _singular_values(*entries)


@kernel
def _excess(
    entries: Array, turns_freely: bool, first: float, last: float, low: float, high: float, stretch: float
) -> Array:
    out = np.empty((5, len(entries)))
    for i in range(len(entries)):
        large, small = _compiled_singular_values(entries[i, 0], entries[i, 1], entries[i, 2], entries[i, 3])
        turn = 0.0 if turns_freely else math.atan2(entries[i, 2], entries[i, 0]) - (first + last) / 2
        turn = (turn + math.pi) % (2 * math.pi) - math.pi
        out[0, i], out[1, i] = turn - (last - first) / 2, -turn - (last - first) / 2
        out[2, i], out[3, i] = math.log(large / high), math.log(low / small)
        out[4, i] = math.log(large / small / stretch)
    return out


def stretch_matrix(ratio: float, degrees: float) -> Array:
    """Return the area-preserving map that lengthens one direction ``ratio`` times more than the other."""
    turn = rotation_matrix(degrees)
    return turn * [ratio**0.5, ratio**-0.5] @ turn.T
