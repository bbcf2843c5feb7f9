"""The second stage: refine many candidates on small grids of the template, and keep those that agree."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...fit import Prepared
from ...image import Plane, Pyramid, blur, gradient, parallel_map
from ...model import Array, Tick
from ...verdict import PAD, WORK_ROWS, flatten, high_passed
from .kernel import refine

_JOB = 25_000  # grid points times steps in a job, at least: fewer are not worth another thread
_LARGEST_JOB = 1_000_000  # and at most, so that cancelling is prompt
_THIN = 3.4  # a template this many times thinner than its size gets a finer grid
_IMPURE = 0.85  # a grid point with no more than this under the mask shows mostly the object's surroundings
_UNIT_SIDE, _EACH_STAGE = 30, 0.13  # a merit adds to the total by its grid's side, and a little besides
_RANGE_SLACK = 0.2  # how far past a limit a rough pose may stray, in radians or log scale

# Translations, then a turn, a zoom and two stretches: a model uses as many as it has parameters.
_GENERATORS = np.array(
    [
        [[0, 0, 1], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 1]],
        [[0, -1, 0], [1, 0, 0]],
        [[1, 0, 0], [0, 1, 0]],
        [[1, 0, 0], [0, -1, 0]],
        [[0, 1, 0], [1, 0, 0]],
    ],
    float,
)
_NOTHING = np.empty((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class View:
    """The template on a small grid, flattened for ``refine``."""

    plane: Plane
    stride: int
    offsets: Array
    support: Array
    template: Array
    design: Array
    generators: Array


def make_view(prepared: Prepared, side: int) -> View:
    """Put the template on a grid with about ``side`` squared points under its mask."""
    coarsest = math.sqrt(prepared.area) / side
    length = max(min(coarsest, prepared.thickness * _THIN / side), coarsest / 2)
    length = max(length, 0.8 * min(prepared.geometry.template_spacing))
    step = prepared.step(length)
    plane = prepared.pyramid.at(step)
    pixels = plane.pixels[0] - plane.pixels[0].mean()
    support = (
        np.ones_like(pixels)
        if plane.valid is None
        else np.maximum(plane.valid[0] / plane.valid.max() - _IMPURE, 0) ** 2 / (1 - _IMPURE) ** 2
    )
    if prepared.variance is not None:
        variance = prepared.beside(prepared.variance, step)[0]
        support = support / (1 + variance / (np.average(variance, weights=support) + 1e-12))
    offsets = plane.coordinates() - prepared.geometry.middle[:, None]
    unit = offsets.reshape(2, *plane.shape) / (np.array(step) * math.sqrt(pixels.size / 12))[:, None, None]
    kinds = _GENERATORS[: prepared.options.motion.freedom]
    moves = np.tensordot(kinds, np.array([*unit, np.ones(plane.shape)]), 1)
    motion = (moves * gradient(pixels)).sum(1)
    laplacian = 4 * (blur(pixels, 0.25, 0.25) - pixels)
    images = np.array([pixels, laplacian, *motion], np.float32)
    design = high_passed(flatten(images), flatten(support), plane.shape[1] + PAD)
    in_pixels = np.array(step)[:, None] * kinds / [*(np.array(step) * math.sqrt(pixels.size / 12)), 1]
    flat_offsets = flatten(offsets.reshape(2, *plane.shape))
    return View(
        plane, plane.shape[1] + PAD, flat_offsets, flatten(support), flatten(pixels), design, in_pixels
    )


def screen(
    pyramid: Pyramid, prepared: Prepared, candidates: Array, side: int, steps: int, tick: Tick
) -> Array:
    """Refine candidates on one grid, and return those still in range, with their merits."""
    view, candidates = prepared.part(make_view, side), candidates.copy()
    indices = level_indices(candidates, view.plane)
    cost = view.support.size * (steps + 1)
    jobs = []
    for index in sorted(set(indices.tolist())):
        mine = np.flatnonzero(indices == index)
        most = max(min(_LARGEST_JOB // cost, max(len(candidates) // 4, _JOB // cost)), 1)
        jobs += [(pyramid.level(index), mine[start : start + most]) for start in range(0, len(mine), most)]

    def run(job: tuple[Plane, Array]) -> None:
        tick()
        candidates[job[1]] = refined(job[0], view, candidates[job[1]], steps)

    if cost * len(candidates) > 2 * _JOB:
        parallel_map(run, sorted(jobs, key=lambda job: -len(job[1])))
    else:
        for job in jobs:
            run(job)
    excess = prepared.options.motion.excess(candidates["linear"] / prepared.geometry.pixel_ratio)
    return candidates[(excess.max(0, initial=-1) < _RANGE_SLACK) & (candidates["merit"] > 0)]


def level_indices(candidates: Array, grid: Plane) -> Array:
    """Return, for each candidate, the level whose blur is nearest that of a grid on the template."""
    linear = candidates["linear"]
    area = np.abs(linear[:, 0, 0] * linear[:, 1, 1] - linear[:, 0, 1] * linear[:, 1, 0])
    indices = np.log2(area * math.prod(grid.step))
    return np.where(indices < 1, 0, np.maximum(np.rint(indices), 2)).astype(int)  # level 1 is costly to make


def refined(level: Plane, view: View, candidates: Array, steps: int) -> Array:
    """Refine candidates against one level, in place."""
    size, count, step = view.support.size, len(view.design), np.array(level.step)
    maps, anchors = np.empty((len(candidates), 2, 3), np.float32), np.empty((len(candidates), 4), np.float32)
    maps[:, :, :2], maps[:, :, 2] = (
        candidates["linear"] / step[:, None],
        (candidates["center"] - level.origin) / step,
    )
    anchors[:, :2], anchors[:, 2], anchors[:, 3] = (
        candidates["anchor"],
        candidates["reach"],
        candidates["sign"],
    )
    rows, merits = np.zeros((4 + WORK_ROWS, size), np.float32), np.empty(len(candidates))
    buffers = (*rows[:4], rows[4:], np.empty((count, count + 1)), np.empty((2, 3)))
    valid = _NOTHING if level.valid is None else level.valid[0]
    grid = view.template, view.design, view.generators, view.offsets, view.support, view.stride
    refine(level.pixels[0], valid, maps, anchors, *grid, steps, buffers, merits)
    candidates["linear"], candidates["center"] = (
        maps[:, :, :2] * step[:, None],
        maps[:, :, 2] * step + level.origin,
    )
    candidates["reach"], candidates["merit"] = 0, merits
    candidates["total"] += merits * (math.sqrt(view.plane.pixels.size) / _UNIT_SIDE + _EACH_STAGE)
    return candidates
