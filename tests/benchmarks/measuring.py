"""Time, memory and hardware, as the benchmarks report them."""

import os
import platform
import threading
import time
import tracemalloc
from contextlib import contextmanager

import numpy as np
import psutil


def hardware():
    memory = psutil.virtual_memory().total / 1e9
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, {memory:.0f} GB, Python {platform.python_version()}"


def timed(function, repeats=1):
    """Return a function's result, and the median of its times in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return result, float(np.median(seconds))


def allocated(function):
    """Return the most memory, in MB, that a function holds at once, its result included."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@contextmanager
def resident():
    """Yield a list that fills with the whole process's resident memory in MB, every 5 ms."""
    samples, done, process = [], threading.Event(), psutil.Process()

    def watch():
        while not done.wait(0.005):
            samples.append(process.memory_info().rss / 1e6)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()
