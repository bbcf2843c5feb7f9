"""Getting big jobs done: tiles, series of images, Dask and progress."""

from .channels import part_of, possible_gains, with_gains
from .dispatch import run
from .progress import shown
from .series import Series
from .tiling import lay_out
from .whole import select
