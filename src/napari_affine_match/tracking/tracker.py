"""Some objects from frame to frame, each by the cheapest way that is sure of it.

1. An object that has not changed, and is where its motion leads, repeats its last fit.
2. Any other is sought near there by its recent look. All claims are then settled together. Where the
   original template still fits, it gives the pose, so errors do not pile up.
3. One that is lost is sought in the whole frame, if it can be told from any look-alike.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..fit import UNDETERMINED, Crop
from ..image import Box, single_threaded_blas
from ..model import Array, Options, Pose
from ..results import Match
from ..search import REACH
from .assignment import Claim, assign
from .candidates import Expected, find_peaks
from .target import Target
from .track import IN_FULL_VIEW, Track
from .windows import WINDOW, Frame, Outline

_ROOM = 0.4  # object sizes. Two objects with nearer centers are one, unless they began so
_GAP = 3  # missed frames, after which an object's last place and look prove nothing
_IN_VIEW = 0.4  # with less of it in view, an object has left
_DOUBT = 3.0  # log odds. A rival this close to the chosen candidate makes the frame ambiguous
_FITS, _SAME_PLACE, _SAME_SHAPE = 0.8, 0.15, 0.25  # a look-alike fit is believed above this score, this near
_UNCHANGED = 0.9  # with a lower score, a fit to be repeated could have slid onto something else
_FEW_STARTS = 40  # from which a copy is sought in an earlier frame
_PATIENCE = 4  # failures in a row, after which a fit or a chord is tried only this seldom
_ERROR, _TURN_ERROR = 0.12, 20.0  # in sizes and degrees, of a pose from a look that hardly correlates
_CONTEXT, _TILE, _BATCH = 192, 2048, 16  # pixels read round objects; that share a read; objects done at once
_CROP = 128**2  # pixels of a whole frame that take as long to read as one object does alone
_HELD = 1e6  # log odds of a claim that is settled


class _Candidate(NamedTuple):
    claim: Claim
    turn: float
    score: float
    in_view: float
    predictions: Array


class Tracker:
    """Follows each target through frames, in the order that they are shown."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self._targets = targets
        self._tracks: dict[int, Track] = {}
        self._origins: dict[int, Track] = {}
        self._frames = 0
        self._crops: dict[Any, Crop] | None = None

    def turn_back(self) -> None:
        """Go on from where each object was first seen, as if from the first frame."""
        self._tracks = self._origins

    def skip(self) -> None:
        """Pass over a frame that could not be read."""
        self._frames += 1
        for track in self._tracks.values():
            track.missed += 1

    def step(self) -> dict[int, Match]:
        """Return the match of each object in the frame that the targets have been shown."""
        frame, tracks = Frame(self._targets[0].source), self._tracks
        self._crops = {} if len(tracks) * _CROP > math.prod(frame.source.shape) else None
        with single_threaded_blas():
            rows = {n: row for n, track in tracks.items() if (row := self._repeated(n, track))}
            recent = [n for n in tracks if n not in rows and tracks[n].missed <= _GAP]
            rows |= self._followed(frame, recent, rows)
            for number, row in rows.items():
                tracks[number].advance(row, frame)
            lost = [number for number in range(len(self._targets)) if number not in rows]
            rows |= self._found(frame, lost, rows)
        for number in tracks.keys() - rows.keys():
            tracks[number].missed += 1
        self._frames += 1
        return dict(sorted(rows.items()))

    def _repeated(self, number: int, track: Track) -> Match | None:
        if track.step is None or track.missed or track.row.ambiguous or track.row.score < _UNCHANGED:
            return None
        return self._by_chord(number, track.moved(track.center + track.step, track.spin))

    def _by_chord(self, number: int, start: Pose) -> Match | None:
        track, target = self._tracks[number], self._targets[number]
        if track.chord is None:
            resting = track.declined >= _PATIENCE and self._frames % (2 * _PATIENCE)
            if track.unfitted or track.step is None or resting:
                return None
            track.chord, track.declined = target.chord(track.row, track.frame.source), track.declined + 1
        if not (fitted := track.chord and track.chord.refit(target.as_found()[0], start, self._crops)):
            return None
        track.declined = 0
        return replace(track.row, pose=fitted[0], covariance=fitted[1])

    def _held(self, rows: dict[int, Match]) -> list[Claim]:
        return [self._claim(number, row.pose.center, _HELD) for number, row in rows.items()]

    def _claim(self, number: int, center: Iterable[float], odds: float) -> Claim:
        track, (row, col) = self._tracks.get(number), center
        size = track.size if track else self._targets[number].searcher.planes.side_at(Pose())
        return Claim(number, (row, col), odds, min(_ROOM * size, track.room if track else math.inf), size)

    def _followed(self, frame: Frame, numbers: list[int], held: dict[int, Match]) -> dict[int, Match]:
        """Seek objects near their predictions, by their looks."""

        def tile(number: int) -> list[float]:
            return list(self._tracks[number].center // _TILE)

        groups = [list(group) for _, group in groupby(sorted(numbers, key=tile), tile)]
        candidates = [each for group in groups for each in self._candidates(frame, group)]
        if not candidates:
            return {}
        chosen = assign([each.claim for each in candidates] + self._held(held))
        rows = {}
        for number, own in groupby(candidates, lambda each: each.claim.owner):
            if number in chosen:
                best, track = candidates[chosen[number]], self._tracks[number]
                doubt = any(
                    each.claim.odds > best.claim.odds - _DOUBT
                    and math.dist(each.claim.center, best.claim.center) > _SAME_PLACE * track.size
                    for each in own
                )
                rows[number] = replace(self._measured(number, best), ambiguous=doubt)
                track.learn(np.array(rows[number].pose.center), best.predictions, best.score)
        return rows

    def _candidates(self, frame: Frame, numbers: list[int]) -> list[_Candidate]:
        tracks = [self._tracks[number] for number in numbers]
        margin = _CONTEXT + max(np.abs(track.grid).max() for track in tracks) * WINDOW
        centers = np.array([track.center for track in tracks])
        # Whole blocks, so that the last frame's reading serves again.
        low, high = (centers.min(0) - margin) // _CONTEXT, -((centers.max(0) + margin) // -_CONTEXT)
        box = Box.around(low * _CONTEXT, high * _CONTEXT - 1, 0, frame.source.shape)
        shifts = {each: frame.shift_since(each, box, tracks[0].size) for each in {t.frame for t in tracks}}
        options, found = tracks[0].row.options, []
        least, (first_turn, last_turn) = _least_odds(options), options.motion.rotation_range
        for first in range(0, len(tracks), _BATCH):
            batch = tracks[first : first + _BATCH]
            places = [track.predictions(shifts[track.frame]) for track in batch]
            windows = (track.windows(frame, box, at) for track, at in zip(batch, places, strict=True))
            expected = Expected(*map(np.array, zip(*windows, strict=True)))
            offsets, turns, scores, odds, seen = find_peaks(expected, first_turn < last_turn)
            passing = (odds > least) & (seen > _IN_VIEW) & (scores >= (options.min_score or 0))
            for n, k in np.argwhere(passing).tolist():
                center = places[n][1] + batch[n].grid @ offsets[n, k]
                claim = self._claim(numbers[first + n], center.tolist(), float(odds[n, k]) - least)
                turn, score, in_view = (float(each[n, k]) for each in (turns, scores, seen))
                found.append(_Candidate(claim, turn, score, in_view, places[n]))
        return found

    def _measured(self, number: int, candidate: _Candidate) -> Match:
        """Fit the template at a candidate. If the object has changed too much, the candidate is its pose."""
        track, center = self._tracks[number], np.array(candidate.claim.center)
        start = track.moved(center, -candidate.turn if track.row.pose.mirrored else candidate.turn)
        if row := self._by_chord(number, start) if track.row.score >= _UNCHANGED else None:
            return row
        track.chord = None
        target, tries = self._targets[number], track.unfitted < _PATIENCE or not self._frames % _PATIENCE
        for row in target.accepted(target.near([start, track.moved(center, track.spin)])) if tries else ():
            change = np.abs(np.linalg.solve(start.linear, row.pose.linear) - np.eye(2)).max()
            near = math.dist(row.pose.center, start.center) < _SAME_PLACE * track.size
            if near and (not row.look_alike or (row.score > _FITS and change < _SAME_SHAPE)):
                track.unfitted = 0
                return row
        track.unfitted += 1
        free = track.row.options.motion.basis[:6].any(1)
        unlike = math.sqrt(1 - min(candidate.score, 0.98) ** 2)
        errors = unlike * np.array([_ERROR * track.size, _ERROR * track.size, _TURN_ERROR])
        odds = candidate.claim.odds + _least_odds(track.row.options)
        return replace(
            track.row,
            pose=replace(start, deformation=None),
            covariance=np.diag(free * np.append(errors, [UNDETERMINED] * 3) ** 2),
            probability=(1 + math.tanh(odds / 2)) / 2,
            score=min(max(candidate.score, 0), 1),
            visible_fraction=min(candidate.in_view, 1),
            by_hand=False,
        )

    def _found(self, frame: Frame, numbers: list[int], held: dict[int, Match]) -> dict[int, Match]:
        """Seek objects in the whole frame. One that loses its place to another gets a second look."""
        new = [number for number in numbers if number not in self._tracks]
        rows = {n: row for n in new if (row := self._targets[n].given or self._targets[n].where_cut())}
        for _ in range(2):
            taken = self._held(held | rows) if set(numbers) - rows.keys() else []
            seen = [(n, row) for n in numbers if n not in rows for row in self._search(n, taken)]
            chosen = assign([self._claim(n, row.pose.center, self._worth(n, row)) for n, row in seen])
            rows |= {number: seen[index][1] for number, index in chosen.items()}
            numbers = sorted({number for number, _ in seen})
        centers = np.array([row.pose.center for row in (held | rows).values()])
        for number, row in rows.items():
            if number in self._tracks:
                rows[number] = self._unflipped(number, row)
                self._tracks[number].advance(rows[number], frame, jumped=True)
                self._tracks[number].chord, self._tracks[number].unfitted = None, 0
            else:
                self._begin(number, row, frame, centers)
        return rows

    def _worth(self, number: int, row: Match) -> float:
        """Of equally good places, the one nearest the last is the object."""
        if (track := self._tracks.get(number)) is None:
            return 1 + row.score
        return 1 / (1 + math.dist(track.center, row.pose.center) / track.size)

    def _search(self, number: int, taken: list[Claim]) -> list[Match]:
        """Return the places that no other object holds, and where no copy stood beside this one."""
        track, target = self._tracks.get(number), self._targets[number]
        known = list(track.bystanders) if track else []

        def is_free(row: Match) -> bool:
            center = np.array(row.pose.center)
            if number not in assign([self._claim(number, center, 1), *taken]):
                return False
            if track is None:
                return True
            for index, place in enumerate(known):
                if math.dist(place, center) < REACH * track.size:
                    known[index] = center
                    return False
            earlier = target.near([row.pose], _FEW_STARTS, track.frame.source)
            if earlier is None or earlier.likeness.score < _FITS * row.score:
                return True
            if beside := math.dist(earlier.pose.center, track.center) >= _ROOM * track.size:
                known.append(center)
            return not beside

        if track is None:
            return target.search(is_free, False)
        if track.unmistakable is None:
            pose, source = track.whole or (track.row.pose, track.frame.source)
            track.unmistakable = bool(target.accepted(target.near([pose], 0, source, True), itself=True))
        rows = target.search(is_free, bool(known)) if track.unmistakable else []
        if not (rows or track.unfitted or track.row.look_alike) and track.row.visible_fraction > IN_FULL_VIEW:
            again = target.near([track.row.pose], _FEW_STARTS)  # a blink needs less proof than a jump
            rows = [row for row in target.accepted(again) if not row.look_alike and is_free(row)]
        track.bystanders = tuple(known)
        return rows

    def _unflipped(self, number: int, row: Match) -> Match:
        """A symmetric object keeps the turn that it had."""
        track, target = self._tracks[number], self._targets[number]
        for again in target.accepted(target.near([track.moved(np.array(row.pose.center), 0)])):
            away = math.dist(again.pose.center, row.pose.center)
            if again.score >= row.score - 0.01 and away <= _SAME_PLACE * track.size:
                return replace(again, ambiguous=row.ambiguous)
        return row

    def _begin(self, number: int, row: Match, frame: Frame, centers: Array) -> None:
        target = self._targets[number]
        target.settle(row)
        source, searcher = target.as_found()
        color = np.ones(1, np.float32) if source.mixing is None else source.mixing[0]
        apart = np.sort(np.hypot(*(centers - row.pose.center).T))[1:2].sum() if len(centers) > 1 else math.inf
        outline, size = Outline.of(searcher.planes), searcher.planes.side_at(row.pose)
        track = Track(row, frame, outline, color, size, 0.7 * apart)
        self._tracks[number], self._origins[number] = track, copy(track)
        self._origins[number].missed = self._frames


def _least_odds(options: Options) -> float:
    return math.log(max(options.min_probability, 1e-30) / max(1 - options.min_probability, 1e-30))
