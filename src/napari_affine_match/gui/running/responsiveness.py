"""What keeps Python itself from stalling the window: its threads' turns, its collector, and first uses."""

from __future__ import annotations

import gc
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cache

import numpy as np
import pint
from dask.base import get_scheduler
from napari.layers import Shapes, Tracks

from ...api import warm_up
from ..inputs import sliceable

# Qt lets go of the GIL at every call, and must then wait this long for a busy worker to hand it back.
# At Python's own 5 ms, a repaint takes seconds.
_SWITCH_INTERVAL = 2e-4
# Young collections between full ones, each of which stops every thread while it visits all napari's objects.
# Python's own 10 makes a long track stutter; more would let cycles pile up.
_YOUNG_COLLECTIONS = 1000


class _Responsive(ContextDecorator):
    """While any work runs, make threads take turns quickly, and put off full garbage collections."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._before: list[tuple[float, tuple[int, int, int]]] = []

    def __enter__(self) -> None:
        with self._lock:
            self._before.append((sys.getswitchinterval(), gc.get_threshold()))
            sys.setswitchinterval(_SWITCH_INTERVAL)
            gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            interval, thresholds = self._before.pop()
            sys.setswitchinterval(interval)
            gc.set_threshold(*thresholds)


responsive = _Responsive()


@cache
def preparation() -> Future[None]:
    """Start, once, all that is slow on first use: napari's layers, Dask, and the search's kernels."""

    @responsive
    def prepare() -> None:
        Shapes([np.array([[0, 0], [0, 2], [1, 1], [2, 2], [2, 0]])], shape_type="polygon")
        warm_up()
        Tracks(np.zeros((1, 4)))
        get_scheduler()
        sliceable(np.zeros((1, 1))).compute(scheduler="threads")

    pint.get_application_registry().Unit("pixel")  # now: units that another thread is loading are undefined
    pool = ThreadPoolExecutor(1, "affine-match-compile")
    future = pool.submit(prepare)
    pool.shutdown(wait=False)
    return future


@cache
def collect_once() -> None:
    """Run the full collection that importing and compiling make due, so that it does not fall in a search."""
    gc.collect()
