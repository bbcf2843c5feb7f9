"""Tables for spreadsheets, and outlines with their labels and measurements for QuPath and for ImageJ.

Both programs count (x, y) in pixels from the top left corner of the image, so pixel centers are at halves.
"""

from __future__ import annotations

import json
import math
import re
import zipfile
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .saving import Location, replacing


class Outline(NamedTuple):
    """A polygon of (row, col) points, its row of a table, and its plane of a stack as {"t" or "z": index}."""

    points: NDArray[Any]
    values: dict[Any, Any]
    plane: dict[str, int]

    @property
    def corners(self) -> NDArray[Any]:
        """The points in both programs' coordinates."""
        return self.points[:, ::-1] + 0.5

    @property
    def label(self) -> str | None:
        """Its class, if it has one."""
        return self.values["label"] if isinstance(self.values.get("label"), str) else None

    @property
    def numbers(self) -> dict[str, float]:
        """Its finite measurements. True is 1."""
        values = self.values.items()
        return {key: float(x) for key, x in values if isinstance(x, Real | np.bool_) and math.isfinite(x)}


def write_geojson(path: Location, outlines: Sequence[Outline]) -> None:
    """Write a collection of QuPath annotations, each with its label as its class."""
    features = []
    for number, outline in enumerate(outlines, 1):
        ring = outline.corners.round(4)
        x, y = ring.T
        ring = ring if x @ np.roll(y, -1) >= y @ np.roll(x, -1) else ring[::-1]  # GeoJSON's right-hand rule
        geometry: dict[str, Any] = {"type": "Polygon", "coordinates": [[*ring.tolist(), ring[0].tolist()]]}
        if outline.plane:
            geometry["plane"] = {"c": -1, "z": 0, "t": 0} | outline.plane
        texts = {str(key): value for key, value in outline.values.items() if isinstance(value, str)}
        properties = {"objectType": "annotation", "name": str(number), "measurements": outline.numbers}
        properties |= {"metadata": texts} if texts else {}
        properties |= {"classification": {"name": outline.label}} if outline.label else {}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    with replacing(path) as file:
        file.write(json.dumps({"type": "FeatureCollection", "features": features}, allow_nan=False).encode())


def write_roi_set(path: Location, outlines: Sequence[Outline]) -> None:
    """Write a .zip for ImageJ's ROI Manager. Labels become names and groups, and measurements properties."""
    from roifile import ROI_TYPE, ImagejRoi

    groups: dict[str, int] = {}
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, outline in enumerate(outlines, 1):
            name = f"{number:0{len(str(len(outlines)))}}" + (f" {outline.label}" if outline.label else "")
            roi = ImagejRoi.frompoints(outline.corners, name=name, **outline.plane)
            roi.roitype, properties = ROI_TYPE.POLYGON, dict[str, Any](outline.numbers)
            if outline.label:
                roi.group = groups.setdefault(outline.label, len(groups) % 255 + 1)
                properties["label"] = " ".join(outline.label.split())  # one property a line
            roi.properties = {re.sub(r"[\s:=]", "_", key): value for key, value in properties.items()}
            # The ROI Manager lists the entries' names, which must not be paths.
            archive.writestr(re.sub(r"[^\w -]", "_", name) + ".roi", roi.tobytes())


def write_csv(table: Any, path: Location) -> None:
    """Write a DataFrame. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.rename(columns=_as_text)
    for name in text.select_dtypes(exclude=["number", "bool"]):
        text[name] = text[name].map(_as_text)
    with replacing(path) as file:
        file.write(text.to_csv(index=False).encode(errors="backslashreplace"))


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
