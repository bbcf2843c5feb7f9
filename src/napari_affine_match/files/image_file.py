"""An opened image file: its pixels, with the axes and the calibration that it declares."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np

from .info import ImageInfo

MICROMETER = "µm"
"""The unit of every length that is read from a file."""

_PINT = threading.Lock()  # while one thread loads its units, another would find them undefined
_FRAMES = {"T": "time points", "Z": "slices"}


@dataclass(frozen=True, eq=False)
class ImageFile:
    """It is accepted wherever a path is, and slices like an array. ``file[3]`` keeps the calibration.

    Attributes
    ----------
    levels
        The image, then any coarser copies that the file holds. Big ones are Dask arrays.
    axes
        A letter for each axis: any of T (time), Z and Q (undeclared), then Y and X, then C if there are
        channels. No axis but Y and X has length 1.
    alpha
        Whether the last channel is opacity.
    steps
        The seconds between time points under "T", and the micrometers between slices under "Z", if known.
    stored
        The letters and the sizes of the axes in the file's own order, in which other readers give them.
    """

    levels: Sequence[Any]
    axes: str
    info: ImageInfo = field(default_factory=ImageInfo)
    alpha: bool = False
    steps: Mapping[str, float] = field(default_factory=dict)
    stored: tuple[str, tuple[int, ...]] = ("", ())

    @classmethod
    def arranged(cls, levels: Sequence[Any], axes: str, **known: Any) -> ImageFile:
        """Put a file's axes in order. Its color samples, S, join its channels."""
        sizes = levels[0].shape
        frames = [at for at, letter in enumerate(axes) if letter not in "YXCS" and sizes[at] > 1]
        channels = [at for at, letter in enumerate(axes) if letter in "CS" and sizes[at] > 1]
        order = [*frames, axes.index("Y"), axes.index("X"), *channels]

        def arrange(level: Any) -> Any:
            level = level[tuple(slice(None) if at in order else 0 for at in range(len(axes)))]
            level = level.transpose([sorted(order).index(at) for at in order])
            return level.reshape(*level.shape[:-2], -1) if len(channels) > 1 else level

        letters = "".join(axes[at] if axes[at] in _FRAMES else "Q" for at in frames)
        stored = sorted(order)
        known.setdefault("stored", ("".join(axes[at] for at in stored), tuple(sizes[at] for at in stored)))
        return cls([arrange(level) for level in levels], f"{letters}YX{'C' * bool(channels)}", **known)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis at full resolution."""
        return tuple(self.levels[0].shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the pixels."""
        return self.levels[0].dtype

    @property
    def frame_axes(self) -> str:
        """The letters of the axes that come before the rows."""
        return self.axes[: self.axes.index("Y")]

    @property
    def contents(self) -> str:
        """What a stack holds, such as "30 time points"."""
        sizes = zip(self.frame_axes, self.shape, strict=False)
        return " of ".join(f"{size} {_FRAMES.get(letter, 'planes')}" for letter, size in sizes)

    def one_image(self, channel_axis: int | None = None) -> ImageFile:
        """Return the file if it holds one image. ``channel_axis`` can say that its planes are channels."""
        if not self.frame_axes:
            return self
        if len(self.axes) == 3 and (channel_axis in (0, -3) or (self.axes == "QYX" and channel_axis)):
            levels = [np.moveaxis(level, channel_axis or 0, 2) for level in self.levels]
            return replace(self, levels=levels, axes="YXC")
        raise ValueError(
            f"{self.info.name} holds {self.contents}, but must be one image. Search every plane "
            "(match_each, or --all-planes), track through it, or take one with open_image(path)[index]."
            + (" If its planes are channels, set channel_axis=0." if len(self.axes) == 3 else "")
        )

    def __getitem__(self, index: Any) -> Any:
        if not (isinstance(index, Integral) and self.frame_axes):
            return self.levels[0][index]
        info = replace(self.info, frame_axis=self.axes[0])
        return replace(self, levels=[level[index] for level in self.levels], axes=self.axes[1:], info=info)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(np.asarray(self.levels[0]), dtype, copy=copy)

    def __repr__(self) -> str:
        info, parts = self.info, [repr(self.info.name), f"{self.axes} {self.shape}", str(self.dtype)]
        if info.channel_names:
            parts.append(f"channels={info.channel_names}")
        if info.pixel_size:
            parts.append(f"pixels of {info.pixel_size[0]:.4g} x {info.pixel_size[1]:.4g} {info.unit}")
        return f"ImageFile({', '.join(parts)})"


def chosen_scene(scene: int | None, count: int, rivals: int) -> int:
    """Check which of a file's images to open. With several ``rivals``, it must be named."""
    if scene not in range(count) and (scene is not None or rivals > 1):
        raise ValueError(
            f"it holds {count} separate images. Choose one with open_image(path, scene=0 to {count - 1})"
        )
    return scene or 0


def converted(value: Any, unit: Any, to: str = MICROMETER) -> float | None:
    """Return a declared quantity in another unit, or None if it has no number or no such unit."""
    factor = None if value is None or unit is None else _factor(str(unit), to)
    return None if factor is None or not np.isfinite(float(value)) else float(value) * factor


def calibration(sizes: Sequence[float | None], position: Sequence[float | None] = ()) -> dict[str, Any]:
    """Return the fields of ``ImageInfo`` for (row, col) pairs in micrometers, which may be incomplete."""
    if not all(size and size > 0 for size in sizes):
        return {}
    placed = len(position) == 2 and None not in position
    rounded = tuple(float(f"{size:.12g}") for size in sizes)  # or a tag's 5/13 gives 2.5999999999999996
    return {"pixel_size": rounded, "position": tuple(position) if placed else None, "unit": MICROMETER}


@cache
def _factor(unit: str, to: str) -> float | None:
    if unit == to or (to == MICROMETER and unit in ("um", "micron")):  # Pint is slow to start
        return 1.0
    import pint

    try:
        with _PINT:
            return float(pint.get_application_registry().Quantity(1.0, unit).m_as(to))
    except Exception:  # a unit is free text, such as "pixel" or "a.u.", at which Pint raises many things
        return None
