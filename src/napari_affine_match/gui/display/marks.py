"""Points and Shapes layers, put through matches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Points, Shapes

from ...model import Array
from ...results import Match
from .. import inputs
from ..inputs import LayerPlane, Slider, TemplateSource

_SIDE_POINTS = 16  # along each side of a simple shape, so that a deformation can bend it
_OPEN = ("line", "path")
_POINT_LOOKS = ("size", "symbol", "face_color", "border_color")
_SHAPE_LOOKS = ("edge_width", "edge_color", "face_color")


class Marks:
    """A copy of what a Points or Shapes layer holds, which a worker may put through matches.

    Marks that all lie in one plane belong to the template, and go to every match. Marks in several planes
    stay in them, and of matches in several planes each takes only those of its own.
    """

    def __init__(self, viewer: Any, layer: Any, name: str, matches: Sequence[Match]) -> None:
        if not len(layer.data):
            raise ValueError(f"{layer.name!r} is empty: choose a layer with something in it.")
        bent = any(found.pose.deformation is not None for found in matches)
        self._matches, self._to_screen = matches, inputs.data_to_screen(viewer, layer)
        self._name, self._features = name, layer.features.copy()
        self._is_points = isinstance(layer, Points)
        if self._is_points:
            parts = list(np.array(layer.data, float)[:, None])
        else:
            shapes = zip(layer.data, layer.shape_type, strict=True)
            parts = [_points_of(np.array(each, float), kind, bent) for each, kind in shapes]
        looks = _POINT_LOOKS if self._is_points else _SHAPE_LOOKS
        self._looks = {key: np.array(getattr(layer, key)) for key in looks}
        if not self._is_points:
            self._looks["shape_type"] = np.where(np.isin(layer.shape_type, _OPEN), "path", "polygon")
        self._vertices = np.vstack(parts)
        to_world, shown = inputs.data_to_world(layer), inputs.displayed_axes(viewer, layer)
        self._sliders = [
            Slider(axis - layer.ndim, len(set(places)), to_world[axis, axis], to_world[axis, -1], unit)
            for axis, (places, unit) in enumerate(zip(self._vertices.T.round(3), layer.units, strict=True))
            if axis not in shown
        ]
        self._ends = np.cumsum([0, *map(len, parts)])

    def onto_image(self, template: TemplateSource | None, image: LayerPlane) -> Callable[[], Any]:
        """Return what makes a layer with the marks on the objects. A file's have no ``template``."""
        points = self._vertices[:, -2:]
        if template is not None:
            points = template.plane.from_screen(self._to_screen, self._vertices)[:, template.plane.axes]
            points = points - template.origin
        frame_axis, channel_axis = (_from_end(image, each) for each in (image.frame_axis, image.channel_axis))
        many = len({found.frame for found in self._matches}) > 1
        kept = [each for each in self._sliders if each.size > 1 or each.axis == channel_axis]
        follows = many and any(each.axis == frame_axis for each in kept)
        kept = [each for each in kept if not (follows and each.axis == frame_axis)]
        target, axes = image.with_sliders(kept, all_frames=many)
        frames = self._frames(image) if follows else None

        def copies() -> Iterator[tuple[Array, Array]]:
            for found in self._matches:
                data = target.at(found.frame).lift(found.map(points))
                data[:, axes] = self._vertices[:, [each.axis for each in kept]]
                if frames is not None:
                    data[:, target.frame_axis] = frames
                yield data, np.ones(len(data), bool) if frames is None else frames.round() == found.frame

        return self._layer(copies(), {"affine": target.to_world, "units": target.units})

    def kept_on_template(self, image: LayerPlane) -> list[Slider]:
        """Return the axes that ``onto_template`` keeps: all but the one along which the matches lie."""
        frame_axis, many = _from_end(image, image.frame_axis), len({each.frame for each in self._matches}) > 1
        return [each for each in self._sliders if each.axis != frame_axis or (each.size > 1 and not many)]

    def onto_template(self, image: LayerPlane, kept: Sequence[Slider], place: Any) -> Callable[[], Any]:
        """Return what makes a layer with each object's marks on the template's grid, a plane for each."""
        data = image.from_screen(self._to_screen, self._vertices)
        others = self._vertices[:, [each.axis for each in kept]]
        frames = self._frames(image).round() if len(kept) < len(self._sliders) else None

        def copies() -> Iterator[tuple[Array, Array]]:
            for number, found in enumerate(self._matches):
                points = found.unmap(data[:, image.axes])
                within = np.abs(points - found.geometry.middle) <= np.divide(found.geometry.template_shape, 2)
                which = [np.full(len(points), number)] * (len(self._matches) > 1)
                on_plane = frames is None or frames == found.frame
                yield np.column_stack([*which, others, points]), within.all(1) & on_plane

        return self._layer(copies(), place)

    def _frames(self, image: LayerPlane) -> Array:
        """Return where each vertex lies along the image's frames."""
        return image.from_screen(self._to_screen, self._vertices)[:, image.frame_axis]

    def _layer(self, copies: Iterable[tuple[Array, Array]], place: dict[str, Any]) -> Callable[[], Any]:
        """Gather copies of the marks that have a flagged vertex. Single copies keep their order."""
        data, sources = [], []
        for points, flagged in copies:
            for source in np.flatnonzero(np.logical_or.reduceat(flagged, self._ends[:-1])):
                data.append(points[self._ends[source] : self._ends[source + 1]])
                sources.append(source)
        order = np.argsort(sources, kind="stable") if len(set(sources)) == len(sources) else range(len(data))
        data, sources = [data[each] for each in order], [sources[each] for each in order]
        if not data:
            raise ValueError("None of that layer lies on the objects: choose a layer that marks them.")
        looks = {key: values[sources].tolist() for key, values in self._looks.items()}
        features = self._features.iloc[sources].reset_index(drop=True)
        make = partial(Points, np.vstack(data)) if self._is_points else partial(Shapes, data)
        metadata = {"left_out": len(self._ends) - 1 - len(set(sources))}
        return partial(make, name=self._name, features=features, metadata=metadata, **looks, **place)


def _points_of(vertices: Array, kind: str, bent: bool) -> Array:
    points = inputs.polygon_of(vertices, kind)
    if not bent or len(points) > _SIDE_POINTS:
        return points
    ends = points if kind in _OPEN else np.vstack([points, points[:1]])
    inner = np.concatenate(np.linspace(ends[:-1], ends[1:], _SIDE_POINTS, endpoint=False, axis=1))
    return np.vstack([inner, points[-1:]]) if kind in _OPEN else inner


def _from_end(plane: LayerPlane, axis: int | None) -> int | None:
    return None if axis is None else axis - len(plane.index)
