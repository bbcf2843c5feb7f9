"""Pixels: reading a region at a level, pyramids, filters, and the threads that kernels run on."""

from .alpha import has_alpha, split_alpha, without_alpha
from .binning import Binned, opened, with_levels
from .camera import Drift, Scenes, sharpest_shift, without_camera
from .correlation import decisive, peak_shift, planes_of, spectrum, taper
from .filters import blur, gradient, resample, sample, spline_coefficients
from .grid import Grid, level_indices, sample_under
from .lazy import is_dask, on_worker, readable
from .multiscale import Multiscale, is_multiscale, read_precisely, stored_levels
from .objects import Outline, boxed_outline, find_outline, silhouette
from .pieces import Piece, chunk_shape, sliceable
from .plane import LEVEL_BLUR, Plane, Pyramid, fill_missing
from .source import Box, Source, with_data
from .template import TemplatePlanes
from .threads import CORES, parallel_map, single_threaded_blas
