"""Which appearance searches an image, in which order, and whose answer stands."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from ..image import Source, single_threaded_blas
from ..model import Options, Progress, Tick
from ..search import Searcher, agreement_near
from ..verdict import Finding, is_one_modality
from .channels import part_of
from .structure import StructureRun
from .tiling import lay_out

_SURE = 3.0  # log odds by intensity at which structure is not tried. Higher costs time on faint objects
_UNLIKE = 0.1  # with less of their detail the same, intensity need not judge what structure found
_AGREES = 0.75  # a covered copy's intensities agree better nearby. Lower costs time on pairs of like stains
_JUDGING_STEPS = 4  # of a fit by intensity at the pose that structure found
_SAME_PLACE = 0.15  # of the object's size
_MOSTLY_NOISE = 1.8  # an excess below which intensities explain all that can be explained
# The fine score from which a pose by intensity is left as it is; or if it is bent, the score, since a
# field of many parameters is pulled aside sooner.
_CLOSE, _CLOSE_IF_BENT = 0.4, 0.99
_INTENSITY_SHARE = 0.4  # of the progress, when structure may follow

Search = Callable[[Source, Searcher, "Progress | None"], list[Finding]]


class _AnotherModality(BaseException):
    """Ends a search by intensity once structure has shown that it is futile."""


def by_any_appearance(
    source: Source, searcher: Searcher, by_intensity: Search, progress: Progress | None
) -> list[Finding]:
    """Search by the options' appearance. With "auto", structure follows if intensity is unsure."""
    appearance, tick = searcher.options.appearance, partial(progress or (lambda _: None), 1.0)
    if appearance == "intensity" or (appearance == "auto" and searcher.find == "all"):
        return by_intensity(source, searcher, progress)
    run = cache(partial(StructureRun, source, searcher))
    if appearance == "structure":
        found = run().findings(progress)
        if not found or run().same_detail() < _UNLIKE or not _judged(source, searcher, found[0], tick):
            return found
        # Edges do not tell a letter from its like, nor the scene from the camera. In one modality pixels do.
        plain = by_intensity(source, searcher, lambda _: tick())
        return [_refitted(run(), each, tick) for each in plain if each.odds > 0 and not each.look_alike]

    def midway(tick: Tick) -> None:
        """The first round by structure costs less than the last ones by intensity."""
        if not run().odds:
            run().search(lambda _: tick(), most=1)
            # Structure resists a stretch, so it may be too far off to show that the detail is the same.
            if (
                run().is_settled
                and run().same_detail() < 2 * _UNLIKE
                and agreement_near(source, searcher, run().best, tick) < _AGREES
            ):
                raise _AnotherModality

    first, rest = (
        progress and part_of(progress, *part)
        for part in ((0, _INTENSITY_SHARE), (_INTENSITY_SHARE, 1 - _INTENSITY_SHARE))
    )
    one_tile = len(lay_out(source, searcher.planes, searcher.options.motion).boxes) == 1
    try:
        plain = by_intensity(source, searcher.calling(midway) if one_tile else searcher, first)
    except _AnotherModality:
        return run().findings(rest)
    if plain and (plain[0].camera or plain[0].drifted > 0):
        return plain
    # To intensity, another stain may look like another of the template's kind.
    is_sure = _odds(plain) > _SURE and not (plain[0].look_alike and run().is_settled)
    if is_sure or _odds(other := run().findings(rest)) <= min(_odds(plain), _SURE):
        return [
            _refitted(run(), each, tick) if _is_another_stain(each, searcher.options) else each
            for each in plain
        ]
    return other if run().same_detail() < _UNLIKE else _either(source, searcher, plain, other[0], tick)


def _either(
    source: Source, searcher: Searcher, plain: list[Finding], other: Finding, tick: Tick
) -> list[Finding]:
    """Return what structure found, unless the pictures there are so alike that intensity is the judge."""
    size = searcher.planes.side_at(other.pose)
    if plain and math.dist(plain[0].pose.center, other.pose.center) < _SAME_PLACE * size:
        if is_one_modality(plain[0].likeness):
            return plain
        if (
            plain[0].odds > 0
            and not plain[0].look_alike
            and not _is_another_stain(plain[0], searcher.options)
        ):
            return [replace(plain[0], odds=other.odds)]
    if (again := _judged(source, searcher, other, tick)) is None:
        # Where intensity has seen detail of the same sign and refused it, only a sure answer overrules it.
        return [other] if other.odds > _SURE or _odds(plain) > 0 else plain
    return [replace(again, ambiguous=other.ambiguous)] if again.odds > _SURE else plain


def _judged(source: Source, searcher: Searcher, found: Finding, tick: Tick) -> Finding | None:
    """Fit by intensity what structure found. None unless that shows one modality."""
    start = replace(found.pose, deformation=None)
    with single_threaded_blas():
        again = searcher.stages.examiner.examine(source, start, tick=tick, steps=_JUDGING_STEPS)
    return again if is_one_modality(again.likeness) else None


def _refitted(run: StructureRun, found: Finding, tick: Tick) -> Finding:
    """Fit by structure what intensity found, and keep its odds."""
    refitted = run.examine(replace(found.pose, deformation=None), found.odds, tick)
    return replace(refitted, ambiguous=found.ambiguous)


def _is_another_stain(found: Finding, options: Options) -> bool:
    """Tell whether a match by intensity differs from the template throughout, by more than noise.

    That pulls its pose aside.
    """
    likeness = found.likeness
    if found.odds < 0 or found.look_alike or is_one_modality(likeness) or found.modes:
        return False
    close = likeness.score > _CLOSE_IF_BENT if options.deformation else likeness.fine_score > _CLOSE
    return likeness.excess > _MOSTLY_NOISE and not close


def _odds(selected: list[Finding]) -> float:
    return selected[0].odds if selected else -math.inf
