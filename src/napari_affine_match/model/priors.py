"""The paper's priors, equations (4) to (6), as negative logs with their derivatives."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from numbers import Real
from typing import NamedTuple

import numpy as np

from .types import Array, Pair

# Past this many widths from its mode a Gumbel's double exponential is zero in floating point.
_GUMBEL_REACH = 40.0


class Penalty(NamedTuple):
    """A negative log density, its gradient, and a Hessian with no negative curvature."""

    value: float
    gradient: Array
    curvature: Array


@dataclass(frozen=True)
class Prior:
    """What is believed of a pose before the image is seen. Position and rotation are uniform.

    Attributes
    ----------
    scale_precision
        ``sigma_s`` of equation (5). Each scale has mean 1 and variance ``1 / scale_precision``,
        so a larger value pulls the scales to 1.
    shear_mode
        ``phi`` bar of equation (6): the most likely shear, in degrees.
    shear_width
        ``b`` of equation (6), in degrees. Narrower pulls the shear to its mode.
    amplitude_std
        ``sigma_alpha_beta`` of equation (4), in image pixels. Smaller favors gentler waves.
    wavenumber_std
        ``w`` of equation (4), in cycles per template pixel. Smaller favors longer waves.
    stiffness
        How much an elastic deformation resists: parts are expected to stretch or slide by
        ``1 / stiffness``, so 20 means 5%. None lets the evidence choose.
    """

    scale_precision: float = 10.0
    shear_mode: float = 0.0
    shear_width: float = 20.0
    amplitude_std: float = 3.0
    wavenumber_std: float = 0.05
    stiffness: float | None = None

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value = getattr(self, name)
            if name == "stiffness" and value is None:
                continue
            low, high = (-90, 90) if name == "shear_mode" else (0, math.inf)
            if not (isinstance(value, Real) and low < float(value) < high):
                need = "between -90 and 90 degrees" if name == "shear_mode" else "a positive number"
                raise ValueError(f"Prior.{name} must be {need}, but it is {value!r}.")
            object.__setattr__(self, name, float(value))


def wald(scale: float, precision: float) -> tuple[float, float, float]:
    """Equation (5) for one scale: the negative log density and its first two derivatives."""
    value = 0.5 * (math.log(2 * math.pi * scale**3 / precision) + precision * (scale - 1) ** 2 / scale)
    slope = 1.5 / scale + 0.5 * precision * (1 - scale**-2)
    return value, slope, precision / scale**3 - 1.5 / scale**2


def gumbel_mixture(shear: float, mode: float, width: float) -> tuple[float, float, float]:
    """Equation (6), cut off at 90 degrees: the negative log density and its first two derivatives."""
    if abs(shear) >= 90:
        return math.inf, 0.0, 0.0
    share = (mode + 90) / 180  # the paper's A
    z = (shear - mode) / width
    rise, fall = math.exp(min(z, _GUMBEL_REACH)), math.exp(min(-z, _GUMBEL_REACH))
    right, left = math.log(1 - share) - z - fall, math.log(share) + z - rise
    top = max(right, left)
    total = top + math.log(math.exp(right - top) + math.exp(left - top))
    in_right, in_left = math.exp(right - total), math.exp(left - total)

    def below(angle: float) -> float:
        edge = max(-_GUMBEL_REACH, min((angle - mode) / width, _GUMBEL_REACH))
        return (1 - share) * math.exp(-math.exp(-edge)) + share * (1 - math.exp(-math.exp(edge)))

    slope = in_right * (1 - fall) + in_left * (rise - 1)
    bend = in_right * fall + in_left * rise - in_right * in_left * (2 - fall - rise) ** 2
    return math.log(width * (below(90) - below(-90))) - total, slope / width, bend / width**2


def gaussian(values: Array, std: Array) -> Penalty:
    """Independent zero-mean normals: equation (4), given a wave's amplitudes and wavenumbers."""
    value = np.sum(0.5 * (values / std) ** 2 + np.log(math.sqrt(2 * math.pi) * std))
    return Penalty(float(value), values / std**2, np.diag(std**-2.0))


def affine_penalty(scale: Pair, shear: float, prior: Prior) -> Penalty:
    """Equations (5) and (6) together, with derivatives by ``Pose.parameters``."""
    terms = [wald(each, prior.scale_precision) for each in scale]
    value, slope, bend = gumbel_mixture(shear, prior.shear_mode, prior.shear_width)
    # A mixture's tails are straight, so a Newton step needs the secant to the mode there.
    secant = slope / (shear - prior.shear_mode) if shear != prior.shear_mode else 0.0
    values, slopes, bends = zip(*terms, (value, slope, max(bend, secant)), strict=True)
    curvature = np.zeros((8, 8))
    curvature[3, 3], curvature[4, 4], curvature[5, 5] = (max(each, 0) for each in bends)
    return Penalty(sum(values), np.array((0, 0, 0, *slopes, 0, 0)), curvature)
