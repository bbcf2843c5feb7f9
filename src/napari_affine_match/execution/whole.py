"""The search of one whole image, by either method, under the channel gains that suit it."""

from __future__ import annotations

import math
from dataclasses import replace

from ..image import Source, opened
from ..model import Progress
from ..search import Searcher, one_for_each_bar
from ..verdict import DECISIVE, Finding
from .appearances import by_any_appearance
from .channels import measured_gains, part_of, probes, with_gains
from .tiles import search_image

_BALANCED = 0.9  # a match whose shape and colors both agree better has little to gain from other gains


def select(source: Source, searcher: Searcher, progress: Progress | None) -> list[Finding]:
    """Return the findings that ``find`` makes its matches of: with their odds, and before any cut."""
    source, report = opened(source), progress or (lambda _: None)
    if searcher.options.method == "simplex":
        selected = searcher.select(searcher.search(source, source.whole, report), source.shape)
    else:
        selected = by_any_appearance(source, searcher, _by_intensity, progress)
    report(1.0)
    return one_for_each_bar(searcher.planes, selected)


def _by_intensity(source: Source, searcher: Searcher, progress: Progress | None) -> list[Finding]:
    """Search with the channels as they are. If colors match poorly, measure their gains and search again."""
    if searcher.planes.mixing is None:
        return [_charged(found) for found in _selected(source, searcher, progress)]
    plain = _selected(source, searcher, progress and part_of(progress, 0, 0.7))
    if _odds(plain) > DECISIVE and not _is_unbalanced(plain[0]):
        return plain
    leads, for_best = plain[:1], replace(searcher, find="best")
    if _odds(plain) < DECISIVE:
        for alone in probes(searcher.planes) or [()] * (searcher.find == "all"):
            pause = progress and part_of(progress, 0.7, 0)
            leads += _selected(*with_gains(source, for_best, alone), pause, hasty=True)
    if not (gains := measured_gains(source, searcher.planes, [found.pose for found in leads])):
        return plain
    other = _selected(*with_gains(source, searcher, gains), progress and part_of(progress, 0.7, 0.3))
    if _odds(other) <= min(_odds(plain), DECISIVE):
        return plain
    return [replace(found, channel_gains=gains) for found in other]


def _is_unbalanced(found: Finding) -> bool:
    """Tell whether a sure match may have other gains. A look-alike's colors say nothing of them."""
    return not found.look_alike and min(found.likeness.score, found.likeness.hue) < _BALANCED


def _selected(
    source: Source, searcher: Searcher, progress: Progress | None, hasty: bool = False
) -> list[Finding]:
    return searcher.select(search_image(source, searcher, progress, hasty), source.shape)


def _odds(selected: list[Finding]) -> float:
    return max((found.odds for found in selected), default=-math.inf)


def _charged(found: Finding) -> Finding:
    """Share the prior of a grey template's being in a composite among its channels."""
    return replace(found, odds=found.odds - math.log(len(found.channel_gains) or 1))
