"""The two boxes that show the pixel sizes, and in which the user may type others."""

from __future__ import annotations

import re
from typing import Any

from magicgui.widgets import LineEdit

from ....files import MICROMETER, converted
from ....model import Pair
from ...inputs import Calibration
from .basic import pair

_NUMBER = r"(\d+[.,]?\d*(?:e[-+]?\d+)?|[.,]\d+)"
_SIZE = re.compile(rf"{_NUMBER}(?:\s*[x×]\s*{_NUMBER})?\s*(\D*)", re.IGNORECASE)
_TOOLTIP = (
    "The size of one pixel of the {}, from its layer or its file. Type another, such as 0.65 or 650 nm. "
    "The layer is not changed."
)


class PixelSizes:
    """What is typed belongs to a layer, and comes back with it."""

    def __init__(self) -> None:
        self.boxes = {
            name: LineEdit(name=name, tooltip=_TOOLTIP.format(name)) for name in ("image", "template")
        }
        tooltip = "Of the image, and of the template. Together they set the expected scale."
        self.control = pair(*self.boxes.values(), label="Pixel sizes", tooltip=tooltip)
        self._found = Calibration()
        self._owners: dict[str, Any] = {}
        self._texts: dict[Any, str] = {}

    def show(self, found: Calibration, image: Any, template: Any) -> None:
        """Show the sizes that were found for two layers, either of which may be None."""
        self._found = found
        self._texts |= {owner: self.boxes[name].value for name, owner in self._owners.items()}
        for (name, box), layer, size in zip(self.boxes.items(), (image, template), found[:2], strict=True):
            self._owners[name] = layer and layer.unique_id
            box.value = self._texts.get(self._owners[name], "") if layer else ""
            box.native.setPlaceholderText(found.text(size) if size else f"{name}: ?")

    def keywords(self) -> dict[str, Any]:
        """Return the typed sizes as arguments of ``match_layers``."""
        typed = {name: box.value.strip() for name, box in self.boxes.items()}
        return {f"{name}_spacing": self._size(name, text) for name, text in typed.items() if text}

    def _size(self, name: str, text: str) -> Pair:
        unit = self._found.unit or MICROMETER
        if parts := _SIZE.fullmatch(text):
            factor = converted(1, parts[3] or unit, unit) or 0.0
            down, across = (factor * float((n or parts[1]).replace(",", ".")) for n in parts.group(1, 2))
            if down > 0 and across > 0:
                return down, across
        raise ValueError(f"The {name}'s pixel size is {text!r}, but must be a length, as 0.65 or 650 nm.")
