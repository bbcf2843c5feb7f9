"""One template in many independent images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..execution import Series, run, shown
from ..image import Source, split_alpha
from ..model import Progress
from ..results import Matches
from .classes import by_label, naming
from .job import Job, keeping
from .matching import find_labelled

_LEAST_DATA = 0.05  # with no match, and no more than this share of its pixels usable, an image has failed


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
    on_image: Callable[[int, Matches], None] = lambda *_: None,
    **options: Any,
) -> Matches:
    """Search each of many images for one template, on Dask's threads or on an open ``Client``'s cluster.

    Parameters
    ----------
    images
        A stack (images, rows, cols), with or without channels, or its file; a folder; or a sequence
        of arrays or of file paths, which may differ in size and in pixel size. On a cluster, the
        workers open the paths.
    template
        An array like one image, or a `Template`; or a mapping of them, which adds the column ``label``.
        With "best", each label's best is given, whatever the others find. With "all", they compete.
    find
        "best" for what `match` gives in each image, or "all" for what `match_all` gives.
    on_image
        Called with each image's index and result as soon as that is known, perhaps from another thread.

    The other parameters are those of `match`. ``image_mask`` and ``channel_axis`` describe one image.

    Returns
    -------
    Matches
        In the order of the images, whose index is each match's ``frame``. An image that is
        unreadable, blank or of the wrong shape has no rows, and ``failures`` says why. Any exception
        that ends the run, ``KeyboardInterrupt`` included, has the finished rows as its ``matches``.
    """
    if find not in ("best", "all"):
        raise ValueError(f"find is {find!r}, but must be 'best' or 'all'.")
    series = Series("images", images)
    jobs = {}
    for label, given in by_label(template, mask, template_spacing).items():
        with naming(label):
            spacings = image_spacing, given.spacing
            jobs[label] = Job(series, given.template, given.mask, image_mask, channel_axis, spacings, options)
    first = next(iter(jobs))
    nothing = jobs[first].results([], {}).mapped(lambda like: replace(like, label=first))
    done: dict[int, Matches] = {}

    def keep(frame: int, result: Any) -> None:
        if isinstance(result, BaseException):
            done[frame] = Matches(failures={frame: series.reason(frame, result)}, like=nothing.like)
        else:
            rows = [jobs[found.label].received(found, frame) for found in result]
            done[frame] = Matches(rows, like=nothing.like, left_out=result.left_out)
        on_image(frame, done[frame])

    def results() -> Matches:
        return Matches.joined([*(done[frame] for frame in sorted(done)), nothing])

    with keeping(results), shown(progress, "Matching") as report:
        run(_search, (jobs, find), Images(series), report, keep)
        report(1.0)
    return results()


@dataclass(frozen=True)
class Images:
    """The images or stacks of a series, as the jobs of a run."""

    series: Series

    def __len__(self) -> int:
        return len(self.series)

    def here(self, index: int) -> Sequence[Any]:
        """Return one, read unless it is big."""
        return [self.series.image(index)]

    def away(self, index: int) -> Sequence[Any]:
        """Return one for a worker to read."""
        return self.here(index) if self.series.is_big(index) else [self.series.piece(index)]


def _search(shared: tuple[dict[str | None, Job], str], progress: Progress, image: Any) -> Matches:
    jobs, find = shared
    pairs = {}
    for label, job in jobs.items():
        with naming(label):
            source, searcher = job.open(image)
        pairs[label] = source, searcher.for_all if find == "all" else searcher
    matches = find_labelled(pairs, progress)
    if not any(found.probability > 0.5 for found in matches):
        _refuse_empty(source)
    return Matches((jobs[found.label].sent(found) for found in matches), left_out=matches.left_out)


def _refuse_empty(source: Source) -> None:
    """Tell an image that has nothing to search from one that merely lacks the object."""
    if not isinstance(source.levels[0], np.ndarray):
        return
    pixels = source.levels[0]
    pixels = pixels[None] if source.channel_axis is None else np.moveaxis(pixels, source.channel_axis, 0)
    wanted = np.ones(source.shape, bool) if source.mask is None else np.asarray(source.mask[:, :], bool)
    usable = wanted & np.isfinite(pixels).any(0)
    if source.alpha:
        pixels, opaque = split_alpha(pixels)
        usable &= opaque
    if (count := np.count_nonzero(usable)) <= _LEAST_DATA * np.count_nonzero(wanted):
        raise ValueError(f"image is blank: all but {count} of its pixels are NaN, infinite or transparent.")
    values = pixels[:, usable]
    if (values == values[:, :1]).all():
        raise ValueError(f"image is blank: every pixel is {values[:, 0].squeeze()}.")
