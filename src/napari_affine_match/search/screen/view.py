"""The template on one small grid, laid out for the screening kernel."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...image import Grid, Plane, TemplatePlanes, blur, gradient
from ...model import Array
from ...verdict import PAD, WORK_ROWS, flatten, high_passed
from .kernel import screen_steps

_THIN = 3.4  # a template this many times thinner than its size gets a finer grid
_UNIT_SIDE, _EACH_STAGE = 30, 0.13  # an agreement's weight in the screening score is side / 30 + 0.13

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
    """The template on a small grid, flattened for ``screen_steps``."""

    grid: Grid
    stride: int
    offsets: Array
    support: Array
    template: Array
    design: Array
    generators: Array


def make_view(template: TemplatePlanes, freedom: int, side: int) -> View:
    """Put a one-color template on a grid with about ``side`` squared points under its mask."""
    coarsest = math.sqrt(template.area) / side
    length = max(min(coarsest, template.thickness * _THIN / side), coarsest / 2)
    step = template.step(max(length, 0.8 * min(template.geometry.template_spacing)))
    grid = template.on_grid(step)
    plane, pixels, support, offsets = grid.plane, grid.pixels[0], grid.support, grid.offsets
    if grid.variance is not None:
        support = support / (1 + grid.variance / (np.average(grid.variance, weights=support) + 1e-12))
    unit = offsets.reshape(2, *plane.shape) / (np.array(step) * math.sqrt(pixels.size / 12))[:, None, None]
    kinds = _GENERATORS[:freedom]
    moves = np.tensordot(kinds, np.array([*unit, np.ones(plane.shape)]), 1)
    motion = (moves * gradient(pixels)).sum(1)
    laplacian = 4 * (blur(pixels, 0.25, 0.25) - pixels)
    images = np.array([pixels, laplacian, *motion], np.float32)
    design = high_passed(flatten(images), flatten(support), plane.shape[1] + PAD)
    in_pixels = np.array(step)[:, None] * kinds / [*(np.array(step) * math.sqrt(pixels.size / 12)), 1]
    flat_offsets = flatten(offsets.reshape(2, *plane.shape))
    return View(
        grid, plane.shape[1] + PAD, flat_offsets, flatten(support), flatten(pixels), design, in_pixels
    )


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
    rows, agreements = np.zeros((4 + WORK_ROWS, size), np.float32), np.empty(len(candidates))
    buffers = (*rows[:4], rows[4:], np.empty((count, count + 1)), np.empty((2, 3)))
    valid = _NOTHING if level.valid is None else level.valid[0]
    grid = view.template, view.design, view.generators, view.offsets, view.support, view.stride
    screen_steps(level.pixels[0], valid, maps, anchors, *grid, steps, buffers, agreements)
    candidates["linear"], candidates["center"] = (
        maps[:, :, :2] * step[:, None],
        maps[:, :, 2] * step + level.origin,
    )
    candidates["reach"], candidates["agreement"] = 0, agreements
    candidates["screening"] += agreements * (math.sqrt(view.grid.support.size) / _UNIT_SIDE + _EACH_STAGE)
    return candidates
