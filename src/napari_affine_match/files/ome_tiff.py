"""Writing a calibrated OME-TIFF, one tile at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .image_file import MICROMETER, ImageFile, converted
from .saving import Location, check_suffix, replacing

_TILE = 1024  # pixels a side: larger takes more memory, smaller spends more time between tiles
_CLASSIC_TIFF = 2**32 - 2**28  # bytes that an ordinary TIFF surely holds. More makes a BigTIFF
_OME_TYPES = {"bool": "uint8", "int64": "int32", "uint64": "uint32", "float16": "float32"}

Tile = Callable[[tuple[int, ...], slice, slice, slice], NDArray[Any] | None]
"""Takes a frame's indices, rows, columns and channels. Returns (rows, cols, channels), or None if blank."""


def write_ome_tiff(path: Location, like: ImageFile, tile: Tile, progress: Callable[[float], None]) -> None:
    """Write an image with the shape, type, axes and calibration of ``like``, whose pixels are not read.

    Where a tile has NaN, a file of whole numbers gets 0.
    """
    import imagecodecs
    import tifffile

    check_suffix(path, ".tif", ".tiff")
    dtype = np.dtype(_OME_TYPES.get(like.dtype.name, like.dtype.name))
    count = len(like.frame_axes)
    frames, plane = like.shape[:count], like.shape[count : count + 2]
    channels = math.prod(like.shape[count + 2 :])
    rgb = like.info.rgb and channels in (3, 4) and dtype == np.uint8
    parts = _spans(channels, channels if rgb else 1)
    sides = tuple(min(_TILE, 16 * math.ceil(size / 16)) for size in plane)
    spans = list(map(_spans, plane, sides))
    blank = np.full((*sides, channels if rgb else 1), np.nan if dtype.kind == "f" else 0, dtype)
    total = math.prod(frames) * len(parts) * len(spans[0]) * len(spans[1])

    def encoded() -> Iterator[bytes]:
        nothing = bytes(imagecodecs.deflate_encode(blank.tobytes()))
        for done, (frame, part, rows, cols) in enumerate(product(np.ndindex(frames), parts, *spans)):
            progress(done / total)
            if (values := tile(frame, rows, cols, part)) is None:
                yield nothing
                continue
            whole = blank.copy()
            whole[: values.shape[0], : values.shape[1]] = _as_type(values, dtype)
            yield bytes(imagecodecs.deflate_encode(whole.tobytes(), level=1))

    axes = _frame_letters(like.frame_axes) + ("YXS" if rgb else "CYX")
    big = total * (blank.nbytes + 512) > _CLASSIC_TIFF
    with replacing(path) as file, tifffile.TiffWriter(file, bigtiff=big, ome=True) as tiff:
        tiff.write(
            encoded(),
            shape=(*frames, *plane, channels) if rgb else (*frames, channels, *plane),
            dtype=dtype,
            tile=sides,
            compression="zlib",
            photometric="rgb" if rgb else "minisblack",
            **_calibration(like, axes, 1 if rgb else channels),
        )
    progress(1.0)


def _spans(size: int, side: int) -> list[slice]:
    return [slice(at, min(at + side, size)) for at in range(0, size, side)]


def _frame_letters(axes: str) -> str:
    """OME has no undeclared axis, so those become time, then depth."""
    free = [letter for letter in "TZ" if letter not in axes]
    if len(axes) > 2:
        raise ValueError(f"The picture has {len(axes)} axes of frames, but OME-TIFF has only T and Z.")
    return "".join(free.pop(0) if letter == "Q" else letter for letter in axes)


def _as_type(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind == "f" or values.dtype == dtype:
        return values
    values = np.rint(np.nan_to_num(values, nan=0)) if values.dtype.kind == "f" else values
    if not np.iinfo(dtype).min <= values.min() <= values.max() <= np.iinfo(dtype).max:
        raise ValueError(f"The picture has values that {dtype} cannot hold. Convert it to float64 first.")
    return values


def _calibration(like: ImageFile, axes: str, channels: int) -> dict[str, Any]:
    """Return tifffile's arguments for the OME metadata, and for the tags that plain readers look at."""
    info, unit = like.info, like.info.unit or MICROMETER
    metadata: dict[str, Any] = {"axes": axes}
    arguments: dict[str, Any] = {"metadata": metadata}
    if "C" in axes and info.channel_names:
        metadata["Channel"] = {"Name": [*info.channel_names, *["alpha"] * channels][:channels]}
    for letter, name in ("T", "TimeIncrement"), ("Z", "PhysicalSizeZ"):  # in OME's default units
        if letter in axes and letter in like.steps:
            metadata[name] = like.steps[letter]
    if info.pixel_size and (factor := converted(1, unit)):
        down, across = (size * factor for size in info.pixel_size)
        metadata |= {"PhysicalSizeY": down, "PhysicalSizeYUnit": MICROMETER}
        metadata |= {"PhysicalSizeX": across, "PhysicalSizeXUnit": MICROMETER}
        arguments |= {"resolution": (1e4 / across, 1e4 / down), "resolutionunit": "centimeter"}
        if info.position:
            place = {f"Position{at}": x * factor for at, x in zip("YX", info.position, strict=True)}
            place_units = dict.fromkeys(("PositionYUnit", "PositionXUnit"), MICROMETER)
            planes = channels * math.prod(like.shape[: len(like.frame_axes)])
            metadata["Plane"] = {key: [value] * planes for key, value in (place | place_units).items()}
    return arguments
