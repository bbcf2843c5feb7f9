"""The template's structure at every angle, and its correlation with an image's by Fourier transforms."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from numpy import float32, uintp

from ...fit.structure import DETAIL, TemplateStructure, as_poses, patches
from ...image import Pyramid, resample
from ...model import Array, Motion, kernel, rotation_matrix, stretch_matrix

_AT_ONCE = 40_000  # points in one batch of inverse transforms, which then stays in the second-level cache
_REACH = 0.58  # of the template's longer side: half a view's width, which cuts little off a turned one
_POOLING = 0.45  # in grid points. Wider forgives a wrong angle or scale, and tells less apart
_STRETCH, _DIRECTIONS = 1.45, 6  # of the stretched views

Mirrors = tuple[bool, ...]
"""Which of the plain template (False) and its mirror image (True) are sought."""


@dataclass(frozen=True)
class Look:
    """One pass over the image.

    Attributes
    ----------
    points
        A side of the template's grid. Finer sees more, at a cost that grows with its cube.
    levels
        Scales in an octave.
    keep
        Proposals that go on to be screened, in an image of ordinary size.
    weights
        Of the first few feature planes. Detail is tried with either sign.
    stretched
        Whether the views are stretched ones.
    turns
        Angles in a half turn, for each point of the grid's side.
    finer
        How many times finer the grid is on which features are found, before they are pooled onto this one.
    """

    points: int
    levels: float
    keep: int
    weights: tuple[float, ...]
    stretched: bool = False
    turns: float = 0.66
    finer: int = 1

    def features(self, picture: Pyramid, poses: Array, shape: tuple[int, int]) -> tuple[Array, float]:
        """Return the (poses, features, rows, cols) that this look compares, and how many points are data."""
        finer, count = self.finer, len(self.weights)
        planes, seen = patches(
            picture, poses / [finer, finer, 1], (finer * shape[0], finer * shape[1]), count
        )
        if finer > 1:
            pooling = ((finer - 1) / 2,) * 2, (finer, finer), (_POOLING * finer,) * 2
            planes = resample(planes.reshape(-1, *seen.shape[1:]), shape, *pooling).reshape(-1, count, *shape)
        return planes, float(seen.sum()) / finer**2

    def weighted(self, planes: Array) -> Array:
        """Return those of (..., features, rows, cols) that count, times their weights."""
        weights = np.array(self.weights, float32)
        return planes[..., weights > 0, :, :] * weights[weights > 0, None, None]


@kernel
def _multiply(image: Array, halves: Array, out: Array) -> None:
    """Add up the products of an image's complex spectra with each view's real ones.

    Those are given for half of the rows, as their parts that are even and odd down the columns.
    """
    rows, cols = out.shape[1], halves.shape[4]
    whole = np.empty(rows * cols, float32)
    for view in range(len(out)):
        line = out[view].reshape(-1)
        line[:] = 0
        for plane in range(len(image)):
            even, odd = halves[view, plane, 0].reshape(-1), halves[view, plane, 1].reshape(-1)
            for y in range(rows):
                start, half = uintp(y * cols), uintp(min(y, rows - y) * cols)
                sign = float32(1 if 2 * y < rows else -1)
                for x in range(uintp(cols)):
                    whole[start + x] = even[half + x] + sign * odd[half + x]
            theirs = image[plane].reshape(-1)
            for i in range(whole.size):
                line[2 * i] += theirs[2 * i] * whole[i]
                line[2 * i + 1] += theirs[2 * i + 1] * whole[i]


@kernel
def _keep_best(scores: Array, first: int, turned: float, best: Array, which: Array) -> float:
    """Keep each position's best score and its view, counted from 1 and negative after a half turn.

    ``scores`` interleaves each view's even and odd parts. Returns the sum of their squares.
    """
    total = float32(0)
    for view in range(len(scores)):
        line, number = scores[view], float32(first + view + 1)
        for i in range(best.size):
            even, odd = line[2 * i], line[2 * i + 1]
            total += even * even + odd * odd
            flipped = float32(turned) * odd < 0
            score = even - odd if flipped else even + odd
            which[i] = (-number if flipped else number) if score > best[i] else which[i]
            best[i] = max(score, best[i])
    return float(total)


@lru_cache(256)
def _waves(length: int, size: int) -> tuple[Array, Array]:
    """Return the matrices that take a folded view to its Hartley transform, down and then across."""
    phase = math.tau * np.outer(np.arange(length), np.arange(size) - size // 2) / length
    cos, sin = np.cos(phase), np.sin(phase)
    down = np.array([cos, sin], float32)[:, : length // 2 + 1, size // 2 :]
    return down.copy(), np.array([(cos - sin).T, -(cos + sin).T], float32)


@dataclass(frozen=True, eq=False)
class Views:
    """The template's planes under several linear maps, on a grid whose physical step is ``length``.

    If ``turned``, each also stands for itself after a half turn, which only mirrors the field.
    ``fields`` is (views, planes, 2, rows, cols): the sums and the differences of the rows below and above
    the middle, which halves the work of a transform.
    """

    linear: Array
    fields: Array
    length: float
    turned: bool

    @classmethod
    def of(cls, template: TemplateStructure, motion: Motion, mirrors: Mirrors, look: Look) -> Views:
        """Make the views for one look."""
        (low, high), turns = motion.rotation_range, round(look.turns * look.points)
        turned = high - low > 180
        count = turns if turned else max(math.ceil((high - low) / 180 * turns), 1)
        angles = low + min(high - low, 180) * (np.arange(count) + 0.5) / count
        shapes = [np.eye(2)]
        if look.stretched:
            ratio = min(_STRETCH, motion.max_stretch)
            shapes = [stretch_matrix(ratio, 180 * k / _DIRECTIONS) for k in range(_DIRECTIONS)]
        shapes = [shape * [1, -1 if mirrored else 1] for mirrored, shape in product(mirrors, shapes)]
        linear = (np.array([rotation_matrix(each) for each in angles])[:, None] @ shapes).reshape(-1, 2, 2)
        length = template.side / look.points
        half = round(_REACH * max(template.planes.extent) / length)
        poses = as_poses(
            np.linalg.inv(linear) * np.array(template.planes.step(length))[:, None], template.middle
        )
        fields = look.features(template.pyramid, poses, (2 * half + 1,) * 2)[0]
        if len(look.weights) > DETAIL.start:
            linear, fields = np.concatenate([linear, linear]), np.concatenate([fields, fields])
            fields[: len(poses), DETAIL] *= -1
        fields = look.weighted(fields)
        fields /= np.sqrt(np.square(fields).sum((1, 2, 3), keepdims=True)) + 1e-6
        below, above = fields[:, :, half:], fields[:, :, half::-1]
        folded = np.stack([below + above, below - above], 2).copy()
        folded[..., 0, :] /= 2
        return cls(linear, folded, length, turned)

    def correlate(self, field: Array, margin: int) -> tuple[Array, Array, float]:
        """Return the best score at each point of some planes, its view, and the mean sum of squared scores.

        A view's Hartley transform is real, and one complex inverse transform then gives the correlations
        with its even part and with its odd part: two angles for the price of one.
        """
        from scipy import fft

        shape = [8 * fft.next_fast_len(math.ceil((size + margin) / 8)) for size in field.shape[1:]]
        area, size = math.prod(shape), self.fields.shape[-1]
        spectra = np.ascontiguousarray(fft.fft2(field, shape)).view(float32)
        down, across = _waves(shape[0], size)[0], _waves(shape[1], size)[1]
        best, which, total = np.zeros(area, float32), np.ones(area, float32), 0.0
        products = np.empty((max(_AT_ONCE // area, 1), *shape), np.complex64)
        for first in range(0, len(self.fields), len(products)):
            halves = down @ (self.fields[first : first + len(products)] @ across)
            _multiply(spectra, halves, products[: len(halves)].view(float32))
            scores = fft.ifft2(products[: len(halves)], overwrite_x=True).reshape(len(halves), -1)
            total += _keep_best(scores.view(float32), first, float(self.turned), best, which)
        return best.reshape(shape), which.reshape(shape), total / len(self.fields)
