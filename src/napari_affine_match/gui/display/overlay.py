"""What is drawn for a set of matches: one picture of the warped templates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...model import Array
from ...results import Match, Matches
from ..inputs import LayerPlane, on_demand, translation
from .entry import Entry

_LARGEST = 2560  # pixels a side that are drawn at once; a larger overlay is drawn as it comes into view
_TILE = 1024


class Overlay(NamedTuple):
    """An overlay: the levels of its layer's data, finest first, and the keywords that place it."""

    levels: list[Any]
    placement: dict[str, Any]


def overlay(plane: LayerPlane, entries: Sequence[Entry], shown: Sequence[Entry]) -> Overlay:
    """Draw ``shown``, the first on top, on a canvas that has room for all ``entries``."""
    if len({entry.match.frame for entry in entries}) > 1 and plane.frame_axis is not None:
        return _lazy(plane, shown, np.array([(0, 0), plane.shape]), all_frames=True)
    first = entries[0].grey
    plane = plane.at(first.frame)
    if len(entries) == len(shown) == 1 and needs_no_resampling(first, plane):
        return Overlay([first.template.mean.copy()], plane.placement(first.matrix))
    boxes = np.array([entry.box for entry in entries])
    box = np.array([boxes[:, 0].min(0), boxes[:, 1].max(0)])
    if max(np.prod(box[1] - box[0]), np.prod(boxes[:, 1] - boxes[:, 0], 1).sum() / 4) > _LARGEST**2:
        return _lazy(plane, shown, box, all_frames=False)
    canvas = np.full(np.maximum(box[1] - box[0], 1), np.nan, np.float32)
    for entry in reversed(shown):
        (top, left), (bottom, right) = entry.box - box[0]
        np.copyto(canvas[top:bottom, left:right], entry.patch, where=~np.isnan(entry.patch))
    return Overlay([plane.embed(canvas)], plane.placement(translation(box[0])))


def on_image_grid(plane: LayerPlane, shown: Sequence[Entry]) -> Overlay:
    """Draw matches on a canvas with the image's own pixels."""
    all_frames = len({entry.match.frame for entry in shown}) > 1 and plane.frame_axis is not None
    plane = plane if all_frames else plane.at(shown[0].match.frame)
    picture = _lazy(plane, shown, np.array([(0, 0), plane.shape]), all_frames=all_frames)
    if all_frames or len(picture.levels) > 1:
        return picture
    canvas = Matches(entry.grey for entry in shown).render((0, 0), plane.shape)
    return picture._replace(levels=[plane.embed(canvas)])


def needs_no_resampling(found: Match, plane: LayerPlane) -> bool:
    """Tell whether a layer's ``affine`` can show a match. In a stack, napari could not slice across it."""
    return len(plane.index) == 2 and found.pose.deformation is None and not any(found.pose.perspective)


def _lazy(plane: LayerPlane, shown: Sequence[Entry], box: Array, *, all_frames: bool) -> Overlay:
    """Return a pyramid whose tiles are drawn when napari asks for them."""
    frame_of = np.array([entry.match.frame if all_frames else 0 for entry in shown])
    size = box[1] - box[0]
    halvings = math.ceil(math.log2(size.max() / _TILE)) if np.prod(size) > _LARGEST**2 else 0
    levels = []
    for step in 2 ** np.arange(halvings + 1):
        shape = (plane.frames if all_frames else 1, *np.maximum(size // step, 1).tolist())
        draw = partial(_tile, tuple(shown), frame_of, box[0], int(step))
        frames = on_demand(draw, shape, (1, _TILE, _TILE), np.float32)
        levels.append(plane.embed(frames if all_frames else frames[0], all_frames=all_frames))
    return Overlay(levels, plane.placement(translation(box[0]), all_frames=all_frames))


def _tile(
    shown: Sequence[Entry], frame_of: Array, start: Array, step: int, frames: slice, *region: slice
) -> Array:
    low, high = (
        start + step * np.array([getattr(part, end) for part in region]) for end in ("start", "stop")
    )
    entries = [shown[index] for index in np.flatnonzero(frame_of == frames.start).tolist()]
    boxes = np.array([entry.box for entry in entries]).reshape(-1, 2, 2)
    near = np.flatnonzero(((boxes[:, 0] < high) & (boxes[:, 1] > low)).all(1))
    matches = Matches(entries[index].grey for index in near)
    return matches.render(tuple(low + (step - 1) / 2), tuple((high - low) // step), step)[None]
