"""The paper's prototype (section 2.1): what is sought, and how its instances vary."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from ..files import ImageInfo, Location, checked, parts_of, plain, read_document, record, write_document
from .types import Array

_CROPS = ("examples", "counterexamples")


@dataclass(frozen=True, eq=False)
class Template:
    """A template, with what is known of its variation. It is accepted wherever an array is.

    Attributes
    ----------
    mean
        The picture: (rows, cols) or (rows, cols, channels).
    mask
        The (rows, cols) pixels that count. None means all.
    std
        Each pixel's standard deviation between instances, shaped like ``mean``, or None.
    modes
        The leading modes of variation, (modes, *mean.shape), or None. Each is scaled so that its
        coefficient has unit variance.
    info
        The name, pixel type, channel names and pixel size of the picture that it was made from.
    original
        That picture with all its channels, last, if ``mean`` holds only one of them.
    examples, counterexamples
        The crops that it was learned from, and those of what it is not, with ``mean``'s channels.
        A search for its kind reads them, and NaN pixels do not count.
    """

    mean: Array
    mask: Array | None = None
    std: Array | None = None
    modes: Array | None = None
    info: ImageInfo | None = field(default=None, kw_only=True)
    original: Array | None = field(default=None, kw_only=True)
    examples: tuple[Array, ...] = field(default=(), kw_only=True)
    counterexamples: tuple[Array, ...] = field(default=(), kw_only=True)

    def with_one_channel(self, channel: int) -> Template:
        """Return the grey template of one channel, whose ``original`` keeps them all."""
        dtype = self.info and self.info.dtype
        whole = self.mean
        if dtype and np.dtype(dtype).kind != "f":  # which takes less room in a file
            whole = np.nan_to_num(whole).astype(dtype)
        std, modes = (None if part is None else part[..., channel] for part in (self.std, self.modes))
        crops: dict[str, Any] = {
            name: tuple(each[..., channel] for each in getattr(self, name)) for name in _CROPS
        }
        return replace(self, mean=self.mean[..., channel], std=std, modes=modes, original=whole, **crops)

    def with_all_channels(self) -> Template:
        """Undo ``with_one_channel``. What was learned of one channel's variation cannot be, and stays."""
        if self.original is None or self.std is not None or self.modes is not None:
            return self
        return replace(self, mean=self.original, original=None)

    def save(self, path: Location) -> None:
        """Write the template to a ``.json`` path. A failure leaves any old file whole."""
        arrays = {name: getattr(self, name) for name in ("mean", "mask", "std", "modes")}
        given: dict[str, Any] = {
            name: np.asarray(array) for name, array in arrays.items() if array is not None
        }
        write_document(path, "template", plain(replace(self, **given)._consistent()))

    @classmethod
    def load(cls, path: Location) -> Template:
        """Read a file that ``save`` wrote."""
        return read_document(path, "template", lambda values: checked(cls.schema(), values))

    @classmethod
    @cache
    def schema(cls) -> Any:
        """Return the annotation by which a template is read from any file that holds one."""
        return record("template", parts_of(cls), lambda **parts: cls(**parts)._consistent())

    def _consistent(self) -> Template:
        mean, mask, std, modes = self.mean, self.mask, self.std, self.modes
        if not (
            mean.ndim in (2, 3)
            and mean.size
            and (mask is None or (mask.shape == mean.shape[:2] and mask.any()))
            and (std is None or std.shape == mean.shape)
            and (modes is None or modes.shape[1:] == mean.shape)
            and all(
                crop.ndim == mean.ndim and crop.shape[2:] == mean.shape[2:] and np.isfinite(crop).any()
                for crop in (*self.examples, *self.counterexamples)
            )
            and (self.original is None or self.original.shape[:-1] == mean.shape)
        ):
            raise ValueError("the template is empty, or the shapes of its arrays disagree")
        return self

    def __repr__(self) -> str:
        parts = [f"shape={np.shape(self.mean)}"]
        if self.mask is not None and not np.all(self.mask):
            parts.append(f"mask={np.count_nonzero(self.mask) / np.size(self.mask):.0%}")
        if self.modes is not None:
            parts.append(f"modes={len(self.modes)}")
        parts += [f"{name}={len(getattr(self, name))}" for name in _CROPS if getattr(self, name)]
        return f"Template({', '.join(parts)})"
