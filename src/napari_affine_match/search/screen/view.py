"""The template on one small grid, laid out for the screening kernel."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ...image import Grid, Plane, TemplatePlanes, blur, gradient
from ...model import MOVES, Array
from ...verdict import PAD, WORK_ROWS, flatten, high_passed
from .kernel import screen_steps

_THIN = 3.4  # a template this many times thinner than its size gets a finer grid
_LARGEST_SIDE = 512  # of a grid, however small a part of it the mask covers
_COLUMN = 12  # the width of a packed grid. Narrower leaves out more, and cuts more neighborhoods
_WORTH_PACKING = 0.6  # of a grid's points, which packing must get down to
_UNIT_SIDE, _EACH_STAGE = 30, 0.13  # an agreement's weight in the screening score is side / 30 + 0.13

_NOTHING = np.empty((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class View:
    """The template on a small grid, flattened for ``screen_steps``.

    Attributes
    ----------
    points
        How many of the grid's points lie under the mask.
    """

    grid: Grid
    stride: int
    offsets: Array
    support: Array
    template: Array
    design: Array
    generators: Array
    points: int


def make_view(template: TemplatePlanes, freedom: int, side: float) -> View:
    """Put a one-color template on a grid with about ``side`` squared points under its mask."""
    coarsest = math.sqrt(template.area) / side
    length = max(min(coarsest, template.thickness * _THIN / side), coarsest / 2)
    finest = max(
        0.8 * min(template.geometry.template_spacing), math.sqrt(math.prod(template.size)) / _LARGEST_SIDE
    )
    step = template.step(max(length, finest))
    grid = template.on_grid(step)
    pixels, support, points = grid.pixels[0], grid.support, int(np.count_nonzero(grid.support))
    if grid.variance is not None:
        support = support / (1 + grid.variance / (np.average(grid.variance, weights=support) + 1e-12))
    laplacian = 4 * (blur(pixels, 0.25, 0.25) - pixels)
    planes = _packed(
        np.array(
            [support, pixels, laplacian, *gradient(pixels), *grid.offsets.reshape(2, *grid.shape)], np.float32
        )
    )
    flat, stride = flatten(planes), planes.shape[2] + PAD
    support, slopes, offsets = flat[0], flat[3:5], flat[5:]

    # Moves are about the mask's centroid, and each shifts a square of its area by about one grid pixel.
    centroid, radius = np.average(offsets, 1, support > 0), np.array(step) * math.sqrt(points / 12)
    to_unit = np.vstack([np.column_stack([np.diag(1 / radius), -centroid / radius]), [0, 0, 1]])
    generators = MOVES[:freedom] @ to_unit
    motion = ((generators[..., :2] @ offsets + generators[..., 2:]) * slopes).sum(1)
    design = high_passed(np.array([*flat[1:3], *motion], np.float32), support, stride)
    return View(grid, stride, offsets, support, flat[1], design, np.array(step)[:, None] * generators, points)


def _packed(planes: Array) -> Array:
    """Leave out most of what lies outside a sparse mask, which is the first plane.

    The planes are cut into narrow columns, which are put end to end without their empty rows.
    """
    if planes[0].all():
        return planes
    padded = np.pad(planes, ((0, 0), (1, 1), (0, -planes.shape[2] % _COLUMN)))
    strip = padded.reshape(*padded.shape[:2], -1, _COLUMN).swapaxes(1, 2).reshape(len(planes), -1, _COLUMN)
    used = np.convolve(strip[0].any(1), [1, 1, 1], "same") > 0  # two empty rows keep a window within a piece
    return strip[:, used] if used.sum() * (_COLUMN + PAD) < _WORTH_PACKING * planes[0].size else planes


def refined(level: Plane, view: View, candidates: Array, steps: int, density: float = 1.0) -> Array:
    """Refine candidates against one level, in place. The view has ``density`` times its stage's points."""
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
    screen_steps(
        level.pixels[0],
        valid,
        maps,
        anchors,
        *grid,
        float(view.support.sum()) / density,
        steps,
        buffers,
        agreements,
    )
    candidates["linear"], candidates["center"] = (
        maps[:, :, :2] * step[:, None],
        maps[:, :, 2] * step + level.origin,
    )
    candidates["reach"], candidates["agreement"] = 0, agreements
    candidates["screening"] += agreements * (math.sqrt(view.points / density) / _UNIT_SIDE + _EACH_STAGE)
    return candidates
