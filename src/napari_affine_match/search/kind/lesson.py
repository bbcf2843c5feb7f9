"""What the examples and counterexamples teach in one scene, in the terms of its metric."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...image import boxed_outline
from ...model import Array
from ...verdict import Questions, among_rivals
from .metric import fitness, resemblance
from .patches import ANGLE, SIZE, plausibility
from .scene import Scene, Shown

_OWN = 0.4  # one example's share in the refitted model. Less follows the image more, and may drift
_UNEVEN = 0.2  # the trust in what one example has beyond its outline's symmetry, which may be its own
_BOXES = 300  # random boxes that an example's is compared with


class Lesson:
    """A first model of the kind, and the marked objects that other peaks are compared with.

    Attributes
    ----------
    examples, counterexamples
        The first are turned alike. The second lie as they would be taken for members.
    whole, even, model
        The examples' whitened mean, its part with the outline's symmetry, and the blend that is trusted.
    """

    def __init__(self, scene: Scene, views: Array) -> None:
        self._scene, self.examples, kind, window = scene, scene.examples, scene.kind, scene.window
        self.is_from_here = len(scene.here(scene.examples)) > 0
        if kind.examples[0] is not kind.frame and not kind.upright:
            reference = scene.metric.whiten(scene.patches([scene.outlined(kind.frame)]))[0]
            self.examples = [
                Shown(table, scene.best_of(table, scene.turns(placed), reference))
                for table, placed in scene.examples
            ]
        mean, count = scene.patches(self.examples).mean(0, keepdims=True), _UNEVEN * kind.count
        even = window.symmetric(mean)
        # Beyond the outline, what is uneven is a neighbor.
        trust = np.clip(window.depth[:, None] + 0.5, 0, 1) * np.float32(count / (count + 1 - _UNEVEN))
        trusted = even + trust * (mean - even)
        self.whole, self.even, self.model = scene.metric.whiten(np.concatenate([mean, even, trusted]))
        if not self.is_from_here:  # a crop's light was averaged over too little ground to know its level
            self.model = self.model - scene.metric.levels(self.model)
        self.counterexamples = [self._at_best(each, views) for each in scene.counterexamples]
        self._friends = np.concatenate([trusted, *self._every_way(self.examples)])

    def _at_best(self, shown: Shown, views: Array) -> Shown:
        scene, center = self._scene, shown.placed[0, :2]
        trials, limits = views.copy(), scene.limits.copy()
        trials[:, :2], limits[:, :2] = center, center + np.array([[-1], [1]])
        trials = scene.window.climb(shown.table, scene.metric.filter(self.model), trials, limits, 2)
        scores = resemblance(scene.vectors(trials, shown.table), self.model) * plausibility(trials)
        return Shown(shown.table, trials[[scores.argmax()]])

    def _every_way(self, shown: list[Shown]) -> list[Array]:
        return [self._scene.window.sample(table, self._scene.turns(placed)[0]) for table, placed in shown]

    def refitted(self, typical: Array) -> Array:
        """Blend the model with the whitened mean of the confident peaks, at the contrast of the latter."""
        if not typical.any():
            return self.model
        own = self.model * np.linalg.norm(typical) / (np.linalg.norm(self.model) + 1e-9)
        if not self.is_from_here:
            own = own + self._scene.metric.levels(typical)
        share = _OWN ** (self._scene.kind.count**-0.5)
        return share * own + (1 - share) * typical

    def as_peaks(self, shown: list[Shown], model: Array) -> Array:
        """Return (2, N): the score that each marked object has as a peak, and its change in log size."""
        scene, weights, results = self._scene, self._scene.metric.filter(model), []
        for table, start in shown:
            placed = scene.window.climb(table, weights, start, scene.limits, 3)
            score = resemblance(scene.vectors(placed, table), model) * plausibility(placed)
            results.append((score[0], placed[0, SIZE] - start[0, SIZE]))
        return np.reshape(results, (-1, 2)).T

    def _nearest(self, placed: Array, models: Array, describe: Callable[[Array], Array]) -> Array:
        scene = self._scene
        return scene.each(
            lambda part: fitness(describe(scene.window.sample(scene.table, part)), models).max(1), placed
        )

    def kinship(self, placed: Array) -> Array:
        """Return each placement's whitened fitness to the nearest example, or to the model."""
        whiten = self._scene.metric.whiten
        return self._nearest(placed, np.vstack([self.model, whiten(self._friends)]), whiten)

    def fitness(self, placed: Array, patches: Array | None = None) -> Array:
        """Return the fitness of each placement's portrait to the nearest of some, or of the examples'."""
        portraits = self._scene.metric.portraits
        return self._nearest(placed, portraits(self._friends if patches is None else patches), portraits)

    def rivalry(self, placed: Array, typical: Array) -> Questions:
        """Ask whether each placement is like the examples or ``typical``, and not like a counterexample."""
        if not self.counterexamples:
            return {}
        friends, rivals = [self._friends, typical], self._every_way(self.counterexamples)
        return among_rivals(*(self.fitness(placed, np.concatenate(each)) for each in (friends, rivals)))

    def centering(self) -> tuple[float, float]:
        """Return how much the middle of an example's box differs from its rim, in standard deviations.

        The first is in the color where that is most, and the second in all features. An outline can be
        drawn round something in any crop, but a box is centered on it only if the user meant it.
        """
        scene, example, window = self._scene, self._scene.kind.examples[0], self._scene.window
        box = scene.outlined(example, boxed_outline(example.plane, example.spacing, example.plane))
        others = scene.anywhere[:_BOXES].copy()
        others[:, ANGLE:] = box.placed[:, ANGLE:]
        reach = np.hypot(*(window.points / [window.length, window.radius]).T)
        middle, rim = np.clip(0.85 - reach, 0, 0.35), np.clip(reach - 0.85, 0, 0.25)
        filtered = (middle / middle.sum() - rim / rim.sum()) @ scene.patches(
            [box, Shown(scene.table, others)]
        )
        own, *_ = scores = (filtered - filtered[1:].mean(0)) / (filtered.std(0) + 1e-6)
        spread = scores[1:].T @ scores[1:] / len(others) + 0.1 * np.eye(len(own))
        return float(np.abs(own[:-3]).max()), math.sqrt(own @ np.linalg.solve(spread, own) / len(own))
