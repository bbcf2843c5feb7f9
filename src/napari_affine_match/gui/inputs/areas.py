"""Areas that users draw or paint, as masks on an image's pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels, Shapes
from scipy import ndimage

from ...model import Array
from .lazy import on_demand
from .planes import CORNERS, LayerPlane, data_to_screen, displayed_axes, transform, translation

_ELLIPSE_POINTS = 96  # strays under 0.1 px from an ellipse 300 px across
_LARGEST_MASK = 2048  # pixels a side that are drawn at once; a larger mask is drawn as it is read
_CLOSED = ("rectangle", "ellipse", "polygon")

Patch = tuple[tuple[slice, slice], Any]  # a box of a plane, and a mask on that box


def polygon_of(vertices: Array, kind: str) -> Array:
    """Return the points round a shape. napari keeps an ellipse as the corners of its box."""
    if kind != "ellipse":
        return vertices
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)[:, None]
    first, second = (vertices[1] - vertices[0]) / 2, (vertices[3] - vertices[0]) / 2
    return vertices.mean(0) + np.cos(angles) * first + np.sin(angles) * second


@dataclass(frozen=True, eq=False)
class Drawn:
    """Closed shapes on one plane: their points, their layer's ``data_to_screen``, and the plane's place."""

    name: str
    polygons: Sequence[Array]
    to_screen: Array
    point: Array

    @property
    def key(self) -> Any:
        """What tells this area from others."""
        return np.concatenate(self.polygons).tobytes()

    def on(self, plane: LayerPlane) -> Patch:
        """Return the pixels whose centers lie in any of the shapes."""
        polygons = self._polygons_on(plane)
        box = _box(self.name, np.concatenate(polygons), plane)
        shape = [part.stop - part.start for part in box]
        fill = partial(_fill, [polygon - (box[0].start, box[1].start) for polygon in polygons])
        if math.prod(shape) > _LARGEST_MASK**2:
            return box, on_demand(fill, shape, (_LARGEST_MASK,) * 2, bool)
        return box, fill(slice(0, shape[0]), slice(0, shape[1]))

    def touches(self, plane: LayerPlane) -> bool:
        """Tell whether the middle of the shapes lies on a plane."""
        middle = np.concatenate(self._polygons_on(plane)).mean(0)
        return bool(((middle > -0.5) & (middle < np.array(plane.shape) - 0.5)).all())

    def _polygons_on(self, plane: LayerPlane) -> list[Array]:
        # Rounded, so that an edge drawn through pixel centers keeps them after any transform.
        return [plane.from_screen(self.to_screen, each)[:, plane.axes].round(4) for each in self.polygons]


@dataclass(frozen=True, eq=False)
class Painted:
    """Painted pixels: those of one label if the plane has it, or else those of all."""

    name: str
    labels: LayerPlane
    label: int | None
    point: Array

    @property
    def key(self) -> Any:
        """What tells this area from others."""
        return self.labels.ids, self.label

    def on(self, plane: LayerPlane) -> Patch:
        """Return the pixels that lie under the paint."""
        labels = np.asarray(self.labels.pixels())
        chosen = labels == self.label if self.label and (labels == self.label).any() else labels != 0
        if not chosen.any():
            raise ValueError(f"{self.name!r} has no label on this plane: paint the area first.")
        low, high = np.transpose([np.flatnonzero(chosen.any(axis))[[0, -1]] for axis in (1, 0)])
        corners = transform(self.labels.matrix_to(plane), low - 0.5 + CORNERS * (high - low + 1))
        rows, cols = box = _box(self.name, corners, plane)
        back = plane.matrix_to(self.labels) @ translation((rows.start, cols.start))
        shape = rows.stop - rows.start, cols.stop - cols.start
        return box, ndimage.affine_transform(chosen, back, output_shape=shape, order=0, mode="grid-constant")

    def touches(self, plane: LayerPlane) -> bool:
        """Tell whether a plane lies under most of the Labels layer, as one that was painted on does."""
        corners = transform(self.labels.matrix_to(plane), np.outer([0.25, 0.75], self.labels.shape))
        return bool(((corners > -0.5) & (corners < plane.shape)).all())


Area = Drawn | Painted


def is_area(layer: Any) -> bool:
    """Tell whether a layer can mark an area."""
    return isinstance(layer, Shapes | Labels)


def read_area(viewer: Any, layer: Any, *, selected: bool = False) -> Area:
    """Take what a Shapes or Labels layer marks. With ``selected``, any selection narrows it."""
    if isinstance(layer, Labels):
        label = int(layer.selected_label) if selected else None
        return Painted(layer.name, LayerPlane.of(viewer, [layer]), label, np.array(viewer.dims.point))
    closed = each_shape(viewer, layer)
    chosen = [shape for index, shape in closed.items() if selected and index in layer.selected_data]
    chosen = chosen or list(closed.values())
    if not chosen:
        raise ValueError(f"{layer.name!r} has no rectangle, ellipse or polygon: draw one first.")
    step = np.array([axis.step for axis in viewer.dims.range])

    def on_plane(point: Array) -> list[Drawn]:
        return [shape for shape in chosen if (np.abs(shape.point - point) <= step / 2).all()]

    chosen = on_plane(np.array(viewer.dims.point)) or on_plane(chosen[-1].point)
    return Drawn(layer.name, [shape.polygons[0] for shape in chosen], chosen[0].to_screen, chosen[0].point)


def each_shape(viewer: Any, layer: Any) -> dict[int, Drawn]:
    """Return each closed shape of a layer on its own, by its index."""
    to_screen, shown = data_to_screen(viewer, layer), displayed_axes(viewer, layer)
    across = np.array([axis for axis in range(layer.ndim) if axis not in shown], int)
    shapes = {}
    for index, (vertices, kind) in enumerate(zip(layer.data, layer.shape_type, strict=True)):
        if kind in _CLOSED:
            point = np.array(viewer.dims.point, float)
            point[across - layer.ndim] = transform(to_screen, vertices[0])[across]
            shapes[index] = Drawn(layer.name, [polygon_of(np.array(vertices, float), kind)], to_screen, point)
    return shapes


def example_shapes(viewer: Any, layer: Any) -> list[Drawn]:
    """Return the selected shapes of a layer, or else all. One that was just drawn is not chosen."""
    shapes, selected = each_shape(viewer, layer), set(layer.selected_data)
    just_drawn = selected == {layer.nshapes - 1} and layer.mode not in ("select", "direct")
    return [shape for n, shape in shapes.items() if n in selected and not just_drawn] or [*shapes.values()]


def whole_mask(marked: Any, plane: LayerPlane) -> Any:
    """Return an area as a mask on all of a plane. An array, or None, stays as it is."""
    if not isinstance(marked, Area):
        return marked
    mask, (box, part) = np.zeros(plane.shape, bool), marked.on(plane)
    mask[box] = part
    return mask


def _box(name: str, points: Array, plane: LayerPlane) -> tuple[slice, slice]:
    top, left = np.maximum(np.ceil(points.min(0)), 0).astype(int).tolist()
    bottom, right = np.minimum(np.floor(points.max(0)) + 1, plane.shape).astype(int).tolist()
    if bottom <= top or right <= left:
        raise ValueError(f"{name!r} marks no pixel of {plane.name!r}: draw it on that image.")
    return slice(top, bottom), slice(left, right)


def _fill(polygons: Sequence[Array], rows: slice, cols: slice) -> Array:
    from skimage.measure import grid_points_in_poly

    start, stop = np.array([rows.start, cols.start]), np.array([rows.stop, cols.stop])
    mask = np.zeros(stop - start, bool)
    for polygon in polygons:
        low = np.maximum(np.ceil(polygon.min(0)), start).astype(int)
        high = np.minimum(np.floor(polygon.max(0)) + 1, stop).astype(int)
        if (high > low).all():
            (top, left), (bottom, right) = low - start, high - start
            mask[top:bottom, left:right] |= grid_points_in_poly(tuple(high - low), polygon - low)
    return mask
