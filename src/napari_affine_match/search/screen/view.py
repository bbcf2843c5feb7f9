"""The template on one small grid, laid out for the screening kernel."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...image import Grid, Plane, TemplatePlanes, blur, gradient
from ...model import MOVES, Array, kernel
from ...verdict import PAD, flatten, high_pass
from .kernel import APPEARANCE, COLS, ROWS, SUPPORT, TEMPLATE, screen_steps

_THIN = 3.4  # a template this many times thinner than its size gets a finer grid
_LARGEST_SIDE = 512  # of a grid, however small a part of it the mask covers
_COLUMN = 12  # the width of a packed grid. Narrower leaves out more, and cuts more neighborhoods
_WORTH_PACKING = 0.6  # of a grid's points, which packing must get down to

_NOTHING = np.empty((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class View:
    """The template on a small grid, flattened for ``screen_steps``.

    Attributes
    ----------
    flat
        The rows that the kernel names: the mask, the offsets and the template.
    points, area
        How many of the grid's points lie under the mask, and the sum of their weights.
    """

    grid: Grid
    stride: int
    flat: Array
    design: Array
    generators: Array
    points: int
    area: float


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
    planes = [
        support,
        *grid.offsets.reshape(2, *grid.shape),
        pixels,
        blur(pixels, 0.25, 0.25),
        *gradient(pixels),
    ]
    packed = np.array(planes, np.float32)
    packed = _packed(packed) if grid.masked else packed
    flat, stride = flatten(packed), packed.shape[2] + PAD
    design, generators = _design(flat, min(freedom, len(MOVES)), *step, points)
    return View(grid, stride, flat, high_pass(design, stride), generators, points, float(support.sum()))


@kernel
def _design(flat: Array, freedom: int, down: float, across: float, points: int) -> tuple[Array, Array]:
    """Return the rows that ``high_pass`` makes a design of, and the displacement of each motion row.

    After the template, ``flat`` has its blurred copy and its slopes. Moves are about the mask's centroid,
    and each shifts a square of its area by about one grid pixel.
    """
    size, step, radius = flat.shape[1], (down, across), math.sqrt(points / 12)
    design, generators = np.zeros((APPEARANCE + freedom + 2, size), np.float32), np.empty((freedom, 2, 3))
    row = col = 0.0
    for i in range(size):
        design[0, i], design[1, i] = flat[TEMPLATE, i], 4 * (flat[TEMPLATE + 1, i] - flat[TEMPLATE, i])
        design[-2, i], under = flat[SUPPORT, i], (flat[SUPPORT, i] > 0) / points
        row, col = row + under * flat[ROWS, i], col + under * flat[COLS, i]
    for j in range(freedom):
        for axis in range(2):
            a, b = MOVES[j, axis, 0] / (down * radius), MOVES[j, axis, 1] / (across * radius)
            c = MOVES[j, axis, 2] - a * row - b * col
            for k, entry in enumerate((a, b, c)):
                generators[j, axis, k] = step[axis] * entry
            for i in range(size):
                move = a * flat[ROWS, i] + b * flat[COLS, i] + c
                design[APPEARANCE + j, i] += move * flat[TEMPLATE + 2 + axis, i]
    return design, generators


def _packed(planes: Array) -> Array:
    """Leave out most of what lies outside a sparse mask, which is the first plane.

    The planes are cut into narrow columns, which are put end to end without their empty rows.
    """
    padded = np.pad(planes, ((0, 0), (1, 1), (0, -planes.shape[2] % _COLUMN)))
    strip = padded.reshape(*padded.shape[:2], -1, _COLUMN).swapaxes(1, 2).reshape(len(planes), -1, _COLUMN)
    used = np.convolve(strip[0].any(1), [1, 1, 1], "same") > 0  # two empty rows keep a window within a piece
    return strip[:, used] if used.sum() * (_COLUMN + PAD) < _WORTH_PACKING * planes[0].size else planes


def halves(view: View) -> Iterator[View]:
    """Yield the view with only half of its mask, towards each side and each corner."""
    places = view.flat[[ROWS, COLS]] / np.array(view.grid.shape)[:, None]
    for direction in (0, 1), (1, 0), (1, 1), (1, -1):
        along = np.dot(direction, places)
        beyond = along > np.median(along[view.flat[SUPPORT] > 0])
        for side in beyond, ~beyond:
            flat = view.flat.copy()
            flat[SUPPORT] *= side
            yield replace(view, flat=flat, area=view.area / 2)


def refined(level: Plane, view: View, candidates: Array, steps: int, density: float = 1.0) -> Array:
    """Refine candidates against one level, in place. The view has ``density`` times its stage's points."""
    valid = _NOTHING if level.valid is None else level.valid[0]
    frame, enough = np.array([level.origin, level.step], float), view.area / density
    grid = view.flat, view.design, view.generators, view.stride
    screen_steps(level.pixels[0], valid, frame, candidates, *grid, enough, steps)
    return candidates
