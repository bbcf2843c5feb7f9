"""Saving a result: its rows and outlines, or aligned pixels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...files import ImageFile
from ...model import Progress
from ...results import Match, Matches, export
from ..display import Result
from ..inputs import LayerPlane, crop, describe
from .panel import Panel

_KINDS = {
    "Results to open again": ".json",
    "Table": ".csv",
    "Outlines for QuPath": ".geojson",
    "ROI set for ImageJ": ".zip",
}
_ALIGNED: dict[str, dict[str, Any]] = {
    "At the template's resolution": {"resolution": "template"},
    "At the image's resolution": {"resolution": "image"},
    "At the template's resolution, cropped to it": {"resolution": "template", "crop": True},
}


def save_matches(panel: Panel, matches: Matches, added: list[Mapping[Any, Any]]) -> None:
    """Ask where to save matches. Tables and outlines also get the cells that the user ``added`` to each."""

    def save(path: Path, *_: Any) -> None:
        if path.suffix.lower() == ".json" or not any(added):
            matches.save(path)
        else:
            table, own = matches.table, pd.DataFrame(added).rename(columns=str)
            export(path, matches, table.join(own.drop(columns=own.columns.intersection(table.columns))))

    panel.save_as("Save matches", _beside(matches[0] if matches else None, "matches"), _KINDS, save)


def save_aligned(panel: Panel, result: Result) -> None:
    """Ask where to save the chosen match's template as it lies on the image, or a track's still movie."""
    found = next(iter(result.chosen.values())).match
    is_movie = found.find in ("track", "drift")
    matches = result.one_object() if is_movie else result.matches

    def save(path: Path, kind: str, progress: Progress) -> None:
        if is_movie:
            stack = _as_file(result.image, all_frames=True)
            matches.save_aligned(path, picture=stack, reference=result.image.frame, progress=progress)
            return
        source, picture = result.sources.get(found.label), None
        if source is not None and source.learned is None and source.plane.with_channels is not source.plane:
            picture = _as_file(source.plane.with_channels)  # only one of its channels was on screen
            (top, left), (rows, cols) = source.origin, found.geometry.template_shape
            box = np.s_[top : top + rows, left : left + cols]
            picture = replace(picture, levels=[np.asarray(crop(picture.levels[0], box))])
        found.save_aligned(path, picture=picture, progress=progress, **_ALIGNED[kind])

    name = f"{result.image.name if is_movie else found.label or result.name} aligned".replace(".ome ", " ")
    kinds = dict.fromkeys(["The movie, held still"] if is_movie else _ALIGNED, ".ome.tif")
    panel.save_as("Save aligned", _beside(found, name), kinds, save)


def _beside(found: Match | None, name: str) -> str:
    """Return a name in the folder of the file that was searched."""
    return str(Path((found and found.searched and found.searched.path) or "").parent / name)


def _as_file(plane: LayerPlane, *, all_frames: bool = False) -> ImageFile:
    """Return a plane or its stack as it is stored, with every channel that its file declares."""
    plane = replace(plane.with_channels, projection=None)
    info = describe(plane)
    axes = ("Z" if info.frame_axis == "Z" else "T") * all_frames + "YX" + "C" * plane.has_channels
    return ImageFile([plane.pixels(all_frames=all_frames)], axes, info, steps=plane.file.steps)
