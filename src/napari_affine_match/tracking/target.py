"""One object's template, and the ways that it is fitted and sought in a frame."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..execution import select, with_gains
from ..fit import Chord
from ..image import Source
from ..model import Array, Pose, Tick
from ..results import Match
from ..search import Searcher, judge_at, refine_near
from ..verdict import Finding

Describe = Callable[[Searcher, Sequence[Finding], tuple[int, int]], list[Match]]
"""Turns the findings that pass the options' cuts into matches."""

_CERTAIN = 100.0  # log odds
_PROOF = 0.995  # the probability at which something far from its last place is the object, and no twin
_PROBES = 64  # pixels that are compared before a whole template is
_AS_GOOD = 0.02  # scores this close are equal


class Target:
    """What is sought of one object. ``given`` is its match in the first frame, if that is known.

    ``first`` is its first match, once it has one.
    """

    def __init__(self, describe: Describe, given: Match | None = None) -> None:
        self._describe, self.given = describe, given
        self.first: Match | None = given
        self._variants: dict[bool, tuple[Searcher, Searcher, Array | None]] = {}

    def show(self, source: Source, searcher: Searcher, tick: Tick) -> None:
        """Turn to a frame, given with the template as it is prepared for it."""
        self.source, self.searcher, self._tick = source, searcher, tick

    def settle(self, first: Match) -> None:
        """Keep to the appearance, the channel and the sign of the first match."""
        self.first, self._variants = first, {}

    def as_found(self, itself: bool = False) -> tuple[Source, Searcher]:
        """Return the frame and the template as they were first matched. ``itself`` also asks for proof."""
        if self.first is None:
            return self.source, self.searcher
        if itself not in self._variants or self._variants[itself][0] is not self.searcher:
            options = replace(self.searcher.options, appearance=self.first.appearance)
            if itself and options.min_probability:
                proof = max(options.min_probability, _PROOF)
                options = replace(options, look_alikes=False, min_probability=proof)
            searcher = replace(self.searcher, options=options)
            source, searcher = with_gains(self.source, searcher, self.first.channel_gains)
            self._variants[itself] = self.searcher, searcher, source.mixing
        _, searcher, mixing = self._variants[itself]
        return replace(self.source, mixing=mixing) if self.first.channel_gains else self.source, searcher

    @property
    def _sign(self) -> float:
        return -1.0 if self.first is not None and self.first.inverted else 1.0

    def near(
        self, poses: Sequence[Pose], starts: int = 0, earlier: Source | None = None, itself: bool = False
    ) -> Finding | None:
        """Fit the template near some poses, in this frame or an earlier one, whatever the odds."""
        source, searcher = self.as_found(itself)
        source = source if earlier is None else replace(earlier, mixing=source.mixing)
        return refine_near(source, searcher, poses, [self._sign], self._tick, starts)

    def accepted(self, *findings: Finding | None, itself: bool = False) -> list[Match]:
        """Return the matches of those findings that pass the options' cuts, or are proof of ``itself``."""
        rows = self._describe(self.as_found(itself)[1], [*filter(None, findings)], self.source.shape)
        return [replace(row, channel_gains=self.first.channel_gains) for row in rows] if self.first else rows

    def chord(self, row: Match, earlier: Source) -> Chord | None:
        """Return what repeats a match's fit quickly, if that is a plain affine one."""
        source, searcher = self.as_found()
        bends = row.options.deformation or row.options.model == "perspective"
        if row.appearance != "intensity" or bends or row.modes:
            return None
        fit = searcher.stages.examiner.fit(replace(earlier, mixing=source.mixing), row.pose, self._sign, 0)
        return Chord(fit, row.covariance)

    def where_cut(self) -> Match | None:
        """Return the place whose very pixels the template is, if there is just one."""
        source, searcher, image = self.source, self.searcher, self.source.levels[0]
        plain, axis = Pose(), source.channel_axis
        same_pixels = (searcher.geometry.pixel_ratio.diagonal() == 1).all()
        allowed = same_pixels and searcher.options.motion.nearest(plain) == plain
        if not (allowed and isinstance(image, np.ndarray)):
            return None
        ours = np.atleast_3d(searcher.template.mean)
        theirs = image[..., None] if axis is None else np.moveaxis(image, axis, -1)
        room = np.subtract(theirs.shape[:2], ours.shape[:2]) + 1
        if theirs.shape[2] - source.alpha != ours.shape[2] or room.min() < 1:
            return None
        known = np.argwhere(np.isfinite(ours[..., 0]))
        values = ours[*known.T]
        # The most unusual value rules out the most places.
        rare = np.abs(values[:, 0] - values[:, 0].mean()).argmax()
        same = theirs[known[rare, 0] :, known[rare, 1] :, 0][: room[0], : room[1]] == values[rare, 0]
        places = np.transpose(np.divmod(np.flatnonzero(same), room[1]))
        for index in range(0, len(known), -(-len(known) // _PROBES)):
            if len(places) > 1:
                places = places[theirs[*(places + known[index]).T, 0] == values[index, 0]]
        if len(places) != 1 or (theirs[*(places[0] + known).T, : ours.shape[2]] != values).any():
            return None
        found = judge_at(source, searcher, plain.shifted(places[0] + searcher.geometry.middle), 1.0)
        return next(iter(self.accepted(replace(found, odds=_CERTAIN))), None)

    def search(self, is_free: Callable[[Match], bool], crowded: bool) -> list[Match]:
        """Search the whole frame, and return the best of what could be the object. Several are in doubt.

        Once it has been seen, only the thing itself will do: another of its kind is no proof.
        """
        source, searcher = self.as_found(itself=True)

        def every(searcher: Searcher) -> list[Match]:
            return self.accepted(*select(source, searcher, lambda _: self._tick()), itself=True)

        best = [] if crowded else every(searcher)
        free = list(filter(is_free, best))
        if crowded or len(free) < len(best) or any(row.ambiguous for row in best):
            found = every(searcher.for_all)
            free += [row for row in found if not any(_is_at(row, b, searcher) for b in best) and is_free(row)]
        top = max((row.score for row in free), default=0.0)
        rivals = [row for row in free if row.score > top - _AS_GOOD]
        return [replace(row, ambiguous=len(rivals) > 1) for row in rivals]


def _is_at(row: Match, other: Match, searcher: Searcher) -> bool:
    return math.dist(row.pose.center, other.pose.center) < searcher.planes.side_at(other.pose) / 4
