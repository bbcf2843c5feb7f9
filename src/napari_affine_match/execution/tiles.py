"""A big image searched in overlapping tiles, so that memory depends on the template and not on the image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..image import CORES, Box, Piece, Source, chunk_shape, is_dask, on_worker, opened
from ..model import Progress
from ..search import Searcher, is_settled
from ..verdict import Finding, check_count, passes
from .dispatch import run
from .progress import shown
from .tiling import Tiling, clear_of_seams, lay_out

_AT_ONCE = 2**26  # pixels in the tiles that are in memory together
_ROOMY = 64  # pixels across. The candidates for a smaller object take more memory than the pixels do
_FIRST_PASS = 0.5  # of the progress. The second takes longer, but is seldom needed


def search_image(source: Source, searcher: Searcher, progress: Progress | None) -> list[Finding]:
    """Return the findings of ``Searcher.search`` for a whole image of any size."""
    full = source.levels[0]
    if (is_dask(full) or on_worker()) and chunk_shape(
        full
    ) == full.shape:  # any part of it would cost the whole
        source = _in_memory(source)
    tiling = lay_out(source, searcher.planes, searcher.options.motion)
    if len(tiling.boxes) == 1 and len(tiling.source.levels) == len(source.levels):
        return searcher.search(_in_memory(source), source.whole, progress or (lambda _: None))
    with shown(progress, "Searching") as report:
        sweep = partial(_sweep, tiling, searcher)
        if searcher.find == "all" or len(tiling.boxes) == 1:
            return sweep(False, report)
        # Most tiles lack the object, and would search hardest of all. So run one cheap round on each first.
        found = sweep(True, lambda done: report(_FIRST_PASS * done))
        if not is_settled(searcher.verdict, found, source.shape):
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
class _Shared:
    """What the tiles of one pass share. ``source`` holds pixels only if it is multiscale."""

    source: Source
    shape: tuple[int, int]
    searcher: Searcher
    hasty: bool


class _Result(NamedTuple):
    """A tile's findings, its background's screening score, and the centers of its sure matches."""

    findings: list[Finding]
    background: float
    sure: list[tuple[int, int]]


def _sweep(tiling: Tiling, searcher: Searcher, hasty: bool, progress: Progress) -> list[Finding]:
    source, tiles = tiling.source, _Tiles(tiling.source, tiling.boxes)
    done: dict[int, _Result] = {}
    sure: set[tuple[int, int]] = set()

    def keep(index: int, result: Any) -> None:
        if isinstance(result, BaseException):
            raise result
        done[index] = result
        sure.update(result.sure)
        check_count(len(sure))

    bare = source if len(source.levels) > 1 else replace(source, levels=(), mask=None)
    load = tiling.pixels * max(_ROOMY * (1 if searcher.find == "best" else 2) / tiling.smallest, 1)
    threads = min(max(int(_AT_ONCE / load), 1), CORES)
    run(_search_tile, _Shared(bare, source.shape, searcher, hasty), tiles, progress, keep, threads)
    # A speck stands out from an empty tile. What counts is how far it stands out from the whole image.
    background = max(result.background for result in done.values()) or math.inf
    found = [each for index in sorted(done) for each in done[index].findings]
    return [replace(each, lead=min(each.lead, each.screening / background)) for each in found]


def _search_tile(
    shared: _Shared, progress: Progress, box: Box, pixels: Any = None, mask: Any = None
) -> _Result:
    searcher, options = shared.searcher, shared.searcher.options
    if pixels is None:
        source = opened(shared.source, partial(progress, 0.0))
        found = searcher.search(source, box, progress, shared.hasty)
    elif mask is not None and not mask.any():
        found = []
    else:
        tile = replace(shared.source, levels=[pixels], mask=mask)
        found = searcher.search(tile, tile.whole, progress, shared.hasty)
        found = [replace(each, pose=each.pose.shifted((box.top, box.left))) for each in found]
    best = max(found, key=lambda each: each.screening, default=None)
    background = 0.0 if best is None else best.screening / best.lead
    found = [each for each in found if clear_of_seams(searcher.geometry, each.pose, box, shared.shape)]
    counted = (
        searcher.select(found, shared.shape) if searcher.find == "all" and options.max_matches is None else []
    )
    centers = [each.pose.center for each in counted if passes(options, each)]
    return _Result(found, background, [(round(row), round(col)) for row, col in centers])
