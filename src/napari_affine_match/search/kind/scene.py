"""One region's features with a kind's examples among them, and the steps that the search takes there."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...image import Outline, Pyramid, parallel_map
from ...model import Array, Tick
from ...verdict import Body, claim
from .examples import Example, Kind
from .features import Table, compressed, lopsidedness, measured, patchiness
from .metric import Metric, fitness
from .origins import Origins
from .patches import ANGLE, HAND, SIZE, STRETCH, linear_maps, placements

_BACKGROUND = 1200  # patches from which the image's covariance is estimated
_BATCH = 256  # patches in a job: few enough to stay in the cache, and to share among the cores
_SAME_UNITS = (1 / 12, 2.0)  # a template's range over the image's. Outside these, their units must differ
_SIZES = 0.24 * np.arange(-2, 3)  # the logs of the sizes that are tried everywhere
_MOST_SIZE, _MOST_STRETCH = math.log(2), math.log(2) / 2  # members differ from the examples by no more
_ROUND, _TURNS = (
    1.3,
    12,
)  # an outline less elongated says little of its object's angle, so this many are tried
_ASIDE = 1.1  # of an outline's half axes: how far an object is moved, to tell it from a stripe
_TIGHT = 0.5  # of max_overlap. Rough outlines that share more than this are seldom on two objects


class Shown(NamedTuple):
    """A placement, and the table that it lies on: the image's, or that of an example from elsewhere."""

    table: Table
    placed: Array


class Scene:
    """A region, ready to be searched for a kind at about one ``scale``.

    Attributes
    ----------
    examples, counterexamples
        Where each is shown. One that was cut from this image is read from it, with its surroundings.
    limits
        The least and the greatest of each parameter of a placement.
    anywhere
        Random placements, which show the background.
    structure
        How surely the region is no plain random texture. It grows with the root of its area.
    """

    def __init__(
        self, pyramid: Pyramid, kind: Kind, origins: Origins, scale: float, sign: float, tick: Tick
    ) -> None:
        self.kind, self.window, self.scale, self.sign, self.tick = kind, kind.window, scale, sign, tick
        self.pyramid, self._origins, motion = pyramid, origins if sign > 0 else {}, kind.options.motion
        down, across = (kind.step * scale / pixel for pixel in kind.planes.geometry.image_spacing)
        plane = measured(self.pyramid, (down, across), kind.colors)
        share = kind.planes.plane.unit / plane.unit
        gains = [origin.gain for origin in self._origins.values()]
        gain = np.median(gains) if gains else 1.0 if _SAME_UNITS[0] < share < _SAME_UNITS[1] else 1 / share
        patchy, plane = patchiness(plane), compressed(plane, kind.contrast * gain, sign)
        weight = np.ones(plane.shape, np.float32) if plane.valid is None else plane.valid[0]
        self._ground = np.tensordot(plane.pixels, weight, 2) / (weight.sum() + 1e-9)
        self.table = Table.of(plane, self._ground)
        self._data = Table.of(replace(plane, pixels=weight[None], valid=None), np.zeros(1, np.float32))

        low, high = np.log(np.divide(kind.planes.scales(motion), scale)).clip(-_MOST_SIZE, _MOST_SIZE)
        stretch = min(math.log(motion.max_stretch) / 2, _MOST_STRETCH)
        turn = math.inf if motion.rotation_range[0] < motion.rotation_range[1] else 0.0
        self.limits = np.array(
            [[-math.inf, -math.inf, -turn, low, -stretch], [math.inf, math.inf, turn, high, stretch]]
        )
        self.examples = [self.outlined(each) for each in kind.examples]
        self.counterexamples = [self.outlined(each) for each in kind.counterexamples]
        self.anywhere = self._anywhere(weight)
        background = self.window.sample(self.table, self.anywhere)
        self.metric = Metric(self.window, background, self.patches(self.examples))
        share = math.pi * self.window.length * self.window.radius / self.table.shape.prod()
        self.structure = max(patchy, lopsidedness(background)) / math.sqrt(share + 1 / _BACKGROUND)

    def outlined(self, example: Example, outline: Outline | None = None) -> Shown:
        """Return the placement of an example's outline, or of another one in its picture."""
        table, outline = self.table, outline or example.outline
        pixel = outline.center / example.spacing
        if example in self._origins:
            pixel = pixel + self._origins[example].first
        else:
            table = Table.of(compressed(self.kind.measures[example], self.kind.contrast), self._ground, True)
        placed = placements(table.to_steps(pixel[None]), outline.angle)
        long, short = np.log([outline.length, outline.radius] / self.kind.extent)
        placed[:, SIZE], placed[:, STRETCH] = (long + short) / 2, (long - short) / 2
        return Shown(table, placed)

    def _anywhere(self, weight: Array) -> Array:
        """Half lie as the examples do, so that stripes along them are discounted most."""
        rng = np.random.default_rng(0)
        spread = np.cumsum(weight, dtype=float)
        where = np.searchsorted(spread, rng.random(_BACKGROUND) * spread[-1])
        angles = rng.uniform(0, math.tau, _BACKGROUND)
        own = rng.choice([each.outline.angle for each in self.kind.examples], _BACKGROUND // 2)
        angles[::2] = own + math.pi * (angles[::2] > math.pi)
        centers = np.column_stack(np.unravel_index(where, weight.shape)) / 2
        return placements(centers, angles)

    def patches(self, shown: list[Shown]) -> Array:
        """Return the (N, points, features) patches of some examples."""
        return np.concatenate([self.window.sample(*each) for each in shown])

    def here(self, shown: list[Shown]) -> Array:
        """Return the placements of the examples that were cut from this image."""
        return np.reshape([each.placed for each in shown if each.table is self.table], (-1, 6))

    def views(self) -> Array:
        """Return the angles, sizes and hands to try everywhere."""
        options, window = self.kind.options, self.window
        count = max(2 * math.pi * (window.length - window.radius), _TURNS)
        low, high = np.radians(options.motion.rotation_range)
        high, freely = min(high, low + math.tau), options.motion.turns_freely
        angles = np.linspace(
            low, high, 4 * math.ceil((high - low) / math.tau * count / 4) + (not freely), not freely
        )
        logs = np.unique(_SIZES.clip(*self.limits[:, SIZE]))
        views = placements(np.zeros((len(angles) * len(logs) * (1 + options.allow_mirror), 2)))
        views[:, [ANGLE, SIZE, HAND]] = np.reshape(
            np.meshgrid(angles, logs, (1, -1)[: 1 + options.allow_mirror]), (3, -1)
        ).T
        views[:, ANGLE] += views[:, HAND] * self.kind.frame.outline.angle
        return views

    def turns(self, placed: Array) -> Array:
        """Return (N, turns, 6): each placement in every way that leaves its outline about the same."""
        options, is_round = self.kind.options, self.window.length < _ROUND * self.window.radius
        count = (_TURNS if is_round else 2) if options.motion.turns_freely else 1
        mirrors = options.allow_mirror and count > 1
        trials = np.repeat(placed[:, None], count * (1 + mirrors), 1)
        trials[..., ANGLE] += np.arange(trials.shape[1]) * math.tau / count
        trials[:, count:, HAND] *= -1
        trials[:, np.arange(trials.shape[1]) % max(count // 2, 1) > 0, STRETCH] = 0
        return trials

    def best_of(self, table: Table, trials: Array, vector: Array) -> Array:
        """Return, of (N, trials, 6) placements, the N that respond most to a whitened vector."""
        weights = self.metric.filter(vector).ravel()
        responses = self.each(
            lambda part: self.window.sample(table, part).reshape(-1, len(weights)) @ weights,
            trials.reshape(-1, 6),
        )
        return trials[np.arange(len(trials)), responses.reshape(trials.shape[:2]).argmax(1)]

    def each(self, function: Callable[[Array], Array], placed: Array) -> Array:
        """Apply a function to placements, a batch at a time."""

        def one(start: int) -> Array:
            self.tick()
            return function(placed[start : start + _BATCH])

        return np.concatenate(parallel_map(one, range(0, max(len(placed), 1), _BATCH)))

    def climb(self, placed: Array, vector: Array, rounds: int, rigid: bool = False) -> Array:
        """Adjust placements to respond more to a whitened vector. ``rigid`` ones keep their shape."""
        weights, limits = self.metric.filter(vector), self.limits.copy()
        limits[:, SIZE:] *= not rigid
        return self.each(lambda part: self.window.climb(self.table, weights, part, limits, rounds), placed)

    def vectors(self, placed: Array, table: Table | None = None) -> Array:
        """Return the whitened patches at placements."""
        return self.metric.whiten(self.window.sample(table or self.table, placed))

    def sliding(self, table: Table, placed: Array) -> float:
        """Return how like itself the mean of some patches is when moved aside, from 0 to 1 for a stripe."""
        angles, moved = np.arange(8) * math.pi / 4, np.repeat(placed[None], 9, 0)
        moves = _ASIDE * np.array([self.window.length * np.cos(angles), self.window.radius * np.sin(angles)])
        moved[1:, :, :2] += np.moveaxis(linear_maps(placed) @ moves, -1, 0)
        sums = self.metric.whiten(np.array([self.window.sample(table, each).sum(0) for each in moved]))
        return float(fitness(sums[1:], sums[:1]).max(initial=0)) ** 2

    def in_view(self, placed: Array) -> Array:
        """Return the share of each outline that lies on the image's valid pixels."""
        inside = self.window.depth > 0
        return self.each(lambda part: self.window.sample(self._data, part)[:, inside, 0].mean(1), placed)

    def survivors(self, placed: Array, scores: Array) -> Array:
        """Return the indices, best first, of the placements that no better one covers."""
        order, most = np.argsort(-scores, kind="stable"), self.kind.options.max_overlap
        most *= max(_TIGHT, most)
        owners = claim(
            [Body.inside(self.window.outline)], linear_maps(placed[order]), placed[order, :2], most
        )
        return order[owners == np.arange(len(order))]
