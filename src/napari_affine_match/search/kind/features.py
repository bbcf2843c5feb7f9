"""What members of a kind share: colors, the strength of edges and of texture, and detail at even contrast.

Features lie on a plane of half the grid's step, so that they can be interpolated linearly.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...image import Plane, Pyramid, blur, gradient, resample
from ...model import Array, Pair

_KNEE = 0.35  # of the examples' contrast. Above it features grow as a log, so that bright clutter cannot win
_BLUR = 0.7  # variance, in half steps, against aliasing on the grid
_LIGHT = 10.0  # steps over which the light is averaged. Fewer follows shading; more keeps an object's level
_DETAIL, _FAINT = 3.0, 0.5  # the variance of the blur that detail lacks; and the knee's share that is noise
_COARSE = 8  # half steps between the points at which that average is taken


def measured(pyramid: Pyramid, step: Pair, colors: int) -> Plane:
    """Return a picture's colors, then the strength of its edges and texture, for a grid of this step."""
    half, quarter = (step[0] / 2, step[1] / 2), (step[0] / 4, step[1] / 4)
    fine = pyramid.at(quarter) if min(quarter) > 1.2 else pyramid.level(0)
    pixels = fine.pixels[:colors]
    texture = np.sqrt(np.square(pixels - blur(pixels, 1.0, 1.0)).sum(0, keepdims=True))
    plane = replace(fine, pixels=np.concatenate([pixels, texture])).resampled(half)
    edges = np.sqrt(np.square(gradient(plane.pixels[:colors])).sum((0, 1)))
    return replace(plane, pixels=np.insert(plane.pixels, colors, edges, 0))


def contrast_of(plane: Plane) -> Array:
    """Return a measured picture's spread in each color, and mean edge and texture, in its raw units."""
    return np.concatenate([plane.pixels[:-2].std((1, 2)), plane.pixels[-2:].mean((1, 2))]) * plane.unit


def compressed(plane: Plane, contrast: Array, sign: float = 1.0) -> Plane:
    """Return a measured picture's features, given the kind's contrast. A sign of -1 reverses the colors."""
    from scipy.ndimage import gaussian_filter

    pixels = plane.pixels / (_KNEE * contrast / plane.unit).astype(np.float32)[:, None, None]
    detail = blur(pixels[:1], 0.5, 0.5) * np.float32(sign)
    detail -= blur(detail, _DETAIL, _DETAIL)
    detail *= 2 / np.sqrt(blur(detail**2, 2 * _DETAIL, 2 * _DETAIL) + np.float32(_FAINT**2))
    coarse = Plane(pixels[:-2]).resampled((_COARSE, _COARSE))
    light = gaussian_filter(coarse.pixels, 2 * _LIGHT / _COARSE, axes=(1, 2))
    first = -coarse.origin[0] / _COARSE, -coarse.origin[1] / _COARSE
    light = resample(light, plane.shape, first, (1 / _COARSE, 1 / _COARSE), (0.5, 0.5))
    pixels[:-2] = np.arcsinh(np.float32(sign) * (pixels[:-2] - light))
    pixels[-2:] = np.log1p(pixels[-2:])
    pixels = np.concatenate([pixels, detail])
    return replace(plane, pixels=blur(pixels, _BLUR, _BLUR))


class Table(NamedTuple):
    """Features as the kernels read them: (rows + 2, cols + 2, features), with a border for all beyond."""

    values: Array
    origin: Array
    step: Array

    @classmethod
    def of(cls, plane: Plane, ground: Array, continued: bool = False) -> Table:
        """Take ``ground`` from features. Where there is no data they are zero, unless ``continued``."""
        pixels = plane.pixels - ground[:, None, None]
        if plane.valid is not None and not continued:
            pixels *= plane.valid
        values = np.pad(
            np.moveaxis(pixels, 0, -1), [(1, 1), (1, 1), (0, 0)], "edge" if continued else "constant"
        )
        return cls(np.ascontiguousarray(values, np.float32), np.array(plane.origin), 2 * np.array(plane.step))

    @property
    def shape(self) -> Array:
        """Rows and columns, in steps."""
        return np.array(self.values.shape[:2]) / 2 - 1

    @property
    def features(self) -> tuple[int, ...]:
        """Their indices. Numba knows a tuple's length as it compiles, and unrolls the loop over them."""
        return tuple(range(self.values.shape[2]))

    def to_steps(self, pixels: Array) -> Array:
        """Take (N, 2) pixels of the picture to steps of the grid."""
        return (pixels - self.origin) / self.step

    def to_pixels(self, steps: Array) -> Array:
        """Undo ``to_steps``."""
        return self.origin + steps * self.step
