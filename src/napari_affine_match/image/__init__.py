"""Pixels: reading a region at a level, pyramids, filters, and the threads that kernels run on."""

from .binning import opened, with_levels
from .filters import blur, gradient, sample, spline_coefficients
from .lazy import is_dask, on_worker
from .multiscale import Multiscale, is_multiscale, stored_levels
from .pieces import Piece, chunk_shape
from .plane import LEVEL_BLUR, Plane, Pyramid, fill_missing
from .source import Box, Source, opaque, standardize
from .threads import CORES, kernel, parallel_map, single_threaded_blas

__all__ = [
    "CORES",
    "LEVEL_BLUR",
    "Box",
    "Multiscale",
    "Piece",
    "Plane",
    "Pyramid",
    "Source",
    "blur",
    "chunk_shape",
    "fill_missing",
    "gradient",
    "is_dask",
    "is_multiscale",
    "kernel",
    "on_worker",
    "opaque",
    "opened",
    "parallel_map",
    "sample",
    "single_threaded_blas",
    "spline_coefficients",
    "standardize",
    "stored_levels",
    "with_levels",
]
