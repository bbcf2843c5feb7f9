"""Where an object lies: the parameters of the paper's equation (3), with rotation last."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from .types import Array, Pair

PARAMETERS = ("row", "col", "rotation", "scale_row", "scale_col", "shear")
"""The affine parameters, in the order of the table and of the covariance."""


class Deformation(Protocol):
    """A local displacement ``D``, as a pose needs it. How each kind is fitted is its own affair.

    Offsets are template pixels from the template's center and displacements are image pixels.
    Both are (2, N) arrays: rows, then columns.
    """

    @property
    def parameters(self) -> Array:
        """The free parameters, as one vector."""

    def with_parameters(self, values: Array) -> Self:
        """Return the same kind of deformation with other parameters."""

    def displacement(self, offsets: Array) -> Array:
        """Return ``D`` at each offset."""

    def folds(self, linear: Array) -> bool:
        """Tell whether ``linear @ offset + D(offset)`` could fold over."""


def rotation_matrix(degrees: float) -> Array:
    """Return the (row, col) matrix that turns counter-clockwise on screen."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def wrap_angle(degrees: float) -> float:
    """Return the same angle in (-180, 180]."""
    return 180.0 - (180.0 - degrees) % 360.0


class PaperPose(NamedTuple):
    """An affine pose as the paper writes it: ``A = S R U``, with pairs in (x, y) and angles in degrees."""

    translation: Pair = (0.0, 0.0)
    rotation: float = 0.0
    scale: Pair = (1.0, 1.0)
    shear: float = 0.0


@dataclass(frozen=True)
class Pose:
    """The map ``W(p) = A (p - c) + D(p) + center``, with ``A = Rotate @ Shear @ Scale``.

    Attributes
    ----------
    center
        Where the template's center ``c`` lies, in image pixels (row, col). The paper's ``d``.
    rotation
        Degrees, counter-clockwise on screen.
    scale
        Along the template's rows and columns. Always positive.
    shear
        Degrees. napari's ``shear`` is its tangent.
    mirrored
        Whether the template's columns are reversed first.
    deformation
        ``D``, or None.
    perspective
        ``v``, per template pixel: ``A (p - c)`` is divided by ``1 + v . (p - c)``.
    """

    center: Pair = (0.0, 0.0)
    rotation: float = 0.0
    scale: Pair = (1.0, 1.0)
    shear: float = 0.0
    mirrored: bool = False
    deformation: Deformation | None = None
    perspective: Pair = (0.0, 0.0)

    @classmethod
    def from_linear(cls, linear: Array, center: Pair | Array = (0.0, 0.0)) -> Pose:
        """Decompose an invertible 2 x 2 matrix ``A``."""
        (a, b), (c, d) = np.asarray(linear, float).tolist()
        determinant = a * d - b * c
        if not (math.isfinite(determinant) and determinant):
            raise ValueError(f"linear must be invertible, but its determinant is {determinant}.")
        scale_row = math.hypot(a, c)
        return cls(
            center=(float(center[0]), float(center[1])),
            rotation=wrap_angle(math.degrees(math.atan2(c, a))),
            scale=(scale_row, abs(determinant) / scale_row),
            shear=math.degrees(math.atan((a * b + c * d) / determinant)),
            mirrored=determinant < 0,
        )

    @classmethod
    def from_paper(
        cls,
        translation: Pair = (0.0, 0.0),
        rotation: float = 0.0,
        scale: Pair = (1.0, 1.0),
        shear: float = 0.0,
    ) -> Pose:
        """Convert from the paper's order: shear along x, rotate, scale, then translate. Pairs are (x, y)."""
        linear = np.diag(scale) @ rotation_matrix(rotation) @ [[1, math.tan(math.radians(shear))], [0, 1]]
        return cls.from_linear(linear[::-1, ::-1], (translation[1], translation[0]))

    def to_paper(self) -> PaperPose:
        """Convert the affine part to the paper's order. Of its two forms, this gives the less stretched.

        Raises
        ------
        ValueError
            If the pose has no such form: ``S R U`` reaches ``[[a, b], [c, e]]`` only if ``2 |a c| <= det A``.
        """
        (a, b), (c, e) = self.linear[::-1, ::-1].tolist()
        determinant = a * e - b * c
        if 2 * abs(a * c) > determinant * (1 + 1e-12):
            raise ValueError(f"{self!r} has no form in the paper's order, S R U. Use its matrix instead.")
        # The scales satisfy s_x s_y = det A and (a / s_x)^2 + (c / s_y)^2 = 1, a quadratic in s_x^2.
        root = math.sqrt(2 / (1 + math.sqrt(max(0.0, 1 - (2 * a * c / determinant) ** 2))))
        scale_x = abs(a) * root if abs(a) >= abs(c) else determinant / (abs(c) * root)
        scale_y = determinant / scale_x
        cos, sin = a / scale_x, c / scale_y
        shear = math.degrees(math.atan(cos * b / scale_x + sin * e / scale_y))
        return PaperPose(self.center[::-1], math.degrees(math.atan2(sin, cos)), (scale_x, scale_y), shear)

    @property
    def linear(self) -> Array:
        """The 2 x 2 matrix ``A``."""
        return np.array(self._entries()).reshape(2, 2)

    def _entries(self) -> tuple[float, float, float, float]:
        across = -self.scale[1] if self.mirrored else self.scale[1]
        down, slant = self.scale[0], across * math.tan(math.radians(self.shear))
        cos, sin = math.cos(math.radians(self.rotation)), math.sin(math.radians(self.rotation))
        return cos * down, cos * slant - sin * across, sin * down, sin * slant + cos * across

    @property
    def linear_jacobian(self) -> Array:
        """The (4, 2, 2) derivatives of ``A`` by rotation, both scales and shear."""
        (a, b, c, d), degree, (down, across) = self._entries(), math.radians(1), self.scale
        slant = degree * (-across if self.mirrored else across) / math.cos(math.radians(self.shear)) ** 2
        turn, shear = (
            (-c * degree, -d * degree, a * degree, b * degree),
            (0, slant * a / down, 0, slant * c / down),
        )
        return np.array((*turn, a / down, 0, c / down, 0, 0, b / across, 0, d / across, *shear)).reshape(
            4, 2, 2
        )

    @property
    def parameters(self) -> Array:
        """The six ``PARAMETERS``, then the two of ``perspective``."""
        return np.array([*self.center, self.rotation, *self.scale, self.shear, *self.perspective], float)

    def with_parameters(self, values: Array) -> Pose:
        """Return this pose with other ``parameters``."""
        row, col, rotation, scale_row, scale_col, shear, tilt_row, tilt_col = values.tolist()
        scale, tilt = (scale_row, scale_col), (tilt_row, tilt_col)
        return Pose((row, col), wrap_angle(rotation), scale, shear, self.mirrored, self.deformation, tilt)

    def shifted(self, offset: Pair | Array) -> Pose:
        """Return this pose moved by ``offset`` image pixels."""
        return replace(self, center=(float(self.center[0] + offset[0]), float(self.center[1] + offset[1])))

    def __repr__(self) -> str:
        parts = [
            f"center=({self.center[0]:z.2f}, {self.center[1]:z.2f})",
            f"rotation={self.rotation:z.2f}",
            f"scale=({self.scale[0]:.4f}, {self.scale[1]:.4f})",
            f"shear={self.shear:z.2f}",
        ]
        if self.mirrored:
            parts.append("mirrored=True")
        if self.deformation is not None:
            parts.append(f"deformation={self.deformation!r}")
        if any(self.perspective):
            parts.append(f"perspective=({self.perspective[0]:.3g}, {self.perspective[1]:.3g})")
        return f"Pose({', '.join(parts)})"
