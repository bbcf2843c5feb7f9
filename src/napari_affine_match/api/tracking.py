"""Following one object through time or z."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

from ..execution import Series, shown
from ..model import Progress
from ..results import Match, Matches
from ..tracking import Tracker
from .job import Job
from .matching import as_matches


def track(stack: Any, template: Any, start: int = 0, **arguments: Any) -> Matches:
    """Follow one object through the first axis of a stack, from one frame in both directions.

    Each pose seeds the next frame. Where the object is lost, the whole frame is searched, and
    look-alikes that were in view together with the object are passed over.

    Parameters
    ----------
    stack
        (frames, rows, cols), with or without channels, or a sequence of arrays or of file paths.
        Lazy data is read a frame at a time.
    template
        An array like one frame, or a `Template`.
    start
        The frame to begin with. The object is the best match there.
    **arguments
        Any argument or option of `match`. ``image_mask`` and ``channel_axis`` describe one frame.

    Returns
    -------
    Matches
        One for each frame that shows the object, in order. ``failures`` names unreadable frames.
    """
    failures: dict[int, str] = {}
    job, found = _begin(stack, template, start, failures.__setitem__, **arguments)
    return job.results(list(found), failures)


def follow(
    stack: Any,
    template: Any,
    start: int = 0,
    *,
    on_failure: Callable[[int, str], None] | None = None,
    **arguments: Any,
) -> Iterator[Match]:
    """Yield the matches of `track` as they are found: from ``start`` to the end, then back to frame 0.

    ``on_failure`` is called with the number of each frame that cannot be read, and the reason.
    Without it, such a frame raises its error.
    """
    return _begin(stack, template, start, on_failure, **arguments)[1]


def _begin(
    stack: Any,
    template: Any,
    start: int,
    on_failure: Callable[[int, str], None] | None,
    /,
    *,
    mask: Any = None,
    image_mask: Any = None,
    channel_axis: int | None = None,
    image_spacing: Any = None,
    template_spacing: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> tuple[Job, Iterator[Match]]:
    """Check the input now, and return the matches still to be found."""
    series = Series("stack", stack)
    job = Job(series, template, mask, image_mask, channel_axis, (image_spacing, template_spacing), options)
    return job, _followed(series, job, frame_number("start", start, series), progress, on_failure)


def frame_number(name: str, frame: Any, series: Series) -> int:
    """Check that an argument is a frame of a stack, and count it from the first."""
    count = len(series)
    if not count:
        raise ValueError("stack has no frames. Check the slice or the list that made it.")
    if not (isinstance(frame, Integral) and -count <= int(frame) < count):
        raise ValueError(f"{name} is {frame!r}, but must be a frame of the stack, from 0 to {count - 1}.")
    return int(frame) % count


def _followed(
    series: Series,
    job: Job,
    start: int,
    progress: Progress | None,
    on_failure: Callable[[int, str], None] | None,
) -> Iterator[Match]:
    tracker, first_sighting = Tracker(), None
    with shown(progress, "Tracking") as report:
        for done, frame in enumerate([*range(start, len(series)), *range(start - 1, -1, -1)]):
            tick = partial(report, done / len(series))
            tick()
            if frame == start - 1:
                tracker = first_sighting or tracker
            try:
                source, searcher = job.open(series.image(frame))
            except Exception as error:
                if on_failure is None:
                    raise
                on_failure(frame, series.reason(frame, error))
                tracker.skip()
                continue
            found = tracker.step(source, searcher, tick)
            if found is None:
                continue
            if first_sighting is None:
                first_sighting = copy(tracker)
                if frame != start:
                    first_sighting.skip()
            yield replace(as_matches(searcher, [found], source.shape, source.info)[0], frame=frame)
        report(1.0)
