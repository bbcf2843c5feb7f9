"""From findings to one match for each object, and whether the user wants the copies or the kind."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..finding import IN_VIEW, Finding
from ..hypotheses import Verdict
from ..overlap import claim
from ..selection import DECISIVE, as_candidates, best_first, is_rival
from ..weights import weighed
from .crowd import Member

# Once a fit shows that the image holds the template, others gain these log odds, if they have
# these shares of its score or of its texture.
_MORE, _AS_GOOD = 8.0, (0.8, 0.35)
_CLOSE = 0.9  # a score that clutter does not reach
_APART = 2.5  # the ratio of two successive misfits. Lower takes the likest of a kind for copies
_SLIGHT = 0.01  # a misfit that resampling alone may leave


def copies_stand_apart(fits: Sequence[Finding]) -> bool:
    """Tell whether some weighed fits are copies, which agree with the template far better than the rest."""
    copies, rest = ([f for f in fits if (f.odds_itself > 0) == itself] for itself in (True, False))
    nearest = min((1 - f.likeness.whole_score for f in rest if f.likeness.in_view >= IN_VIEW), default=1.0)
    misfits = [misfit for found in copies if (misfit := 1 - found.likeness.score) < nearest]
    misfits = np.sort([*misfits, nearest]) + _SLIGHT
    return bool((misfits[1:] > _APART * misfits[:-1]).any())


def could_be_copy(found: Finding) -> bool:
    """Tell whether a weighed fit would pass as the thing itself, in an image that is known to hold it."""
    return found.odds_itself + _MORE > 0


def select_all(verdict: Verdict, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return one finding for each object in an image of this shape, best first.

    What the user struck out takes its place first, then a likely fit, then a member of the kind.
    Those that the border cuts too much come last, marked ``cut_off``.
    """
    members = sorted(
        (found for found in findings if isinstance(found, Member)), key=lambda found: -found.odds
    )
    kept = one_fit_each(verdict, findings, shape)
    if sure := [(f.likeness.score, f.likeness.texture) for f in kept if f.odds > DECISIVE]:
        score, texture = np.median(sure, 0) * _AS_GOOD
        alike = [f.likeness.score > score or f.likeness.texture > texture for f in kept]
        kept = [
            replace(found, odds=found.odds + _MORE * gains) for found, gains in zip(kept, alike, strict=True)
        ]
    else:
        together = (weighed("faint_copies", features) for features in among_others(kept))
        kept = [replace(found, odds=odds) for found, odds in zip(kept, together, strict=True)]
    if members:
        kept = sorted([*kept, *members], key=lambda found: (found.odds > -math.inf, found.odds < 0))
        poses = as_candidates(verdict, kept)
        owners = claim([members[0].body], poses["linear"], poses["center"], verdict.options.max_overlap)
        # Overlap between two fits has been settled, by what each rests on.
        kept = [
            found
            for found, owner in zip(kept, (kept[index] for index in owners), strict=True)
            if found.odds > -math.inf
            and (found is owner or not (isinstance(found, Member) or isinstance(owner, Member)))
        ]
    kept.sort(key=lambda found: -found.odds)
    cut_off = [replace(found, cut_off=True) for found in kept if found.likeness.in_view < IN_VIEW]
    return [found for found in kept if found.likeness.in_view >= IN_VIEW] + cut_off


def one_fit_each(verdict: Verdict, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return the best fit of each object, each weighed as if it were the only one."""
    fits = best_first(verdict, [_weighed(verdict, f, shape) for f in findings if not isinstance(f, Member)])
    return _one_each(
        verdict, sorted(fits, key=lambda found: (found.odds < 0, found.likeness.in_view < IN_VIEW))
    )


def among_others(fits: Sequence[Finding]) -> list[dict[str, float]]:
    """Return what each fit is weighed by where none is sure: faint copies vouch for each other."""
    odds = np.array([max(found.odds, -4 * DECISIVE) for found in fits])
    chances = 1 / (1 + np.exp(-odds))
    others = np.log(chances.sum() - chances + 0.01)
    return [
        {"constant": 1.0, "alone": own, "others": rest, "excess": found.likeness.excess}
        for found, own, rest in zip(fits, odds.tolist(), others.tolist(), strict=True)
    ]


def _weighed(verdict: Verdict, found: Finding, shape: tuple[int, int]) -> Finding:
    """Weigh a fit. Whether it is a look-alike is left to the search for the kind, unless it is very close."""
    found = verdict.weigh(found, shape)
    if found.likeness.whole_score > _CLOSE:
        return found
    return replace(found, odds=min(found.odds, found.odds_itself), look_alike=False)


def _one_each(verdict: Verdict, ranked: list[Finding]) -> list[Finding]:
    """Keep the first fit of each object, and mark it ambiguous if one that it beat was about as good."""
    if not ranked:
        return []
    body, poses = verdict.figure.body, as_candidates(verdict, ranked)
    support = np.array([found.likeness.support for found in ranked])
    cells = (body.offsets / np.c_[list(verdict.template.geometry.template_shape)] + 0.5) * support.shape[1]
    support = support[:, *cells.astype(int).clip(0, support.shape[1] - 1)]
    owners = claim(
        [body], poses["linear"], poses["center"], verdict.options.max_overlap, None, support
    ).tolist()
    doubted = {owner for i, owner in enumerate(owners) if owner != i and is_rival(ranked[owner], ranked[i])}
    return [
        replace(found, ambiguous=found.ambiguous or index in doubted)
        for index, found in enumerate(ranked)
        if owners[index] == index
    ]
