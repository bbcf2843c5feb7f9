"""Where the tiles of a big image lie, and from which level they are read."""

from __future__ import annotations

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from ..image import Box, Source, TemplatePlanes, with_levels
from ..model import Geometry, Motion, Pose

TILE = 4096
"""Pixels between the starts of tiles. Less repeats more of the overlap; more takes more memory."""
MAX_TILE_SIDE = 24_000
"""A tile, as read, may hold as many pixels as a square of this side."""

_BINNED_ABOVE = 2.1  # times TILE. Larger tiles are averaged down as they are read, if the object allows
_SMALL_TEMPLATE = 48  # pixels a side. A smaller one fills a tile with so many candidates that it gets half
_FEW_CHANNELS = 4  # an image with more gets smaller tiles, of the same memory
_SPARE = 0.1  # a tile grows by this share rather than leave a sliver
_FIT_SHARE, _FIT_PIXELS = 0.09, 16  # a fit reads this share of an object's size round it, and these pixels
_FINEST_GRID = 64  # the stages before the fit look at no more than about this many pixels across an object


class Tiling(NamedTuple):
    """The image, with any levels that it was given, and its tiles.

    ``pixels`` are read for the largest tile, and the smallest object is ``smallest`` of them across.
    """

    source: Source
    boxes: list[Box]
    pixels: float
    smallest: float


def lay_out(source: Source, template: TemplatePlanes, motion: Motion) -> Tiling:
    """Return tiles that overlap so far that an object at any allowed pose lies wholly inside one."""
    side = math.sqrt(template.area / math.prod(template.geometry.image_spacing))
    coarsest = max(side * template.scales(motion)[0] / _FINEST_GRID, 1)
    tiling = _tiles(source, template, motion, side, coarsest)
    if len(source.levels) == 1 and tiling.pixels > (_BINNED_ABOVE * TILE) ** 2:
        tiling = _tiles(with_levels(source, coarsest), template, motion, side, coarsest)
    if tiling.pixels > MAX_TILE_SIDE**2:
        low, high = motion.scale_range
        raise ValueError(
            f"Scales from {low:g} to {high:g} need tiles of {math.sqrt(tiling.pixels):.0f} pixels a side in "
            f"this image, over the limit of {MAX_TILE_SIDE}. Narrow scale_range, or search it in parts."
        )
    return tiling


def _tiles(source: Source, template: TemplatePlanes, motion: Motion, side: float, coarsest: float) -> Tiling:
    # Where the coarse stages can read a coarse level, a tile of the same memory covers more.
    level = max(step for step in source.stored_steps if step <= coarsest)
    channels = 1 if source.channel_axis is None else source.levels[0].shape[source.channel_axis]
    halvings = (side < _SMALL_TEMPLATE) + max(math.ceil(math.log2(channels / _FEW_CHANNELS) / 2), 0)
    stride = round(TILE * level / 2**halvings)
    across = (1 + 2 * _FIT_SHARE) * template.scales(motion)[1] * math.hypot(*template.size)
    spans = []
    for size, pixel in zip(source.shape, template.geometry.image_spacing, strict=True):
        overlap = math.ceil(across / pixel) + 2 * _FIT_PIXELS
        step = stride * math.ceil(2 * overlap / stride)
        starts = range(0, max(size - overlap - round(_SPARE * step), 1), step)
        spans.append([(start, size if start == starts[-1] else start + step + overlap) for start in starts])
    boxes = [Box(top, left, bottom, right) for (top, bottom), (left, right) in product(*spans)]
    pixels = math.prod(max(end - start for start, end in axis) / level for axis in spans)
    return Tiling(source, boxes, pixels, side * template.scales(motion)[0] / level)


def clear_of_seams(geometry: Geometry, pose: Pose, box: Box, shape: tuple[int, int]) -> bool:
    """Tell whether no edge of a tile cuts an object, other than the image's own. Else a neighbor has it."""
    low, high = geometry.bounds(pose)
    room = (_FIT_PIXELS + _FIT_SHARE * (high - low)) / 2
    first, last = np.array(box[:2]), np.array(box[2:])
    return bool((((first == 0) | (low - room >= first)) & ((last == shape) | (high + room <= last))).all())
