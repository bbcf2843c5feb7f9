"""napari's reader for saved results, so that work goes on where it stopped."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari

from ..files import document_kind, open_image
from ..results import Matches
from .display import unwrapped
from .inputs import file_layers, searched_file


def get_reader(path: str | list[str]) -> Callable[[str], list[Any]] | None:
    """Return the reader, if the path is a results file of this plugin."""
    return read if isinstance(path, str) and document_kind(path) == "results" else None


def read(path: str) -> list[Any]:
    """Have the Match widget show the matches on their image, with their template and settings.

    Without a window there is no widget, so the image and the outlines are returned as plain layers.
    """
    matches, viewer = Matches.load(path), napari.current_viewer()
    if viewer is None:
        file = searched_file(matches, Path(path))
        return [*(file_layers(open_image(file)) if file else ()), *_outlines(matches, Path(path).stem)]
    from .widgets import open_widget

    open_widget(unwrapped(viewer), "Match template").show_saved(matches, Path(path), dropped=True)
    return [(None,)]  # napari's word for "read, with no layer left to add"


def _outlines(matches: Matches, name: str) -> list[Any]:
    first = matches.like
    info = first and first.searched
    style = {"name": name, "shape_type": "polygon", "face_color": "transparent", "edge_color": "yellow"}
    place = (
        {"scale": info.pixel_size, "translate": info.position, "units": (info.unit,) * 2}
        if info and info.pixel_size and info.unit
        else {}
    )
    data = {"features": matches.table, "metadata": {"matches": matches}}
    return [([found.outline() for found in matches], style | place | data, "shapes")]
