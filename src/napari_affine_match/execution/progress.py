"""The progress bar that a long run shows in a terminal or a notebook, when it is given no callback."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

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
    from tqdm import tqdm

    with tqdm(desc=label, total=1, delay=PATIENCE, bar_format=_LAYOUT, miniters=0, smoothing=0) as bar:

        def draw(done: float) -> None:
            bar.update(max(done - bar.n, 0))

        yield draw


def _watched() -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__)
