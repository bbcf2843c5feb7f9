"""Which layers count as input: those on screen, and those that were hidden only to uncover a result."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
from napari.layers import Image

from .areas import Area
from .planes import CORNERS, LayerPlane, data_to_screen, transform
from .templates import TemplateSource

MADE_HERE = "affine_match"
"""The metadata key of layers that only show a result, and so are never offered as input."""
SAMPLE = "affine_match_sample"
"""The metadata key that says whether a sample's layer is its "image" or its "template"."""

# The template layers that ``uncover`` has hidden, each with the ``areas`` that were cut from it.
_SET_ASIDE: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def is_result(layer: Any) -> bool:
    """Tell whether a layer only shows a result."""
    return MADE_HERE in layer.metadata


def uncover(viewer: Any, image: LayerPlane, templates: Iterable[TemplateSource]) -> list[str]:
    """Hide the templates' layers that lie, unaligned, over the searched image. Return their names.

    The same search still reads them as if they were on screen.
    """
    layers, hidden = list(viewer.layers), []
    if (searched := next((each for each in layers if each.unique_id == image.ids[0]), None)) is None:
        return []
    covering = layers if searched.blending == "additive" else layers[layers.index(searched) :]
    for template in templates:
        corners = transform(template.plane.matrix_to(image), CORNERS * template.plane.shape - 0.5) + 0.5
        overlaps = (corners.max(0) > 0).all() and (corners.min(0) < image.shape).all()
        for layer in covering if overlaps else ():
            if layer.visible and layer.unique_id in set(template.plane.ids) - set(image.ids):
                layer.visible, _SET_ASIDE[layer] = False, template.areas
                layer.events.visible.connect(lambda event: _SET_ASIDE.pop(event.source, None))
                hidden.append(layer.name)
    return hidden


def shown_under(viewer: Any, area: Area, searched: list[Any]) -> list[Any]:
    """Return the image that was on screen under an area: the searched one, unless another hides it."""
    for layer in reversed(viewer.layers):
        shown = layer.visible or area.key in _SET_ASIDE.get(layer, ())
        if not (isinstance(layer, Image) and shown) or is_result(layer):
            continue
        try:
            under = area.touches(LayerPlane.of(viewer, [layer], point=area.point))
        except ValueError:  # it has no plane there
            continue
        if under and layer in searched:
            break
        if under and (layer.blending != "additive" or not searched[0].visible):
            return [layer]
    return searched


def channel_layers(viewer: Any, layer: Any, but: Any = None) -> list[Any]:
    """Return a layer, with the visible layers of its shape and place that may be its other channels."""

    def is_channel(other: Any) -> bool:
        return (
            isinstance(other, Image)
            and (other.visible or (not layer.visible and other in _SET_ASIDE))
            and not (other is but or is_result(other) or other.rgb or layer.rgb)
            and other.data.shape == layer.data.shape
            and np.allclose(data_to_screen(viewer, other), data_to_screen(viewer, layer))
        )

    return [each for each in viewer.layers if each is layer or is_channel(each)]
