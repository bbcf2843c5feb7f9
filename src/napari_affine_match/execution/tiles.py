"""A big image searched in overlapping tiles, so that memory depends on the template and not on the image."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..image import CORES, Binned, Box, Piece, Source, chunk_shape, is_dask, on_worker, opened
from ..model import Pair, Progress
from ..search import Searcher, is_settled
from ..verdict import Finding, check_count, passes
from .channels import part_of, search_channels
from .dispatch import run
from .progress import shown
from .tiling import Tiling, clear_of_seams, lay_out

_AT_ONCE = 2**26  # pixels in the tiles that are in memory together
_ROOMY = 64  # pixels across. The candidates for a smaller object take more memory than the pixels do
_FIRST_PASS = 0.5  # of the progress. The second takes longer, but is seldom needed


class Tile(NamedTuple):
    """A region to search: a box of a source, whose first pixel lies at ``origin`` in the whole image."""

    source: Source
    box: Box
    origin: tuple[int, int] = (0, 0)


TileJob = Callable[[Searcher, Tile, Progress], Any]


def search_image(
    source: Source, searcher: Searcher, progress: Progress | None, hasty: bool = False
) -> list[Finding]:
    """Return the findings of ``search_channels`` for a whole image of any size."""
    with tiled(source, searcher, progress) as (tiling, report):
        if _is_whole(tiling):
            return search_channels(searcher, tiling.source, source.whole, report, hasty)
        sweep = partial(_sweep, tiling, searcher)
        if hasty or searcher.find == "all" or len(tiling.boxes) == 1:
            return sweep(hasty, report)
        # Most tiles lack the object, and would search hardest of all. So run one cheap round on each first.
        found = sweep(True, part_of(report, 0, _FIRST_PASS))
        if not is_settled(searcher.verdict, found, source.shape):
            found = sweep(False, part_of(report, _FIRST_PASS, 1 - _FIRST_PASS))
        report(1.0)
        return found


@contextmanager
def tiled(source: Source, searcher: Searcher, progress: Progress | None) -> Iterator[tuple[Tiling, Progress]]:
    """Lay out an image's tiles. If there are several and no ``progress`` is given, show a bar meanwhile."""
    full = source.levels[0]
    if (is_dask(full) or on_worker()) and chunk_shape(full) == full.shape:
        source = _in_memory(source)  # any part of it would cost the whole
    tiling = lay_out(source, searcher.planes, searcher.options.motion)
    if _is_whole(tiling):
        yield tiling._replace(source=_in_memory(source)), progress or (lambda _: None)
    else:
        with shown(progress, "Searching") as report:
            yield tiling, report


def _is_whole(tiling: Tiling) -> bool:
    """Tell whether an image is one tile that needs no binning, which is searched without Dask."""
    return len(tiling.boxes) == 1 and not isinstance(tiling.source.levels[-1], Binned)


def each_tile(
    tiling: Tiling, searcher: Searcher, job: TileJob, progress: Progress, on_result: Callable[[Any], Any] = id
) -> list[Any]:
    """Return a job's result for every tile that has data, in order. ``on_result`` sees each as it comes."""
    source, done = tiling.source, {}
    if _is_whole(tiling):
        return [job(searcher, Tile(source, source.whole), progress)]

    def keep(index: int, result: Any) -> None:
        if isinstance(result, BaseException):
            raise result
        if result is not None:
            done[index] = result
            on_result(result)

    bare = source if len(source.levels) > 1 else replace(source, levels=(), mask=None)
    load = tiling.pixels * max(_ROOMY * (1 if searcher.find == "best" else 2) / tiling.smallest, 1)
    threads = min(max(int(_AT_ONCE / load), 1), CORES)
    run(_on_tile, (bare, searcher, job), _Tiles(source, tiling.boxes), progress, keep, threads)
    return [done[index] for index in sorted(done)]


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
        mask = None if source.mask is None else Piece(source.mask, plane)
        return [box, Piece(source.levels[0], tuple(region)), mask]


def _on_tile(shared: Any, progress: Progress, box: Box, pixels: Any = None, mask: Any = None) -> Any:
    """Do a job on one tile. The shared source holds pixels only if it is multiscale."""
    source, searcher, job = shared
    if pixels is None:
        return job(searcher, Tile(opened(source, partial(progress, 0.0)), box), progress)
    if mask is not None and not mask.any():
        return None
    piece = replace(source, levels=[pixels], mask=mask)
    return job(searcher, Tile(piece, piece.whole, (box.top, box.left)), progress)


class _Result(NamedTuple):
    """A tile's findings, its background's screening score, and the centers of its sure matches."""

    findings: list[Finding]
    background: float
    sure: list[Pair]


def _sweep(tiling: Tiling, searcher: Searcher, hasty: bool, progress: Progress) -> list[Finding]:
    boxes, sure = np.array(tiling.boxes), 0.0

    def count(result: _Result) -> None:
        """An object where tiles overlap is shared among them."""
        nonlocal sure
        centers = np.reshape(result.sure, (-1, 1, 2)).clip(0, np.subtract(tiling.source.shape, 1))
        sure += (1 / ((centers >= boxes[:, :2]) & (centers < boxes[:, 2:])).all(2).sum(1)).sum()
        check_count(int(sure))

    results = each_tile(tiling, searcher, partial(_search_tile, tiling.source.shape, hasty), progress, count)
    # A speck stands out from an empty tile. What counts is how far it stands out from the whole image.
    background = max((result.background for result in results), default=0.0)
    found = [each for result in results for each in result.findings]
    return [replace(each, background=max(each.background, background)) for each in found]


def _search_tile(
    shape: tuple[int, int], hasty: bool, searcher: Searcher, tile: Tile, progress: Progress
) -> _Result:
    options, box = searcher.options, Box(*np.add(tile.box, tile.origin * 2).tolist())
    found = search_channels(searcher, tile.source, tile.box, progress, hasty)
    found = [replace(each, pose=each.pose.shifted(tile.origin)) for each in found]
    best = max(found, key=lambda each: each.screening, default=None)
    background = 0.0 if best is None else best.background
    found = [each for each in found if clear_of_seams(searcher.geometry, each.pose, box, shape)]
    counted = searcher.select(found, shape) if searcher.find == "all" and options.max_matches is None else []
    return _Result(found, background, [each.pose.center for each in counted if passes(options, each)])
