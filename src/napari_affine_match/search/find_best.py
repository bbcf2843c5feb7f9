"""The search of one region for its best match, looking harder until the answer is clear."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..model import CANDIDATE, SAME_POSE, Array, Geometry, Progress, Tick, distinct, joined
from ..verdict import DECISIVE, Finding, Verdict
from .find_learned import find_learned
from .region import EVEN_PARTS, GLANCE, PARTS, RIM, Region
from .screen import FINE, FINEST, MIDDLING, ROUGH

_CLEAR_LEAD = 1.2  # a candidate this far above the rest of the image has no look-alikes
_EXACT = 0.7  # and no look-alike leaves so little excess over the noise
_PROMISING = 1.35  # an agreement that could settle the search without a lead

_FIRST = np.array([32, 48])  # proposals of the whole template, and of its parts, that are screened at once
_MOST = np.array([220, 700, 600])  # and in all: of the whole, of its parts, and of each later look
_TILE_ROOM = 6  # times the template's area. In a smaller image it may be a neighboring tile
_ORDINARY_IMAGE = 30  # times the template's area. A larger image has more look-alikes, so more are screened
_FINALISTS = 12  # screened once more when all else has failed, where a covered object outdoes look-alikes
_HALVED, _COVERED = 60, 2  # of so many candidates, those whose best half agrees best are then fitted too
_FINEST_FROM = 50**2  # template pixels; a smaller one has no finer detail to show
_UNSTRETCHED = 6  # proposals that are also tried with no stretch, which the quick first look has no view for
_SLID = 2  # candidates that are also tried a little to each side
_RIVAL = 0.8  # of the best screening score: a candidate this good is fitted too
_MOST_RIVALS = 4


def is_settled(verdict: Verdict, findings: list[Finding], shape: tuple[int, int]) -> bool:
    """Tell whether looking harder at an image of this shape would not change its best match."""
    return any(
        verdict.weigh(found, shape).odds_itself > DECISIVE
        and (found.screening > _CLEAR_LEAD * found.background or found.likeness.excess < _EXACT)
        for found in findings
    )


def find_best(
    region: Region, progress: Progress, hasty: bool, midway: Callable[[Tick], None] | None = None
) -> list[Finding]:
    """Return the fitted poses that could be the best. A ``hasty`` search stops after its first round."""
    findings: list[Finding] = []
    template, screener = region.template, region.screener
    pool = tried = np.zeros(0, CANDIDATE)
    for done, proposals, favored in _rounds(region, progress, midway):
        tick, final = partial(progress, done), favored is not None
        last = final or hasty
        found = region.by_color(region.screen(proposals, ROUGH, tick))
        found = screener.with_variants(_leaders(found, 0.4, len(proposals) // 5), _SLID, screener.slides)
        found = region.screen(found, MIDDLING, tick)
        found = screener.with_variants(
            _leaders(found, 0.55, 6 + len(proposals) // 30), 3, screener.symmetries
        )
        if favored is not None:  # a covered object agrees poorly on coarse grids, so these skip the cuts
            found = joined(found, region.screen(region.screen(favored, ROUGH, tick), MIDDLING, tick))
        pool = region.distinct(pool, region.screen(found, FINE, tick))
        covered = screener.by_best_half(region.pyramid, pool[:_HALVED])[:_COVERED] if final else pool[:0]
        if final and template.area > _FINEST_FROM * math.prod(template.geometry.template_spacing):
            pool = region.screen(pool[:_FINALISTS], FINEST, tick)
        if len(pool) and (count := _worth_fitting(region, pool, last)):
            new = joined(tried, _leaders(pool, _RIVAL, count, 1))
            new = distinct(joined(new, covered), template.geometry.template_shape, SAME_POSE)[len(tried) :]
            tried = joined(tried, new)
            findings += region.examine(new, tick)
        findings = [
            replace(found, **region.standing(pool, tried[at : at + 1])._asdict())
            for at, found in enumerate(findings)
        ]
        if hasty or is_settled(region.verdict, findings, region.source.shape):
            return findings
    if template.variance is None:
        return findings
    itself = [found for found in findings if region.verdict.weigh(found, region.shape).odds_itself > 0]
    return itself + find_learned(region, partial(progress, 0.95))


def _worth_fitting(region: Region, pool: Array, last: bool) -> int:
    """Return how many of the best candidates to fit now. A fit costs as much as a round of screening."""
    agreement, lead = pool["agreement"][0], region.standing(pool, pool[:1]).lead
    if agreement * lead**2 > _PROMISING or lead > _CLEAR_LEAD**2:
        return _MOST_RIVALS
    return (_MOST_RIVALS if agreement > _PROMISING / 2 else 2) if last else 0


def _rounds(
    region: Region, progress: Progress, midway: Callable[[Tick], None] | None
) -> Iterator[tuple[float, Array, Array | None]]:
    """Yield the share of the work done, and ever more proposals. The last come with the best of the parts."""
    more = max(region.room / _ORDINARY_IMAGE, 1) ** 0.7
    (first, second), (wholes, parts, others) = (
        (more * each).astype(int).tolist() for each in (_FIRST, _MOST)
    )
    if len(upright := region.upright(2 * _FIRST[0])):
        yield 0.0, upright, None
    whole = region.propose(GLANCE, wholes, partial(progress, 0.0))
    leading = whole[:first]
    yield 0.1, joined(leading, _unstretched(leading[:_UNSTRETCHED], region.template.geometry)), None
    part = region.propose(PARTS, parts, partial(progress, 0.2))
    yield 0.4, joined(part[:second], whole[first : 2 * first]), None
    if midway is not None:
        midway(partial(progress, 0.4))
    yield 0.6, joined(part[second:], whole[2 * first :]), None
    if region.room < _TILE_ROOM:
        yield 0.65, region.propose(RIM, others, partial(progress, 0.6))[:], None
    even = region.propose(EVEN_PARTS, others, partial(progress, 0.7))
    yield 0.9, even[:], joined(part[: second // 2], even[: second // 2])


def _leaders(candidates: Array, share: float, most: int, least: int = 5) -> Array:
    """Keep the first few candidates, down to a share of the best one's screening score."""
    count = np.count_nonzero(candidates["screening"] >= share * candidates["screening"].max(initial=0))
    return candidates[: max(min(int(count), most), least)]


def _unstretched(proposals: Array, geometry: Geometry) -> Array:
    """Return the nearest proposals with equal scales and no shear, each about the same anchor."""
    plain = proposals.copy()
    linear = proposals["linear"] / geometry.pixel_ratio
    cofactors = linear[:, ::-1, ::-1] * [[1, -1], [-1, 1]]
    determinant = (linear * cofactors).sum((1, 2), keepdims=True) / 2
    turn = linear + np.sign(determinant) * cofactors  # the polar factor, times a constant
    size = np.sqrt(2 * np.abs(determinant) / np.square(turn).sum((1, 2), keepdims=True))
    plain["linear"] = size * turn * geometry.pixel_ratio
    plain["center"] += ((proposals["linear"] - plain["linear"]) @ proposals["anchor"][:, :, None])[..., 0]
    return plain
