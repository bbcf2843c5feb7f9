"""The search of one region for every copy of the template, by the stages of the search for the best."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ..model import CANDIDATE, Array, Progress, Tick, principal_scales
from ..verdict import DECISIVE, Finding, claim
from .propose import Proposals
from .region import GLANCE, PARTS, Region, background
from .screen import FINE, MIDDLING, ROUGH, Stage

_WHOLE = replace(GLANCE, stretches=6)  # with an unstretched view, which round objects need to start from
_OUTLINE_STAGES = Stage(11, 6), Stage(16, 6)  # for objects, whose outlines are found on coarser grids
_BATCH = (400, 2.0)  # proposals screened at a time: a constant, and so many for each template's area
_MOST_BATCHES = 25  # of each look; enough for the smallest objects, packed tight
_EXHAUSTED = 0.004  # a batch of which fewer than this share are new objects is the last

# Agreements that make a candidate worth the next stage. Lower finds fainter objects, and fits more clutter.
_ROUGH_AGREEMENT, _MIDDLING_AGREEMENT = 0.55, 0.5
_FINE_AGREEMENT = 0.15
_LIKELY_AGREEMENT = 0.62  # at the middling stage: such a candidate's symmetric poses are tried too
_CLEAR_AGREEMENT = 1.0  # one new candidate this good is worth another batch
_PER_STRETCH = 0.6  # taken from a total, since stretching always matches some of a look-alike's texture
_ALWAYS_FITTED = 6  # so that the best candidates can be shown when nothing matches
_BEATEN = 12  # other poses on the objects, kept to show what a wrong pose reaches there
_FITS, _HOPE = 24, 8.0  # fitting stops once none of so many comes within these log odds of a match
_HOPE_BESIDE = 5.0  # or within these, beside a sure copy: faint ones then no longer vouch for each other
_FEW_PIXELS = 24**2  # on a template with fewer, clutter reaches higher agreements
_RIVAL = 0.94  # of an object's total: another pose on it that is this good makes it ambiguous
_SAME_OBJECT = 0.2  # rough poses may overlap by this much more than matches


def propose_whole(region: Region, tick: Tick) -> Proposals:
    """Return the proposals of the whole template, from which the search for copies starts."""
    return region.propose(_WHOLE, _batch(region) * _MOST_BATCHES, tick)


def _batch(region: Region) -> int:
    return round(_BATCH[0] + _BATCH[1] * region.room)


def find_copies(region: Region, whole: Proposals, progress: Progress) -> list[Finding]:
    """Return a finding for each place that could hold an instance."""
    pool = beaten = np.zeros(0, CANDIDATE)
    size = _batch(region)
    telling = np.array([_LIKELY_AGREEMENT, _CLEAR_AGREEMENT])
    if not region.verdict.figure.objectness:
        telling *= max(_FEW_PIXELS / math.prod(region.template.geometry.template_shape), 1) ** 0.5
    for done in (0.0, 0.2):
        tick = partial(progress, done)
        proposals = region.propose(PARTS, size * _MOST_BATCHES, tick) if done else whole
        for start in range(0, len(proposals), size):
            before = (pool["agreement"][:, None] > telling).sum(0)
            pool = region.distinct(pool, _screened(region, proposals[start : start + size], tick))
            pool = pool[_passing(pool, pool["agreement"] > _MIDDLING_AGREEMENT)]
            owners = _owners(region, pool)
            beaten = region.distinct(beaten, pool[region.apart(pool, pool[owners])][:_BEATEN])[:_BEATEN]
            pool = pool[owners == np.arange(len(pool))]
            likely, clear = (pool["agreement"][:, None] > telling).sum(0) - before
            if likely < _EXHAUSTED * size and clear <= 0:
                break

    tick = partial(progress, 0.5)
    pool, ambiguous = _finished(region, pool, tick)
    beaten = region.screen(beaten, FINE, tick)
    findings: list[Finding] = []
    for start in range(0, len(pool), _FITS):
        done = 0.55 + 0.45 * start / len(pool)
        findings += region.examine(pool[start : start + _FITS], partial(progress, done))
        odds = [found.odds_itself for found in findings]
        if max(odds[start:]) < -(_HOPE_BESIDE if max(odds) > DECISIVE else _HOPE):
            break
    level = _clutter(region, findings, pool["screening"], beaten["screening"])
    return [
        replace(found, background=level, ambiguous=bool(doubt))
        for found, doubt in zip(findings, ambiguous, strict=False)
    ]


def _clutter(region: Region, findings: list[Finding], totals: Array, beaten: Array) -> float:
    """Return the total that background reaches: that of what follows the last finding to stand out."""
    level = 1.0
    for index in range(len(findings) - 1, -1, -1):
        level = background(np.concatenate([totals[index + 1 : index + 4], beaten]))
        alone = replace(findings[index], background=level)
        if region.verdict.weigh(alone, region.shape).odds_itself > 0:
            break
    return level


def distinct_objects(region: Region, candidates: Array) -> Array:
    """Keep the first candidate on each object."""
    return candidates[_owners(region, candidates) == np.arange(len(candidates))]


def _owners(region: Region, candidates: Array) -> Array:
    overlap = region.verdict.options.max_overlap
    overlap = max(overlap, min(overlap + _SAME_OBJECT, 0.9))
    return claim([region.verdict.figure.body], candidates["linear"], candidates["center"], overlap)


def _passing(candidates: Array, passes: Array) -> Array:
    return passes | (np.arange(len(candidates)) < _ALWAYS_FITTED)


def _screened(region: Region, proposals: Array, tick: Tick) -> Array:
    rough, middling = _OUTLINE_STAGES if region.verdict.figure.objectness > 0.5 else (ROUGH, MIDDLING)
    found = region.screen(proposals, rough, tick)
    found = region.screen(found[_passing(found, found["agreement"] > _ROUGH_AGREEMENT)], middling, tick)
    large, small = principal_scales(found["linear"] / region.template.geometry.pixel_ratio)
    found["screening"] -= _PER_STRETCH * np.log(large / small)
    return found


def _finished(region: Region, pool: Array, tick: Tick) -> tuple[Array, Array]:
    """Choose among each object's symmetric poses, and return those worth a fit and which are ambiguous."""
    strong = pool["agreement"] > _LIKELY_AGREEMENT
    found = region.screener.with_variants(pool, int(np.count_nonzero(strong)), region.screener.symmetries)
    found = region.screen(found, FINE, tick)
    found = found[_passing(found, found["agreement"] > _FINE_AGREEMENT)]
    owners = _owners(region, found)
    survives = owners == np.arange(len(found))
    rivals = ~survives & (found["screening"] > _RIVAL * found["screening"][owners])
    return found[survives], np.isin(np.flatnonzero(survives), owners[rivals])
