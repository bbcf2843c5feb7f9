"""What is drawn for a set of matches: one picture of the warped templates, and an outline for each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..model import Array
from ..results import Match, Matches
from .lazy import on_demand
from .planes import LayerPlane, translation
from .templates import grey_template

_LARGEST = 2560  # pixels a side that are drawn at once; a larger overlay is drawn as it comes into view
_TILE = 1024
_PEAK = 0.09  # the height of the mark on an outline's top, as a share of the template's size


@dataclass(frozen=True, eq=False)
class Entry:
    """A candidate, with what the viewer needs of it. Each part is computed once, best in a worker."""

    match: Match
    accepted: bool = True

    @cached_property
    def row(self) -> dict[str, Any]:
        """Its row of the table."""
        return self.match.to_dict()

    @cached_property
    def undetermined(self) -> tuple[str, ...]:
        """The match's ``undetermined``, which the table asks for with every cell."""
        return self.match.undetermined

    @cached_property
    def outline(self) -> Array:
        """Image points round the object, with a peak on the template's top edge."""
        points = self.match.outline()
        rows, cols = self.match.geometry.template_shape
        middle = np.array([rows - 1, cols - 1]) / 2
        above, center = self.match.map([middle - (rows / 2, 0), middle])
        return _with_peak(points, above, above - center, _PEAK * math.sqrt(cols / rows) * 2)

    @property
    def size(self) -> float:
        """About how many image pixels the object is across."""
        return float(np.ptp(self.outline, axis=0).mean())

    @cached_property
    def box(self) -> Array:
        """The first and one past the last (row, col) of the image that the object reaches."""
        low, high = self.match.geometry.bounds(self.match.pose)
        return np.clip([np.floor(low) - 1, np.ceil(high) + 2], 0, self.match.image_shape).astype(int)

    @cached_property
    def grey(self) -> Match:
        """The match, with a template of one channel."""
        return replace(self.match, template=grey_template(self.match.template))

    @cached_property
    def patch(self) -> Array:
        """The warped template within ``box``."""
        return Matches([self.grey]).render(tuple(self.box[0]), tuple(self.box[1] - self.box[0]))


def _with_peak(points: Array, above: Array, up: Array, size: float) -> Array:
    """Raise a small roof, ``size`` times as high as ``up`` is long, on the edge nearest to ``above``."""
    sides = np.roll(points, -1, 0) - points
    lengths = np.maximum(np.hypot(*sides.T), 1e-9)
    along = np.clip(((above - points) * sides).sum(1) / lengths**2, 0, 1)
    nearest = np.argmin(np.hypot(*(points + along[:, None] * sides - above).T))
    marks = np.cumsum(lengths) - lengths
    apex, perimeter = marks[nearest] + along[nearest] * lengths[nearest], lengths.sum()
    half = min(size * math.hypot(*up), perimeter / 16)
    roof = np.column_stack(
        [np.interp(apex + np.array([-half, 0, half]), marks, axis, period=perimeter) for axis in points.T]
    )
    roof[1] += half * up / math.hypot(*up)
    past = (marks - apex - half) % perimeter
    kept = np.flatnonzero((past > 1e-6) & (past < perimeter - 2 * half - 1e-6))
    return np.vstack([points[kept[np.argsort(past[kept])]], roof])


class Picture(NamedTuple):
    """An overlay: the levels of its layer's data, finest first, and the keywords that place it."""

    levels: list[Any]
    placement: dict[str, Any]


def overlay(plane: LayerPlane, entries: Sequence[Entry], shown: Sequence[Entry]) -> Picture:
    """Draw ``shown``, the first on top, on a canvas that has room for all ``entries``."""
    if len({entry.match.frame for entry in entries}) > 1 and plane.frame_axis is not None:
        return _lazy(plane, shown, np.array([(0, 0), plane.shape]), all_frames=True)
    first = entries[0].grey
    plane = plane.at(first.frame)
    if len(entries) == len(shown) == 1 and needs_no_resampling(first, plane):
        return Picture([first.template.mean.copy()], plane.placement(first.matrix))
    boxes = np.array([entry.box for entry in entries])
    box = np.array([boxes[:, 0].min(0), boxes[:, 1].max(0)])
    if max(np.prod(box[1] - box[0]), np.prod(boxes[:, 1] - boxes[:, 0], 1).sum() / 4) > _LARGEST**2:
        return _lazy(plane, shown, box, all_frames=False)
    canvas = np.full(np.maximum(box[1] - box[0], 1), np.nan, np.float32)
    for entry in reversed(shown):
        (top, left), (bottom, right) = entry.box - box[0]
        np.copyto(canvas[top:bottom, left:right], entry.patch, where=~np.isnan(entry.patch))
    return Picture([plane.embed(canvas)], plane.placement(translation(box[0])))


def on_image_grid(plane: LayerPlane, shown: Sequence[Entry]) -> Picture:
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


def _lazy(plane: LayerPlane, shown: Sequence[Entry], box: Array, *, all_frames: bool) -> Picture:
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
    return Picture(levels, plane.placement(translation(box[0]), all_frames=all_frames))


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
