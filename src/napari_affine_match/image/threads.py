"""Running compiled kernels on all cores."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_LIMITS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS")  # the first that is set counts


def usable_cores(system: Path = Path("/")) -> int:
    """Return how many threads to run: no more than the cores, the container's quota, or the user's limit."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    asked = (os.environ.get(name, "").split(",")[0].strip() for name in _LIMITS)
    limits += [int(text) for text in asked if text.isdecimal() and int(text)][:1]
    with suppress(OSError):  # only Linux has control groups
        for line in (system / "proc/self/cgroup").read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            for group in (Path(own), *Path(own).parents):
                folder = system / "sys/fs/cgroup" / controllers / group.relative_to(group.anchor)
                with suppress(OSError, ValueError):  # no such limit, or "max"
                    quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                    limits += [math.ceil(quota / period)] if quota > 0 else []
    return min(limits)


CORES = usable_cores()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, since threads do not survive a fork."""
    return ThreadPoolExecutor(max(CORES - 1, 1), f"affine-match-{process}")


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply a function to each item, on all cores. Put the longest jobs first.

    The caller works too and never waits for a job that has not started, so calls may nest or come
    from many threads. An exception stops the remaining jobs.
    """
    results: list[Any] = [None] * len(items)
    waiting = list(enumerate(items))[::-1]

    def work() -> None:
        try:
            while True:
                try:
                    index, item = waiting.pop()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            waiting.clear()

    others = [_pool(os.getpid()).submit(work) for _ in range(min(CORES, len(items)) - 1)]
    try:
        work()
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return results


class _Blas:
    """Keeps BLAS to one thread while any search runs, so that it does not fight the pool."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._searches = 0
        self._libraries: Any = None
        self._limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._libraries is None:
                import scipy.linalg.cython_blas  # noqa: F401 (SciPy has a BLAS of its own)

                self._libraries = ThreadpoolController().select(user_api="blas")
            if not self._searches:
                self._limit = self._libraries.limit(limits=1)
                self._let_go()
            self._searches += 1
        try:
            yield
        finally:
            with self._lock:
                self._searches -= 1
                if not self._searches:
                    self._limit.restore_original_limits()
                    self._let_go()

    def _let_go(self) -> None:
        """Newer threadpoolctl ignores every thread but the one that last set a limit, until that lets go."""
        for library in self._libraries.lib_controllers:
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread()


single_threaded_blas = _Blas()
if hasattr(os, "register_at_fork"):  # another thread may hold its lock at the fork
    os.register_at_fork(after_in_child=lambda: _Blas.__init__(single_threaded_blas))
