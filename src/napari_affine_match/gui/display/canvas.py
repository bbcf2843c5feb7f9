"""Pictures on the image's grid, with a patch for each match: drawn at once, or as they come into view."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import napari.layers
import numpy as np

from ...model import Array
from ..inputs import MADE_HERE, LayerPlane, on_demand
from .entry import Entry

_LARGEST = 2560  # pixels a side of a lazy picture that needs no pyramid
_TILE = 1024
MOST_PIXELS = 1 << 29
"""In one new layer that is held in memory, or saved by napari."""


class Brush(NamedTuple):
    """How a match is drawn."""

    paint: Callable[[Entry, slice, slice], Array]  # returns (rows, cols, ...) values for a part of the image
    blank: Array  # one pixel where there is no match, NaN or 0. A patch is see-through where it is blank
    finish: Callable[[Array], Array]  # turns the values into the layer's data


class Canvas(NamedTuple):
    """The levels of a layer's data, finest first, and the keywords that place it."""

    levels: list[Any]
    placement: dict[str, Any]


class _Aligned:
    """napari saves a layer's data without its transform. ``saved`` gives it aligned pixels in their place.

    It returns the data, and the keywords that differ for it. napari knows a layer's kind by its class's name.
    """

    saved: Callable[[], tuple[Any, dict[str, Any]]] | None = None

    def as_layer_data_tuple(self) -> tuple[Any, dict[str, Any], str]:
        data, state, kind = super().as_layer_data_tuple()  # type: ignore[misc]
        if self.saved is None:
            return data, state, kind
        data, changes = self.saved()
        if data.size > MOST_PIXELS:
            raise ValueError(
                f"{state['name']!r} has over {MOST_PIXELS:,} pixels on the image's grid, too many for napari "
                "to save or copy: in the Matches table, use Save… or Rectify objects."
            )
        metadata = {key: value for key, value in state["metadata"].items() if key != MADE_HERE}
        return np.asarray(data), {**state, "multiscale": False, "metadata": metadata, **changes}, kind


class Image(_Aligned, napari.layers.Image):
    """An Image layer that is saved as it lies on the searched image."""


class Labels(_Aligned, napari.layers.Labels):
    """A Labels layer that is saved as it lies on the searched image."""


def new_layer(canvas: Canvas, *, labels: bool = False, **style: Any) -> Any:
    """Return a new Image or Labels layer."""
    many = len(canvas.levels) > 1
    data = canvas.levels if many else canvas.levels[0]
    layer = (Labels if labels else Image)(data, multiscale=many, **canvas.placement, **style)
    if many:  # napari would save the coarsest level
        layer.saved = lambda: (canvas.levels[0], {})
    return layer


def spans_frames(entries: Sequence[Entry], image: LayerPlane) -> bool:
    """Tell whether matches lie in several planes of a stack."""
    return image.frame_axis is not None and len({entry.match.frame for entry in entries}) > 1


def draw(brush: Brush, entries: Sequence[Entry], low: Array, shape: Array, step: int = 1) -> Array:
    """Return a picture whose pixel ``i`` is the image's ``low + step * i``, with the first entry on top."""
    canvas = np.full((*shape, *brush.blank.shape), brush.blank)
    boxes = np.array([entry.box for entry in entries]).reshape(-1, 2, 2)
    boxes = np.clip(-((low - boxes) // step), 0, shape)
    for number in np.flatnonzero((boxes[:, 1] > boxes[:, 0]).all(1))[::-1]:
        (top, left), (bottom, right) = boxes[number]
        first, end = (low + step * boxes[number] - [[0], [step - 1]]).tolist()
        patch = brush.paint(entries[number], slice(first[0], end[0], step), slice(first[1], end[1], step))
        covered = ~np.isnan(patch) if patch.dtype.kind == "f" else patch != 0
        np.copyto(canvas[top:bottom, left:right], patch, where=covered)
    return brush.finish(canvas)


def drawn(brush: Brush, entries: Sequence[Entry], box: Array, frames: int | None, at_once: bool) -> list[Any]:
    """Return the ([frames,] rows, cols, ...) picture of a box of the image: one level, or a ``pyramid``."""
    groups: list[list[Entry]] = [[] for _ in range(frames or 1)]
    for entry in entries:
        groups[(frames and entry.match.frame) or 0].append(entry)
    if at_once:
        pictures = [draw(brush, each, box[0], box[1] - box[0]) for each in groups]
        return pictures if frames is None else [np.array(pictures)]
    pixel = brush.finish(brush.blank[None, None])[0, 0]
    return pyramid(lambda frame, *where: draw(brush, groups[frame], *where), box, frames, pixel)


def pyramid(picture: Callable[..., Array], box: Array, frames: int | None, pixel: Array) -> list[Any]:
    """Return levels whose tiles ``picture(frame, low, shape, step)`` draws when napari asks for them."""
    size = box[1] - box[0]
    halvings = math.ceil(math.log2(size.max() / _TILE)) if np.prod(size) > _LARGEST**2 else 0
    levels = []
    for step in (2 ** np.arange(halvings + 1)).tolist():
        shape = (frames or 1, *np.maximum(size // step, 1).tolist(), *pixel.shape)
        tile = partial(_tile, picture, box[0] + step // 2, step)
        level = on_demand(tile, shape, (1, _TILE, _TILE, *pixel.shape), pixel.dtype)
        levels.append(level[0] if frames is None else level)
    return levels


def _tile(picture: Callable[..., Array], start: Array, step: int, *region: slice) -> Array:
    frames, rows, cols, *colors = region
    low, high = np.array([(rows.start, cols.start), (rows.stop, cols.stop)])
    return picture(frames.start, start + step * low, high - low, step)[(None, ..., *colors)]
