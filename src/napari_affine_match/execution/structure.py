"""A whole image searched by structure: every tile gives candidates, and one verdict weighs them all."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ..fit.structure import OwnColors
from ..image import Source, single_threaded_blas, without_camera
from ..model import CANDIDATE, Array, Pose, Progress, Template, Tick, joined
from ..search import Searcher
from ..verdict import Finding
from .channels import part_of
from .tiles import Tile, each_tile, tiled

_SETTLED = 5.0  # log odds that end the search. An early round understates the background


class StructureRun:
    """The search of one image by structure, which may be taken up again after any round.

    Attributes
    ----------
    pool, odds
        The candidates so far, best first, and the log odds of the first few.
    """

    def __init__(self, source: Source, searcher: Searcher) -> None:
        self._source, self._searcher = _past_the_camera(source, searcher)
        self._structure, self._done = self._searcher.structure, 0
        self.pool: Array = np.zeros(0, CANDIDATE)
        self.odds: list[float] = []

    @property
    def is_settled(self) -> bool:
        """Whether looking harder would not change the best match."""
        return bool(self.odds) and self.odds[0] > _SETTLED

    def search(self, progress: Progress | None, most: int | None = None) -> None:
        """Make the remaining rounds, or at ``most`` so many in all, until one settles the search."""
        examiner, every = self._structure.examiner, self._searcher.find == "all"
        numbers = range(len(self._structure.rounds))[self._done : most]
        with tiled(self._source, self._searcher, progress) as (tiling, report):
            self._source = tiling.source  # in memory or binned by now
            for made, number in enumerate(numbers):
                if self.is_settled:
                    break
                share = part_of(report, made / len(numbers), 1 / len(numbers))
                found = each_tile(tiling, self._searcher, partial(_search_tile, number), share)
                self.pool = examiner.rivals(joined(self.pool, *found), every)
                self.odds, self._done = examiner.odds(self._source, self.pool, every), number + 1

    @property
    def best(self) -> Pose:
        """The pose of the best candidate so far."""
        return self._structure.template.pose(self.pool[0])

    def same_detail(self) -> float:
        """Return the share of the template's detail that the best candidate shows with the same sign."""
        return self._structure.examiner.fitter.glance(self._source, self.best).same_detail

    def examine(self, start: Pose, odds: float, tick: Tick) -> Finding:
        """Fit the object near a pose."""
        with single_threaded_blas():
            return self._structure.examiner.examine(self._source, start, odds, tick)

    def findings(self, progress: Progress | None) -> list[Finding]:
        """Finish the search, and fit those candidates that are probable enough to report."""
        self.search(progress)
        options, best = self._searcher.options, self._searcher.find == "best"
        tick = partial(progress or (lambda _: None), 1.0)
        found = [
            self.examine(self._structure.template.pose(candidate), odds, tick)
            for candidate, odds in zip(
                self.pool, self.odds[: 1 if best else options.max_matches], strict=False
            )
            if (1 + math.tanh(odds / 2)) / 2 >= options.min_probability
        ]
        return [replace(each, ambiguous=best and len(self.odds) > 1) for each in found]


def _past_the_camera(source: Source, searcher: Searcher) -> tuple[Source, Searcher]:
    """Take the camera's pattern out of two frames of one size, or its edges would outweigh the scene's."""
    if source.shape != searcher.geometry.template_shape:
        return source, searcher
    image, template = (
        each.read(source.whole) for each in (OwnColors.of(source), searcher.structure.template.source)
    )
    scenes = len(image.pixels) == len(template.pixels) and without_camera(image, template, np.zeros(2, int))
    if not scenes:
        return source, searcher
    theirs, ours = (
        None if each.valid is None else each.valid[0] > 0.5 for each in (scenes.image, scenes.template)
    )
    cleaned = Template(np.moveaxis(scenes.template.pixels, 0, 2), ours)
    return Source([scenes.image.pixels], 0, mask=theirs), replace(searcher, template=cleaned)


def _search_tile(number: int, searcher: Searcher, tile: Tile, progress: Progress) -> Array:
    structure = searcher.structure
    found = structure.candidates(tile.source, tile.box, structure.rounds[number], partial(progress, 0.0))
    found["center"] += tile.origin
    return found
