"""Where each object may have gone: the peaks of its likeness, weighed by motion and against bystanders.

A bystander is something like the object that was in view beside it. It is not the object, so a peak that it
explains better is no candidate. All objects are done at once, as the first axis of every array.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..image import planes_of, spectrum
from ..model import Array, rotation_matrix
from .windows import MIDDLE, PATCH, SIDE, WINDOW

_TURN_STEP = 15.0  # degrees
TURNS = _TURN_STEP * np.arange(-2, 3)
_PEAKS = 6  # in a window
_REACH = WINDOW - PATCH + 1  # places at which a patch lies inside its window, on each axis
_PLACES = np.arange(_REACH) - (_REACH // 2 - 1)
_AROUND = np.arange(-1, 2)[:, None, None]  # an index and its neighbors, along a new first axis
_FLAT = 0.05  # of the object's contrast. A place with less is empty, whatever it correlates with
_TURN_COST = 0.07  # in correlation, for each of the TURNS: a round or walking thing should not spin
_PER_Z = 8.0  # log odds for each unit of Fisher z
_PER_CONTRAST = 2.0  # and against each factor of e in contrast
_APART = 0.45  # object sizes. A nearer peak in the earlier window is the object itself
_TAILS = 3.0  # degrees of freedom of the motion's prior. Fewer allow more jumps
# A look that is renewed slides onto the object's strongest edge, so it is drawn back to where the first
# look's ``profile`` fits. More holds a changing cell better, and lets a neighbor draw it.
_PULL, _PULL_REACH = 0.6, 3.0  # the share of the way, for a look that has changed entirely; and grid points
_RELIEF = 3.0  # a look whose shading holds this many times more than its rings is a relief


class Expected(NamedTuple):
    """Some objects' windows, and what is known before those are searched.

    Attributes
    ----------
    before, now
        (N, 3, WINDOW, WINDOW): where each was last seen, and where it is sought.
    looks, profiles, weights
        (N, 2, PATCH, PATCH) features from ``normalized`` and ``profile``, and (N, PATCH, PATCH) outlines.
    places
        (N, predictions, 2), in grid points from each window's center. Bystanders move by the first.
    spread
        (N,): how far from a prediction an object usually ends.
    least
        (N,): the Fisher z at which a peak is as likely the object as not.
    gain
        (N,): the unit of the new window, in that of the earlier one.
    """

    before: Array
    now: Array
    looks: Array
    profiles: Array
    weights: Array
    places: Array
    spread: Any
    least: Any
    gain: Any


class Peaks(NamedTuple):
    """(N, peaks) candidates: offsets on the grid, turns in degrees, correlations, and log odds."""

    offsets: Array
    turns: Array
    scores: Array
    odds: Array
    in_view: Array


def normalized(patches: Array, weights: Array) -> tuple[Array, Array]:
    """Return (..., 3, PATCH, PATCH) patches as features of zero mean and unit energy, and their contrast."""
    seen = patches[..., 2:, :, :]
    weight = weights[..., None, :, :] * seen
    features, total = patches[..., :2, :, :], weight.sum((-2, -1), keepdims=True) + 1e-9
    mean = (features * weight).sum((-2, -1), keepdims=True) / total
    centered = (features - mean) * seen
    contrast = np.sqrt((np.square(centered) * weights[..., None, :, :]).sum((-3, -2, -1))) + np.float32(1e-9)
    return centered / contrast[..., None, None, None], contrast


def profile(look: Array, weights: Array) -> Array:
    """Return the kernel of what lasts of a look, whatever shape it takes.

    That is its mean on each ring round its center or, for a relief as in DIC, each ring's shading from one
    side to the other.
    """
    points = np.indices((PATCH, PATCH)) - PATCH // 2
    radii = np.hypot(*points)
    rings = np.exp(-np.square(radii - np.arange(0.7 * PATCH)[:, None, None]))

    def part(waves: Array) -> tuple[Array, Array]:
        means = np.tensordot(look * weights * waves, rings, ((2, 3), (1, 2))) / np.tensordot(rings, weights)
        fitted = (waves * np.tensordot(means, rings, 1)).sum(0) / rings.sum(0)
        kept, whole = np.tensordot(np.square([fitted, look]), weights)
        share = kept / (whole + 1e-20)
        return fitted * share[:, None, None], share  # what holds little of its feature is mostly chance

    lasting, even = part(np.ones((1, 1, PATCH, PATCH)))
    shading, odd = part(math.sqrt(2) * points[:, None] / np.maximum(radii, 1))
    if odd[0] > _RELIEF * even[0]:
        lasting[0] = shading[0]
    return np.asarray(normalized(np.array([*lasting, radii >= 0], np.float32), weights)[0] * weights)


def find_peaks(expected: Expected, turns_freely: bool) -> Peaks:
    """Seek each object in its new window."""
    before, now, weights = expected.before, expected.now, expected.weights
    rows = np.arange(len(now))[:, None]
    contrast = normalized(before[MIDDLE], weights)[1]
    turned, floor = _turned(expected.looks, weights), _FLAT * contrast / expected.gain
    maps = _correlations(now, turned, weights, floor)
    costs = np.abs(TURNS / _TURN_STEP).astype(np.float32) * (_TURN_COST if turns_freely else 2)
    charged = maps - costs[:, None, None]
    best = charged.max(1)

    def prior(offsets: Array, places: Array, spread: Array) -> Array:
        squares = np.square(offsets[..., None, :] - places).sum(-1).min(-1)
        return np.asarray(-(_TAILS + 2) / 2 * np.log1p(squares / (_TAILS * spread**2)))

    def worth(n: Array, at: Array) -> Array:
        return _PER_Z * fisher(best[n, *at.T]) + prior(_PLACES[at], expected.places[n], expected.spread[n])

    spread, least = expected.spread[:, None], expected.least[:, None]
    at, real = _maxima(best, worth)
    y, x = at[..., 0], at[..., 1]
    turn, scores = charged[rows, :, y, x].argmax(-1), maps[rows, :, y, x].max(-1)
    down, across = _vertex(best[rows, y + _AROUND, x]), _vertex(best[rows, y, x + _AROUND])
    offsets, inner = _PLACES[at] + np.stack([down, across], -1), np.clip(turn, 1, len(TURNS) - 2)
    turns = TURNS[inner] + _TURN_STEP * _vertex(charged[rows, inner + _AROUND, y, x])
    patches = _patches(now, at)
    theirs, contrasts = normalized(patches, weights[:, None])
    contrasts *= expected.gain[:, None]
    in_view = (patches[:, :, 2] * weights[:, None]).sum((-2, -1))
    odds = _PER_Z * in_view * (fisher(scores) - least) + prior(offsets, expected.places[:, None], spread)
    odds -= _PER_CONTRAST * np.abs(np.log(contrasts / contrast[:, None]))

    earlier = _correlations(before, turned[:, [len(TURNS) // 2]], weights, _FLAT * contrast)[:, 0]
    stood, were = _maxima(earlier, lambda n, at: earlier[n, *at.T])
    were &= np.hypot(*np.moveaxis(_PLACES[stood], -1, 0)) > _APART * SIDE
    others, their_contrasts = normalized(_patches(before, stood), weights[:, None])
    alike = np.einsum("nacij,nbcij->nab", others * weights[:, None, None], theirs)
    moves = offsets[:, None] - _PLACES[stood][:, :, None]
    claims = _PER_Z * (fisher(alike) - least[..., None])
    claims = claims + prior(moves, expected.places[:, None, None, :1], spread[..., None])
    claims -= _PER_CONTRAST * np.abs(np.log(contrasts[:, None] / their_contrasts[..., None]))
    claims = np.where(were[..., None] & real[:, None], claims, 0)
    # A bystander that loses its best peak takes its second, or vanishes.
    second = np.maximum(np.sort(claims)[..., -2:-1], 0)
    odds -= np.maximum(claims - second, 0).max(1)

    centered = _correlations(now, expected.profiles[:, None], weights, floor)
    change = np.sqrt(np.maximum(1 - np.square(scores), 0))[..., None]
    offsets = offsets + _PULL * change * _mean_shift(np.exp(_PER_Z * centered), offsets)
    return Peaks(offsets, turns, scores, np.where(real, odds, -np.inf), in_view)


def fisher(correlation: Array) -> Array:
    """Return Fisher's z, which stays finite: near 1, correlations differ only by how they were sampled."""
    return np.asarray(np.arctanh(0.97 * np.clip(correlation, -1, 1)))


def _mean_shift(density: Array, offsets: Array) -> Array:
    """Return the way from (N, peaks, 2) offsets to the nearby mean of an (N, 1, places, places) density."""
    ways = _PLACES - offsets[..., None]
    near = np.exp(-np.square(ways / _PULL_REACH) / 2)
    down, across = near[:, :, 0, :, None], near[:, :, 1, :, None]
    shares = np.stack([down * (density @ across), across * (density.swapaxes(2, 3) @ down)], 2)[..., 0]
    return np.asarray((shares * ways).sum(-1) / shares.sum(-1))


def _vertex(values: Array) -> Array:
    before, middle, after = values
    return np.asarray(np.clip((after - before) / np.maximum(2 * (2 * middle - before - after), 1e-6), -1, 1))


@cache
def _turning() -> Any:
    """Return the sparse matrix that turns a flattened patch by each of the TURNS, bilinearly."""
    from scipy import sparse

    points = np.indices((PATCH, PATCH)).reshape(2, -1) - PATCH // 2
    sources = np.hstack([rotation_matrix(-turn) @ points + PATCH // 2 for turn in TURNS]).clip(0, PATCH - 1)
    down, across = np.maximum(1 - np.abs(sources[..., None] - np.arange(PATCH)), 0).astype(np.float32)
    return sparse.csr_array((down[:, :, None] * across[:, None]).reshape(len(down), -1))


def _turned(looks: Array, weights: Array) -> Array:
    """Return (N, turns, 2, PATCH, PATCH) kernels: the looks at each of the TURNS, normalized and weighted."""
    turned = (_turning() @ looks.reshape(-1, PATCH**2).T).T.reshape(len(looks), 2, -1, PATCH, PATCH)
    turned = turned.swapaxes(1, 2)
    whole = np.concatenate([turned, np.ones_like(turned[:, :, :1])], 2)
    return np.asarray(normalized(whole, weights[:, None])[0] * weights[:, None, None])


def _correlations(windows: Array, kernels: Array, weights: Array, floor: Array) -> Array:
    """Return the (N, kernels, places, places) normalized correlation, over what is in view."""
    weights, seen = weights[:, None], windows[:, 2:]
    features = (windows[:, :2] - windows[MIDDLE][:, :2].mean((-2, -1), keepdims=True)) * seen
    energy = np.square(features).sum(1, keepdims=True)
    ours = spectrum(np.concatenate([features, energy, seen], 1))
    own = np.square(kernels[:, kernels.shape[1] // 2]).sum(1, keepdims=True) / weights
    flat = kernels.reshape(len(kernels), -1, PATCH, PATCH)
    theirs = spectrum(np.concatenate([weights, own, flat], 1), (WINDOW, WINDOW)).conj()
    turned = theirs[:, 2:].reshape(*kernels.shape[:3], *ours.shape[2:])
    middle = turned[:, kernels.shape[1] // 2]
    parts = [ours * theirs[:, :1], ours[:, 3:] * theirs[:, 1:2], ours[:, 3:] * middle]
    sums = planes_of(np.concatenate([*parts, (turned * ours[:, None, :2]).sum(2)], 1))[..., :_REACH, :_REACH]
    means, own = sums[:, :2] / np.maximum(sums[:, 3:4], 0.05), np.maximum(sums[:, 4], 0.5)
    variance = np.maximum(sums[:, 2] - (means * sums[:, :2]).sum(1), 0)
    variance += np.square(floor, dtype=np.float32)[:, None, None]
    shared = sums[:, 7:] - (means * sums[:, 5:7]).sum(1, keepdims=True)
    return np.asarray(shared / np.sqrt(variance * own + np.float32(1e-30))[:, None])


def _maxima(maps: Array, worth: Callable[[Array, Array], Array]) -> tuple[Array, Array]:
    """Return the (N, peaks, 2) indices of each map's worthiest local maxima, and which of them exist."""
    across = np.maximum(np.maximum(maps[:, :, :-2], maps[:, :, 2:]), maps[:, :, 1:-1])
    around = np.maximum(np.maximum(across[:, :-2], across[:, 2:]), across[:, 1:-1])
    found: Array = np.argwhere((maps[:, 1:-1, 1:-1] >= around) & (around > 0.1)) + np.array([0, 1, 1])
    found = found[np.lexsort((-worth(found[:, 0], found[:, 1:]), found[:, 0]))]
    rank = np.arange(len(found)) - np.searchsorted(found[:, 0], found[:, 0])
    found, rank = found[rank < _PEAKS], rank[rank < _PEAKS]
    at, real = np.ones((len(maps), _PEAKS, 2), int), np.zeros((len(maps), _PEAKS), bool)
    at[found[:, 0], rank], real[found[:, 0], rank] = found[:, 1:], True
    return at, real


def _patches(windows: Array, at: Array) -> Array:
    views = np.lib.stride_tricks.sliding_window_view(windows, (PATCH, PATCH), (2, 3))
    return np.asarray(views[np.arange(len(at))[:, None], :, at[..., 0], at[..., 1]])
