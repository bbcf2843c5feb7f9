"""Handing jobs to Dask: to its local scheduler, or to the cluster of a ``Client`` that is open."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Protocol
from uuid import uuid4

import numpy as np

from ..image import Piece, is_dask, on_worker
from ..model import Progress

_POLL = 0.1  # seconds between looks at a cluster, and so before a cancel takes effect
_QUEUED = 2  # jobs in flight for each thread of a cluster: more holds more pixels, fewer leaves it idle
_in_job: ContextVar[bool] = ContextVar("in_job", default=False)

Work = Callable[..., Any]
"""Called as ``work(shared, progress, *inputs)``."""


class Jobs(Protocol):
    """The inputs of each job, which are made only when it starts."""

    def __len__(self) -> int: ...

    def here(self, index: int) -> Sequence[Any]:
        """Return a job's inputs, read into memory."""

    def away(self, index: int) -> Sequence[Any]:
        """Return a job's inputs for another process, where each ``Piece`` of them will be read."""


def run(
    work: Work,
    shared: Any,
    jobs: Jobs,
    progress: Progress,
    on_result: Callable[[int, Any], None],
    threads: int | None = None,
) -> None:
    """Do every job, and hand each one's result, or the exception that it raised, to ``on_result``.

    ``progress`` and ``on_result`` are called one at a time. If either raises, the work stops.
    ``shared`` is sent to each worker once, and ``threads`` limits how many jobs run at once locally.
    """
    local = _Local(work, shared, jobs, progress, on_result)
    if _in_job.get() or on_worker():  # the jobs round this one already keep every core busy
        for index in range(len(jobs)):
            local.do(index)
    elif (client := _client()) is not None:
        _on_cluster(client, work, shared, jobs, progress, on_result)
    else:
        import dask

        name, job = f"affine-match-{uuid4().hex}", dask.delayed(local.do, name="affine-match")
        tasks = [job(index, dask_key_name=(name, index)) for index in range(len(jobs))]
        try:
            # Threads, whatever Dask's default is set to: the jobs share memory and release the GIL.
            scheduler = dask.config.get("scheduler", None)
            scheduler = "threads" if scheduler in ("processes", "multiprocessing") else scheduler
            limit = dask.config.get("num_workers", threads)
            dask.compute(*tasks, scheduler=scheduler, optimize_graph=False, num_workers=limit)
        finally:
            local.stopped = True
    if local.error is not None:
        raise local.error


class _Stopped(BaseException):
    """Unwinds a job once the run is over. It is no ``Exception``, so that it is not taken for a failure."""


class _Local:
    """Jobs in this process, and the sum of their progress."""

    def __init__(
        self, work: Work, shared: Any, jobs: Jobs, progress: Progress, on_result: Callable[[int, Any], None]
    ) -> None:
        self._work, self._jobs = partial(work, shared), jobs
        self._progress, self._on_result = progress, on_result
        self._lock, self._each, self._done = threading.Lock(), [0.0] * len(jobs), 0.0
        self.stopped = False
        self.error: BaseException | None = None

    def do(self, index: int) -> None:
        token = _in_job.set(True)
        try:
            with suppress(_Stopped):
                self._advance(index, 0.0)
                try:
                    result = self._work(partial(self._advance, index), *self._jobs.here(index))
                except Exception as error:
                    result = error
                self._call(self._on_result, index, result)
                self._advance(index, 1.0)
        finally:
            _in_job.reset(token)

    def _advance(self, index: int, done: float) -> None:
        def report() -> None:
            gain = max(done - self._each[index], 0)
            self._each[index] += gain
            self._done += gain
            self._progress(min(self._done / len(self._each), 1.0))

        self._call(report)

    def _call(self, callback: Callable[..., None], *arguments: Any) -> None:
        with self._lock:
            if not self.stopped:
                try:
                    callback(*arguments)
                except BaseException as error:
                    self.stopped, self.error = True, error
            if self.stopped:
                raise _Stopped


def _client() -> Any:
    """Return the ``Client`` that Dask would compute on, or None."""
    if "distributed" not in sys.modules:
        return None
    from dask.base import get_scheduler
    from distributed import Client

    owner = getattr(get_scheduler(), "__self__", None)
    return owner if isinstance(owner, Client) else None


@dataclass(frozen=True, eq=False)
class _Parcel:
    """Keeps Dask from looking inside what it sends."""

    content: Any


def _on_cluster(
    client: Any,
    work: Work,
    shared: Any,
    jobs: Jobs,
    progress: Progress,
    on_result: Callable[[int, Any], None],
) -> None:
    from distributed import wait

    name, waiting, done = f"affine-match-{uuid4().hex}", iter(range(len(jobs))), 0
    running: dict[Any, int] = {}
    while not client.nthreads():  # a cluster that is still starting, or that grows only when it has work
        wanted = client.submit(bool, key=f"{name}-start")
        progress(0.0)
        with suppress(TimeoutError):
            wait([wanted], _POLL)
    parcel = client.scatter(_Parcel(shared), hash=False, broadcast=True)
    try:
        while done < len(jobs):
            progress(done / len(jobs))
            room = _QUEUED * max(sum(client.nthreads().values()), 1) - len(running)
            for index in islice(waiting, max(room, 0)):
                try:
                    inputs = [_sent(client, each) for each in jobs.away(index)]
                except Exception as error:
                    on_result(index, error)
                    done += 1
                else:
                    running[client.submit(_remotely, work, parcel, *inputs, key=(name, index))] = index
            if running:
                with suppress(TimeoutError, CancelledError):
                    wait(list(running), _POLL, "FIRST_COMPLETED")
            for future in [future for future in running if future.done()]:
                index, done = running.pop(future), done + 1
                on_result(index, future.exception() if future.status == "error" else future.result())
    finally:
        client.cancel([*running, parcel])
    progress(1.0)


def _sent(client: Any, value: Any) -> Any:
    """Return what a worker can get the value from, moving as few pixels through the client as can be."""
    if not isinstance(value, Piece):
        return _Parcel(value)
    if is_dask(value.whole):
        return client.compute(value.lazy())
    if hasattr(value.whole, "shape") and not hasattr(value.whole, "store"):  # only Zarr opens anywhere
        return client.scatter(_Parcel(value.read()), hash=False)
    return _Parcel(value)


def _remotely(work: Work, shared: _Parcel, *inputs: Any) -> Any:
    values = [each.content if isinstance(each, _Parcel) else np.asanyarray(each) for each in inputs]
    return work(shared.content, lambda _: None, *(v.read() if isinstance(v, Piece) else v for v in values))
