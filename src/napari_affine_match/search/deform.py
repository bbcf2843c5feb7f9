"""Adding the options' deformation to an affine fit."""

from __future__ import annotations

from collections.abc import Callable

from .elastic import fit_elastic
from .fit import Fit
from .source import Source
from .wave import fit_wave


def deform(source: Source, plain: Fit, tick: Callable[[], None]) -> tuple[Fit, float]:
    """Return the fit to report, and the log evidence that its deformation could have gained by chance."""
    kind = plain.prepared.options.deformation
    if kind is None:
        return plain, 0.0
    return (fit_wave if kind == "wave" else fit_elastic)(source, plain, tick)
