"""The search of a scene for every member of a kind: once by the examples, then by what that found."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...model import Array
from ...verdict import IN_VIEW, CrowdFeatures, Cut, against_strangers, best_level, both_of
from .lesson import Lesson
from .metric import fitness, resemblance
from .patches import ANGLE, HAND, SIZE, plausibility
from .peaks import find_peaks
from .scene import Scene

_CONFIDENT = (0.75, 0.95)  # of the best peaks' resemblance: over this range a peak joins the model
_MOST_TYPICAL = 300  # peaks in the model
_HOPELESS = 0.25  # of that resemblance: a lower peak is not tried again
_CUT_OFF = 0.4  # a peak's resemblance is divided by this power of its share in view. 0.5 would undo the loss
_USUAL_SPREAD, _USUAL_COUNT = np.array([0.15, 0.1]), 3  # of log size and stretch, worth this many members
_ALIGNMENT = 3.0  # von Mises's kappa, on twice the angle, of members that lie one way


class Crowd(NamedTuple):
    """The objects of a scene, best first. Those that the user marked lead, with infinite odds.

    Attributes
    ----------
    odds
        Each one's log odds, given that the image holds the kind at all.
    fitness
        How closely it agrees with the examples themselves, from 0 to 1, by which classes compete.
    model
        The whitened patch of a typical member.
    """

    placed: Array
    odds: Array
    fitness: Array
    model: Array
    features: CrowdFeatures


@dataclass(frozen=True, eq=False)
class _Habits:
    """How members usually lie: their mean direction, on twice the angle, and their size and stretch."""

    direction: complex
    mean: Array
    variance: Array

    @classmethod
    def of(cls, placed: Array, weights: Array) -> _Habits:
        shapes, count = placed[:, SIZE:HAND], weights.sum() + _USUAL_COUNT
        mean = weights @ shapes / count
        variance = (weights @ (shapes - mean) ** 2 + _USUAL_COUNT * _USUAL_SPREAD**2) / count
        return cls(weights @ np.exp(2j * placed[:, ANGLE]) / count, mean, variance)

    def log_density(self, placed: Array) -> Array:
        """A uniform angle mixed with a von Mises, and Student's t of the shape, tempered by half."""
        aligned, turn = abs(self.direction) ** 2, 2 * placed[:, ANGLE] - np.angle(self.direction)
        angle = np.log(1 - aligned + aligned * np.exp(_ALIGNMENT * np.cos(turn)) / np.i0(_ALIGNMENT))
        return angle - 1.5 * np.log1p(((placed[:, SIZE:HAND] - self.mean) ** 2 / self.variance).sum(1) / 4)


def find_crowd(scene: Scene) -> Crowd:
    """Return every peak that could be a member, with its odds against this image's clutter."""
    pinned = scene.here(scene.examples)
    views = scene.views()
    lesson = Lesson(scene, views)
    peaks, decoys = find_peaks(
        scene.table, scene.window, scene.metric.filter(lesson.model), views, scene.tick
    )
    peaks, scores = _adjusted(scene, peaks, lesson.model, 2)
    decoys, low = _adjusted(scene, decoys, -lesson.model, 2)

    best = _uncovered(scene, pinned, peaks, scores)
    best = best[scene.in_view(peaks[best]) > IN_VIEW][:_MOST_TYPICAL]
    best = best[lesson.unrivalled(peaks[best], scene.patches(scene.examples)) > 0]
    level = best_level(scores[best])
    weights = np.interp(scores[best] / level, _CONFIDENT, (0, 1)).astype(np.float32)
    confident, weights = peaks[best[weights > 0]], weights[weights > 0]
    confident = scene.best_of(scene.table, scene.turns(confident), lesson.whole)
    typical = np.tensordot(
        weights[None] / (weights.sum() + 1e-9), scene.window.sample(scene.table, confident), 1
    )
    features = _features(scene, lesson, typical, scores[best], low)
    model, habits = lesson.refitted(scene.metric.whiten(typical)[0]), _Habits.of(confident, weights)

    def again(placed: Array, model: Array) -> tuple[Array, Array]:
        placed, scores = _adjusted(scene, scene.best_of(scene.table, scene.turns(placed), model), model, 1)
        return placed, Cut.with_prior(scores, habits.log_density(placed))

    peaks, scores = again(peaks[scores > _HOPELESS * level], model)
    decoys, low = again(decoys[low > _HOPELESS * level], -model)
    # A decoy beside a member is that member's doing, so they compete for the ground.
    both = np.concatenate([peaks, decoys])
    left = scene.survivors(both, np.concatenate([scores, low]))
    left = left[scene.in_view(both[left]) > IN_VIEW] - len(peaks)
    (ours, growth), (theirs, _) = (
        lesson.as_peaks(each, model) for each in (lesson.examples, lesson.counterexamples)
    )
    cut = Cut.fitted(scores[left[left < 0]], low[left[left >= 0]], ours, theirs)

    banned = scene.here(lesson.counterexamples)
    kept = _uncovered(scene, np.concatenate([pinned, banned]), peaks, scores)
    odds = both_of(cut.odds(scores[kept]), against_strangers(lesson.kinship(peaks[kept])))
    odds = both_of(odds, lesson.unrivalled(peaks[kept], typical))
    placed = np.concatenate([pinned, banned, peaks[kept]])
    odds = np.concatenate([np.repeat([np.inf, -np.inf], [len(pinned), len(banned)]), odds])
    fit, found = lesson.fitness(placed) * plausibility(placed), np.isfinite(odds)
    # A filter responds most a little off an object's true size. The examples show by how much.
    placed[found, SIZE] = (placed[found, SIZE] - np.median(growth)).clip(*scene.limits[:, SIZE])
    return Crowd(placed, odds, fit, model, features)


def _adjusted(scene: Scene, placed: Array, model: Array, rounds: int) -> tuple[Array, Array]:
    """Climb, and return the placements with their resemblance, allowing for their shapes and the border."""
    placed = scene.climb(placed, model, rounds)
    cut = scene.in_view(placed) < 1 - (1 - IN_VIEW) / 2  # these start too far in, where more of them responds
    placed[cut] = scene.climb(placed[cut], model, 2 * rounds)
    plain = scene.each(lambda part: resemblance(scene.vectors(part), model), placed)
    return placed, plain * plausibility(placed) / np.maximum(scene.in_view(placed), IN_VIEW / 2) ** _CUT_OFF


def _uncovered(scene: Scene, marked: Array, peaks: Array, scores: Array) -> Array:
    """Return the indices, best first, of the peaks that neither a marked object nor a better peak covers."""
    kept = scene.survivors(
        np.concatenate([marked, peaks]), np.concatenate([np.full(len(marked), np.inf), scores])
    )
    return kept[kept >= len(marked)] - len(marked)


def _features(scene: Scene, lesson: Lesson, typical: Array, peaks: Array, decoys: Array) -> CrowdFeatures:
    """Measure the first search, whose model has taken nothing from the image's peaks."""
    evenness, alike = fitness(np.vstack([lesson.even, scene.metric.whiten(typical)]), lesson.whole[None])[
        :, 0
    ]
    return CrowdFeatures(
        cut_from_here=float(lesson.is_from_here),
        examples=math.log(scene.kind.count),
        outline=float(np.mean([each.outline.strength for each in scene.kind.examples])),
        evenness=float(evenness),
        sliding=lesson.sliding(),
        typical=float(alike),
        lead=float(peaks.max(initial=0)) - best_level(decoys),
        crowd_lead=best_level(peaks[1:]) - best_level(decoys),
    )
