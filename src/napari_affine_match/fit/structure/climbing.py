"""Inverse-compositional Gauss-Newton steps up the evidence of one band, for many candidates."""

from __future__ import annotations

import math

import numpy as np
from numpy import float32

from ...image import Pyramid, parallel_map
from ...model import Array, Geometry, Motion, Tick, kernel
from ..gram import eliminate
from .band import Band, agreement
from .edges import ENERGY
from .sampling import Level, by_level, describe_at
from .stretch import stretch_of, stretch_penalty

_WORTH_A_STEP = 1.0  # a smaller gain in evidence is the last
_PACE = 1.8  # lengthens steps until one overshoots: what two pictures share is smoother than either
_LONGEST_STEP = 2.0  # grid points, beyond which the linearization means nothing


@kernel
def _advance(move: Array, rows: int, cols: int, pose: Array) -> float:
    """Move a pose by as much of some ``MOVES`` as is short enough, and return that share."""
    a, b, c, d = move[3] + move[4], move[5] - move[2], move[5] + move[2], move[3] - move[4]
    turned = ((a * a + c * c) * rows**2 + (b * b + d * d) * cols**2) / 12
    share = _LONGEST_STEP / max(math.sqrt(turned + move[0] ** 2 + move[1] ** 2), _LONGEST_STEP)
    a, b, c, d = 1 + share * a, share * b, share * c, 1 + share * d
    for axis in range(2):
        down, across = pose[axis, 0] / (a * d - b * c), pose[axis, 1] / (a * d - b * c)
        pose[axis, 0], pose[axis, 1] = down * d - across * c, across * a - down * b
        pose[axis, 2] -= share * (pose[axis, 0] * move[0] + pose[axis, 1] * move[1])
    return share


@kernel
def _climb(
    level: Level, band: Band, aspect: float, free: Array, steps: int, places: Array, poses: Array, out: Array
) -> None:
    """Step the poses at some ``places``. ``out`` gets each one's evidence, and its prior's log density."""
    theirs = np.empty((ENERGY + 1 + len(level.pixels), band.support.size), float32)
    normal, rows, cols = np.empty((6, 7)), band.shape[0], band.shape[1]
    pull = np.empty(6)
    for place in places:
        pose, pace, move = poses[place], _PACE, np.zeros(6)
        for _ in range(max(steps, 1)):
            describe_at(level, pose, cols, band.support.copy(), theirs)
            evidence = agreement(band, theirs, normal)
            a, b, c, d = aspect * pose[0, 0], aspect * pose[0, 1], pose[1, 0], pose[1, 1]
            along, slant = stretch_of(a, b, c, d)
            cost, precision = stretch_penalty(along, slant)
            normal[4, 6] += precision * along
            normal[5, 6] += precision * slant
            normal[4, 4] += precision
            normal[5, 5] += precision
            gain = back = 0.0
            for k in range(6):
                pull[k], back = normal[k, 6], back - move[k] * normal[k, 6]
                normal[k, k] += 1e-3 if free[k] else 1e12
            eliminate(normal)
            pace = max(pace / 2, 1 / _PACE) if back > 0 else pace
            for k in range(6 if steps else 0):
                move[k] = pace * normal[k, 6]
                gain += move[k] * pull[k] / 2
            gain *= _advance(move, rows, cols, pose)
            out[place, 0], out[place, 1] = evidence + gain, math.log(abs(a * d - b * c)) - cost
            if gain < _WORTH_A_STEP:
                break


def climb(
    image: Pyramid, band: Band, candidates: Array, steps: int, geometry: Geometry, motion: Motion, tick: Tick
) -> Array:
    """Return candidates after at most so many steps, with the evidence and the log posterior there."""
    (low, high), (small, large) = motion.rotation_range, motion.scale_range
    free = np.array([True, True, high > low, large > small, *[motion.max_stretch > 1] * 2])
    aspect = geometry.image_spacing[0] / geometry.image_spacing[1]
    poses, out, found = band.poses(candidates), np.zeros((len(candidates), 2)), candidates.copy()

    def work(job: tuple[Level, Array]) -> None:
        tick()
        _climb(job[0], band, aspect, free, steps, job[1], poses, out)

    parallel_map(work, by_level(image, poses, band.support.size * max(steps, 1)))
    found["linear"], found["center"] = poses[..., :2] / band.step, poses[..., 2]
    unit = math.log(aspect * np.prod(band.step * geometry.pixel_ratio.diagonal()))
    found["agreement"], found["screening"] = out[:, 0], out[:, 0] + out[:, 1] - unit
    return found
