"""Poses with no turn and no change of scale, the commonest in practice, from all of a mask's pixels at once.

Under a sparse mask no disc holds much, so the search by discs is slow and may fail. One
correlation at every shift needs no disc.
"""

from __future__ import annotations

import math

import numpy as np

from ...image import Pyramid, TemplatePlanes, blur
from ...model import CANDIDATE, Array, Options, Pose

_ACROSS = (
    6  # level pixels across the mask's thickness. Fewer is faster, and mixes in more of its surroundings
)
_LOCAL = 6.0**2  # variance of the local mean that is removed, in level pixels


def upright(pyramid: Pyramid, template: TemplatePlanes, options: Options, keep: int) -> Array:
    """Return the best local maxima of the masked correlation, wholly in view, best first."""
    from scipy import fft, ndimage

    geometry = template.geometry
    pixels_across = template.thickness / max(geometry.image_spacing)
    level = pyramid.level(2 * math.floor(math.log2(pixels_across / _ACROSS)))
    step = np.array(level.step) / geometry.pixel_ratio.diagonal()
    plane = template.leading.plane if (step == 1).all() else template.leading.pyramid.at((step[0], step[1]))
    room = np.subtract(level.shape, plane.shape) + 1
    if room.min() < 1 or options.motion.excess(Pose().linear[None]).max(initial=0) > 0:
        return np.zeros(0, CANDIDATE)

    ours, theirs = (each.pixels[0] - blur(each.pixels[0], _LOCAL, _LOCAL) for each in (plane, level))
    weight = np.ones_like(ours) if plane.valid is None else plane.valid[0] ** 2 / np.sum(plane.valid**2)
    ours, shape = ours - np.vdot(ours, weight), [fft.next_fast_len(size, True) for size in level.shape]
    image, mask = fft.rfft2([theirs, theirs**2], shape), fft.rfft2([weight * ours, weight], shape).conj()
    shared, mean, square = fft.irfft2(image[[0, 0, 1]] * mask[[0, 1, 1]], shape)[:, : room[0], : room[1]]
    variance = np.maximum(square - mean**2, 1e-4 * square.mean() + 1e-20)
    correlation = shared / np.sqrt(variance * np.vdot(ours**2, weight) + 1e-30)
    strength = np.abs(correlation) if options.allow_inverted else correlation

    peaks = np.flatnonzero(strength == ndimage.maximum_filter(strength, 3))
    peaks = peaks[np.argsort(-strength.ravel()[peaks], kind="stable")[:keep]]
    first_pixels = np.transpose(np.divmod(peaks, room[1])) * level.step + level.origin
    found = np.zeros(len(peaks), CANDIDATE)
    found["linear"], found["agreement"] = geometry.linear(Pose()), strength.ravel()[peaks]
    found["center"] = first_pixels + geometry.linear(Pose()) @ (geometry.middle - plane.origin)
    found["sign"] = np.where(correlation.ravel()[peaks] < found["agreement"], -1, 1)
    return found
