"""The structure of a picture under many poses, each on a grid of its own."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, uintp

from ...image import Pyramid
from ...model import Array, kernel
from .edges import DETAIL, describe

_AT_ONCE = 40_000  # grid points in one job, which then takes about a millisecond


class Level(NamedTuple):
    """A ``Plane`` as the kernels take it. ``valid`` is flattened, and empty if every pixel is."""

    pixels: Array
    valid: Array
    origin: Array
    step: Array


def by_level(pyramid: Pyramid, strides: Array, points: int) -> list[tuple[Level, Array]]:
    """Split grids of so many points and these (count, 2, 2) strides into jobs: a level, and their indices."""
    areas = np.abs(strides[:, 0, 0] * strides[:, 1, 1] - strides[:, 0, 1] * strides[:, 1, 0]) / 4
    indices, jobs, most = np.floor(np.log2(areas) + 0.3).clip(0), [], _AT_ONCE // points + 1
    for index in set(indices.tolist()):
        plane, places = pyramid.level(int(index)), np.flatnonzero(indices == index)
        valid = np.zeros(0, float32) if plane.valid is None else plane.valid.ravel()
        level = Level(np.ascontiguousarray(plane.pixels), valid, *np.array([plane.origin, plane.step], float))
        jobs += [(level, places[first : first + most]) for first in range(0, len(places), most)]
    return sorted(jobs, key=lambda job: -len(job[1]))


@kernel
def _warp(level: Level, pose: Array, rows: int, cols: int, out: Array, seen: Array) -> None:
    """Sample a level bilinearly at twice a grid's resolution, and scale ``seen`` by what is data."""
    pixels, valid, zero, one = level.pixels, level.valid, float32(0), float32(1)
    last_row, last_col = float32(pixels.shape[1] - 1.001), float32(pixels.shape[2] - 1.001)
    a, b = float32(pose[0, 0] / level.step[0] / 2), float32(pose[0, 1] / level.step[0] / 2)
    d, e = float32(pose[1, 0] / level.step[1] / 2), float32(pose[1, 1] / level.step[1] / 2)
    c = float32((pose[0, 2] - level.origin[0]) / level.step[0] - a * (rows - 0.5) - b * (cols - 0.5))
    f = float32((pose[1, 2] - level.origin[1]) / level.step[1] - d * (rows - 0.5) - e * (cols - 0.5))
    below, beside, size, width = uintp(pixels.shape[2]), uintp(1), out.shape[1], float32(2 * cols)
    index, parts = np.empty(size, np.uint32), np.empty((3, size), float32)
    downs, acrosses, insides = parts[0], parts[1], parts[2]
    for i in range(size):
        y = np.floor((float32(np.int32(i)) + float32(0.5)) / width)
        x = float32(np.int32(i)) - y * width
        row, col = a * y + b * x + c, d * y + e * x + f
        insides[i] = min(max(min(row, last_row - row, col, last_col - col) + one, zero), one)
        row, col = min(max(row, zero), last_row), min(max(col, zero), last_col)
        downs[i], acrosses[i] = row - np.floor(row), col - np.floor(col)
        index[i] = np.int32(row) * np.int32(below) + np.int32(col)
    for color in range(len(pixels)):
        flat, line = pixels[color].reshape(-1), out[color]
        for i in range(size):
            at = uintp(index[i])
            upper = flat[at] + acrosses[i] * (flat[at + beside] - flat[at])
            lower = flat[at + below] + acrosses[i] * (flat[at + below + beside] - flat[at + below])
            line[i] = upper + downs[i] * (lower - upper)
    for i in range(size if valid.size else 0):
        insides[i] *= valid[uintp(index[i])] * valid[uintp(index[i]) + below + beside]
    for y in range(rows):
        line, top, bottom = seen[y * cols :], insides[4 * y * cols :], insides[(4 * y + 2) * cols :]
        for x in range(cols):
            line[x] *= top[2 * x] * top[2 * x + 1] * bottom[2 * x] * bottom[2 * x + 1]


@kernel
def describe_at(level: Level, pose: Array, cols: int, seen: Array, out: Array) -> None:
    """Fill the features on a grid, given its strides and its middle in the picture as a 2 x 3 ``pose``."""
    picture = np.empty((len(level.pixels), 4 * seen.size), float32)
    _warp(level, pose, seen.size // cols, cols, picture, seen)
    describe(picture, seen, cols, np.bool_(True), out)


def as_poses(strides: Array, middles: Array) -> Array:
    """Return the (count, 2, 3) poses of grids."""
    poses = np.empty((len(strides), 2, 3))
    poses[..., :2], poses[..., 2] = strides, middles
    return poses


def pictures(pyramid: Pyramid, poses: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Return the (poses, colors, rows, cols) at twice the resolution of some grids, and what is seen."""
    jobs = by_level(pyramid, poses, math.prod(shape))
    seen = np.ones((len(poses), math.prod(shape)), float32)
    out = np.empty((len(poses), len(jobs[0][0].pixels), 4 * seen.shape[1]), float32)
    for level, places in jobs:
        for place in places:
            _warp(level, poses[place], *shape, out[place], seen[place])
    return out.reshape(len(poses), -1, 2 * shape[0], 2 * shape[1]), seen


def patches(pyramid: Pyramid, poses: Array, shape: tuple[int, int], count: int = 0) -> tuple[Array, Array]:
    """Return the (poses, features, rows, cols) on some grids, or the first ``count``, and what is seen."""
    jobs = by_level(pyramid, poses, math.prod(shape))
    seen = np.ones((len(poses), math.prod(shape)), float32)
    out = np.empty((len(poses), count or DETAIL.start + len(jobs[0][0].pixels), seen.shape[1]), float32)
    for level, places in jobs:
        for place in places:
            describe_at(level, poses[place], shape[1], seen[place], out[place])
    return out.reshape(len(poses), -1, *shape), seen.reshape(-1, *shape)
