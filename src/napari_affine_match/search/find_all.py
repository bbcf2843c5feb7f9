"""The search of one region for every instance: the template's copies, or all the members of its kind."""

from __future__ import annotations

import math
from functools import partial

from ..model import Pair, Progress, Tick
from ..verdict import DECISIVE, Finding, Member, as_candidates, copies_stand_apart
from .find_copies import WHOLE, distinct_objects, find_copies
from .kind import Kind, find_members
from .region import Region
from .screen import FINE, MIDDLING, ROUGH

_PROPOSALS, _ORDINARY_IMAGE = 100, 30  # screened in the first look at an image of so many templates' area
_SCREENED, _FITTED = 40, 3  # of those
_COPY_AGREEMENT = 1.0  # worth a fit. Lower notices fainter copies, and costs time on every crowd
_SHARED_TEXTURE = 42.0  # more than members of a kind share by their outlines alone
_SAME_PLACE, _WITHIN = 0.25, 0.7  # of the template's size: the same object, and anything in its box


def find_every(region: Region, kind: Kind, progress: Progress) -> list[Finding]:
    """Return a finding for each place that could hold an instance."""
    wanted, verdict = kind.options.look_alikes, region.verdict
    if wanted is False and not kind.counterexamples:
        return find_copies(region, progress)
    members, presence = find_members(region.source, region.box, kind, partial(progress, 0.0))
    marks = [found for found in members if math.isinf(found.odds)]
    likely = [found for found in members if found.odds > 0]
    if marks and all(_is_marked(region, found.pose.center, marks, _WITHIN) for found in likely):
        members, presence = marks, -math.inf  # parts of an example are no crowd

    def unmarked(fits: list[Finding]) -> list[Finding]:
        """The place that an example was cut from says nothing of copies."""
        return [found for found in fits if not _is_marked(region, found.pose.center, marks)]

    if presence > 0 and wanted is not False:
        best = _best_few(region, marks, partial(progress, 0.3))
        if not any(
            found.odds_itself > DECISIVE or found.likeness.texture > _SHARED_TEXTURE
            for found in unmarked(best)
        ):
            # The template's own place is the thing itself, and has an exact pose.
            origins = as_candidates(verdict, [found for found in marks if found.odds > 0 and kind.count == 1])
            return [*region.examine(origins, partial(progress, 0.9)), *members]
    fits = find_copies(region, lambda done: progress(0.4 + 0.6 * done))
    fits = [verdict.weigh(found, region.source.shape) for found in fits]
    if wanted is False or (wanted is None and copies_stand_apart(unmarked(fits))):
        return [*fits, *marks]
    return [*fits, *members]


def _best_few(region: Region, marks: list[Member], tick: Tick) -> list[Finding]:
    """Fit the objects that one quick look finds most like the template, if they could be copies."""
    keep = _PROPOSALS * max(region.room / _ORDINARY_IMAGE, 1) ** 0.5
    found = region.screen(region.propose(WHOLE, keep, tick)[:], ROUGH, tick)
    found = found[[not _is_marked(region, center, marks) for center in found["center"]]]
    found = distinct_objects(region, region.screen(found[:_SCREENED], MIDDLING, tick))[: 2 * _FITTED]
    found = region.screener.with_variants(found, len(found), region.screener.symmetries)
    found = distinct_objects(region, region.screen(found, FINE, tick))
    return region.examine(found[found["agreement"] > _COPY_AGREEMENT][:_FITTED], tick)


def _is_marked(region: Region, center: Pair, marks: list[Member], reach: float = _SAME_PLACE) -> bool:
    return any(
        math.dist(center, mark.pose.center) < reach * region.template.side_at(mark.pose) for mark in marks
    )
