"""A picture in its own two leading colors. Two modalities share no channels, so each is mixed by itself."""

from __future__ import annotations

import math
from dataclasses import fields, replace

import numpy as np

from ...image import Box, Plane, Pyramid, Source, blur

_SAMPLES = 64  # a side, from which the colors are estimated
_SPAN = 2  # pixels across which detail is measured: from one to the next there may be only noise
_GAP, _DENSE = 2.0, 0.2  # a window's variance, and the share of it that makes its middle count
_FAINTEST = 1e-3  # of the strongest channel's or color's energy. What has less is not amplified further


def in_own_colors(plane: Plane) -> Plane:
    """Mix a plane's channels, whatever their gains, into the two colors that hold the most detail.

    The second is raised halfway to the first, in logs: a stain often shows in it alone.
    """
    pixels = plane.pixels
    if len(pixels) == 1 or min(plane.shape) <= _SPAN:
        return plane.first_channel()
    stride = max(math.isqrt(pixels[0].size) // _SAMPLES, 1)
    first, later = slice(None, -_SPAN, stride), slice(_SPAN, None, stride)
    detail = np.stack([pixels[:, later, first], pixels[:, first, later]], 1) - pixels[:, None, first, first]
    detail = detail.reshape(len(pixels), -1).astype(float)
    products = detail @ detail.T
    gains = (products.diagonal() / (products.max() + 1e-30) + _FAINTEST) ** -0.5
    energy, colors = np.linalg.eigh(products * np.outer(gains, gains))
    boost = (energy[-2] / (energy[-1] + 1e-30) + _FAINTEST) ** -0.25
    mixing = np.array([colors[:, -1], boost * colors[:, -2]]) * gains
    mixing[0] *= math.copysign(1, mixing[0].sum())
    return replace(plane, pixels=np.tensordot(mixing.astype(np.float32), pixels, 1))


class OwnColors(Source):
    """An image of which each region is read in its own colors."""

    @classmethod
    def of(cls, source: Source) -> OwnColors:
        """Wrap an image, however it was mixed before."""
        return replace(
            cls(**{field.name: getattr(source, field.name) for field in fields(Source)}), mixing=None
        )

    def read(self, box: Box, step: float = 1.0, channels: int | None = None) -> Plane:
        """Read a region, as ``Source.read`` does. Gaps of a pixel or two count, since they are filled."""
        plane = in_own_colors(super().read(box, step))
        if plane.valid is None:
            return plane
        return replace(plane, valid=np.minimum(blur(plane.valid, _GAP, _GAP) / _DENSE, 1))

    def region(self, box: Box) -> Pyramid:
        """Return the pyramid of a region."""
        return self.pyramid(box, None)
