"""Coarse levels for an image that has none stored, averaged from it a block at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeVar

import numpy as np

from ..model import Array, Tick
from .lazy import readable
from .source import Source

AnySource = TypeVar("AnySource", bound=Source)
_BLOCK = 4096  # full-resolution pixels a side that are in memory at once


@dataclass(frozen=True, eq=False)
class Binned:
    """The means of an array's finite pixels in squares of ``factor``. It is read by slices, like a level."""

    full: Any
    factor: int
    channel_axis: int | None
    tick: Tick | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The array's, with rows and columns divided."""
        return tuple(n if i == self.channel_axis else n // self.factor for i, n in enumerate(self.full.shape))

    def __getitem__(self, index: tuple[slice, ...]) -> Array:
        wanted = [range(size)[part] for size, part in zip(self.shape, index, strict=True)]
        out = np.empty([len(each) for each in wanted], np.result_type(self.full.dtype, np.float32))
        factors = [1 if axis == self.channel_axis else self.factor for axis in range(out.ndim)]
        steps = [max(_BLOCK // factor, 1) for factor in factors]
        for corner in product(*(range(0, size, step) for size, step in zip(out.shape, steps, strict=True))):
            if self.tick is not None:
                self.tick()
            target = tuple(slice(at, at + step) for at, step in zip(corner, steps, strict=True))
            spans = [each[part] for each, part in zip(wanted, target, strict=True)]
            block = self.full[
                tuple(slice(s.start * f, s.stop * f) for s, f in zip(spans, factors, strict=True))
            ]
            out[target] = _means(np.asarray(block), factors, out.dtype)
        return out


def _means(block: Array, factors: list[int], dtype: Any) -> Array:
    """Dask's ``coarsen`` takes five to eight times as long as these sums of slices."""

    def sums(values: Array) -> Array:
        for axis, factor in enumerate(factors):
            parts = [values[(slice(None),) * axis + (slice(at, None, factor),)] for at in range(factor)]
            values = parts[0].astype(dtype)
            for part in parts[1:]:
                values += part
        return values

    if block.dtype.kind != "f" or (finite := np.isfinite(block)).all():
        return sums(block) / np.prod(factors, dtype=dtype)
    with np.errstate(invalid="ignore"):
        return sums(np.where(finite, block, 0)) / sums(finite)


def with_levels(source: Source, coarsest: float) -> Source:
    """Give an image of one level a binned one for each octave up to this step."""
    factors = [2**octave for octave in range(1, int(coarsest).bit_length())]
    binned = [Binned(source.levels[0], factor, source.channel_axis) for factor in factors]
    return replace(source, levels=[source.levels[0], *binned])


def opened(source: AnySource, tick: Tick | None = None) -> AnySource:
    """Return an image that any thread may read. Binned levels call ``tick``, which may cancel a long read."""
    levels = [
        replace(level, full=readable(level.full), tick=tick) if isinstance(level, Binned) else readable(level)
        for level in source.levels
    ]
    return replace(source, levels=levels, mask=readable(source.mask))
