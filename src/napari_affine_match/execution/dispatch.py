"""Handing jobs to Dask: to its local scheduler, or to the cluster of a ``Client`` that is open."""

from __future__ import annotations

import pickle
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

from ..image import CORES, Piece, is_dask, on_worker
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
    try:
        if _in_job.get() or on_worker():  # the jobs round this one already keep every core busy
            for index in range(len(jobs)):
                local.do(index)
        elif (client := _client()) is None:
            _on_threads(local, range(len(jobs)), threads)
        elif unsent := _on_cluster(client, work, shared, jobs, local):
            import dask

            with dask.config.set(scheduler="threads"):  # also for the Dask arrays that the jobs read
                _on_threads(local, unsent, threads)
    except _Stopped:
        pass
    finally:
        local.stop()
    if local.error is not None:
        raise local.error


def _on_threads(local: _Local, indices: Sequence[int], threads: int | None) -> None:
    import dask

    name, waiting = f"affine-match-{uuid4().hex}", iter(indices)
    job = dask.delayed(lambda: local.do(next(waiting)), name="affine-match")  # in order, unlike Dask's tasks
    tasks = [job(dask_key_name=(name, index)) for index in indices]
    # Threads, whatever Dask's default is set to: the jobs share memory and release the GIL.
    scheduler = dask.config.get("scheduler", None)
    scheduler = "threads" if scheduler in ("processes", "multiprocessing") else scheduler
    limit = dask.config.get("num_workers", threads or CORES)
    dask.compute(*tasks, scheduler=scheduler, optimize_graph=False, num_workers=limit)


class _Stopped(BaseException):
    """Unwinds a job once the run is over. It is no ``Exception``, so that it is not taken for a failure."""


class _Local:
    """The caller's side of a run: it does jobs in this process, takes results, and sums the progress."""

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
                self.advance(index, 0.0)
                try:
                    result = self._work(partial(self.advance, index), *self._jobs.here(index))
                except Exception as error:
                    result = error
                self.finish(index, result)
        finally:
            _in_job.reset(token)

    def finish(self, index: int, result: Any) -> None:
        self._call(self._on_result, index, result)
        self.advance(index, 1.0)

    def stop(self) -> None:
        """Make sure that no callback is running, or will."""
        with self._lock:
            self.stopped = True

    def advance(self, index: int, done: float) -> None:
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

    def kept(self) -> _Parcel:
        return self


def _on_cluster(client: Any, work: Work, shared: Any, jobs: Jobs, local: _Local) -> Sequence[int]:
    """Do the jobs that can be sent, and return the others: those that need a file that is open here.

    Values travel inside tasks, and are not scattered, so that the cluster can replace what a lost
    worker held.
    """
    import dask
    from distributed import wait

    if not (len(jobs) and _can_send(shared)):
        return range(len(jobs))
    name, waiting, left = f"affine-match-{uuid4().hex}", iter(range(len(jobs))), len(jobs)
    running: dict[Any, int] = {}
    unsent, sender = [], _Sender(client)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        parcel = client.submit(_Parcel.kept, _Parcel(shared), key=f"{name}-shared")
        try:
            while left:
                local.advance(0, 0.0)  # no gain, but it lets the caller cancel
                room = _QUEUED * max(sum(client.nthreads().values()), 1) - len(running)
                for index in islice(waiting, max(room, 0)):
                    try:
                        inputs = [sender.packed(each) for each in jobs.away(index)]
                    except pickle.PicklingError:
                        unsent.append(index)
                    except Exception as error:
                        local.finish(index, error)
                    else:
                        running[client.submit(_remotely, work, parcel, *inputs, key=(name, index))] = index
                        continue
                    left -= 1
                if running:
                    with suppress(TimeoutError, CancelledError):
                        wait(list(running), _POLL, "FIRST_COMPLETED")
                # Finished rows first, since a cancelled job ends the run.
                for future in sorted(filter(lambda each: each.done(), running), key=lambda f: f.cancelled()):
                    index, left = running.pop(future), left - 1
                    local.finish(index, future.exception() if future.status == "error" else future.result())
        finally:
            with suppress(Exception):  # the client may be closed, which must not hide why
                client.cancel([*running, parcel])
    return unsent


def _can_send(value: Any) -> bool:
    import cloudpickle

    try:
        cloudpickle.dumps(value, protocol=5, buffer_callback=lambda _: None)  # which copies no pixels
    except Exception:
        return False
    return True


class _Sender:
    """Packs each input so that as few pixels as can be pass through the client."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._last: tuple[Any, bool] = (None, True)  # many pieces in a row are of one array

    def packed(self, value: Any) -> Any:
        whole = value.whole if isinstance(value, Piece) else value
        if isinstance(value, Piece) and not (is_dask(whole) or _opens_anywhere(whole)):
            return _Parcel(value.read())
        if whole is not self._last[0]:
            self._last = whole, _can_send(whole)
        if not self._last[1]:
            raise pickle.PicklingError
        if isinstance(value, Piece) and is_dask(whole):
            return self._client.compute(value.lazy())
        return _Parcel(value)


def _opens_anywhere(whole: Any) -> bool:
    """Tell a path, or a Zarr array that has one, from pixels that only this process can reach."""
    store = getattr(whole, "store", None)
    return not hasattr(whole, "shape") or type(store).__name__ in ("LocalStore", "FsspecStore", "ObjectStore")


def _remotely(work: Work, shared: _Parcel, *inputs: Any) -> Any:
    values = [each.content if isinstance(each, _Parcel) else np.asanyarray(each) for each in inputs]
    return work(shared.content, lambda _: None, *(v.read() if isinstance(v, Piece) else v for v in values))
