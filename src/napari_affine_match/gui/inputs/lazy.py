"""Arrays that are drawn, or read, only where they are looked at."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np

from ...model import Array

_CHUNK = 1024  # pixels a side: smaller reads less beyond a region, larger makes fewer tasks


def on_demand(draw: Callable[..., Array], shape: Sequence[int], chunks: Sequence[int], dtype: Any) -> Any:
    """Return a Dask array whose chunks are made by ``draw(*slices)`` when they are looked at."""
    painter = SimpleNamespace(draw=draw, shape=tuple(shape), dtype=np.dtype(dtype), ndim=len(shape))
    meta = np.empty((0,) * len(shape), dtype)
    return da.from_array(painter, tuple(chunks), name=f"drawn-{uuid4().hex}", meta=meta, getitem=_paint)


def _paint(painter: Any, region: tuple[slice, ...], *_: Any, **__: Any) -> Array:
    return painter.draw(*region)


def sliceable(data: Any, single: Sequence[int] = ()) -> Any:
    """Return a Dask array, so that slicing reads nothing. Chunks are one deep on the ``single`` axes."""
    if hasattr(data, "coords") and data.chunks:  # xarray round a Dask array
        data = data.data
    if isinstance(data, da.Array):
        return data
    stored = getattr(data, "chunks", None) or (1,) * len(data.shape)  # a stored chunk is decoded whole
    chunks = [1 if axis in single else max(_CHUNK, size) for axis, size in enumerate(stored)]
    return on_demand(partial(_read, data), data.shape, chunks, data.dtype)


def _read(data: Any, *region: slice) -> Array:
    return np.asarray(data[region])


def crop(pixels: Any, region: tuple[Any, ...]) -> Any:
    """Return a part of an array without reading it."""
    return (pixels if isinstance(pixels, np.ndarray) else sliceable(pixels))[region]
