"""After a search has found nothing: the same template at other scales, and mirrored."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...model import Progress
from ...results import Match
from .flips import flipped_axes
from .query import Query

# The likeliest first. A field of view is more often taken with a stronger objective than with a weaker.
_SCALE_RANGES = ((1 / 8, 0.6), (0.5, 2.0), (1.7, 8.0), (1 / 32, 0.15), (7.0, 32.0))
_SMALLEST = 16  # image pixels across; anything smaller has look-alikes everywhere
_SURE = 0.9  # the least probability to offer, since each further range is another chance to be wrong
_MARGIN = 1.5  # how many times wider than the found scales the offered range is


def search_wider(query: Query, progress: Progress) -> Match | None:
    """Search the plane on screen. A match's ``options`` are the query's, changed to those that find it.

    Raises
    ------
    ValueError
        If no range could be searched, and so the scale is not what is wrong.
    """
    asked, geometry = query.options, query.blank().geometry
    across = math.sqrt(math.prod(geometry.template_shape) * math.prod(np.diagonal(geometry.pixel_ratio)))
    model = "similarity" if asked.model in ("translation", "rigid") else asked.model
    wide = replace(asked, model=model, method="pyramid", allow_mirror=True)
    ranges = [
        (max(low, _SMALLEST / across), high) for low, high in _SCALE_RANGES if high * across > _SMALLEST
    ]
    errors = []
    for done, scales in enumerate(ranges):
        trial = replace(query, find="best", all_planes=False, options=replace(wide, scale_range=scales))
        try:
            matches = trial.run(lambda part, done=done: progress((done + part) / len(ranges)))  # type: ignore[misc]
        except ValueError as error:
            errors.append(error)
            continue
        if matches and matches[0].probability >= max(_SURE, asked.min_probability):
            return _with_its_options(matches[0], query)
    if errors and len(errors) == len(ranges):
        raise errors[0]
    return None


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
