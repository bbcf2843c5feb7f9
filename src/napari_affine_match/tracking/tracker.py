"""One object from frame to frame: near its last pose if it is there, and otherwise anywhere.

The template is never updated and each pose is fitted to it afresh, so errors do not pile up.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ..execution import select, with_gains
from ..image import Source, single_threaded_blas
from ..model import Tick
from ..search import REACH, Searcher, refine_near
from ..verdict import Finding, passes

_NEARBY = 1.0  # object sizes. Something that turns up this near the last place needs no other proof
_BLINK = 1  # after more missed frames, its last place is not worth a look of its own
_AS_GOOD = 0.85  # of the best strength. Of poses this good, the nearest is the object
_ALIKE = 0.55  # of the object's strength. Other coins or nuclei have less, unless noise hides the difference
_CLEAR, _BEYOND_DOUBT = 2.0, 5.0  # log odds
_EXPECTED = 3.0  # log odds gained by being "where it should be, and looking as it did"


class Tracker:
    """What is remembered of one object. A copy can go on in another direction.

    A bystander is a look-alike that was in view at the same time as the object, and so is not it.
    """

    def __init__(self) -> None:
        self._last: Finding | None = None
        self._last_source: Source | None = None
        self._before: Finding | None = None  # in the frame before the last, for the velocity
        self._missed = 0  # frames since the last sighting
        # The strength to expect. The first sighting does not set it: the template may be those very pixels.
        self._usual = 0.0
        self._bystanders: list[Finding] = []
        self._crowded = False

    def step(self, source: Source, searcher: Searcher, tick: Tick) -> Finding | None:
        """Return the object in the next frame, or None if it is not there."""
        last = self._last
        with single_threaded_blas():
            found = self._continued(source, searcher, last, tick) if last and self._missed <= _BLINK else None
            if last is None or found is None or found.odds < 0 or not _as_strong(found, last):
                other = self._recovered(source, searcher, tick)
                if other is not None and (found is None or found.odds < 0 or not _as_strong(found, other)):
                    found, self._missed = other, 1  # a jump is no velocity
        if found is None:
            self.skip()
            return None
        self._before, self._usual = None if self._missed else last, 0.0 if last is None else _strength(found)
        self._last, self._last_source, self._missed = found, source, 0
        self._bystanders, self._crowded = [], False
        return found

    def skip(self) -> None:
        """Pass over a frame in which the object was not seen."""
        self._before, self._missed = None, self._missed + 1

    def _continued(self, source: Source, searcher: Searcher, last: Finding, tick: Tick) -> Finding | None:
        """Look where the object should be by now."""
        found = _near(source, searcher, last, self._before, tick)
        if found is None:
            return None
        if found.likeness.score > _AS_GOOD * last.likeness.score and _strength(found) >= _ALIKE * self._usual:
            found = replace(found, odds=max(found.odds, found.odds + _EXPECTED))
        if not passes(searcher.options, found) or (
            self._missed and not self._newcomers(searcher, [found], source.shape, tick)
        ):
            return None
        return replace(found, ambiguous=last.ambiguous)

    def _recovered(self, source: Source, searcher: Searcher, tick: Tick) -> Finding | None:
        """Search the whole image for something that is like the object and is not a bystander."""
        last, selected = (
            self._last,
            select(source, searcher.for_all if self._crowded else searcher, lambda _: tick()),
        )
        seen = [found for found in selected if passes(searcher.options, found)]
        if last is None or not seen:
            return seen[0] if seen else None
        new = self._newcomers(searcher, seen, source.shape, tick)
        new = [found for found in new if _distance(searcher, last, found) < _NEARBY] or new
        best = max(map(_strength, new), default=0.0)
        rivals = [found for found in new if _strength(found) >= _AS_GOOD * best]
        if not new or best < _AS_GOOD * self._usual:
            if not self._crowded and self._could_hide(seen[0], last):
                self._crowded = True
                return self._recovered(source, searcher, tick)
            if len(rivals) != 1:  # several that are equally unlike it are all look-alikes
                return None
        found = min(rivals, key=partial(_distance, searcher, last))
        if found.ambiguous:  # a symmetric object keeps the turn that it had
            moved = replace(last, pose=replace(last.pose, center=found.pose.center))
            again = _near(source, searcher, moved, None, tick)
            if again is not None and _strength(again) >= _AS_GOOD * _strength(found):
                found = replace(again, odds=found.odds, ambiguous=True)
        return replace(found, ambiguous=found.ambiguous or len(rivals) > 1)

    def _could_hide(self, best: Finding, last: Finding) -> bool:
        """Tell whether the best in an image is so good that the object could come second to it."""
        return best.odds >= last.odds - _CLEAR or _strength(best) >= _ALIKE * self._usual

    def _newcomers(
        self, searcher: Searcher, seen: list[Finding], shape: tuple[int, int], tick: Tick
    ) -> list[Finding]:
        """Return those that could be the object, and bring the bystanders' places up to date."""
        waiting, known, new = list(self._bystanders), [], []
        for found in seen:
            earlier = min(waiting, key=partial(_distance, searcher, found), default=None)
            if earlier is not None and _same(searcher, earlier, found):
                waiting.remove(earlier)
                known.append(found)
            elif self._stood_by(searcher, found, tick):
                known.append(found)
            else:
                new.append(found)
        self._bystanders = waiting + known
        return [found for found in new if self._is_worthy(searcher, found, shape)]

    def _is_worthy(self, searcher: Searcher, found: Finding, shape: tuple[int, int]) -> bool:
        """Tell whether a newcomer is more like the object than like its look-alikes."""
        strength, others = _strength(found), max(map(_strength, self._bystanders), default=0.0)
        if searcher.options.min_probability == 0:
            return True
        if strength >= _ALIKE * self._usual:
            if not others or (self._last and _distance(searcher, self._last, found) < _NEARBY):
                return True
            # A barely seen look-alike comes and goes with the noise, so being new proves nothing.
            clear = searcher.verdict.weigh(found, shape).odds > _CLEAR
            return clear and strength >= min(_AS_GOOD * (self._usual or others), others)
        # It may have come back fainter, if its look-alikes have faded too or it is not of a kind to have any.
        if others:
            return others < _ALIKE * strength
        return found.odds > _BEYOND_DOUBT and searcher.verdict.figure.objectness < 0.5

    def _stood_by(self, searcher: Searcher, found: Finding, tick: Tick) -> bool:
        """Tell whether this was already there, beside the object, when that was last seen."""
        if self._last is None or self._last_source is None:
            return False
        earlier = _near(self._last_source, searcher, found, None, tick)
        return (
            earlier is not None
            and _same(searcher, earlier, found)
            and _distance(searcher, self._last, earlier) > REACH / 2
        )


def _strength(found: Finding) -> float:
    """How well the texture agrees, had all been in view. Unlike the evidence, it tells like objects apart."""
    return found.likeness.texture / math.sqrt(max(found.likeness.in_view, 0.25))


def _as_strong(found: Finding, other: Finding) -> bool:
    return _strength(found) >= _ALIKE * _strength(other)


def _same(searcher: Searcher, earlier: Finding, found: Finding) -> bool:
    return _distance(searcher, earlier, found) < REACH and _as_strong(earlier, found)


def _distance(searcher: Searcher, one: Finding, other: Finding) -> float:
    """In sizes of the first."""
    return math.dist(one.pose.center, other.pose.center) / searcher.planes.side_at(one.pose)


def _near(
    source: Source, searcher: Searcher, last: Finding, before: Finding | None, tick: Tick
) -> Finding | None:
    """Fit the best pose near the last one, or near where its movement since ``before`` leads."""
    expected = last.pose
    if before is not None:
        turn = (last.pose.rotation - before.pose.rotation) * (before.pose.mirrored == last.pose.mirrored)
        moved = last.pose.shifted(np.subtract(last.pose.center, before.pose.center))
        expected = replace(moved, rotation=last.pose.rotation + turn)
    compared, signs = with_gains(source, searcher, last.channel_gains), [-1 if last.inverted else 1]
    found = refine_near(*compared, [expected, last.pose], signs, tick)
    return found and replace(found, channel_gains=last.channel_gains)
