"""The examples that a template is learned from: matches, drawn shapes, labels or crops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from napari.layers import Image

from ...model import Array
from ...results import Match, Matches
from .areas import Area, Drawn, Painted, each_shape, read_area
from .planes import LayerPlane
from .templates import TemplateSource, as_input, is_result, masked, shown_under, template_pixel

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

    def read() -> list[Any]:
        planes = (plane.at(found.frame) for found in matches)
        return [
            masked(found.rectify(as_input(each, each.pixels()), channel_axis=-1), found.template.mask)
            for found, each in zip(matches, planes, strict=True)
        ]

    return Examples(read, template_pixel(plane, matches[0]), name, aligned=True)


def examples_of_layer(viewer: Any, layer: Any) -> Examples:
    """Take each shape of a Shapes layer, each label of a Labels layer, or each plane of a stack."""
    if isinstance(layer, Image):
        plane = LayerPlane.of(viewer, [layer])
        if plane.frames * plane.shape[0] * plane.shape[1] > _MOST_PIXELS:
            raise ValueError(
                f"{layer.name!r} is too large for a stack of crops: mark the examples in it instead."
            )
        sources = [TemplateSource(layer.name, plane.at(frame)) for frame in range(plane.frames)]
        return Examples(partial(_read, sources), template_pixel(plane), layer.name)
    whole = read_area(viewer, layer)
    if not isinstance(whole, Painted):
        sources = [_source(viewer, shape) for shape in each_shape(viewer, layer).values()]
        return Examples(partial(_read, sources), template_pixel(sources[0].plane), layer.name)
    plane = _source(viewer, whole).plane

    def read() -> list[Any]:
        labels = np.setdiff1d(np.asarray(whole.labels.pixels()), 0).tolist()
        if len(labels) > _MOST_LABELS:
            raise ValueError(
                f"{layer.name!r} has {len(labels)} labels, over the limit of {_MOST_LABELS}: keep fewer."
            )
        areas = [Painted(whole.name, whole.labels, label, whole.point) for label in labels]
        return _read([TemplateSource(whole.name, plane, area) for area in areas])

    return Examples(read, template_pixel(plane), layer.name)


def examples_of_selection(viewer: Any) -> Examples:
    """Take each selected Image layer as one example."""
    layers = [
        layer for layer in viewer.layers if layer in viewer.layers.selection and isinstance(layer, Image)
    ]
    if len(layers) < 2:
        raise ValueError("Select two or more Image layers in the layer list, each a crop of one example.")
    sources = [TemplateSource(layer.name, LayerPlane.of(viewer, [layer])) for layer in layers]
    return Examples(partial(_read, sources), template_pixel(sources[0].plane), layers[0].name)


def lesson(image: LayerPlane, frame: int | None, points: Array) -> TemplateSource:
    """Return the object within a polygon of a searched image."""
    plane = image.at(frame)
    return TemplateSource(
        image.name, plane, Drawn(image.name, [plane.lift(points)], plane.to_screen, np.zeros(0))
    )


def box_round(found: Match) -> Array:
    """Return the corners of an upright box that holds a match's object as the template holds its own."""
    half = np.hypot(*(found.geometry.linear(found.pose) * found.geometry.template_shape).T) / 2
    return found.pose.center + np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * np.maximum(
        half, _SMALLEST / 2
    )


def _source(viewer: Any, area: Area) -> TemplateSource:
    images = [layer for layer in viewer.layers if isinstance(layer, Image) and not is_result(layer)]
    if not images:
        raise ValueError(f"There is no image under {area.name!r}: open the one that it marks.")
    plane = LayerPlane.of(viewer, shown_under(viewer, area, images[:1]), point=area.point)
    return TemplateSource(area.name, plane, area)


def _read(sources: Sequence[TemplateSource]) -> list[Any]:
    return [source.example() for source in sources]
