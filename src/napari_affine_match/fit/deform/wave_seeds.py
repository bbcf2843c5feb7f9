"""Guesses at the wave, from what an earlier fit leaves over.

The prior's mode has no gradient, so a descent cannot find a wave by itself. But to first order the
residual is the image gradient times the displacement, which is linear in the amplitudes. Correlating
with rings of each spacing scores every center at once; a regression about a center then scores every
pair of wavenumbers.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...model import Array, Pair, Wave
from ..descent import Fit

LEAST_CYCLES = 0.5
"""Across the template. A longer wave is a translation."""
_CELLS = (28, 64)  # along the template, at least and at most: more finds shorter waves, in more time
_CELLS_A_CYCLE = 4
_CYCLE_STEP = 0.25  # between the wavenumbers tried; rings half a cycle out at the far corner cancel
_OUTSIDE = 0.15  # how far past the template's edge the center is sought, as a share of its size
_TOLERANCE = 4.0  # of the median squared residual: more lets a cover count, less hides the wave's crests


@dataclass(frozen=True, eq=False)
class Seeder:
    """A fit's leading color as a regression for the whole displacement, with the pose and appearance removed.

    Attributes
    ----------
    slopes, target
        (2, points) and (points,), weighted: the target is about ``slopes . D``.
    removed
        (n, points): orthonormal images that the pose and the appearance explain.
    """

    fit: Fit
    slopes: Array
    target: Array
    removed: Array

    @classmethod
    def of(cls, fit: Fit) -> Seeder:
        """Linearize about a fit, with any wave that it has."""
        energy, normal, rows = fit.residuals.visibility.energy, fit.normal, fit.normal.rows[0]
        weight = fit.residuals.seen / (
            1 + energy / (_TOLERANCE * np.average(energy, weights=fit.residuals.weight + 1e-9) + 1e-20)
        )
        root = np.sqrt(weight.ravel() / (normal.variance * normal.area)).astype(np.float32)
        slopes, target = fit.gradient[0] * root, -fit.residuals.values[0].ravel() * root
        if fit.pose.deformation is not None:
            target = target + (slopes * fit.pose.deformation.displacement(fit.grid.offsets)).sum(0)
        others = np.vstack(
            [rows[: fit.posterior.motion.freedom], rows[normal.unknowns.geometric : -1]]
        ) * root.astype(float)
        removed = (_whitening(others @ others.T) @ others).astype(np.float32)
        return cls(fit, slopes, (target - removed @ target @ removed).astype(np.float32), removed)

    @property
    def _size(self) -> int:
        return max(self.fit.posterior.geometry.template_shape)

    @property
    def _cells(self) -> int:
        return min(int(np.clip(self._size / 4, *_CELLS)), max(self.fit.grid.shape))

    def centers(self, count: int) -> list[Pair]:
        """Return the likeliest centers, best first, judging each axis of the displacement by itself."""
        from scipy import fft

        sums, first = self._cell_sums()
        margin = round(_OUTSIDE * self._cells)
        rings, squares, padded = _rings(sums.shape[-2:], self._cells)

        def correlate(values: Array, kernels: Array) -> Array:
            spectrum = fft.rfft2(np.pad(values, [(0, 0), (margin, 0), (margin, 0)]), padded)
            down = fft.ifft(spectrum[:, None] * kernels, axis=-2)[..., : sums.shape[2] + 2 * margin, :]
            return fft.irfft(down, padded[1])[..., : sums.shape[3] + 2 * margin]

        information = correlate(sums[0], squares)
        worth = (
            (correlate(sums[1], rings) ** 2 / (information + 1e-3 * information.max() + 1e-9)).max(1).sum(0)
        )
        centers = []
        for _ in range(count):
            row, col = divmod(int(worth.argmax()), worth.shape[1])
            centers.append(tuple(first + (np.array([row, col]) - margin) * self._size / self._cells))
            worth[max(row - 2, 0) : row + 3, max(col - 2, 0) : col + 3] = 0
        return centers

    def wave(self, center: Pair) -> tuple[float, Wave]:
        """Return the best wave about a center, after the log likelihood that it promises."""
        wavenumbers = _cycles(self._cells) / self._size
        distance = np.hypot(*(self.fit.grid.offsets - np.array(center)[:, None])).astype(np.float32)
        rings = np.cos(math.tau * wavenumbers[:, None].astype(np.float32) * distance)
        images = (self.slopes[:, None] * rings).reshape(-1, len(distance))
        absorbed, count = images @ self.removed.T, len(wavenumbers)
        gram = (images @ images.T).astype(float) * (1 + 1e-4 * np.eye(2 * count)) - absorbed @ absorbed.T
        down, across = gram.diagonal().reshape(2, -1) + self.fit.posterior.prior.amplitude_std**-2
        (pull_down, pull_across), cross = (images @ self.target).reshape(2, -1), gram[:count, count:]
        down, pull_down = down[:, None], pull_down[:, None]
        amplitudes = np.array(
            [across * pull_down - cross * pull_across, down * pull_across - cross * pull_down]
        )
        amplitudes /= down * across - cross**2
        worth = (amplitudes[0] * pull_down + amplitudes[1] * pull_across) / 2
        i, j = divmod(int(worth.argmax()), count)
        return float(worth[i, j]), Wave(tuple(amplitudes[:, i, j]), (wavenumbers[i], wavenumbers[j]), center)

    def _cell_sums(self) -> tuple[Array, Array]:
        """Sum each axis's information and pull over square cells. Also return the first cell's offset."""
        grid, cell = self.fit.grid, self._size / self._cells
        first, shares = [], []
        for offsets in grid.axes:
            count = math.ceil(len(offsets) * grid.step / cell - 1e-6)
            middles = (np.arange(count) - (count - 1) / 2) * cell
            first.append(middles[0])
            shares.append(np.maximum(1 - np.abs(offsets - middles[:, None]) / cell, 0).astype(np.float32))
        values = np.array([self.slopes**2, self.slopes * self.target], np.float32).reshape(2, 2, *grid.shape)
        return shares[0] @ values @ shares[1].T, np.array(first)


def _whitening(gram: Array) -> Array:
    return np.linalg.inv(np.linalg.cholesky(gram + np.diag(1e-6 * gram.diagonal() + 1e-12)))


def _cycles(cells: int) -> Array:
    return np.arange(LEAST_CYCLES + _CYCLE_STEP, max(cells / _CELLS_A_CYCLE, 1.1), _CYCLE_STEP)


@lru_cache(4)
def _rings(shape: tuple[int, int], cells: int) -> tuple[Array, Array, list[int]]:
    """Return the spectra of each wavenumber's rings and squared rings, and their padded shape."""
    from scipy import fft

    padded = [fft.next_fast_len(2 * (size + round(_OUTSIDE * cells)), True) for size in shape]
    down, across = (fft.fftfreq(size, 1 / size) for size in padded)
    rings = np.cos(math.tau / cells * _cycles(cells)[:, None, None] * np.hypot(down[:, None], across)).astype(
        np.float32
    )
    return fft.rfft2(rings).real, fft.rfft2(rings**2).real, padded
