"""Where in an image a picture was cut from, if it was: the user has said what lies there."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...image import Box, Plane, Source
from ...model import Array
from .examples import Example, Kind

_MOST_PIXELS = 2**26  # that are read in full to learn where the examples were cut from
_PROBES, _EVERYWHERE = 48, 6  # pairs of pixels that are compared; and how many of them at every place
_DISTINCT = 0.01  # of the picture's range: a smaller difference may be lost in rounding
_SAME_PIXELS = 0.9995  # their correlation. Lower would take a clean copy for the original


class Origin(NamedTuple):
    """Where a picture's first pixel lies, and the image's raw units for each of the picture's."""

    first: Array
    gain: float


Origins = dict[Example, Origin]


def find_origins(source: Source, box: Box, kind: Kind) -> Origins:
    """Return the origins of the examples and counterexamples that were cut from a region."""
    if (box.bottom - box.top) * (box.right - box.left) > _MOST_PIXELS:
        return {}
    image = source.read(box, channels=1)
    found = {each: origin_of(each.plane, image) for each in (*kind.examples, *kind.counterexamples)}
    return {each: origin for each, origin in found.items() if origin}


def origin_of(picture: Plane, image: Plane) -> Origin | None:
    """Return where a picture's very pixels lie in an image, at any gain and offset, or None.

    Of two pixels that are nearly alike, the same one is the brighter there, and half of the time elsewhere.
    """
    known = np.argwhere(np.ones(picture.shape) if picture.valid is None else picture.valid[0] > 0.5)
    rng = np.random.default_rng(0)
    known = rng.permutation(known)  # or equal pixels would all be taken from the first row
    known = known[np.argsort(picture.pixels[0][*known.T], kind="stable")]
    ours, pixels = picture.pixels[0][*known.T], image.pixels[0]
    darker = rng.integers(len(ours), size=_PROBES)
    brighter = np.searchsorted(ours, ours[darker] + _DISTINCT * (ours[-1] - ours[0]))
    brighter += rng.integers(len(ours) // _PROBES + 1, size=_PROBES)
    pairs = [(known[a], known[b]) for a, b in zip(darker, brighter, strict=True) if b < len(ours)]
    if not pairs or any(np.less(image.shape, picture.shape)):
        return None
    windows = np.lib.stride_tricks.sliding_window_view(pixels, picture.shape)
    possible = np.ones(windows.shape[:2], bool)
    for a, b in pairs[:_EVERYWHERE]:
        possible &= windows[..., *a] < windows[..., *b]
    places = np.argwhere(possible)
    for a, b in pairs[_EVERYWHERE:]:
        places = places[windows[*places.T, *a] < windows[*places.T, *b]]
    ours = ours - ours.mean()
    for place in places[:_PROBES]:
        theirs = windows[*place][*known.T]
        if (product := float(theirs @ ours)) > _SAME_PIXELS * len(ours) * theirs.std() * ours.std():
            return Origin(place + image.origin, product / float(ours @ ours) * image.unit / picture.unit)
    return None
