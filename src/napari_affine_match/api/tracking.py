"""Following objects through time or z."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

from ..execution import Series, shown
from ..model import Progress
from ..results import Match, Matches
from ..tracking import Target, Tracker
from .job import Job, keeping
from .matching import as_matches, located

MAX_OBJECTS = 10_000
"""The most objects that one run tracks."""


class _Object(NamedTuple):
    label: str | None
    job: Job
    given: Match | None


def track(stack: Any, template: Any, start: int = 0, **arguments: Any) -> Matches:
    """Follow one object, or several, through the first axis of a stack, from one frame in both directions.

    An object may change slowly, as a cell does. As long as the template itself fits, that gives the pose. A
    track does not pass to another object, and a frame in which that is in doubt is ``ambiguous``.

    Parameters
    ----------
    stack
        (frames, rows, cols), with or without channels, or a sequence of arrays or of file paths.
        Lazy data is read a frame at a time.
    template
        An array like one frame or a `Template`, whose best match in frame ``start`` is the object; or a
        `Match` in that frame. For several objects, a mapping from labels to either, or `Matches`, such as
        those of `match_all`, which are labelled "1", "2" and so on.
    start
        The frame to begin with.
    **arguments
        Any argument or option of `match`. ``image_mask`` and ``channel_axis`` describe one frame.

    Returns
    -------
    Matches
        One for each object in each frame that shows it, by frame. ``failures`` names unreadable frames.
    """
    return tracked(stack, template, start, arguments)


def tracked(
    stack: Any, template: Any, start: int, arguments: Any, on_match: Callable[[Match], Any] = bool
) -> Matches:
    """Do what `track` does, and hand each match to ``on_match`` as soon as it is known."""
    found, failures = list[Match](), dict[int, str]()
    objects, rows = _begin(stack, template, start, failures.__setitem__, **arguments)

    def results() -> Matches:
        done = objects[0].job.results(found, failures)
        return done or done.mapped(partial(replace, label=objects[0].label))

    with keeping(results):
        for row in rows:
            found.append(row)
            on_match(row)
    return results()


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
) -> tuple[list[_Object], Iterator[Match]]:
    """Check the input now, and return the matches still to be found."""
    series = Series("stack", stack)
    start, objects = frame_number("start", start, series), []
    jobs: dict[tuple[int, int], Job] = {}
    for label, each in _labelled(template).items():
        given = each if isinstance(each, Match) else None
        picture, spacings, settings = each, (image_spacing, template_spacing), options
        if given is not None:
            picture, settings = given.template, given.options.to_dict() | options
            if image_spacing is None and template_spacing is None:
                spacings = given.geometry.image_spacing, given.geometry.template_spacing
        key = id(picture), id(given and given.options)
        if key not in jobs:
            jobs[key] = Job(series, picture, mask, image_mask, channel_axis, spacings, settings)
        objects.append(_Object(label, jobs[key], given))
    return objects, _followed(series, objects, start, progress, on_failure)


def _labelled(template: Any) -> dict[str | None, Any]:
    """Return what is to be tracked by its label, which is None for a lone object."""
    if isinstance(template, Mapping):
        pairs = [(str(label), each) for label, each in template.items()]
    elif isinstance(template, Sequence) and all(isinstance(each, Match) for each in template):
        if len({each.frame for each in template}) > 1:
            raise ValueError("template has matches of several frames. Pass those of frame start alone.")
        pairs = [(f"{each.label or ''} {number}".lstrip(), each) for number, each in enumerate(template, 1)]
    else:
        return {None: template}
    if not 0 < len(pairs) <= MAX_OBJECTS or len(dict(pairs)) < len(pairs):
        raise ValueError(
            f"template has {len(pairs)} objects with {len(dict(pairs))} labels, but must have from 1 to "
            f"{MAX_OBJECTS}, each with its own."
        )
    return dict(pairs)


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
    objects: list[_Object],
    start: int,
    progress: Progress | None,
    on_failure: Callable[[int, str], None] | None,
) -> Iterator[Match]:
    targets = [Target(as_matches, each.given) for each in objects]
    tracker, jobs = Tracker(targets), dict.fromkeys(each.job for each in objects)
    with shown(progress, "Tracking") as report:
        for done, frame in enumerate([*range(start, len(series)), *range(start - 1, -1, -1)]):
            tick = partial(report, done / len(series))
            tick()
            if frame == start - 1:
                tracker.turn_back()
            try:
                image, shared = series.image(frame), dict[str, Any]()
                opened = {job: job.open(image, shared) for job in jobs}
            except Exception as error:
                if on_failure is None:
                    raise
                on_failure(frame, series.reason(frame, error))
                tracker.skip()
                continue
            for target, each in zip(targets, objects, strict=True):
                target.show(*opened[each.job], tick)
            rows = tracker.step()
            info = opened[objects[0].job][0].info if rows else None
            for number, row in rows.items():
                target = targets[number]
                yield replace(
                    row,
                    frame=frame,
                    label=objects[number].label,
                    options=target.searcher.options,
                    look_alike=(target.first or row).look_alike,  # however it changes, it is the same object
                    **located(row.pose, info),
                )
        report(1.0)
