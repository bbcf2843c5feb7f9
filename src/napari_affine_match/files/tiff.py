"""Reading TIFF files: plain, ImageJ's and OME's.

This calls tifffile, as BioIO's TIFF plugins do. They guess axes from shapes, read a plane whole, see no
pyramid, and drop the photometric interpretation and most units.
"""

from __future__ import annotations

import math
import re
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .image_file import MICROMETER, ImageFile, calibration, chosen_scene, converted
from .info import RGB, ImageInfo

_CHUNK = 1024  # least pixels a side in a lazy chunk: more wastes reads, fewer makes Dask's graph long
_PRINT_PIXEL = 20.0  # micrometers. A coarser resolution tag is a print size, such as an editor's 300 dpi
_RESOLUTION_UNITS = {2: 25400.0, 3: 1e4, 4: 1e3, 5: 1.0}  # in micrometers, by the tag's value

_Declared = tuple[dict[str, Any], dict[str, float | None]]
"""The fields of ``ImageInfo``, and the steps between frames."""


def read_tiff(path: Path, scene: int | None, most: int) -> ImageFile:
    """Open one image of a TIFF file. It is read now if it has at most ``most`` bytes."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        areas = [each.keyframe.imagelength * each.keyframe.imagewidth for each in tiff.series]
        if not areas or (tiff.is_imagej and tiff.series[0].kind == "generic"):
            raise ValueError("it is damaged or cut short")
        # Smaller images are a slide's label or a preview.
        scene = chosen_scene(scene, len(areas), sum(area >= areas[0] for area in areas))
        series, page = tiff.series[scene], tiff.series[scene].keyframe
        if series.nbytes <= most:
            levels = [series.asarray()]
        else:
            levels = [_lazy(path, scene, number, each) for number, each in enumerate(series.levels)]
        if series.kind == "ome":
            fields, steps = _declared_by_ome(tiff.ome_metadata, scene)
        elif tiff.is_imagej:
            fields, steps = _declared_by_imagej(tiff.imagej_metadata, page, series.sizes.get("channel", 1))
        else:
            fields, steps = _declared_by_tags(page), {}
        known = {letter: step for letter, step in steps.items() if step}
        opened = ImageFile.arranged(levels, series.axes, info=ImageInfo(**fields), steps=known)
        return _as_seen(opened, page, has_display_table=tiff.is_imagej or tiff.is_ome or tiff.is_lsm)


def _as_seen(opened: ImageFile, page: Any, has_display_table: bool) -> ImageFile:
    """Turn stored samples into grey or RGB. In microscopy formats, a color table is only for display."""
    kind, count = page.photometric.name, opened.shape[-1] if "C" in opened.axes else 1
    alpha = count == page.samplesperpixel and page.extrasamples[-1:] in ((1,), (2,))
    opened, colors = replace(opened, alpha=alpha), count - alpha
    white = 2**page.bitspersample - 1 if opened.dtype.kind == "u" else 1
    if kind == "MINISBLACK" or (has_display_table and kind in ("MINISWHITE", "PALETTE")):
        return opened
    if kind == "MINISWHITE":
        inverted = np.arange(count) < colors
        return _each_pixel(opened, lambda x: np.where(inverted, white - x, x), count)
    if kind == "PALETTE" and count == 1:
        table = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        table = table[:, :1] if (table == table[:, :1]).all() else table
        opened, colors = _each_pixel(opened, lambda x: table[x[..., 0] + 0], table.shape[1]), table.shape[1]
    elif kind == "SEPARATED" and colors == 4:

        def light(inks: Any) -> Any:
            rgb = (white - inks[..., :3]) * (1 - inks[..., 3:4] / np.float32(white))
            return np.concatenate([(rgb + 0.5 * (white > 1)).astype(inks.dtype), inks[..., 4:]], -1)

        opened, colors = _each_pixel(opened, light, count - 1), 3
    elif kind != "RGB" and not (kind == "YCBCR" and "JPEG" in page.compression.name):  # decoded to RGB
        raise ValueError(f"its colors are stored as {kind}. Save it as grey or RGB")
    names = opened.info.channel_names if len(opened.info.channel_names) == colors else RGB * (colors == 3)
    return replace(opened, info=replace(opened.info, rgb=colors == 3, channel_names=names))


def _each_pixel(opened: ImageFile, function: Callable[[Any], Any], channels: int) -> ImageFile:
    """Apply a function of (..., channels) arrays to every level, lazily if they are lazy."""

    def applied(level: Any) -> Any:
        level = level if "C" in opened.axes else level[..., None]
        level = level.astype(np.uint8) if level.dtype == bool else level
        if isinstance(level, np.ndarray):
            return function(level)
        return level.map_blocks(function, chunks=(*level.chunks[:-1], (channels,)))

    levels = [applied(level)[..., slice(None) if channels > 1 else 0] for level in opened.levels]
    return replace(opened, levels=levels, axes=opened.frame_axes + "YX" + "C" * (channels > 1))


def _declared_by_ome(xml: str, scene: int) -> _Declared:
    from xml.etree.ElementTree import fromstring

    pixels = fromstring(xml).findall("{*}Image/{*}Pixels")[scene]
    plane = next((each.attrib for each in pixels.findall("{*}Plane")), {})

    def quantity(values: Any, name: str, default: str = MICROMETER, to: str = MICROMETER) -> float | None:
        # A stage position of unknown unit is nearly always in micrometers.
        unit = values.get(f"{name}Unit", default).replace("reference frame", default)
        return converted(values.get(name), unit, to)

    sizes = [quantity(pixels, f"PhysicalSize{axis}") for axis in "YX"]
    names = tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel"))
    fields = calibration(sizes, [quantity(plane, f"Position{axis}") for axis in "YX"])
    steps = {"T": quantity(pixels, "TimeIncrement", "s", "s"), "Z": quantity(pixels, "PhysicalSizeZ")}
    return fields | {"channel_names": names if any(names) else ()}, steps


def _declared_by_imagej(metadata: dict[str, Any], page: Any, channels: int) -> _Declared:
    def unit(key: str) -> str:
        text = str(metadata.get(key, metadata.get("unit", "pixel")))
        return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda escape: chr(int(escape[1], 16)), text)

    units = unit("yunit"), unit("unit")
    sizes = list(map(converted, [1 / n if n else None for n in page.resolution[::-1]], units))
    corner = metadata.get("yorigin", 0), metadata.get("xorigin", 0)
    fields = calibration(sizes, [size and 0.0 - at * size for at, size in zip(corner, sizes, strict=True)])
    if units[1] == "inch" and page.resolutionunit == 2:  # ImageJ saves an editor's print size so
        fields = _declared_by_tags(page)
    labels = metadata.get("Labels", [])
    names = tuple(label.partition("\n")[0] for label in ([labels] if isinstance(labels, str) else labels))
    if len(set(names)) == channels:  # otherwise they name planes, not channels
        fields["channel_names"] = names[:channels]
    interval = converted(metadata.get("finterval"), metadata.get("tunit", "s"), "s")
    return fields, {"T": interval, "Z": converted(metadata.get("spacing"), unit("zunit"))}


def _declared_by_tags(page: Any) -> dict[str, Any]:
    length = _RESOLUTION_UNITS.get(page.resolutionunit, 0.0)
    sizes = [length / count if count else 0.0 for count in page.resolution[::-1]]
    return calibration(sizes) if max(sizes) < _PRINT_PIXEL else {}


def _lazy(path: Path, scene: int, number: int, level: Any) -> Any:
    import dask.array as da

    page, mapped = level.keyframe, level.dataoffset is not None
    blocks = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)
    sides = {at: n * math.ceil(_CHUNK / n) for at, n in zip("YX", (1, 1) if mapped else blocks, strict=True)}
    chunks = tuple(sides.get(letter, -1 if letter in "CS" else 1) for letter in level.axes)
    stored = _Stored(path, scene, number, level.shape, level.dtype, level.dataoffset, level.parent.byteorder)
    return da.from_array(stored, chunks, name=False, meta=np.empty((0,) * len(chunks), level.dtype))


@dataclass(eq=False)
class _Stored:
    """One level of a TIFF file, which any process can read by its path."""

    path: Path
    scene: int
    level: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int | None  # of uncompressed pixels that lie in one piece
    byteorder: Any
    _tiles: Any = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tiles": None}

    def __getitem__(self, index: Any) -> Any:
        if self.offset is not None:
            stored = self.dtype.newbyteorder(self.byteorder)
            return np.array(np.memmap(self.path, stored, "r", self.offset, self.shape)[index], self.dtype)
        if self._tiles is None:
            import tifffile
            import zarr

            store: Any = tifffile.imread(self.path, aszarr=True, series=self.scene, level=self.level)
            weakref.finalize(self, store.close)
            self._tiles = zarr.open(store, mode="r")
        return self._tiles[index]
