"""Matches for other programs: a table for spreadsheets, and outlines for QuPath and ImageJ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..files import Location, Outline, check_suffix, write_csv, write_geojson, write_roi_set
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
    rows = table.to_dict("records")
    outlines = [
        Outline(found.outline(), row, _plane(found)) for found, row in zip(matches, rows, strict=True)
    ]
    (write_geojson if suffix == ".geojson" else write_roi_set)(path, outlines)


def _standing_alone(matches: Sequence[Match], table: pd.DataFrame) -> pd.DataFrame:
    """Add what a reader who has only the file needs: the image's name, the matrix, and the units."""
    infos = [found.searched for found in matches]
    matrices = np.reshape([found.homography for found in matches], (-1, 9))
    sizes = np.reshape([(info and info.pixel_size) or (np.nan, np.nan) for info in infos], (-1, 2))
    units = [
        "/".join(
            dict.fromkeys(found.world_units or [(info.unit or "") if info and info.pixel_size else "pixel"])
        )
        for found, info in zip(matches, infos, strict=True)
    ]
    added: dict[str, Any] = {
        "file": [info.name if info else "" for info in infos],
        **dict(zip(_MATRIX, matrices.T, strict=True)),
    }
    added |= {"pixel_size_row": sizes[:, 0], "pixel_size_col": sizes[:, 1], "unit": units}
    return table.assign(**{name: values for name, values in added.items() if name not in table})


def _plane(found: Match) -> dict[str, int]:
    """Return where in its stack a match lies. A frame that is a file of its own is no plane."""
    info = found.searched
    if found.frame is None or (info and info.path and not info.frame_axis):
        return {}
    return {"z" if info and info.frame_axis == "Z" else "t": int(found.frame)}
