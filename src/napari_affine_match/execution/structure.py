"""A whole image searched by structure: every tile gives candidates, and one verdict weighs them all."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..image import Source
from ..model import CANDIDATE, Array, Progress, Tick
from ..search import Searcher
from ..verdict import Finding, StructureFeatures
from .tiles import Tile, each_tile, tiled
from .tiling import Tiling

_SURE = 3.0  # log odds by intensity at which structure is not tried. Higher costs time on faint objects
_SETTLED = 4.0  # log odds by structure that end the search. An early round understates the background
_ALIKE = 0.4  # where texture correlates better, intensities fit the more exactly
_INTENSITY_SHARE = 0.4  # of the progress, when structure may follow

Search = Callable[[Source, Searcher, "Progress | None"], list[Finding]]


def by_any_appearance(
    source: Source, searcher: Searcher, by_intensity: Search, progress: Progress | None
) -> list[Finding]:
    """Search by the options' appearance. With "auto", structure follows if intensity is unsure."""
    appearance = searcher.options.appearance
    if appearance == "structure":
        return by_structure(source, searcher, progress)
    if appearance == "intensity" or searcher.find == "all":
        return by_intensity(source, searcher, progress)

    def part(begin: float, share: float) -> Progress | None:
        return progress and (lambda done: progress(begin + share * done))

    plain = by_intensity(source, searcher, part(0, _INTENSITY_SHARE))
    if plain and (plain[0].odds > _SURE or plain[0].camera):
        return [_refitted(source, searcher, plain[0], partial(progress or (lambda _: None), 1.0))]
    other = by_structure(source, searcher, part(_INTENSITY_SHARE, 1 - _INTENSITY_SHARE))
    return max(plain, other, key=lambda found: found[0].odds if found else -math.inf)


def _refitted(source: Source, searcher: Searcher, found: Finding, tick: Tick) -> Finding:
    """Fit by structure a match that intensity found in another stain, where it pulls a pose aside."""
    if not searcher.options.deformation or found.likeness.fine_score > _ALIKE:
        return found
    refitted = searcher.structure.examine(source, replace(found.pose, deformation=None), tick)
    return replace(refitted, odds=found.odds, ambiguous=found.ambiguous)


def by_structure(source: Source, searcher: Searcher, progress: Progress | None) -> list[Finding]:
    """Return the matches by structure, with their odds. It looks harder until one is decisive."""
    with tiled(source, searcher, progress) as (tiling, report):
        pool, weighed = weighed_candidates(tiling, searcher, report)
        return searcher.structure.findings(tiling.source, pool, weighed, partial(report, 1.0))


def weighed_candidates(
    tiling: Tiling, searcher: Searcher, progress: Progress
) -> tuple[Array, list[StructureFeatures]]:
    """Return an image's candidates, best first, and what the verdict weighs of those that could match."""
    structure, found = searcher.structure, [np.zeros(0, CANDIDATE)]
    for number in range(len(structure.rounds)):

        def report(done: float, number: int = number) -> None:
            progress((number + done) / len(structure.rounds))

        found += each_tile(tiling, searcher, partial(_search_tile, number), report)
        pool, weighed = structure.weigh(tiling.source, np.concatenate(found))
        if searcher.find == "best" and weighed and weighed[0].odds > _SETTLED:
            break
    return pool, weighed


def _search_tile(number: int, searcher: Searcher, tile: Tile, progress: Progress) -> Array:
    structure = searcher.structure
    found = structure.candidates(tile.source, tile.box, structure.rounds[number], partial(progress, 0.0))
    found["center"] += tile.origin
    return found
