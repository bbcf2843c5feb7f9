"""After a search has found nothing: the same template at other scales, mirrored, or as the larger picture."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from ...model import Pair, Progress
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

    The match's ``options`` are the query's, changed to those that find it.

    Raises
    ------
    ValueError
        If no range could be searched, and so the scale is not what is wrong.
    """
    query = next(iter(query.parts.values()))
    trials = _trials(query, _SCALE_RANGES)
    if (
        other := _swapped(query)
    ) is not None:  # nothing says which of two uncalibrated pictures is the overview
        with suppress(ValueError):  # the image is no possible template
            trials[1:1] = _trials(other, _SCALE_RANGES[:1])
    errors = []
    for done, trial in enumerate(trials):
        try:
            matches = trial.run(partial(_report, progress, done, len(trials)))
        except ValueError as error:
            errors.append(error)
            continue
        if matches and matches[0].probability >= max(_SURE, query.options.min_probability):
            return _with_its_options(matches[0], query), trial.image is not query.image
    if errors and len(errors) == len(trials):
        raise errors[0]
    return None


def _report(progress: Progress, done: int, count: int, fraction: float) -> None:
    progress((done + fraction) / count)


def _trials(query: Query, ranges: Sequence[Pair]) -> list[Query]:
    asked, geometry = query.options, query.blank().geometry
    across = math.sqrt(math.prod(geometry.template_shape) * math.prod(np.diagonal(geometry.pixel_ratio)))
    model = "similarity" if asked.model in ("translation", "rigid") else asked.model
    wide = partial(replace, asked, model=model, method="pyramid", allow_mirror=True)
    return [
        replace(
            query,
            find="best",
            all_planes=False,
            options=wide(scale_range=(max(low, _SMALLEST / across), high)),
        )
        for low, high in ranges
        if high * across > _SMALLEST
    ]


def _swapped(query: Query) -> Query | None:
    """Return the search for the image in the template, if both are plain pictures of about one size."""
    source, image = query.template, query.image
    extras = (source.drawn, source.mask, source.learned, query.region)
    if query.many_planes or source.lessons or query.spacings or any(each is not None for each in extras):
        return None
    if max(image.shape) * _SCALE_RANGES[0][0] > max(source.plane.shape):
        return None
    return replace(query, image=source.plane, template=TemplateSource(image.name, image))


def _with_its_options(found: Match, query: Query) -> Match:
    options = replace(query.options, model=found.options.model, method="pyramid")
    (small, large), (low, high) = sorted(found.pose.scale), options.scale_range
    if small < low or large > high:
        options = replace(
            options, scale_range=(float(f"{small / _MARGIN:.2g}"), float(f"{large * _MARGIN:.2g}"))
        )
    as_shown = len(flipped_axes(query.template.plane, query.image)) == 1
    return replace(
        found, options=replace(options, allow_mirror=options.allow_mirror or found.pose.mirrored != as_shown)
    )
