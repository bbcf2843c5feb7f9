"""From findings to one match for each object, and whether the user wants the copies or the kind."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..finding import IN_VIEW, Finding
from ..hypotheses import Verdict
from ..overlap import claim
from ..selection import DECISIVE, SLIGHT, as_candidates, best_first, is_rival
from ..weights import weighed
from .crowd import Member, Questions

_APART = 2.5  # the ratio of two successive misfits. Lower takes the likest of a kind for copies


def copies_stand_apart(fits: Sequence[Finding]) -> bool:
    """Tell whether some weighed fits are copies, which agree with the template far better than the rest."""
    copies, rest = ([f for f in fits if (f.odds_itself > 0) == itself] for itself in (True, False))
    nearest = min((1 - f.likeness.whole_score for f in rest if f.likeness.in_view >= IN_VIEW), default=1.0)
    misfits = [misfit for found in copies if (misfit := 1 - found.likeness.score) < nearest]
    misfits = np.sort([*misfits, nearest]) + SLIGHT
    return bool((misfits[1:] > _APART * misfits[:-1]).any())


def select_all(verdict: Verdict, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return one finding for each object in an image of this shape, best first.

    What the user struck out takes its place first, then a likely fit, then a member of the kind.
    Those that the border cuts too much come last, marked ``cut_off``.
    """
    members = sorted(
        (found for found in findings if isinstance(found, Member)), key=lambda found: -found.odds
    )
    kept = one_fit_each(verdict, findings, shape)
    kept = [
        replace(found, odds=odds) for found, odds in zip(kept, strongest(among_copies(kept)), strict=True)
    ]
    if members:
        kept = sorted([*kept, *members], key=lambda found: (found.odds > -math.inf, found.odds < 0))
        poses = as_candidates(verdict, kept)
        owners = claim([members[0].body], poses["linear"], poses["center"], verdict.options.max_overlap)
        odds = np.array([found.odds for found in kept])
        is_member = np.array([isinstance(found, Member) for found in kept])
        # A fit is as likely as the member whose place it takes. Overlap between two fits has been settled.
        lends = is_member & np.isfinite(odds) & np.isfinite(odds[owners])
        np.maximum.at(odds, owners[lends], odds[lends])
        stays = (odds > -math.inf) & ((owners == np.arange(len(kept))) | ~(is_member | is_member[owners]))
        kept = [replace(kept[index], odds=float(odds[index])) for index in np.flatnonzero(stays)]
    kept.sort(key=lambda found: -found.odds)
    cut_off = [replace(found, cut_off=True) for found in kept if found.likeness.in_view < IN_VIEW]
    return [found for found in kept if found.likeness.in_view >= IN_VIEW] + cut_off


def one_fit_each(verdict: Verdict, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return the best fit of each object, weighed as a lone copy. Look-alikes are left to the members."""
    fits = [verdict.weigh(found, shape) for found in findings if not isinstance(found, Member)]
    fits = [replace(f, odds=f.odds_itself, look_alike=False) for f in fits if f.odds_itself > -math.inf]
    fits = best_first(verdict, fits)
    return _one_each(verdict, sorted(fits, key=lambda f: (f.odds < 0, f.likeness.in_view < IN_VIEW)))


def among_copies(fits: Sequence[Finding]) -> Questions:
    """Return the hypotheses under which each fit is a copy, given the others, with their features.

    Where none is sure, "faint copies" vouch for each other, unless they are signs, which are all somewhat
    alike. Beside a sure one, others may be "further" copies, or "overlapped" ones that keep their detail.
    """
    names = "excess", "whole_score", "fine_score", "texture", "flat_ink", "swapped", "worst"
    rows = [[found.odds, *(getattr(found.likeness, name) for name in names)] for found in fits]
    odds, excess, score, fine, texture, flat_ink, swapped, worst = np.reshape(rows, (-1, 8)).T
    shared = {"constant": np.ones(len(odds)), "excess": excess}
    if (odds > DECISIVE).any():
        detail = {"fine_score": fine, "texture": np.log1p(texture), "worst": worst, "flat_ink": flat_ink}
        detail["strokes"] = flat_ink * np.sqrt(swapped)
        return {"further": shared | {"alone": odds}, "overlapped": shared | detail}
    chances = (1 + np.tanh(odds / 2)) / 2
    others = (1 - flat_ink) * np.log(chances.sum() - chances + 0.01)
    faint = {"alone": odds, "others": others, "whole_score": np.arctanh(0.99 * score), "flat_ink": flat_ink}
    return {"faint_copies": shared | faint}


def strongest(hypotheses: Questions) -> list[float]:
    """Return each fit's log odds under the hypothesis that suits it best."""
    return list(map(float, np.max([weighed(*each) for each in hypotheses.items()], 0)))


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
