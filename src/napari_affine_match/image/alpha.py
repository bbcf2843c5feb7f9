"""Transparency: when a channel is alpha, and what it means for the colors."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..model import Array, float_type


def has_alpha(array: Any, channel_axis: int | None) -> bool:
    """Tell whether an array that nothing describes is RGBA. Channels that the user names are all data."""
    return channel_axis is None and tuple(array.shape[2:]) == (4,) and array.dtype == np.uint8


def split_alpha(planes: Array) -> tuple[Array, Array]:
    """Return the colors of (colors + 1, rows, cols) planes whose last is alpha, and the pixels that count.

    Those are the pixels with over half the greatest opacity. If they are all of one color, the picture
    is a drawing in alpha: every pixel then counts, and shows that ink on white, or on black if it is light.
    """
    colors, alpha = planes[:-1], planes[-1]
    most, whole = float(alpha.max()), planes.dtype.kind != "f"
    opaque = alpha > most / 2
    if not 0 < most > alpha.min():
        return colors, opaque
    ink = colors.reshape(len(colors), -1)[:, alpha.argmax(), None].astype(np.float32)
    shown, cover = colors[:, opaque], alpha[opaque] / np.float32(most)
    straight, premultiplied = np.abs(shown - ink) * cover, np.abs(shown - ink * cover)
    if not min(straight.max(), premultiplied.max()) <= (1 if whole else 1e-6):  # allowing for rounding
        return colors, opaque
    white = np.float32(np.iinfo(planes.dtype).max if planes.dtype.kind == "u" else max(most, 1))
    ground = white * (ink.mean() < white / 2)
    return ground + np.multiply.outer(ink[:, 0] - ground, alpha / np.float32(most)), np.ones_like(opaque)


def without_alpha(pixels: Any) -> Any:
    """Return the colors of (..., colors + 1) pixels with declared alpha, NaN where transparent.

    A lazy array stays lazy.
    """
    if isinstance(pixels, np.ndarray):
        colors, counts = split_alpha(np.moveaxis(pixels, -1, 0))
        if not counts.all():
            colors = np.where(counts, colors.astype(float_type(colors.dtype)), np.nan)
        return np.moveaxis(colors, 0, -1)
    import dask.array as da

    lazy, dtype = da.asarray(pixels).rechunk({-1: -1}), float_type(pixels.dtype)
    chunks = (*lazy.chunks[:-1], (lazy.shape[-1] - 1,))
    return lazy.map_blocks(_block, dtype, chunks=chunks, meta=np.empty((0,) * lazy.ndim, dtype))


def _block(pixels: Array, dtype: Any) -> Array:
    return np.asarray(without_alpha(pixels), dtype)
