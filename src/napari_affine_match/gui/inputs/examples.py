"""The examples that a template is learned from: matches, drawn shapes, labels, crops or corrections."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Image, Labels

from ...model import Array
from ...results import Match, Matches
from .areas import Area, Drawn, Painted, each_shape, read_area
from .planes import CORNERS, LayerPlane
from .templates import TemplateSource, as_input, masked, template_pixel
from .visible import is_result, shown_under

_MOST_PIXELS = 1 << 27  # in a stack of crops, all of which is read
_SMALLEST = 9  # pixels a side of a crop that can be learned from
_MOST_LABELS = 1000  # learning from more gains nothing, and a whole segmentation is rarely meant


class Examples(NamedTuple):
    """``read`` returns the examples, and may run in a worker. ``pixel`` is their ``template_pixel``."""

    read: Callable[[], list[Any]]
    pixel: dict[str, Any]
    name: str
    aligned: bool = False


def examples_of_matches(plane: LayerPlane, matches: Matches, name: str) -> Examples:
    """Take found objects, each on the template's grid."""

    def read(found: Match) -> Array:
        pixels = as_input(plane, plane.at(found.frame).pixels())
        return masked(found.rectify(pixels, channel_axis=-1), found.template.mask)

    return Examples(lambda: [*map(read, matches)], template_pixel(plane, matches[0]), name, aligned=True)


def examples_of_layers(viewer: Any, layers: Sequence[Any]) -> Examples:
    """Take each of several Image layers, or each plane, shape or label of one layer."""
    layer, name = layers[0], layers[0].name
    if len(layers) > 1:
        sources = [TemplateSource(name, LayerPlane.of(viewer, [each])) for each in layers]
    elif isinstance(layer, Image):
        plane = LayerPlane.of(viewer, layers)
        if plane.frames * plane.shape[0] * plane.shape[1] > _MOST_PIXELS:
            raise ValueError(f"{name!r} is too large for a stack of crops: mark the examples in it instead.")
        sources = [TemplateSource(name, plane.at(frame)) for frame in range(plane.frames)]
    else:
        whole = read_area(viewer, layer)
        areas = [whole] if isinstance(layer, Labels) else each_shape(viewer, layer).values()
        sources = [_source(viewer, area) for area in areas]

    def read() -> list[Any]:
        if not isinstance(paint := sources[0].drawn, Painted):
            return [source.example() for source in sources]
        labels = np.setdiff1d(np.asarray(paint.labels.pixels()), 0).tolist()
        if (count := len(labels)) > _MOST_LABELS:
            raise ValueError(f"{name!r} has {count} labels, over the limit of {_MOST_LABELS}: keep fewer.")
        return [replace(sources[0], drawn=replace(paint, label=label)).example() for label in labels]

    return Examples(read, template_pixel(sources[0].plane), name)


def lesson(image: LayerPlane, frame: int | None, points: Array) -> TemplateSource:
    """Return the object within a polygon of a searched image."""
    plane = image.at(frame)
    drawn = Drawn(image.name, [plane.lift(points)], plane.to_screen, np.zeros(0))
    return TemplateSource(image.name, plane, drawn)


def with_lesson(source: TemplateSource, image: LayerPlane, found: Match) -> TemplateSource:
    """Return a template that knows of a match that the user set, or else deleted.

    Its lesson is an upright box that holds the object as the template holds its own, and takes the place of
    any earlier lesson on that object.
    """

    def is_elsewhere(earlier: Any) -> bool:
        points = earlier.drawn.polygons[0][:, image.axes]
        near = np.abs(points.mean(0) - found.pose.center) < np.ptp(points, axis=0) / 4
        return earlier.plane.frame != found.frame or not near.all()

    size = np.hypot(*(found.geometry.linear(found.pose) * found.geometry.template_shape).T)
    new = lesson(image, found.frame, found.pose.center + (CORNERS - 0.5) * np.maximum(size, _SMALLEST))
    kept = [each for each in source.lessons if is_elsewhere(each[0])]
    return replace(source, lessons=(*kept, (new, found.by_hand)))


def _source(viewer: Any, area: Area) -> TemplateSource:
    images = [layer for layer in viewer.layers if isinstance(layer, Image) and not is_result(layer)]
    if not images:
        raise ValueError(f"There is no image under {area.name!r}: open the one that it marks.")
    plane = LayerPlane.of(viewer, shown_under(viewer, area, images[:1]), point=area.point)
    return TemplateSource(area.name, plane, area)
