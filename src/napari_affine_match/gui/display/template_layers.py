"""Templates and files as layers, beside the image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from ...files import Location, converted, open_image
from ...model import Array, Template
from ..inputs import MADE_HERE, file_layers, grey, unit_ratio

_GAP = 0.05  # between an image and a template that is put beside it, as a share of the image's width


def contrast_limits(values: Array) -> tuple[float, float]:
    """Return limits that ignore NaN and the few most extreme pixels."""
    known = values[np.isfinite(values)]
    if not known.size:
        return 0.0, 1.0
    low, high = np.percentile(known[:: 1 + known.size // 100_000], [0.5, 99.5]).tolist()
    if low == high:
        low, high = float(known.min()), float(known.max())
    return (low, high) if low < high else (low, low + max(abs(low), 1.0))


def show_template(viewer: Any, template: Template, name: str, pixel: dict[str, Any]) -> Any:
    """Add a template's mean, variability and modes beside the other layers, at a ``template_pixel``.

    Return the mean's layer, which carries the whole template.
    """
    mean = Image(grey(template), name=name, metadata={"template": template}, **pixel)
    layers = [mean]
    if template.std is not None:
        spread = grey(template, template.std)
        layers.append(Image(spread, name=f"{name} variability", colormap="magma", **pixel))
    if template.modes is not None and len(template.modes):
        modes = np.vstack([grey(template, mode) for mode in template.modes])
        reach = float(np.nanmax(np.abs(modes))) or 1.0
        style = {"colormap": "PiYG", "contrast_limits": (-reach, reach)}
        layers.append(Image(modes, name=f"{name} modes", **style, **pixel))
    corner = room_beside(viewer, mean.units)
    for layer in layers:
        layer.translate = corner
        corner = corner + np.array([(1 + _GAP) * len(layer.data) * layer.scale[0], 0])
    for layer in reversed(layers):
        if layer is not mean:
            layer.metadata[MADE_HERE] = "template"
        viewer.add_layer(layer)
    viewer.reset_view()
    return mean


def add_files(viewer: Any, *paths: Location) -> list[list[Any]]:
    """Add each file's layers, the first at its stage position and the others beside it.

    They are scaled only if all layers can be, since napari cannot mix pixels with micrometers.
    """
    files = [open_image(path) for path in paths]
    lengths = all(converted(1, f"{layer.units[-1]:~P}") for layer in viewer.layers)
    scaled = lengths and all(file.info.pixel_size for file in files)
    added: list[list[Any]] = []
    for file in files:
        layers = [Layer.create(*each) for each in file_layers(file, scaled=scaled)]
        corner = room_beside(viewer, layers[0].units[-2:]) if added else layers[0].translate[-2:]
        for layer in layers:
            layer.translate = (*layer.translate[:-2], *corner)
            viewer.add_layer(layer)
        added.append(layers)
    return added


def room_beside(viewer: Any, units: Sequence[Any]) -> Array:
    """Return the top left corner of the free room right of all layers, in the given units."""
    if not viewer.layers:
        return np.zeros(2)
    (top, left), (_, right) = viewer.layers.extent.world[:, -2:]
    shared = (viewer.layers.units or units)[-2:]
    factors = [unit_ratio(unit, to) for unit, to in zip(shared, units, strict=True)]
    return np.array([top, right + _GAP * (right - left)]) * factors
