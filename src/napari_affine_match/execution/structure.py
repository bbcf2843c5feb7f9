"""A whole image searched by structure, and the choice between that answer and intensity's."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ..image import Source, single_threaded_blas
from ..model import CANDIDATE, Array, Progress, Tick
from ..search import Searcher
from ..verdict import Finding, is_another_stain, is_one_modality
from .channels import part_of
from .tiles import Tile, each_tile, tiled
from .tiling import Tiling

_SURE = 3.0  # log odds by intensity at which structure is not tried. Higher costs time on faint objects
_SETTLED = 4.0  # log odds by structure that end the search. An early round understates the background
_JUDGING_STEPS = 4  # of a fit by intensity at the pose that structure found
_SAME_PLACE = 0.15  # of the object's size
_INTENSITY_SHARE = 0.4  # of the progress, when structure may follow

Search = Callable[[Source, Searcher, "Progress | None"], list[Finding]]


def by_any_appearance(
    source: Source, searcher: Searcher, by_intensity: Search, progress: Progress | None
) -> list[Finding]:
    """Search by the options' appearance. With "auto", structure follows if intensity is unsure.

    Whichever finds the place, the pictures there decide which of the two fits and judges it.
    """
    appearance = searcher.options.appearance
    if appearance == "structure":
        return by_structure(source, searcher, progress)
    if appearance == "intensity" or searcher.find == "all":
        return by_intensity(source, searcher, progress)
    tick = partial(progress or (lambda _: None), 1.0)
    plain = by_intensity(source, searcher, progress and part_of(progress, 0, _INTENSITY_SHARE))
    if plain and plain[0].camera:
        return plain
    if _odds(plain) > _SURE:
        return [_best_fitted(source, searcher, plain[0], tick)]
    rest = progress and part_of(progress, _INTENSITY_SHARE, 1 - _INTENSITY_SHARE)
    other = by_structure(source, searcher, rest)
    if _odds(other) <= _odds(plain):
        return [_best_fitted(source, searcher, found, tick) for found in plain]
    pose = replace(other[0].pose, deformation=None)
    if plain and math.dist(plain[0].pose.center, pose.center) < _SAME_PLACE * searcher.planes.side_at(pose):
        if is_one_modality(plain[0].likeness):
            return plain
        if plain[0].odds > 0 and not is_another_stain(plain[0], searcher.options):
            return [replace(plain[0], odds=other[0].odds)]
    with single_threaded_blas():
        again = searcher.stages.examiner.examine(source, pose, tick=tick, steps=_JUDGING_STEPS)
    if not is_one_modality(again.likeness):
        return other
    return [again] if again.odds > _SURE else plain


def _best_fitted(source: Source, searcher: Searcher, found: Finding, tick: Tick) -> Finding:
    """Fit by structure a match that intensity found in another stain, where it pulls the pose aside."""
    if found.odds < 0 or not is_another_stain(found, searcher.options):
        return found
    with single_threaded_blas():
        refitted = searcher.structure.examiner.examine(
            source, replace(found.pose, deformation=None), found.odds, tick
        )
    return replace(refitted, ambiguous=found.ambiguous)


def _odds(selected: list[Finding]) -> float:
    return selected[0].odds if selected else -math.inf


def by_structure(source: Source, searcher: Searcher, progress: Progress | None) -> list[Finding]:
    """Return the matches by structure. Only those that are probable enough to report are fitted."""
    structure, options = searcher.structure, searcher.options
    with tiled(source, searcher, progress) as (tiling, report):
        pool, odds = weighed_candidates(tiling, searcher, report)
        most, tick = 1 if searcher.find == "best" else options.max_matches, partial(report, 1.0)
        with single_threaded_blas():
            found = [
                structure.examiner.examine(tiling.source, structure.template.pose(candidate), own, tick)
                for candidate, own in zip(pool, odds[:most], strict=False)
                if (1 + math.tanh(own / 2)) / 2 >= options.min_probability
            ]
    return [replace(each, ambiguous=searcher.find == "best" and len(odds) > 1) for each in found]


def weighed_candidates(tiling: Tiling, searcher: Searcher, progress: Progress) -> tuple[Array, list[float]]:
    """Return the candidates of all tiles, best first, and the log odds of the first few."""
    structure, every, found = searcher.structure, searcher.find == "all", [np.zeros(0, CANDIDATE)]
    for number in range(count := len(structure.rounds)):
        found += each_tile(
            tiling, searcher, partial(_search_tile, number), part_of(progress, number / count, 1 / count)
        )
        pool = structure.examiner.rivals(np.concatenate(found), every)
        odds = structure.examiner.odds(tiling.source, pool, every)
        if odds and odds[0] > _SETTLED:
            break
    return pool, odds


def _search_tile(number: int, searcher: Searcher, tile: Tile, progress: Progress) -> Array:
    structure = searcher.structure
    found = structure.candidates(tile.source, tile.box, structure.rounds[number], partial(progress, 0.0))
    found["center"] += tile.origin
    return found
