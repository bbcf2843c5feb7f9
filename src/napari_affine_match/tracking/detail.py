"""What drift is measured on: each frame's detail, less the camera's pattern, at about even contrast."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..image import Plane, Source, blur, decisive, peak_shift, spectrum, taper
from ..model import Array
from .pattern import EDGE, camera_pattern

_MOST_PIXELS = 640**2  # larger frames are binned: time grows faster than precision
_FEWEST_PIXELS = 48**2
_SMOOTH, _SHADING = 0.7, 7.0  # variances, in working pixels, between which lies the detail that is compared
_LOUD = 2.0  # times the mean energy: louder detail is turned down. Less would let noise on empty ground count
_CLEAR = 0.6  # frames that correlate less may do better binned


def working_plane(source: Source) -> Plane:
    """Read a whole frame, at no more pixels than are worth their time."""
    step = math.ceil(math.sqrt(math.prod(source.shape) / _MOST_PIXELS))
    plane = source.read(source.whole, step)
    return plane if plane.step[0] >= step else plane.resampled((step, step))


class Detail:
    """Learns the camera's pattern from some frames, and takes it out of any.

    Attributes
    ----------
    like
        A plane on the grid that the detail lies on.
    """

    def __init__(self, samples: Sequence[Plane]) -> None:
        self.like, self._taper = samples[0], taper(samples[0].shape, EDGE)
        self._unit = float(np.median([plane.unit for plane in samples]))
        self._known = {plane: self._band(plane) for plane in samples}
        self._pattern = camera_pattern(np.array([band for band, _ in self._known.values()]))
        # The pattern is never known exactly, so detail counts for less where it is strong.
        self._doubt = 0 if self._pattern is None else blur(np.square(self._pattern), _SHADING, _SHADING)

    @classmethod
    def learn(cls, samples: Sequence[Plane]) -> Detail:
        """Bin the frames while they are mostly noise, and binning makes them agree more surely."""
        best = cls(samples)
        peak, share = best._agreement(samples)
        while share < _CLEAR and math.prod(best.like.shape) >= 4 * _FEWEST_PIXELS:
            samples = [plane.resampled((2 * plane.step[0], 2 * plane.step[1])) for plane in samples]
            coarser = cls(samples)
            higher, share = coarser._agreement(samples)
            if higher < peak > decisive(best.like.shape):
                break
            best, peak = coarser, higher
        return best

    def _agreement(self, samples: Sequence[Plane]) -> tuple[float, float]:
        """Return the median peak of three pairs of frames, and its share of a frame's peak with itself."""
        pairs = list(pairwise(samples))[:: max(len(samples) // 3, 1)][:3] or [(self.like, self.like)]
        spectra = [[spectrum(self.of(plane)[:-1]) for plane in pair] for pair in pairs]
        peak, own = np.median([(peak_shift(a, b)[1], peak_shift(a, a)[1]) for a, b in spectra], 0).tolist()
        return peak, peak / (own + 1e-9)

    def _band(self, plane: Plane) -> tuple[Array, Array]:
        plane = plane if plane.step == self.like.step else plane.resampled(self.like.step)
        weight = self._taper
        if plane.valid is not None:
            weight = weight * np.maximum(2 * blur(plane.valid[0], _SHADING, _SHADING) - 1, 0) ** 2
        smooth = blur(plane.pixels, _SMOOTH, _SMOOTH)
        gain = weight * np.float32(plane.unit / self._unit)
        return (smooth - blur(smooth, _SHADING, _SHADING)) * gain, weight

    def of(self, plane: Plane) -> Array:
        """Return a frame's (channels + 1, rows, cols) detail times its weight, with that weight last."""
        band, weight = self._known.get(plane) or self._band(plane)
        if self._pattern is not None:
            band = band - self._pattern * (weight / (self._taper + np.float32(1e-6)))
        energy = blur(np.square(band), _SHADING, _SHADING)
        energy += _LOUD * energy.mean((1, 2), keepdims=True) + np.float32(1e-12) + self._doubt
        return np.concatenate([band / np.sqrt(energy), weight[None]])
