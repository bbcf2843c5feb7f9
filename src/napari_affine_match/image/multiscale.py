"""An image that is stored at several resolutions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Multiscale:
    """An image stored at several resolutions, finest first. The coarse stages read the coarse levels."""

    levels: Sequence[Any]


def is_multiscale(picture: Any) -> bool:
    """Tell whether this is a `Multiscale`, or the data of a multiscale napari layer."""
    return isinstance(picture, Multiscale) or (isinstance(picture, Sequence) and hasattr(picture, "shapes"))


def stored_levels(picture: Any) -> list[Any]:
    """Return a picture's resolutions, finest first: itself alone, unless it is multiscale."""
    return list(getattr(picture, "levels", picture)) if is_multiscale(picture) else [picture]
