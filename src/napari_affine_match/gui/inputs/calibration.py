"""The pixel sizes of a search: as typed, or else the layers' own, or else those of their files."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...files import MICROMETER, converted
from ...model import Pair, Template
from .planes import LayerPlane, pixel_count
from .sources import declared


class Calibration(NamedTuple):
    """Two pixel sizes, either of which may be unknown. They are in micrometers if they have a ``unit``.

    ``unit`` is the one in which the user reads and types them.
    """

    image: Pair | None = None
    template: Pair | None = None
    unit: str | None = None

    @classmethod
    def of(
        cls,
        image: LayerPlane,
        template: LayerPlane,
        typed: tuple[Any, Any] = (None, None),
        learned: Template | None = None,
    ) -> Calibration:
        """Take the layers' pixel sizes if both have them, since the user may have set those."""
        planes = image, template
        files = [plane.declared for plane in planes]
        files[1] = (learned and learned.info) or files[1]
        unit = next((plane.unit_names[0] for plane in planes if plane.has_unit), None)
        unit = unit or next((info.unit for info in files if info.pixel_size), None)
        factor = converted(1, unit) or 1.0
        scaled: list[Any] = [
            plane.spacing and np.multiply(plane.spacing, converted(1, plane.unit_names[0]) or factor)
            for plane in planes
        ]
        sizes: list[Any] = [
            info.pixel_size if own is None else own for own, info in zip(scaled, files, strict=True)
        ]
        for one, other in (0, 1), (1, 0):
            # Beside a layer that is not scaled, a scale without a unit counts that layer's pixels.
            is_bare = planes[one].spacing and not planes[one].has_unit
            if is_bare and not planes[other].spacing and sizes[other]:
                sizes[one] = files[one].pixel_size or np.multiply(scaled[one], sizes[other])
        sizes = [
            own if given is None else factor * np.asarray(given, float)
            for own, given in zip(sizes, typed, strict=True)
        ]
        first, second = (None if size is None else tuple(np.broadcast_to(size, 2).tolist()) for size in sizes)
        return cls(first, second, unit)

    @property
    def spacings(self) -> dict[str, Any]:
        """The arguments of a search, if both sizes are known."""
        known = self.image and self.template
        return {"image_spacing": self.image, "template_spacing": self.template} if known else {}

    def text(self, size: Pair) -> str:
        """Write one of the sizes, with its unit."""
        numbers = dict.fromkeys(f"{each / (converted(1, self.unit) or 1):.4g}" for each in size)
        return " × ".join(numbers) + (f" {self.unit}" if self.unit else "")

    @property
    def sentence(self) -> str:
        """What the search assumes."""
        if self.image and self.template:
            sizes = f"image {self.text(self.image)}, template {self.text(self.template)}"
            return f"Calibrated pixel sizes were used: {sizes}."
        if self.image or self.template:
            known = "image" if self.image else "template"
            return f"Only the {known} is calibrated, so pixels are taken as equal."
        return "Neither layer is calibrated, so pixels are taken as equal."

    def typed_on(self, image: LayerPlane) -> LayerPlane:
        """Return the image's plane with this pixel size in place of its layer's or its file's."""
        info = replace(image.declared, pixel_size=self.image, unit=MICROMETER)
        return replace(image, declared=info, typed=True)


def by_size(layers: list[Any]) -> list[Any]:
    """Sort Image layers by the area that they show if all are calibrated, and else by their pixels."""
    calibrated = all(map(_pixel_area, layers))

    def size(layer: Any) -> list[float]:
        return [count * (_pixel_area(layer) if calibrated else 1) for count in pixel_count(layer)]

    return sorted(layers, key=size, reverse=True)


def _pixel_area(layer: Any) -> float:
    area = abs(math.prod(layer.scale[-2:]))
    if factor := converted(1, f"{layer.units[-1]:~P}"):
        return factor**2 * area
    size = declared(layer).info.pixel_size
    return math.prod(size) if size else 0.0 if np.allclose(layer.scale[-2:], 1) else area
