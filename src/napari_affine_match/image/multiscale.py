"""An image that is stored at several resolutions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .binning import Binned
from .plane import Plane
from .source import Box, Source

_AFFORDABLE = 4096**2  # stored pixels that one fit may read. More is exact for larger objects, and slower


@dataclass(frozen=True)
class Multiscale:
    """An image stored at several resolutions, finest first. The coarse stages read the coarse levels."""

    levels: Sequence[Any]


def is_multiscale(picture: Any) -> bool:
    """Tell whether this is a `Multiscale`, or the data of a multiscale napari layer."""
    return isinstance(picture, Multiscale) or (isinstance(picture, Sequence) and hasattr(picture, "shapes"))


def stored_levels(picture: Any) -> list[Any]:
    """Return a picture's resolutions, finest first: itself alone, unless it is multiscale."""
    return list(getattr(picture, "levels", picture)) if is_multiscale(picture) else [picture]


def read_precisely(source: Source, box: Box, step: float, template_pixels: int) -> tuple[Plane, float]:
    """Return a region as ``Source.read`` does, and the standard deviation of its place, in finest pixels.

    Where a stored level's pixels lie is known only to half their size: it may have been made by block
    means, by skipping pixels, or by stretching. So the region is averaged from the finest level, a block
    at a time, or from the finest that is affordable.
    """
    steps = [stored for stored in source.stored_steps if stored <= max(step, 1)]
    if len(steps) == 1 or isinstance(source.levels[-1], Binned):
        return source.read(box, step), 0.0
    area, most = (box.bottom - box.top) * (box.right - box.left), max(_AFFORDABLE, 2 * template_pixels)
    index = next((i for i, stored in enumerate(steps) if area <= most * stored**2), len(steps) - 1)
    # Block means alias, so the last octave is left to a Gaussian.
    level, factor = source.levels[index], 2 ** math.floor(math.log2(step / steps[index]) - 0.9)
    levels = [source.levels[0], level, Binned(level, factor, source.channel_axis)][: 2 + (factor > 1)]
    return replace(source, levels=levels).read(box, step), steps[index] / 2 if index else 0.0
