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

    knees = (_KNEE * contrast / plane.unit).astype(np.float32)
    knees[:-2] *= sign
    out = np.empty((len(knees) + 1, *plane.shape), np.float32)
    for index, knee in enumerate(knees):  # one at a time, to save memory
        values = plane.pixels[index : index + 1] / knee
        if index == 0:
            detail = blur(values, 0.5, 0.5)
            detail -= blur(detail, _DETAIL, _DETAIL)
            detail *= 2 / np.sqrt(blur(detail**2, 2 * _DETAIL, 2 * _DETAIL) + np.float32(_FAINT**2))
            out[-1:] = blur(detail, _BLUR, _BLUR)
            del detail
        if index < len(knees) - 2:
            coarse = Plane(values).resampled((_COARSE, _COARSE))
            light = gaussian_filter(coarse.pixels, 2 * _LIGHT / _COARSE, axes=(1, 2))
            first = -coarse.origin[0] / _COARSE, -coarse.origin[1] / _COARSE
            values -= resample(light, plane.shape, first, (1 / _COARSE, 1 / _COARSE), (0.5, 0.5))
        out[index] = blur(
            (np.arcsinh if index < len(knees) - 2 else np.log1p)(values, out=values), _BLUR, _BLUR
        )
    return replace(plane, pixels=out)


def patchiness(plane: Plane) -> float:
    """Return the log of how much more a measured picture's edges vary than those of Gaussian noise do."""
    edges = plane.pixels[-2, ::2, ::2].astype(float)
    return float(np.log((np.square(edges).mean() + 1e-30) / (edges.mean() ** 2 + 1e-30) * np.pi / 4))


def lopsidedness(patches: Array) -> float:
    """Return the largest of the odd moments of some patches, which vanish if light and dark are alike."""
    values = patches[:, ::3].reshape(-1, patches.shape[-1]).T
    colors = values[:-3]
    moments = np.concatenate([colors * colors * colors, colors * values[-3], colors * values[-2]])
    return float((np.abs(moments.mean(1)) / (moments.std(1) + 1e-9)).max())


def polarity(features: int) -> Array:
    """Return what each feature is multiplied by when light and dark change places."""
    return np.array([-1] * (features - 3) + [1, 1, -1], np.float32)


class Table(NamedTuple):
    """Features as the kernels read them: (rows + 2, cols + 2, features), with a border for all beyond."""

    values: Array
    origin: Array
    step: Array

    @classmethod
    def of(cls, plane: Plane, ground: Array, continued: bool = False) -> Table:
        """Take ``ground`` from features. Where there is no data they are zero, unless ``continued``."""
        values = np.zeros((plane.shape[0] + 2, plane.shape[1] + 2, len(ground)), np.float32)
        inner = np.subtract(
            np.moveaxis(plane.pixels, 0, -1), ground.astype(np.float32), out=values[1:-1, 1:-1]
        )
        if continued:
            values = np.pad(inner, [(1, 1), (1, 1), (0, 0)], "edge")
        elif plane.valid is not None:
            inner *= plane.valid[0, :, :, None]
        return cls(values, np.array(plane.origin), 2 * np.array(plane.step))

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
