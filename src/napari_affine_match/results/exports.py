"""Matches for other programs: a table for spreadsheets, and outlines for QuPath and ImageJ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..files import ImageInfo, Location, Outline, check_suffix, write_csv, write_geojson, write_roi_set
from .match import Match

if TYPE_CHECKING:
    import pandas as pd

_MATRIX = [f"matrix_{row}{col}" for row in range(3) for col in range(3)]


def export(path: Location, matches: Sequence[Match], table: pd.DataFrame) -> None:
    """Write matches as .csv, .geojson or .zip. ``table`` has a row for each, and may have added columns."""
    suffix = check_suffix(path, ".csv", ".geojson", ".zip")
    if suffix == ".csv":
        write_csv(_standing_alone(matches, table), path)
        return
    if len(files := {found.searched.path for found in matches if found.searched}) > 1:
        raise ValueError(
            f"The matches lie in {len(files)} files, but a {suffix} file holds one image's outlines. "
            "Save each file's rows: matches[matches.table.file == name].save(path)."
        )
    outlines = list(map(_outline, matches, table.to_dict("records")))
    (write_geojson if suffix == ".geojson" else write_roi_set)(path, outlines)


def _standing_alone(matches: Sequence[Match], table: pd.DataFrame) -> pd.DataFrame:
    """Add what a reader who has only the file needs: the image's name, the matrix, and the units."""
    names = ["file", *_MATRIX, "pixel_size_row", "pixel_size_col", "unit"]
    rows = []
    for found in matches:
        info = found.searched or ImageInfo()
        units = dict.fromkeys(found.world_units or [(info.unit or "") if info.pixel_size else "pixel"])
        rows.append([info.name, *found.homography.flat, *(info.pixel_size or [np.nan] * 2), "/".join(units)])
    added = {name: [row[at] for row in rows] for at, name in enumerate(names) if name not in table}
    return table.assign(**added)


def _outline(found: Match, row: dict[Any, Any]) -> Outline:
    info = found.searched or ImageInfo()
    if found.frame is None or (info.path and not info.frame_axis):  # a file of its own is no plane of a stack
        return Outline(found.outline(), row, {})
    return Outline(found.outline(), row, {"z" if info.frame_axis == "Z" else "t": int(found.frame)})
