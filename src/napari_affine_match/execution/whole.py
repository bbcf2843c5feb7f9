"""The search of one whole image, by either method, in each channel that could hold the template."""

from __future__ import annotations

import math
from dataclasses import replace

from ..image import Source, opened
from ..model import Progress
from ..search import DECISIVE, Searcher
from ..verdict import Finding
from .channels import is_blended, lone_channels
from .structure import by_any_appearance
from .tiles import search_image

_ONE_CHANNEL = 1.0  # log odds against a grey template's showing one channel rather than their blend


def select(source: Source, searcher: Searcher, progress: Progress | None) -> list[Finding]:
    """Return the findings that ``find`` makes its matches of: with their odds, and before any cut."""
    source, report = opened(source), progress or (lambda _: None)
    if searcher.options.method == "simplex":
        selected = searcher.select(searcher.search(source, source.whole, report), source.shape)
    else:
        selected = by_any_appearance(source, searcher, _by_intensity, progress)
    report(1.0)
    return selected


def _by_intensity(source: Source, searcher: Searcher, progress: Progress | None) -> list[Finding]:
    if is_blended(source, searcher.planes):
        return _in_any_channel(source, searcher, progress)
    return searcher.select(search_image(source, searcher, progress), source.shape)


def _in_any_channel(source: Source, searcher: Searcher, progress: Progress | None) -> list[Finding]:
    """Search an image in grey, and unless that settles it, each of its channels alone."""

    def searched(image: Source, begin: float, share: float, charge: float) -> list[Finding]:
        report = progress and (lambda done: progress(min(begin + share * done, 1.0)))
        chosen = searcher.select(search_image(image, searcher, report), source.shape)
        return [replace(found, odds=found.odds - charge) for found in chosen]

    def odds(selected: list[Finding]) -> float:
        return max((found.odds for found in selected), default=-math.inf)

    best = searched(source, 0.0, 0.5, 0.0)
    if odds(best) < DECISIVE:
        channels = lone_channels(source)
        for number, channel in enumerate(channels):
            share = 0.5 / len(channels)
            other = searched(channel, 0.5 + number * share, share, math.log(len(channels)) + _ONE_CHANNEL)
            best = max(best, other, key=odds)
    return best
