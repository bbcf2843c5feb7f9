"""Points and Shapes layers, put through matches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Points, Shapes

from ...model import Array
from ...results import Match
from ..inputs import LayerPlane, data_to_screen, polygon_of

_SIDE_POINTS = 16  # along each side of a simple shape, so that a deformation can bend it


class Marks:
    """A copy of what a Points or Shapes layer holds, which a worker may move.

    Attributes
    ----------
    vertices
        Every point, or every vertex of every shape, in the layer's coordinates.
    """

    def __init__(self, viewer: Any, layer: Any, name: str, *, bent: bool) -> None:
        if not len(layer.data):
            raise ValueError(f"{layer.name!r} is empty: choose a layer with something in it.")
        self.to_screen = data_to_screen(viewer, layer)
        self._name, self._features = name, layer.features.copy()
        self._is_points = isinstance(layer, Points)
        if self._is_points:
            parts = list(np.array(layer.data, float)[:, None])
            self._looks = {
                key: np.array(getattr(layer, key)) for key in ("size", "symbol", "face_color", "border_color")
            }
        else:
            kinds = ["path" if kind in ("line", "path") else "polygon" for kind in layer.shape_type]
            parts = [
                polygon_of(np.array(each, float), kind)
                for each, kind in zip(layer.data, layer.shape_type, strict=True)
            ]
            parts = [
                _subdivided(part, kind) if bent else part for part, kind in zip(parts, kinds, strict=True)
            ]
            self._looks = {
                key: np.array(getattr(layer, key)) for key in ("edge_width", "edge_color", "face_color")
            }
            self._looks["shape_type"] = np.array(kinds)
        self.vertices = np.vstack(parts)
        self._ends = np.cumsum([0, *map(len, parts)])

    def onto_image(self, points: Array, image: LayerPlane, matches: Sequence[Match]) -> Callable[[], Any]:
        """Return what makes a layer with the marks on every object, given their template ``points``."""
        everything = np.ones(len(points), bool)
        copies = ((image.at(found.frame).lift(found.map(points)), everything) for found in matches)
        return self._layer(copies, {"affine": image.to_world, "units": image.units})

    def onto_template(
        self, image: LayerPlane, matches: Sequence[Match], place: dict[str, Any]
    ) -> Callable[[], Any]:
        """Return what makes a layer with each object's marks on the template's grid, a plane for each."""

        def copies() -> Iterator[tuple[Array, Array]]:
            for number, found in enumerate(matches):
                plane = image.at(found.frame)
                data = plane.from_screen(self.to_screen, self.vertices)
                points = found.unmap(data[:, plane.axes])
                within = np.abs(points - found.geometry.middle) <= np.divide(found.geometry.template_shape, 2)
                on_plane = np.abs(data - plane.lift(data[:, plane.axes])) <= 0.5
                if len(matches) > 1:
                    points = np.column_stack([np.full(len(points), number), points])
                yield points, within.all(1) & on_plane.all(1)

        return self._layer(copies(), place)

    def _layer(self, copies: Iterable[tuple[Array, Array]], place: dict[str, Any]) -> Callable[[], Any]:
        """Gather copies of the vertices. A mark is kept where any of its vertices is flagged."""
        data, sources = [], []
        for points, flagged in copies:
            for source in np.flatnonzero(np.logical_or.reduceat(flagged, self._ends[:-1])):
                data.append(points[self._ends[source] : self._ends[source + 1]])
                sources.append(source)
        if not data:
            raise ValueError("None of that layer lies on the objects: choose a layer that marks them.")
        looks = {key: values[sources].tolist() for key, values in self._looks.items()}
        features = self._features.iloc[sources].reset_index(drop=True)
        make = partial(Points, np.vstack(data)) if self._is_points else partial(Shapes, data)
        return partial(make, name=self._name, features=features, **looks, **place)


def _subdivided(points: Array, kind: str) -> Array:
    if len(points) > _SIDE_POINTS:
        return points
    ends = np.vstack([points, points[:1]]) if kind == "polygon" else points
    inner = np.linspace(ends[:-1], ends[1:], _SIDE_POINTS, endpoint=False, axis=1).reshape(
        -1, points.shape[1]
    )
    return inner if kind == "polygon" else np.vstack([inner, points[-1:]])
