"""After a search has found nothing: the same template at other scales, mirrored, or as the larger picture."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ...model import Pair, Pose, Progress
from ...results import Match
from .flips import flipped_axes
from .query import Query
from .templates import TemplateSource

# The likeliest first. A field of view is more often taken with a stronger objective than with a weaker.
_SCALE_RANGES = ((1 / 8, 0.6), (0.5, 2.0), (1.7, 8.0), (1 / 32, 0.15), (7.0, 32.0))
_SMALLEST = 16  # image pixels across; anything smaller has look-alikes everywhere
_SURE = 0.9  # the least probability to offer, since each further range is another chance to be wrong
_MARGIN = 1.5  # how many times wider than the found scales the offered range is


def search_wider(query: Query, progress: Progress) -> tuple[Match, bool] | None:
    """Search the plane on screen. Return a match, and whether it is of the image in the template.

    The match's ``options`` are the query's, changed to those that find it. If no range can be searched, the
    scale is not what is wrong, and the first ValueError is raised.
    """
    source, image, errors = query.template, query.image, []
    trials = list(_trials(query, _SCALE_RANGES))
    if _may_swap(query):
        swapped = replace(query, image=source.plane, templates={None: TemplateSource(image.name, image)})
        with suppress(ValueError):  # the image is no possible template
            trials[1:1] = _trials(swapped, _SCALE_RANGES[:1])
    for done, trial in enumerate(trials):
        try:
            matches = trial.run(lambda part, done=done: progress((done + part) / len(trials)))  # type: ignore[misc]
        except ValueError as error:
            errors.append(error)
            continue
        if matches and matches[0].probability >= max(_SURE, query.options.min_probability):
            return _with_its_options(matches[0], query), trial.image is not image
    if errors and len(errors) == len(trials):
        raise errors[0]
    return None


def _trials(query: Query, ranges: Sequence[Pair]) -> Iterator[Query]:
    query = replace(query, templates={None: query.template}, find="best", all_planes=False)
    asked, geometry = query.options, query.blank().geometry
    across = math.sqrt(math.prod(geometry.template_shape) * geometry.magnification(Pose()))
    model = "similarity" if asked.model in ("translation", "rigid") else asked.model
    for low, high in ranges:
        if high * across > _SMALLEST:
            scales = max(low, _SMALLEST / across), high
            wide = replace(asked, model=model, method="pyramid", allow_mirror=True, scale_range=scales)
            yield replace(query, options=wide)


def _may_swap(query: Query) -> bool:
    """Tell whether nothing says which is the overview: both are plain, uncalibrated and of about one size."""
    source = query.template
    plain = all(each is None for each in (source.drawn, source.mask, source.learned, query.region))
    plain = plain and not (query.many_planes or source.lessons or source.calibration.spacings)
    return plain and max(query.image.shape) * _SCALE_RANGES[0][0] <= max(source.plane.shape)


def _with_its_options(found: Match, query: Query) -> Match:
    (small, large), scales = sorted(found.pose.scale), query.options.scale_range
    if small < scales[0] or large > scales[1]:
        scales = float(f"{small / _MARGIN:.2g}"), float(f"{large * _MARGIN:.2g}")
    as_shown = len(flipped_axes(query.template.plane, query.image)) == 1
    mirror = query.options.allow_mirror or found.pose.mirrored != as_shown
    return replace(found, options=replace(found.options, scale_range=scales, allow_mirror=mirror))
