"""Reading a picture between its pixels, at the points that a map gives."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from ..image import Box, Piece, parallel_map, single_threaded_blas
from ..model import Array, float_type

Mapping = Callable[[Array], Array]
"""Takes (2, N) points to (2, N) points."""

_BLOCK = 1 << 16  # pixels at a time: small enough for the cache, large enough to hide Python
_LATTICE = 192  # points a side at which a costly map is computed: more is slower, fewer misses short waves
_SPLINE_REACH = 12  # pixels read round a region, so that regions meet without a seam
_SHARP_SHRINK = 2.0  # shrinking by more than this blurs first, since it would alias


class Interpolator:
    """A (rows, cols, channels) array, made ready to be read anywhere.

    Each pixel reaches half a pixel from its center, and one that is not finite is a hole of that size.
    ``order`` is as in `Match.warp`. Unless it is 0, ``blur`` is a Gaussian width along each axis, in pixels.
    """

    def __init__(self, values: Array, order: int, blur: tuple[float, ...] = (0.0, 0.0)) -> None:
        if order not in range(6):
            raise ValueError(f"order is {order!r}, but must be 0 (nearest) to 5; 1 is linear and 3 is cubic.")
        self.order = int(order)
        self.shape = values.shape
        self.dtype = float_type(values.dtype) if order else values.dtype
        self.blank = np.nan if self.dtype.kind == "f" else 0
        planes = np.moveaxis(values, 2, 0)
        self._planes = [self._prepared(plane, blur) if order else (plane, None, 0, 0) for plane in planes]

    def _prepared(self, plane: Array, blur: tuple[float, ...]) -> tuple[Array, Array | None, float, float]:
        from scipy import ndimage

        plane = plane.astype(self.dtype, order="C")
        holes = ~np.isfinite(plane)
        if not plane.size:
            return plane, None, 0, 0
        if holes.all():
            plane[:] = 0
        elif holes.any():
            nearest = ndimage.distance_transform_edt(holes, return_distances=False, return_indices=True)
            plane = plane[tuple(nearest)]
        low, high = plane.min(), plane.max()
        if any(blur):
            plane = ndimage.gaussian_filter(plane, np.minimum(blur, plane.shape))  # wider changes nothing
        if self.order > 1:
            ndimage.spline_filter(plane, self.order, plane, "mirror")
        return plane, holes if holes.any() else None, low, high

    def blank_canvas(self, shape: Sequence[int]) -> Array:
        """Return an empty (rows, cols, channels) array to draw on: NaN, or 0 for whole numbers."""
        from psutil import virtual_memory

        size = math.prod(shape) * self.shape[2] * self.dtype.itemsize
        if size > 2**28 and size > virtual_memory().total:
            raise ValueError(
                f"A picture of {shape[0]} x {shape[1]} pixels takes {size / 1e9:.0f} GB, which is more than "
                "this machine has. Use warp_region, Matches.render or save_aligned."
            )
        return np.full((*shape, self.shape[2]), self.blank, self.dtype)

    def draw(self, canvas: Array, points: Array) -> None:
        """Set the canvas to the values at (2, its pixels) points, wherever the picture has any."""
        from scipy import ndimage

        points = points.reshape(2, *canvas.shape[:2])
        last = np.array(self.shape[:2]) - 1
        inside = np.abs(points[0] - last[0] / 2) <= self.shape[0] / 2
        inside &= np.abs(points[1] - last[1] / 2) <= self.shape[1] / 2
        points = np.array([axis[inside].clip(0, end) for axis, end in zip(points, last, strict=True)])
        nearest = tuple((points + 0.5).astype(np.intp))
        for target, (plane, holes, low, high) in zip(np.moveaxis(canvas, 2, 0), self._planes, strict=True):
            if not self.order:
                target[inside] = plane[nearest]
                continue
            where, wanted = inside, points
            if holes is not None:
                where, solid = inside.copy(), ~holes[nearest]
                where[inside], wanted = solid, points[:, solid]
            values = ndimage.map_coordinates(plane, wanted, order=self.order, mode="mirror", prefilter=False)
            target[where] = values.clip(low, high)


def antialiasing(stretch: Array) -> tuple[float, ...]:
    """Return the blur to give a picture that is read through ``stretch``: its pixels per output pixel."""
    return tuple(round(math.sqrt(max(0.0, row @ row - _SHARP_SHRINK**2)) * 2) / 4 for row in stretch)


def resampled(
    planes: Any, rows: Array, cols: Array, mapping: Mapping, order: int, blur: Any, bent: bool = False
) -> Array | None:
    """Return what (rows, cols, channels) ``planes`` show at ``mapping`` of a grid, or None if it misses them.

    Of a lazy array, only that part is read.
    """
    count, shape = 33 if bent else 2, planes.shape[:2]
    lattice = _on_grid(mapping, *(np.linspace(axis[0], axis[-1], count) for axis in (rows, cols)))
    box = Box(0, 0, *shape)
    if np.isfinite(lattice).all():  # no perspective's horizon is in view
        low, high = lattice.min(1), lattice.max(1)
        margin = _SPLINE_REACH + 4 * max(blur) + bent * np.max(high - low) / count
        if (high < -margin).any() or (low > np.add(shape, margin)).any():
            return None
        box = Box.around(low, high, margin, shape)
    region = np.asarray(Piece(planes, np.s_[box.top : box.bottom, box.left : box.right]).read())
    picture, corner = Interpolator(region, order, blur), np.array([[box.top], [box.left]])
    canvas = picture.blank_canvas((len(rows), len(cols)))
    draw_mapped(canvas, picture, rows, cols, lambda points: mapping(points) - corner, bent)
    return canvas


def draw_mapped(
    canvas: Array, picture: Interpolator, rows: Array, cols: Array, mapping: Mapping, bent: bool
) -> None:
    """Draw on the canvas what the picture shows at ``mapping`` of the grid ``rows`` x ``cols``.

    A ``bent`` mapping is costly but smooth, so on a large grid it is interpolated from a lattice.
    """
    on_grid: Callable[[Array, Array], Array] = partial(_on_grid, mapping)
    height = max(1, _BLOCK // max(1, len(cols)))

    def draw_block(top: int) -> None:
        picture.draw(canvas[top : top + height], on_grid(rows[top : top + height], cols))

    # On a busy machine, BLAS's threads wait for each other many times longer than these products take.
    with single_threaded_blas() if bent or len(rows) > height else nullcontext():
        if bent and len(rows) * len(cols) > _LATTICE**2 and min(len(rows), len(cols)) > 3:
            on_grid = _interpolated(on_grid, rows, cols)
        parallel_map(draw_block, range(0, len(rows), height))


def _on_grid(mapping: Mapping, rows: Array, cols: Array) -> Array:
    points = np.empty((2, len(rows), len(cols)))
    points[0], points[1] = rows[:, None], cols
    return mapping(points.reshape(2, -1))


def _interpolated(on_grid: Any, rows: Array, cols: Array) -> Callable[[Array, Array], Array]:
    from scipy.interpolate import make_interp_spline

    down, across = (np.linspace(axis[0], axis[-1], min(len(axis), _LATTICE)) for axis in (rows, cols))
    lattice = on_grid(down, across).reshape(2, len(down), len(across))
    if not np.isfinite(lattice).all():  # a perspective's horizon is in view
        return on_grid
    spline = make_interp_spline(down, make_interp_spline(across, lattice, axis=2)(cols), axis=1)
    return lambda some_rows, _: spline(some_rows)
