"""The paper's prototype (section 2.1): what is sought, and how its instances vary."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..files import Location, decode_array, encode_array, read_document, write_document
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

    def save(self, path: Location) -> None:
        """Write the template as versioned JSON. A failure leaves any old file whole."""
        write_document(path, "template", self.to_dict())

    @classmethod
    def load(cls, path: Location) -> Template:
        """Read a file that ``save`` wrote."""
        return read_document(path, "template", cls.from_dict)

    def to_dict(self) -> dict[str, Any]:
        """Return the arrays as plain values, ready for JSON."""
        parts = {part.name: getattr(self, part.name) for part in fields(self)}
        return {
            name: None if part is None else encode_array(np.asarray(part)) for name, part in parts.items()
        }

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Template:
        """Undo ``to_dict``."""
        mean = decode_array(values["mean"])
        mask, std, modes = (values[name] and decode_array(values[name]) for name in ("mask", "std", "modes"))
        if not (
            mean.ndim in (2, 3)
            and mean.size
            and (mask is None or mask.shape == mean.shape[:2])
            and (std is None or std.shape == mean.shape)
            and (modes is None or modes.shape[1:] == mean.shape)
        ):
            raise ValueError("the shapes of the template's arrays disagree")
        return cls(mean, mask, std, modes)

    def __repr__(self) -> str:
        parts = [f"shape={np.shape(self.mean)}"]
        if self.mask is not None and not np.all(self.mask):
            parts.append(f"mask={np.count_nonzero(self.mask) / np.size(self.mask):.0%}")
        if self.modes is not None:
            parts.append(f"modes={len(self.modes)}")
        return f"Template({', '.join(parts)})"
