"""What is known of an image apart from its pixels."""

from __future__ import annotations

import hashlib
import unicodedata
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

RGB = ("red", "green", "blue")
_WINDOW = 256  # pixels a side that a fingerprint reads: more notices more, and costs more of a lazy image


@dataclass(frozen=True)
class ImageInfo:
    """Which image this is, how its channels lie, and how it is calibrated.

    Attributes
    ----------
    name
        Its file's or its layer's name. An array has none.
    fingerprint
        A digest of its size and of the pixels round its center.
    channel_axis
        The axis of one image that holds channels, counted from the first, or None.
    dtype
        Its pixels' NumPy type.
    path, channel_names
        The file that it was read from, and what that calls its channels.
    rgb
        Whether its file declares the channels to be red, green and blue.
    frame_axis
        "T" or "Z" for a plane of a file's time-lapse or z-stack, and "Q" for one of another stack.
    pixel_size, position, unit
        (row, col) in ``unit``: the size of a pixel, and the stage position of the first pixel's center.
    """

    name: str = ""
    fingerprint: str = ""
    channel_axis: int | None = None
    dtype: str | None = None
    path: str | None = None
    channel_names: tuple[str, ...] = ()
    rgb: bool = False
    frame_axis: str | None = None
    pixel_size: tuple[float, float] | None = None
    position: tuple[float, float] | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "channel_names", tuple(map(clean_name, self.channel_names)))
        if self.channel_axis not in (None, 0, 1, 2):
            raise ValueError(f"channel_axis is {self.channel_axis!r}, but must be None, 0, 1 or 2.")
        if self.dtype not in (None, *_DTYPES):
            raise ValueError(f"dtype is {self.dtype!r}, but must name a NumPy type of real numbers.")
        if self.pixel_size is not None and not all(1e-15 < size < 1e15 for size in self.pixel_size):
            raise ValueError(f"pixel_size is {self.pixel_size!r}, but must be two positive lengths.")

    def world(self, point: tuple[float, float]) -> tuple[float, float] | None:
        """Return the stage coordinates of a (row, col) point, if the pixel size has a unit."""
        if self.pixel_size is None or self.unit is None:
            return None
        (top, left), (down, across) = self.position or (0.0, 0.0), self.pixel_size
        return top + down * point[0], left + across * point[1]

    def measured(self, pixels: Any, channel_axis: int | None) -> ImageInfo:
        """Add what one image's pixels tell, of which no more than the central 256 x 256 are read.

        The fingerprint is the same for any kind of array, type of number and place of the channels.
        """
        axis = None if channel_axis is None or len(pixels.shape) < 3 else channel_axis % 3
        shape = [int(size) for at, size in enumerate(pixels.shape) if at != axis]
        window = [slice(max(size - _WINDOW, 0) // 2, (size + _WINDOW) // 2) for size in shape]
        if axis is not None:
            window.insert(axis, slice(None))
        middle = np.asarray(pixels[tuple(window)])
        middle = middle if axis is None else np.moveaxis(middle, axis, 2)
        with np.errstate(over="ignore"):
            sample = middle[::2, ::2].astype("<f4", order="C")
        sample[np.isnan(sample)] = np.inf  # NaN has many bit patterns
        digest = hashlib.sha256(repr(shape).encode() + sample.tobytes()).hexdigest()[:16]
        return replace(self, fingerprint=digest, channel_axis=axis, dtype=middle.dtype.name)


def clean_name(name: str) -> str:
    """Return a channel's name as it would be typed: on one line, unpadded, and with composed accents."""
    printable = "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in name)
    return unicodedata.normalize("NFC", printable).strip()


_DTYPES = {np.dtype(code).name for code in "?" + np.typecodes["AllInteger"] + np.typecodes["Float"]}
