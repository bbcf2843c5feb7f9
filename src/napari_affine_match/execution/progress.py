"""The progress bar that a long run shows in a terminal or a notebook, when it is given no callback."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..model import Progress

PATIENCE = 1.0
"""Seconds before the bar appears, so that a short run prints nothing."""
_LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


@contextmanager
def shown(progress: Progress | None, label: str) -> Iterator[Progress]:
    """Yield ``progress``, or if it is None, a callback that draws a bar where someone is watching."""
    if progress is not None or not _watched():
        yield progress or (lambda _: None)
        return
    began = time.monotonic()
    bar: Any = None

    def draw(done: float) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(max(done - bar.n, 0))
        elif done < 1 and time.monotonic() - began >= PATIENCE:
            from tqdm import tqdm

            bar = tqdm(desc=label, total=1, initial=done, bar_format=_LAYOUT, miniters=0, smoothing=0)

    try:
        yield draw
    finally:
        if bar is not None:
            bar.close()


def _watched() -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__)
