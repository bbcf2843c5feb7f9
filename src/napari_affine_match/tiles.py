"""A big image searched in overlapping tiles, so that memory depends on the template and not on the image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from .cuts import check_count, passes
from .dispatch import run
from .pieces import Piece, chunk_shape, is_dask
from .progress import Progress, shown
from .search.driver import is_settled, search
from .search.finding import Finding
from .search.prepared import Prepared
from .search.selection import select_all
from .search.source import Box, Source
from .search.threads import CORES

TILE = 4096
"""Pixels between the starts of tiles. Less repeats more of the overlap; more takes more memory."""
MAX_TILE_PIXELS = 2**29
"""The largest tile, as read: about 23000 x 23000."""

_SMALL_TEMPLATE = 48  # pixels a side. A smaller one fills a tile with so many candidates that it gets half
_FEW_CHANNELS = 4  # an image with more gets smaller tiles, of the same memory
_SPARE = 1.1  # a tile grows by this much rather than leave a sliver
_FIT_ROOM = 0.09  # of an object's size, and
_FIT_PIXELS = 16  # what a fit reads round it
_FINEST_GRID = 64  # the stages before the fit look at no more than about this many pixels across an object
_AT_ONCE = 2**26  # pixels in the tiles that are in memory together
_FIRST_PASS = 0.5  # of the progress. The second takes longer, but is seldom needed


def search_image(source: Source, prepared: Prepared, every: bool, progress: Progress | None) -> list[Finding]:
    """Return the findings of ``search`` for a whole image of any size."""
    boxes = layout(source, prepared)
    if len(boxes) == 1 or (
        is_dask(source.levels[0]) and chunk_shape(source.levels[0]) == source.levels[0].shape
    ):
        source = _in_memory(source)  # or each fit would decode its chunks again
    if len(boxes) == 1:
        return search(source, prepared, source.whole, every, progress or (lambda _: None))
    with shown(progress, "Searching") as report:
        tiles = _Tiles(source, boxes)
        if every:
            return _sweep(tiles, prepared, True, False, report)
        # Most tiles lack the object, and would look as hard as they can for it. So all glance first.
        found = _sweep(tiles, prepared, False, True, lambda done: report(_FIRST_PASS * done))
        if is_settled(prepared, found, source.shape):
            return found
        return _sweep(
            tiles, prepared, False, False, lambda done: report(_FIRST_PASS + (1 - _FIRST_PASS) * done)
        )


def layout(source: Source, prepared: Prepared) -> list[Box]:
    """Return tiles that overlap so far that an object at any allowed pose lies wholly inside one."""
    spacing, (low, high) = prepared.geometry.image_spacing, prepared.scale_range
    side = math.sqrt(prepared.area / math.prod(spacing))
    # Where the coarse stages can read a stored level, a tile of the same memory covers more.
    level = max(step for step in source.stored_steps if step <= max(side * low / _FINEST_GRID, 1))
    channels = 1 if source.channel_axis is None else source.levels[0].shape[source.channel_axis]
    halvings = (side < _SMALL_TEMPLATE) + max(math.ceil(math.log2(channels / _FEW_CHANNELS) / 2), 0)
    stride = TILE * level / 2**halvings
    spans = []
    for size, pixel in zip(source.shape, spacing, strict=True):
        overlap = math.ceil((1 + 2 * _FIT_ROOM) * high * math.hypot(*prepared.size) / pixel) + 2 * _FIT_PIXELS
        step = round(stride) * math.ceil(2 * overlap / stride)
        starts = range(0, max(size - overlap - round((_SPARE - 1) * step), 1), step)
        spans.append([(start, size if start == starts[-1] else start + step + overlap) for start in starts])
    rows, cols = (max(end - start for start, end in axis) for axis in spans)
    if rows * cols > MAX_TILE_PIXELS * level**2:
        limit = math.isqrt(MAX_TILE_PIXELS)
        raise ValueError(
            f"An object at scale {high:g} needs tiles of {rows} x {cols} pixels, over the limit of about "
            f"{limit} x {limit}. Narrow scale_range, use a smaller template, or pass a Multiscale image."
        )
    return [Box(top, left, bottom, right) for (top, bottom), (left, right) in product(*spans)]


def _in_memory(source: Source) -> Source:
    if len(source.levels) > 1:
        return source
    mask = None if source.mask is None else np.asarray(source.mask[:, :])
    return replace(source, levels=[np.asarray(source.levels[0][:, :])], mask=mask)


@dataclass(frozen=True)
class _Tiles:
    """Each job's box, pixels and mask. A multiscale image is not cut up: a tile reads the levels it needs."""

    source: Source
    boxes: Sequence[Box]

    def __len__(self) -> int:
        return len(self.boxes)

    def here(self, index: int) -> Sequence[Any]:
        return [each.read() if isinstance(each, Piece) else each for each in self.away(index)]

    def away(self, index: int) -> Sequence[Any]:
        source, box = self.source, self.boxes[index]
        if len(source.levels) > 1:
            return [box]
        plane = np.s_[box.top : box.bottom, box.left : box.right]
        region = list(plane)
        if source.channel_axis is not None:
            region.insert(source.channel_axis, slice(None))
        return [
            box,
            Piece(source.levels[0], tuple(region)),
            None if source.mask is None else Piece(source.mask, plane),
        ]


@dataclass(frozen=True, eq=False)
class _Order:
    """What every tile of one pass is told. ``source`` holds pixels only if it is multiscale."""

    source: Source
    shape: tuple[int, int]
    prepared: Prepared
    every: bool
    hasty: bool


def _sweep(tiles: _Tiles, prepared: Prepared, every: bool, hasty: bool, progress: Progress) -> list[Finding]:
    source, boxes = tiles.source, tiles.boxes
    found: dict[int, list[Finding]] = {}
    sure: set[tuple[int, int]] = set()

    def keep(index: int, result: Any) -> None:
        if isinstance(result, BaseException):
            raise result
        found[index], centers = result
        sure.update(centers)
        check_count(len(sure))

    bare = source if len(source.levels) > 1 else replace(source, levels=(), mask=None)
    pixels = (boxes[0].bottom * boxes[0].right) if len(source.levels) == 1 else TILE**2
    threads = min(max(_AT_ONCE // pixels, 1), CORES)
    run(_search_tile, _Order(bare, source.shape, prepared, every, hasty), tiles, progress, keep, threads)
    return [each for index in sorted(found) for each in found[index]]


def _search_tile(
    order: _Order, progress: Progress, box: Box, pixels: Any = None, mask: Any = None
) -> tuple[list[Finding], list[tuple[int, int]]]:
    """Return a tile's findings, and the centers of those that count towards the limit on matches."""
    prepared, options = order.prepared, order.prepared.options
    if pixels is None:
        found = search(order.source, prepared, box, order.every, progress, order.hasty)
    elif mask is not None and not mask.any():
        found = []
    else:
        tile = replace(order.source, levels=[pixels], mask=mask)
        found = search(tile, prepared, tile.whole, order.every, progress, order.hasty)
        found = [replace(each, pose=each.pose.shifted((box.top, box.left))) for each in found]
    found = [each for each in found if _clear_of_seams(prepared, each, box, order.shape)]
    counted = select_all(prepared, found, order.shape) if order.every and options.max_matches is None else []
    centers = [each.pose.center for each in counted if passes(options, each)]
    return found, [(round(row), round(col)) for row, col in centers]


def _clear_of_seams(prepared: Prepared, found: Finding, box: Box, shape: tuple[int, int]) -> bool:
    """Tell whether no edge of the tile cuts an object, other than the image's own. Else a neighbor has it."""
    low, high = prepared.geometry.bounds(found.pose)
    room = _FIT_PIXELS / 2 + _FIT_ROOM / 2 * (high - low)
    first, last = np.array(box[:2]), np.array(box[2:])
    return bool((((first == 0) | (low - room >= first)) & ((last == shape) | (high + room <= last))).all())
