"""The disc that proposals compare: its pixels, and the whitened components that describe them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from ...image import LEVEL_BLUR
from ...model import Array

# The background's spectrum is 1 / f^2 under a level's blur, over a floor of white noise. A higher
# floor trusts fine detail less, which forgives noise and a coarse bank but tells less apart.
_NOISE_FLOOR = 0.2
_TAPER = 1.0  # the rim, which errors of angle and scale move most, is damped by exp(-_TAPER)


@dataclass(frozen=True, eq=False)
class Disc:
    """Components of a disc with its plane removed, of equal variance on natural background.

    Each is even or odd under a half turn. So pixels are taken in opposite pairs, which halves the
    work of describing a disc, and one product serves two opposite rotations, which halves the rest.

    Attributes
    ----------
    taps
        (2, N) offsets: the center and one pixel of each opposite pair.
    even, odd
        (components, N) weights of the pairs' sums and of their differences.
    """

    radius: float
    taps: Array
    even: Array
    odd: Array

    @property
    def reach(self) -> int:
        """The largest offset along an axis."""
        return int(self.radius)

    def describe(self, ahead: Array, behind: Array) -> tuple[Array, Array]:
        """Return the even and odd components, scaled to unit length, of values at plus and minus ``taps``."""
        even, odd = (ahead + behind) @ self.even.T, (ahead - behind) @ self.odd.T
        length = np.sqrt((even * even).sum(-1, keepdims=True) + (odd * odd).sum(-1, keepdims=True) + 1e-20)
        return even / length, odd / length


def background_covariance(points: Array) -> Array:
    """Return the covariance, up to a constant, of natural background at (2, N) pixels of a level."""
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(64), np.fft.fftfreq(64)))
    frequency[0, 0] = np.inf
    power = frequency**-2 * np.exp(-((2 * np.pi * LEVEL_BLUR * frequency) ** 2))
    by_lag = np.fft.ifft2(power).real
    lags = points[:, :, None] - points[:, None, :]
    noise = _NOISE_FLOOR * (by_lag[0, 0] - by_lag[0, 1])
    return by_lag[lags[0], lags[1]] + noise * np.eye(points.shape[1])


@cache
def whitened_disc(radius: float, components: int) -> Disc:
    """Return the disc of this radius, described by its ``components`` strongest components."""
    span = np.arange(-int(radius), int(radius) + 1)
    points = np.array([(y, x) for y in span for x in span if y * y + x * x <= radius**2]).T
    taper = np.exp(-_TAPER * (points**2).sum(0) / radius**2)
    plane = (np.vstack([np.ones(points.shape[1]), points]) * taper).T
    detrend = (np.eye(len(plane)) - plane @ np.linalg.pinv(plane)) * taper  # taper, then remove the plane
    covariance = detrend @ background_covariance(points) @ detrend.T
    half, parts = points.shape[1] // 2, []
    for parity in (1, -1):
        fold = (np.eye(len(plane)) + parity * np.eye(len(plane))[::-1]) / 2  # keeps this parity
        variances, vectors = np.linalg.eigh(fold @ covariance @ fold)
        parts.append((variances, vectors.T @ detrend))
    least = np.sort(np.concatenate([variances for variances, _ in parts]))[-components] * 0.999
    even, odd = (
        (vectors[variances >= least] / np.sqrt(variances[variances >= least, None]))[:, half:]
        for variances, vectors in parts
    )
    even[:, 0] /= 2  # the center is its own opposite
    return Disc(
        radius, points[:, half:].copy(), *(np.ascontiguousarray(part, np.float32) for part in (even, odd))
    )
