"""The dialogs that save a result. Each gives the path, and the work for a worker to do."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QWidget

from ....files import ImageFile
from ....model import Progress
from ....results import Matches, export
from ...display import Result
from ...inputs import LayerPlane, crop, describe
from ..controls import ask_to_save, ask_to_save_kind

Saving = tuple[Path, Callable[[Progress], None]]

_KINDS = {
    ".json": "Results to open again",
    ".csv": "Table",
    ".geojson": "Outlines for QuPath",
    ".zip": "ROI set for ImageJ",
}
_ALIGNED: dict[str, dict[str, Any]] = {
    "At the template's resolution": {"resolution": "template"},
    "At the image's resolution": {"resolution": "image"},
    "At the template's resolution, cropped to it": {"resolution": "template", "crop": True},
}


def ask_for_matches(parent: QWidget, matches: Matches, added: list[Mapping[Any, Any]]) -> Saving | None:
    """Ask where to save matches. Tables and outlines also get the cells that the user ``added`` to each."""
    if (path := ask_to_save(parent, "Save matches", "matches", _KINDS)) is None:
        return None

    def save(_: Progress) -> None:
        import pandas as pd

        if path.suffix.lower() == ".json" or not any(added):
            matches.save(path)
        else:
            table, own = matches.table, pd.DataFrame(added).rename(columns=str)
            export(path, matches, table.join(own.drop(columns=own.columns.intersection(table.columns))))

    return path, save


def ask_for_aligned(parent: QWidget, result: Result) -> Saving | None:
    """Ask where to save the chosen match's template as it lies on the image, or a track's still movie."""
    outcome, matches, found = result.outcome, result.matches, result.chosen[0].match
    is_movie = found.find in ("track", "drift")
    kinds = dict.fromkeys(["The movie, held still"] if is_movie else _ALIGNED, ".ome.tif")
    folder = Path(outcome.image.declared.path or "").parent
    name = str(folder / f"{outcome.image.name if is_movie else found.label or outcome.name} aligned")
    if (answer := ask_to_save_kind(parent, "Save aligned", name, kinds)) is None:
        return None
    path, kind = answer

    def save(progress: Progress) -> None:
        if is_movie:
            stack = _as_file(outcome.image, all_frames=True)
            matches.save_aligned(path, picture=stack, reference=outcome.image.frame, progress=progress)
            return
        source, picture = outcome.sources.get(found.label), None
        if source is not None and source.learned is None and source.plane.with_channels is not source.plane:
            picture = _as_file(source.plane.with_channels)  # only one of its channels was on screen
            box = tuple(
                slice(at, at + n) for at, n in zip(source.origin, found.geometry.template_shape, strict=True)
            )
            picture = replace(picture, levels=[np.asarray(crop(picture.levels[0], box))])
        found.save_aligned(path, picture=picture, progress=progress, **_ALIGNED[kind])

    return path, save


def _as_file(plane: LayerPlane, *, all_frames: bool = False) -> ImageFile:
    """Return a plane or its stack as it is stored, with every channel that its file declares."""
    plane = replace(plane.with_channels, projection=None)
    info = describe(plane)
    axes = ("Z" if info.frame_axis == "Z" else "T") * all_frames + "YX" + "C" * plane.has_channels
    return ImageFile(
        [plane.pixels(all_frames=all_frames)], axes, info, steps=plane.file.steps if plane.file else {}
    )
