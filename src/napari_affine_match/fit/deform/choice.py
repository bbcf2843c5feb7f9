"""Adding a deformation to an affine fit."""

from __future__ import annotations

from ...image import Source
from ...model import Tick
from ..descent import Fit
from .elastic import fit_elastic
from .wave import fit_wave

# Bending makes any background look a little more like the template: an improvement of up to 0.3 was
# seen. A real deformation mostly gives over 1.
_CONVINCING = 0.5


def deform(source: Source, plain: Fit, kind: str | None, tick: Tick) -> tuple[Fit, bool]:
    """Return the fit to report, and whether its deformation may count in the verdict."""
    if kind is None:
        return plain, False
    bent, gained = (fit_wave if kind == "wave" else fit_elastic)(source, plain, tick)
    return bent, gained > _CONVINCING
