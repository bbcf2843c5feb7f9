"""A whole image searched by structure: every tile gives candidates, and one verdict weighs them all."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ..image import Source, single_threaded_blas
from ..model import CANDIDATE, Array, Progress
from ..search import Searcher
from ..verdict import Finding
from .channels import part_of
from .tiles import Tile, each_tile, tiled

_SETTLED = 3.0  # log odds that end the search. An early round understates the background


class StructureRun:
    """The search of one image by structure, which may be taken up again after any round.

    Attributes
    ----------
    pool, odds
        The candidates so far, best first, and the log odds of the first few.
    """

    def __init__(self, source: Source, searcher: Searcher) -> None:
        self._source, self._searcher, self._done = source, searcher, 0
        self.pool: Array = np.zeros(0, CANDIDATE)
        self.odds: list[float] = []

    @property
    def is_settled(self) -> bool:
        """Whether looking harder would not change the best match."""
        return bool(self.odds) and self.odds[0] > _SETTLED

    def search(self, progress: Progress | None, most: int | None = None) -> None:
        """Make the remaining rounds, or at ``most`` so many in all, until one settles the search."""
        structure, every = self._searcher.structure, self._searcher.find == "all"
        numbers = range(len(structure.rounds))[self._done : most]
        with tiled(self._source, self._searcher, progress) as (tiling, report):
            self._source = tiling.source  # in memory or binned by now
            for made, number in enumerate(numbers):
                if self.is_settled:
                    break
                share = part_of(report, made / len(numbers), 1 / len(numbers))
                found = each_tile(tiling, self._searcher, partial(_search_tile, number), share)
                self.pool = structure.examiner.rivals(np.concatenate([self.pool, *found]), every)
                self.odds, self._done = structure.examiner.odds(tiling.source, self.pool, every), number + 1

    def findings(self, progress: Progress | None) -> list[Finding]:
        """Finish the search, and fit those candidates that are probable enough to report."""
        self.search(progress)
        structure, options, best = (
            self._searcher.structure,
            self._searcher.options,
            self._searcher.find == "best",
        )
        tick = partial(progress or (lambda _: None), 1.0)
        with single_threaded_blas():
            found = [
                structure.examiner.examine(self._source, structure.template.pose(candidate), odds, tick)
                for candidate, odds in zip(
                    self.pool, self.odds[: 1 if best else options.max_matches], strict=False
                )
                if (1 + math.tanh(odds / 2)) / 2 >= options.min_probability
            ]
        return [replace(each, ambiguous=best and len(self.odds) > 1) for each in found]


def _search_tile(number: int, searcher: Searcher, tile: Tile, progress: Progress) -> Array:
    structure = searcher.structure
    found = structure.candidates(tile.source, tile.box, structure.rounds[number], partial(progress, 0.0))
    found["center"] += tile.origin
    return found
