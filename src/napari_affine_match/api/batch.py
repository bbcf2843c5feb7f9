"""One template in many independent images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..execution import Series, run, select, shown
from ..image import Source
from ..model import Progress
from ..results import Match, Matches
from ..verdict import Finding, passes
from .job import Job, is_grey
from .matching import as_matches


def match_each(
    images: Any,
    template: Any,
    find: str = "best",
    *,
    mask: Any = None,
    image_mask: Any = None,
    channel_axis: int | None = None,
    image_spacing: Any = None,
    template_spacing: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Matches:
    """Search each of many images for one template, on Dask's threads or on an open ``Client``'s cluster.

    Parameters
    ----------
    images
        A stack (images, rows, cols), with or without channels, or a sequence of arrays or of file
        paths, which may differ in size. On a cluster, the workers open the paths.
    template
        An array like one image, or a `Template`.
    find
        "best" for what `match` gives in each image, or "all" for what `match_all` gives.

    The other parameters are those of `match`. ``image_mask`` and ``channel_axis`` describe one image.

    Returns
    -------
    Matches
        In the order of the images, whose index is each match's ``frame``. An image that is
        unreadable, blank or of the wrong shape has no rows, and ``failures`` says why.
    """
    if find not in ("best", "all"):
        raise ValueError(f"find is {find!r}, but must be 'best' or 'all'.")
    series = Series("images", images)
    job = Job(series, template, mask, image_mask, channel_axis, (image_spacing, template_spacing), options)
    found: dict[int, list[Match]] = {}
    failures: dict[int, str] = {}

    def keep(frame: int, result: Any) -> None:
        try:
            if isinstance(result, BaseException):
                raise result
            findings, shape, grey = result
            found[frame] = [
                replace(each, frame=frame) for each in as_matches(job.searcher(grey), findings, shape)
            ]
        except Exception as error:
            failures[frame] = series.reason(frame, error)

    with shown(progress, "Matching") as report:
        run(_search, (job, find), _Images(series), report, keep)
        report(1.0)
    return job.results([each for rows in found.values() for each in rows], failures)


@dataclass(frozen=True)
class _Images:
    series: Series

    def __len__(self) -> int:
        return len(self.series)

    def here(self, index: int) -> Sequence[Any]:
        return [self.series.image(index)]

    def away(self, index: int) -> Sequence[Any]:
        return self.here(index) if self.series.is_big(index) else [self.series.piece(index)]


def _search(
    shared: tuple[Job, str], progress: Progress, image: Any
) -> tuple[list[Finding], tuple[int, int], bool]:
    """Return findings, not matches, so that no copy of the template comes back from a worker."""
    job, find = shared
    source, searcher = job.open(image)
    _refuse_blank(source)
    selected = select(source, searcher.for_all if find == "all" else searcher, progress)
    return [found for found in selected if passes(searcher.options, found)], source.shape, is_grey(source)


def _refuse_blank(source: Source) -> None:
    pixels = source.levels[0]
    if not isinstance(pixels, np.ndarray):
        return
    for channel in [pixels] if source.channel_axis is None else np.moveaxis(pixels, source.channel_axis, 0):
        low, high = np.fmin.reduce(channel, None), np.fmax.reduce(channel, None)
        if low < high:
            return
    raise ValueError(f"image is blank: every pixel is {low}.")
