"""The search of a scene for every member of a kind: once by the examples, then by what that found."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...model import Array
from ...verdict import IN_VIEW, CrowdFeatures, Questions, among_clutter, among_strangers, best_level, weakest
from .features import polarity
from .lesson import Lesson
from .metric import fitness, resemblance
from .patches import ANGLE, HAND, SIZE, linear_maps, plausibility
from .peaks import find_peaks
from .scene import Scene

_CONFIDENT = (0.75, 0.95)  # of the best peaks' resemblance: over this range a peak joins the model
_MOST_TYPICAL = 300  # peaks in the model
_HOPELESS = 0.38  # of that resemblance: a lower peak is dropped. Less costs time, and finds no more
_ENOUGH = 3  # examples, from which they themselves show how well a member does
_SLID = 12  # of the best peaks, that are moved aside to tell objects from stripes
_DECOYS = 80  # that are climbed. Only the best few count
_CUT_OFF = 0.4  # a peak's resemblance is divided by this power of its share in view. 0.5 would undo the loss
_USUAL_SPREAD, _USUAL_COUNT = np.array([0.15, 0.1]), 3  # of log size and stretch, worth this many members
_PER_HABIT = 0.04  # resemblance for each factor e by which a pose is commoner among the members
_APART, _NEIGHBORS = (
    1.2,
    8,
)  # a clearance beyond which more says nothing, and the peaks that it is sought among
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
    questions
        What the odds of the unmarked ones were weighed by.
    """

    placed: Array
    odds: Array
    fitness: Array
    model: Array
    features: CrowdFeatures
    questions: Questions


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
    peaks, reversed_peaks = find_peaks(
        scene.table, scene.window, scene.metric.filter(lesson.model), views, scene.tick
    )
    scores = _resemblance(scene, peaks, lesson.model)
    peaks, scores = _adjusted(scene, peaks[scores > _HOPELESS * best_level(scores)], lesson.model, 2)

    best = _uncovered(scene, pinned, peaks, scores)
    first = float(scores[best].max(initial=0))
    best = best[scene.in_view(peaks[best]) > IN_VIEW][:_MOST_TYPICAL]
    unrivalled = weakest(lesson.rivalry(peaks[best], scene.patches(scene.examples))) > np.zeros(len(best))
    level = best_level(scores[best[unrivalled]])
    weights = np.interp(scores[best] / level, _CONFIDENT, (0, 1)).astype(np.float32) * unrivalled
    confident, doubtful, weights = peaks[best[weights > 0]], peaks[best[weights == 0]], weights[weights > 0]
    confident = scene.best_of(scene.table, scene.turns(confident), lesson.whole)
    typical = np.tensordot(
        weights[None] / (weights.sum() + 1e-9), scene.window.sample(scene.table, confident), 1
    )
    member, habits = lesson.refitted(scene.metric.whiten(typical)[0]), _Habits.of(confident, weights)
    model = _telling(member, scene.vectors(doubtful))

    peaks, scores = _adjusted(scene, scene.best_of(scene.table, scene.turns(peaks), member), model, 1)
    scores += _PER_HABIT * habits.log_density(peaks)
    (ours, growth), (theirs, _) = (
        lesson.as_peaks(each, model) for each in (lesson.examples, lesson.counterexamples)
    )
    banned = scene.here(lesson.counterexamples)
    kept = _uncovered(scene, np.concatenate([pinned, banned]), peaks, scores)
    decoys = _decoy_level(scene, reversed_peaks, model, habits, peaks[kept], scores[kept])
    whole = scores[kept][scene.in_view(peaks[kept]) > IN_VIEW]
    features = _features(scene, lesson, confident, typical, first, whole, decoys)
    clearance = _clearance(scene, np.concatenate([pinned, peaks[kept]]))[len(pinned) :]
    questions = among_clutter(scores[kept], clearance, decoys, ours, theirs)
    if scene.kind.count < _ENOUGH:
        questions |= among_strangers(lesson.kinship(peaks[kept]), features.ahead)
    questions |= lesson.rivalry(peaks[kept], typical)
    odds = weakest(questions)
    placed = np.concatenate([pinned, banned, peaks[kept]])
    odds = np.concatenate([np.repeat([np.inf, -np.inf], [len(pinned), len(banned)]), odds])
    fit, found = lesson.fitness(placed) * plausibility(placed), np.isfinite(odds)
    # A filter responds most a little off an object's true size. The examples show by how much.
    placed[found, SIZE] = (placed[found, SIZE] - np.median(growth)).clip(*scene.limits[:, SIZE])
    return Crowd(placed, odds, fit, member, features, questions)


def _telling(member: Array, doubtful: Array) -> Array:
    """Take from a member what else the doubtful peaks have in common, since that speaks against a peak."""
    common = doubtful.sum(0) / (len(doubtful) + _USUAL_COUNT)
    return member - common + member * (common @ member) / (member @ member + 1e-18)


def _decoy_level(
    scene: Scene, decoys: Array, model: Array, habits: _Habits, peaks: Array, scores: Array
) -> float:
    """Return what the best decoys reach. One beside a better peak is that peak's doing, and is left out."""
    reverse = (model.reshape(len(scene.window.points), -1) * polarity(len(scene.table.features))).ravel()
    decoys = decoys[np.argsort(-_resemblance(scene, decoys, reverse))[:_DECOYS]]
    decoys, low = _adjusted(scene, scene.best_of(scene.table, scene.turns(decoys), reverse), reverse, 3)
    low += _PER_HABIT * habits.log_density(decoys)
    left = scene.survivors(np.concatenate([peaks, decoys]), np.concatenate([scores, low])) - len(peaks)
    left = left[left >= 0]
    return best_level(low[left[scene.in_view(decoys[left]) > IN_VIEW]])


def _adjusted(scene: Scene, placed: Array, model: Array, rounds: int) -> tuple[Array, Array]:
    """Climb, and return the placements with their resemblance."""
    placed = scene.climb(placed, model, rounds)
    # What the border cuts would shrink into the part that shows, so it is also tried at the usual shape.
    cut = np.flatnonzero(scene.in_view(placed) < 0.999)
    usual = placed[cut]
    usual[:, SIZE:HAND] = np.clip(0, *scene.limits[:, SIZE:])
    usual = scene.climb(usual, model, 3 * rounds, rigid=True)
    better = _resemblance(scene, usual, model) > _resemblance(scene, placed[cut], model)
    placed[cut[better]] = usual[better]
    return placed, _resemblance(scene, placed, model)


def _resemblance(scene: Scene, placed: Array, model: Array) -> Array:
    """Return each placement's resemblance to a model, allowing for its shape and the border."""
    plain = scene.each(lambda part: resemblance(scene.vectors(part), model), placed)
    return plain * plausibility(placed) / np.maximum(scene.in_view(placed), IN_VIEW / 2) ** _CUT_OFF


def _clearance(scene: Scene, placed: Array) -> Array:
    """Return how far each placement is from any earlier one, in its own widths and lengths."""
    from scipy.spatial import cKDTree

    centers, own = placed[:, :2], np.arange(len(placed))[:, None]
    near = np.minimum(cKDTree(centers).query(centers, _NEIGHBORS)[1], own)
    frames = linear_maps(placed) * [2 * scene.window.length, 2 * scene.window.radius]
    apart = np.linalg.norm(np.linalg.solve(frames, (centers[near] - centers[own]).swapaxes(1, 2)), axis=1)
    return np.asarray(apart.min(1, initial=_APART, where=near < own))


def _uncovered(scene: Scene, marked: Array, peaks: Array, scores: Array) -> Array:
    """Return the indices, best first, of the peaks that neither a marked object nor a better peak covers."""
    kept = scene.survivors(
        np.concatenate([marked, peaks]), np.concatenate([np.full(len(marked), np.inf), scores])
    )
    return kept[kept >= len(marked)] - len(marked)


def _features(
    scene: Scene, lesson: Lesson, confident: Array, typical: Array, best: float, peaks: Array, decoys: float
) -> CrowdFeatures:
    """``best`` is from the first search, whose model has taken nothing from the image's peaks."""
    means = np.vstack([lesson.even, scene.metric.whiten(typical)])
    (evenness, alike), (centered, distinct) = fitness(means, lesson.whole[None])[:, 0], lesson.centering()
    return CrowdFeatures(
        cut_from_here=float(lesson.is_from_here),
        examples=math.log(scene.kind.count),
        outline=float(np.mean([each.outline.strength for each in scene.kind.examples])),
        evenness=float(evenness),
        centered=math.log1p(centered),
        distinct=math.log1p(distinct),
        sliding=scene.sliding(*lesson.examples[0]),
        peaks_sliding=scene.sliding(scene.table, confident[:_SLID]),
        structure=math.log1p(scene.structure),
        typical=float(alike),
        best=best,
        lead=best_level(peaks) - decoys,
        ahead=math.log1p(np.count_nonzero(peaks > decoys)),
    )
