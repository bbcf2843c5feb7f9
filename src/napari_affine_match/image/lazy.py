"""Reading Dask arrays from inside a cluster's task, without waiting for the slot that the task holds."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..model import Array

_reading: ContextVar[bool] = ContextVar("reading", default=False)


def _forget_dask_threads() -> None:
    """A forked child inherits Dask's pools but not their threads, and would wait for those for ever."""
    if threaded := sys.modules.get("dask.threaded"):
        vars(threaded).update(default_pool=None, pools_lock=threading.Lock())
        threaded.pools.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_dask_threads)


def is_dask(array: Any) -> bool:
    """Tell whether an array is Dask's, or wraps one, without importing Dask."""
    return hasattr(array, "__dask_graph__") and array.__dask_graph__() is not None


def on_worker() -> bool:
    """Tell whether this thread works for a task of a ``dask.distributed`` cluster."""
    if "distributed" not in sys.modules:
        return False
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return _reading.get()
    return True


def readable(array: Any) -> Any:
    """Return an array that any thread may slice. In a cluster's task, call this from the task's own."""
    return _TaskArray(array) if is_dask(array) and on_worker() else array


class _TaskArray:
    """A Dask array whose slices are computed by the thread that asks for them.

    Dask would send them to the cluster, all of whose slots may be held by tasks that wait likewise.
    Only the cluster can compute from persisted chunks, so for those the task gives its slot up.
    """

    def __init__(self, array: Any) -> None:
        from distributed import futures_of, get_client, secede

        self._array, self._client = array if hasattr(array, "dask") else array.data, None
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, array.chunks
        if futures_of(self._array):
            self._client = get_client()
            with suppress(KeyError, ValueError):  # it was given up already
                secede()

    def __getitem__(self, index: Any) -> Array:
        part = self._array[index]
        if self._client is not None:
            return np.asanyarray(self._client.compute(part).result())
        token = _reading.set(True)  # its chunks may read other Dask arrays, as those of `stabilize` do
        try:
            return np.asanyarray(part.compute(scheduler="synchronous"))
        finally:
            _reading.reset(token)
