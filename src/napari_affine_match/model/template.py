"""The paper's prototype (section 2.1): what is sought, and how its instances vary."""

from __future__ import annotations

from dataclasses import dataclass

from .types import Array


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
    """

    mean: Array
    mask: Array | None = None
    std: Array | None = None
    modes: Array | None = None
