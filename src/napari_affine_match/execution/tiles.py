"""A big image searched in overlapping tiles, so that memory depends on the template and not on the image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..fit import Prepared
from ..image import CORES, Box, Piece, Source, chunk_shape, is_dask, on_worker, opened
from ..model import Progress
from ..search import is_settled, search
from ..verdict import Finding, check_count, passes, select_all
from .dispatch import run
from .progress import shown
from .tiling import Layout, clear_of_seams, lay_out

_AT_ONCE = 2**26  # pixels in the tiles that are in memory together
_ROOMY = 64  # pixels across. The candidates for a smaller object take more memory than the pixels do
_FIRST_PASS = 0.5  # of the progress. The second takes longer, but is seldom needed


def search_image(source: Source, prepared: Prepared, every: bool, progress: Progress | None) -> list[Finding]:
    """Return the findings of ``search`` for a whole image of any size."""
    full = source.levels[0]
    if (is_dask(full) or on_worker()) and chunk_shape(
        full
    ) == full.shape:  # any part of it would cost the whole
        source = _in_memory(source)
    layout = lay_out(source, prepared)
    if len(layout.boxes) == 1 and len(layout.source.levels) == len(source.levels):
        return search(_in_memory(source), prepared, source.whole, every, progress or (lambda _: None))
    with shown(progress, "Searching") as report:
        sweep = partial(_sweep, layout, prepared, every)
        if every or len(layout.boxes) == 1:
            return sweep(False, report)
        # Most tiles lack the object, and would look as hard as they can for it. So all glance first.
        found = sweep(True, lambda done: report(_FIRST_PASS * done))
        if not is_settled(prepared, found, source.shape):
            found = sweep(False, lambda done: report(_FIRST_PASS + (1 - _FIRST_PASS) * done))
        report(1.0)
        return found


def _in_memory(source: Source) -> Source:
    """Read an image of one level, or each fit would decode its chunks again."""
    if len(source.levels) > 1:
        return source
    mask = None if source.mask is None else Piece(source.mask, np.s_[:, :]).read()
    return replace(source, levels=[Piece(source.levels[0], np.s_[:, :]).read()], mask=mask)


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


class _Result(NamedTuple):
    """A tile's findings, the total that its clutter reached, and the centers of its sure matches."""

    findings: list[Finding]
    background: float
    sure: list[tuple[int, int]]


def _sweep(layout: Layout, prepared: Prepared, every: bool, hasty: bool, progress: Progress) -> list[Finding]:
    source, tiles = layout.source, _Tiles(layout.source, layout.boxes)
    done: dict[int, _Result] = {}
    sure: set[tuple[int, int]] = set()

    def keep(index: int, result: Any) -> None:
        if isinstance(result, BaseException):
            raise result
        done[index] = result
        sure.update(result.sure)
        check_count(len(sure))

    bare = source if len(source.levels) > 1 else replace(source, levels=(), mask=None)
    load = layout.pixels * max(_ROOMY * (1 + every) / layout.smallest, 1)
    threads = min(max(int(_AT_ONCE / load), 1), CORES)
    run(_search_tile, _Order(bare, source.shape, prepared, every, hasty), tiles, progress, keep, threads)
    # A speck stands out from an empty tile. What counts is how far it stands out from the whole image.
    background = max(result.background for result in done.values()) or math.inf
    found = [each for index in sorted(done) for each in done[index].findings]
    return [replace(each, lead=min(each.lead, each.total / background)) for each in found]


def _search_tile(
    order: _Order, progress: Progress, box: Box, pixels: Any = None, mask: Any = None
) -> _Result:
    prepared, options = order.prepared, order.prepared.options
    if pixels is None:
        source = opened(order.source, partial(progress, 0.0))
        found = search(source, prepared, box, order.every, progress, order.hasty)
    elif mask is not None and not mask.any():
        found = []
    else:
        tile = replace(order.source, levels=[pixels], mask=mask)
        found = search(tile, prepared, tile.whole, order.every, progress, order.hasty)
        found = [replace(each, pose=each.pose.shifted((box.top, box.left))) for each in found]
    best = max(found, key=lambda each: each.total, default=None)
    background = 0.0 if best is None else best.total / best.lead
    found = [each for each in found if clear_of_seams(prepared, each.pose, box, order.shape)]
    counted = select_all(prepared, found, order.shape) if order.every and options.max_matches is None else []
    centers = [each.pose.center for each in counted if passes(options, each)]
    return _Result(found, background, [(round(row), round(col)) for row, col in centers])
