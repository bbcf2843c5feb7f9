"""The search of one region for every instance: the template's copies, or all the members of its kind."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ..model import Pair, Progress, Tick
from ..verdict import DECISIVE, Finding, as_candidates, copies_stand_apart
from .find_copies import distinct_objects, find_copies, propose_whole
from .kind import Kind, Origins, find_members, find_origins
from .propose import Proposals
from .region import Region
from .screen import FINE, MIDDLING, ROUGH

_PROPOSALS, _ORDINARY_IMAGE = 100, 30  # screened in the first look at an image of so many templates' area
_SCREENED, _FITTED = 40, 3  # of those
_COPY_AGREEMENT = 1.0  # worth a fit. Lower notices fainter copies, and costs time on every crowd
_SHARED_TEXTURE = 42.0  # more than members of a kind share by their outlines alone
_SAME_PLACE, _WITHIN = 0.25, 0.5  # of a marked picture's sides: the same object, and anything in its box


def find_every(region: Region, kind: Kind, progress: Progress) -> list[Finding]:
    """Return a finding for each place that could hold an instance."""
    wanted, verdict, tick = kind.options.look_alikes, region.verdict, partial(progress, 0.0)
    whole = propose_whole(region, tick)
    if wanted is False and not kind.counterexamples:
        return find_copies(region, whole, progress)
    origins = find_origins(region.source, region.box, kind)

    def copies() -> tuple[list[Finding], bool]:
        """Also tell whether only they are wanted. The place of an example says nothing of that."""
        fits = find_copies(region, whole, lambda done: progress(0.9 * done))
        fits = [verdict.weigh(found, region.source.shape) for found in fits]
        others = [found for found in fits if not _is_marked(found.pose.center, origins)]
        return fits, wanted is False or (wanted is None and copies_stand_apart(others))

    copied = wanted is False or any(
        found.odds_itself > DECISIVE or found.likeness.texture > _SHARED_TEXTURE
        for found in _best_few(region, whole, origins, tick)
    )
    fits, only = copies() if copied else ([], False)
    if only and kind.count == 1 and not kind.counterexamples:
        return fits
    pyramid = region.source.pyramid(region.box, kind.colors)
    members, presence = find_members(pyramid, kind, origins, partial(progress, 0.9 * copied))
    marks = [found for found in members if math.isinf(found.odds)]
    if marks and all(_is_marked(found.pose.center, origins, _WITHIN) for found in members if found.odds > 0):
        members, presence = marks, -math.inf  # parts of an example are no crowd
    if not copied and presence > 0:
        # The template's own place is the thing itself, and has an exact pose.
        own = as_candidates(verdict, [found for found in marks if found.odds > 0 and kind.count == 1])
        fits = region.examine(own, partial(progress, 0.9))
    elif not copied:
        fits, only = copies()
    return [*fits, *(marks if only else members)]


def _best_few(region: Region, whole: Proposals, origins: Origins, tick: Tick) -> list[Finding]:
    """Fit the objects that one quick look finds most like the template, if they could be copies."""
    keep = round(_PROPOSALS * max(region.room / _ORDINARY_IMAGE, 1) ** 0.5)
    found = region.screen(whole[:keep], ROUGH, tick)
    found = found[[not _is_marked(center, origins) for center in found["center"]]]
    found = distinct_objects(region, region.screen(found[:_SCREENED], MIDDLING, tick))[: 2 * _FITTED]
    found = region.screener.with_variants(found, len(found), region.screener.symmetries)
    found = distinct_objects(region, region.screen(found, FINE, tick))
    return region.examine(found[found["agreement"] > _COPY_AGREEMENT][:_FITTED], tick)


def _is_marked(center: Pair, origins: Origins, reach: float = _SAME_PLACE) -> bool:
    return any(
        np.abs((center - origin.first + 0.5) / each.plane.shape - 0.5).max() < reach
        for each, origin in origins.items()
    )
