"""Which pixels of a boxed picture are its object, and which are margin."""

from __future__ import annotations

import math

import numpy as np

from ...model import Array, Pair
from ..filters import blur, gradient
from ..plane import Plane
from .outline import find_outline

_BLUR = 1 / 60  # of the picture's side: enough to quiet noise, and too little to round corners
_CONTRAST_SHARE = 0.9  # this quantile of the difference from the ground is the object's contrast
_GROUND, _PLAIN = 0.25, 0.9  # a ground is plain if this much of the border is within that share of contrast
_ROUNDING = 0.15  # of that radius: smaller bumps are this example's own, or its neighbors'
_SURE = 0.35  # of an outline's radius: what lies further in, or out, is surely object, or surely not


def silhouette(plane: Plane, spacing: Pair, is_object: bool) -> Array:
    """Return the (rows, cols) pixels of a picture's object, or all valid ones if it shows no one object.

    ``is_object`` says that it is known to show one, however faint its outline.
    """
    from scipy import ndimage
    from skimage.segmentation import watershed

    valid = np.ones(plane.shape, bool) if plane.valid is None else plane.valid[0] > 0.5
    variance = _BLUR**2 * math.prod(plane.shape)
    pixels, outline = blur(plane.pixels, variance, variance), find_outline(plane, spacing)
    distance = outline.distance(plane.coordinates() * np.array(spacing)[:, None]).reshape(plane.shape)
    border = valid & ~ndimage.binary_erosion(valid)
    difference = np.linalg.norm(pixels - np.median(pixels[:, border], 1)[:, None, None], axis=0)
    contrast = np.quantile(difference[valid], _CONTRAST_SHARE)
    if np.mean(difference[border] < _GROUND * contrast) > _PLAIN:
        # On a plain ground an object of any shape ends at half of its contrast. Its pieces meet the outline.
        rough = valid & (difference > _GROUND * contrast)
        pieces = ndimage.label(valid & (difference > np.quantile(difference[rough], 0.75) / 2))[0]
        pieces[distance > (2 * _SURE * outline.radius if outline.is_clear else np.inf)] = 0
        body = ndimage.binary_fill_holes(np.isin(pieces, pieces[distance < 0]) & (pieces > 0))
    elif outline.is_clear:
        seeds = (distance > _SURE * outline.radius) + 2 * (distance < -_SURE * outline.radius)
        body = watershed(np.square(gradient(pixels)).sum((0, 1)), seeds) == 2
        body = (
            ndimage.gaussian_filter(body.astype(float), _ROUNDING * outline.radius / np.array(spacing)) > 0.5
        )
    else:
        body = distance <= 0 if is_object else valid
    return body & valid if (body & valid).any() else valid
