"""What the user asks for, by mouse or in the console, and the console line that asks for it again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from napari.layers import Layer

from ...model import Options, Pair

_FINDS = ("best", "all", "track", "drift")


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of ``match_layers``, which describes them. Layers may still be given by name."""

    image_layer: Any
    template_layer: Any
    find: str
    options: Options
    all_planes: bool = False
    axis: int | None = None
    channel_axis: int | None = None
    drawn_on: Any = None
    mask: Any = None
    image_mask: Any = None
    image_spacing: Pair | None = None
    template_spacing: Pair | None = None
    teach: bool = False

    @classmethod
    def of(cls, image_layer: Any, template_layer: Any, find: str = "best", **keywords: Any) -> Request:
        """Sort keywords into this class's own and the ``Options``."""
        if find not in _FINDS:
            raise ValueError(f"find is {find!r}, but must be one of {', '.join(map(repr, _FINDS))}.")
        own = {part.name: keywords.pop(part.name) for part in fields(cls)[4:] if part.name in keywords}
        return cls(image_layer, template_layer, find, Options.from_dict(keywords), **own)

    def python(self) -> str:
        """Return the console line that makes this request."""
        keywords = {"find": self.find}
        keywords |= {
            part.name: value
            for part in fields(self)[4:]
            if (value := getattr(self, part.name)) is not part.default
        }
        default = Options()
        keywords |= {
            part.name: value
            for part in fields(default)
            if (value := getattr(self.options, part.name)) != getattr(default, part.name)
        }
        parts = [_code(self.image_layer, ""), _code(self.template_layer, "")]
        parts += [f"{name}={_code(value, name)}" for name, value in keywords.items()]
        names = "Prior, match_layers" if "prior" in keywords else "match_layers"
        return f"from napari_affine_match import {names}; matches = match_layers(viewer, {', '.join(parts)})"


def _code(value: Any, name: str) -> str:
    """Write an argument as Python. An array is too long for that, so it stands as a variable ``name``."""
    if isinstance(value, Layer):
        return f"viewer.layers[{value.name!r}]"
    if isinstance(value, list) and all(isinstance(each, Layer) for each in value):
        layers = ", ".join(_code(each, name) for each in value)
        return layers if len(value) == 1 else f"[{layers}]"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_code(each, name)}" for key, each in value.items()) + "}"
    if np.ndim(value) > 1:
        return name
    return repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)
