"""New layers made by putting others through matches. The user's own layers are only read.

Every channel and further plane of a layer goes through, and a new layer's data are the aligned pixels, so
that napari saves what it shows. A plan is made on the main thread. A worker runs it, and it returns what
makes the layers, back on the main thread.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels, Points, Shapes
from scipy import ndimage

from ...model import Array, Progress
from ...results import Match, Matches
from ...tracking import stabilize
from .. import inputs
from ..inputs import CORNERS, LayerPlane, Slider, all_channels, transform, translation
from .canvas import MOST_PIXELS, Brush, Canvas, drawn, new_layer, pyramid, spans_frames
from .entry import Entry
from .marks import Marks
from .result import Result
from .template_layers import contrast_limits, room_beside

Plan = Callable[[Progress], list[Callable[[], Any]]]

STILL = "affine_match_stabilized"
"""The metadata key of a stabilized stack, which may be searched but is no likely template."""

_MOST_AT_ONCE = 1 << 26  # values in a warped layer; a larger one is drawn as it comes into view


def by_label(entries: Collection[Entry]) -> list[list[Entry]]:
    """Return the entries of each template."""
    labels = dict.fromkeys(entry.match.label for entry in entries)
    return [[entry for entry in entries if entry.match.label == label] for label in labels]


def measured(result: Result, entries: Sequence[Entry]) -> tuple[list[Any], Callable[[], Any]]:
    """Return each object's size and intensities, and what makes a Labels layer with their numbers."""
    image, many = result.image.at(entries[0].match.frame), spans_frames(entries, result.image)
    plane = image if many and image.with_channels.frame_axis != image.frame_axis else image.with_channels
    info, frames = inputs.describe(plane), image.frames if many else None
    blank = {"searched": info, "measurements": ()} | ({} if many else {"frame": None})
    matches = Matches(replace(each.match, **blank) for each in entries)  # type: ignore[arg-type]
    table = matches.measure(inputs.as_input(plane, plane.pixels(all_frames=many)), channel_axis=-1)
    table = table.drop(columns=matches.table.columns)
    # In the image's own unit, which the search does not use unless the template has one too.
    areas = math.prod(info.pixel_size or (1,)) / np.prod([each.geometry.image_spacing for each in matches], 1)
    table = table.assign(area=table.area * areas, diameter=table.diameter * np.sqrt(areas))

    def picture(frame: int, low: Array, shape: Array, step: int) -> Array:
        return matches.labels(tuple(low), tuple(shape), step, frame=frame if many else None)

    levels = pyramid(picture, np.array([(0, 0), image.shape]), frames, np.zeros((), np.int32))
    if (frames or 1) * math.prod(image.shape) <= _MOST_AT_ONCE:
        levels = [levels[0].compute(scheduler="synchronous")]
    levels = [image.embed(level, all_frames=many) for level in levels]
    canvas = Canvas(levels, image.placement(np.eye(3), all_frames=many))
    features = pd.DataFrame([each.row for each in entries]).assign(**table, index=range(1, len(entries) + 1))
    style = {"name": f"{result.name} labels", "features": features, "opacity": 0.4}
    return table.to_dict("records"), lambda: new_layer(canvas, labels=True, **style)


def resampled(result: Result, entries: Sequence[Entry]) -> Plan:
    """Plan the template on the image's own grid: one layer, or one for each channel that was a layer."""
    label = entries[0].match.label
    plane = result.sources[label].plane if result.sources else result.image
    mean = all_channels(entries[0].match.template)
    count, name = mean.shape[2], f"{label or result.name} on {result.image.name}"
    apart = 1 < count == len(plane.styles)

    def resample(number: int | None) -> Callable[[], Any]:
        canvas, rgb = aligned_template(result, entries, number)
        style: Any = plane.styles[number or 0] | {"name": name if number is None else f"{name} {number}"}
        if result.query is None and not rgb:
            style["contrast_limits"] = contrast_limits(mean)
        return partial(new_layer, canvas, rgb=rgb, **style)

    return lambda _: [resample(number) for number in (range(count) if apart else [None])]


def aligned_template(result: Result, entries: Sequence[Entry], channel: Any = None) -> tuple[Canvas, bool]:
    """Return the template's own values on the image's grid, in one channel or all, and if they are RGB."""
    image = result.image
    plane = result.sources[entries[0].match.label].plane if result.sources else image
    counts = {all_channels(template).shape[2] for template in {entry.match.template for entry in entries}}
    if len(counts) > 1:
        raise ValueError("These templates differ in their channels: use Resample overlay for a layer each.")
    count = counts.pop()
    rgb, sliders = plane.rgb and count == 3, []
    if count > 1 and not rgb and channel is None:
        own = (each for each in image.sliders() if each.axis + len(image.index) == image.channel_axis)
        sliders = [next(own, Slider(-len(image.index) - 1, count))._replace(size=count)]

    def values(entry: Entry, place: dict[int, int]) -> Array:
        mean = all_channels(entry.match.template)
        return mean if rgb else mean[..., next(iter(place.values()), channel or 0)]

    return _on_image(image, entries, values, sliders, 1, partial(_shown, plane if rgb else None)), rgb


def warped(viewer: Any, result: Result, entries: Sequence[Entry], layer: Any) -> Plan:
    """Plan a layer that lies on the template, moved onto the objects."""
    own = [label for label, source in result.sources.items() if layer.unique_id in source.plane.ids]
    entries = [entry for entry in entries if entry.match.label in own] or entries
    if len(by_label(entries)) > 1:
        raise ValueError("These matches are of several templates: select some of the one that it lies on.")
    image, source = result.image, result.sources.get(entries[0].match.label)
    name, matches = f"{layer.name} on {image.name}", [entry.match for entry in entries]
    if isinstance(layer, Points | Shapes):
        marks = Marks(viewer, layer, name, matches)
        return lambda _: [marks.onto_image(source, image)]
    plane, order = LayerPlane.first(viewer, layer), 0 if isinstance(layer, Labels) else 3
    followed = _followed(plane, image) if spans_frames(entries, image) else None

    def resample(progress: Progress) -> list[Callable[[], Any]]:
        to_template = np.eye(3)  # a file does not say where the template lay, so these are its pixels
        if source is not None:
            to_template = translation(np.negative(source.origin)) @ plane.matrix_to(source.plane)

        @lru_cache(maxsize=8)
        def read(*place: tuple[int, int]) -> Array:
            return _on_grid(plane.moved(dict(place)), to_template, matches[0].geometry.template_shape, order)

        def values(entry: Entry, place: dict[int, int]) -> Array:
            return read(*place.items(), *([] if followed is None else [(followed, entry.match.frame)]))

        sliders = plane.sliders(but=followed)
        canvas = _on_image(image, entries, values, sliders, order, partial(_shown, plane), progress)
        return [_maker(canvas, plane, name, labels=not order)]

    return resample


def rectified(viewer: Any, result: Result, entries: Sequence[Entry], layer: Any = None) -> Plan:
    """Plan objects as the template would show them: those that were searched, or another layer's."""
    image, matches = result.image, [entry.match for entry in entries]
    many = spans_frames(entries, image)
    suffix = f"{matches[0].label or ''} rectified".lstrip()
    place = partial(_stack_place, viewer, image, matches)
    if isinstance(layer, Points | Shapes):
        marks = Marks(viewer, layer, f"{layer.name} {suffix}", matches)
        sliders = marks.kept_on_template(image)
        placement = place(sliders)
        return lambda _: [marks.onto_template(image, sliders, placement)]
    planes = _searched(viewer, image) if layer is None else [LayerPlane.first(viewer, layer)]
    followed = image.frame_axis if layer is None else _followed(planes[0], image) if many else None
    sliders, order = planes[0].sliders(but=followed), 0 if isinstance(layer, Labels) else 3
    placement, to_image = place(sliders), planes[0].matrix_to(image)
    _check_size(len(matches), *matches[0].geometry.template_shape, *(each.size for each in sliders))

    @lru_cache(maxsize=1)
    def on_image(plane: LayerPlane, frame: int | None) -> Any:
        plane = plane if followed is None else plane.moved({followed: frame or 0})
        if plane.shape == image.shape and np.allclose(to_image, np.eye(3), atol=1e-6):
            return plane.pixels()
        _check_size(*image.shape)
        return _on_grid(plane, to_image, image.shape, order)

    def objects(plane: LayerPlane, progress: Progress) -> Array:
        crops = []
        for number, found in enumerate(matches):
            progress(number / len(matches))
            pixels = on_image(plane, None if followed is None else found.frame)
            crops.append(found.rectify(pixels, order=order, channel_axis=-1))
        return _shown(plane, np.array(crops))

    def resample(plane: LayerPlane, progress: Progress) -> Callable[[], Any]:
        data = _stacked([objects(plane.moved(each), progress) for each in _places(sliders)], sliders)
        data = np.moveaxis(data, len(sliders), 0)
        canvas = Canvas([data if len(matches) > 1 else data[0]], placement)
        return _maker(canvas, plane, f"{plane.name} {suffix}", labels=not order)

    return lambda progress: [resample(plane, progress) for plane in planes]


def stabilized(viewer: Any, result: Result, matches: Matches) -> list[Any]:
    """Return the searched layers, held still on the tracked object. Frames are computed when shown."""
    layers: list[Any] = []
    for plane in _searched(viewer, replace(result.image, projection=None)):
        sliders = plane.sliders(but=plane.frame_axis)
        stacks = [
            stabilize(plane.moved(each).pixels(all_frames=True), matches, plane.frame, channel_axis=-1)
            for each in _places(sliders)
        ]
        target, axes = plane.with_sliders(sliders, all_frames=True)
        data = target.embed(_shown(plane, _stacked(stacks, sliders)), all_frames=True, sliders=axes)
        canvas = Canvas([data], target.placement(np.eye(3), all_frames=True))
        # The lowest is opaque, or the moving stack would show through wherever this has no data.
        make, blending = _maker(canvas, plane, f"{plane.name} stabilized"), "additive" if layers else "opaque"
        layers.append(make(blending=blending, metadata={STILL: True}))
    return layers


def _searched(viewer: Any, image: LayerPlane) -> list[LayerPlane]:
    """Return a plane for each searched layer, in the style that it has now."""
    present = {layer.unique_id: layer for layer in viewer.layers}
    if not present.keys() >= set(image.ids):
        raise ValueError(f"{image.name!r} has been removed: open it, and search again.")
    image = replace(image, styles=tuple(inputs.style_of(present[each]) for each in image.ids))
    return [image.alone(number) for number in range(len(image.ids))]


def _followed(plane: LayerPlane, image: LayerPlane) -> int | None:
    """Return the axis of a layer on which it has the image's frames, each of which has its own matches."""
    axis = (image.frame_axis or 0) - len(image.index)
    same = any((each.axis, each.size) == (axis, image.frames) for each in plane.sliders())
    return axis + len(plane.index) if same else None


def _places(sliders: Sequence[Slider]) -> list[dict[int, int]]:
    axes = [each.axis for each in sliders]
    return [dict(zip(axes, at, strict=True)) for at in np.ndindex(*(each.size for each in sliders))]


def _stacked(pictures: Sequence[Any], sliders: Sequence[Slider]) -> Any:
    """Join a picture for each of the ``_places`` into one, with the sliders' axes first."""
    for slider in reversed(sliders):
        pictures = [np.stack(pictures[at : at + slider.size]) for at in range(0, len(pictures), slider.size)]
    return pictures[0]


def _maker(canvas: Canvas, like: LayerPlane, name: str, *, labels: bool = False) -> Callable[..., Any]:
    style = like.styles[0] | {"name": name} | ({} if labels else {"rgb": like.rgb})
    return partial(new_layer, canvas, labels=labels, **style)


def _shown(plane: LayerPlane | None, values: Any) -> Any:
    """Give resampled colors an alpha channel and their layer's type, since napari shows no NaN in RGB."""
    if plane is None or not plane.rgb:
        return values
    dtype = np.dtype(plane.sources[0][0].dtype)
    whole = dtype.kind in "iu"
    alpha = np.isfinite(values[..., :1]) * (np.iinfo(dtype).max if whole else 1)
    colors = np.nan_to_num(values if values.shape[-1] == 4 else np.concatenate([values, alpha], -1))
    return (colors.round() if whole else colors).astype(dtype)


def _check_size(*sizes: int) -> None:
    if math.prod(sizes) > MOST_PIXELS:
        raise ValueError(f"That layer would have over {MOST_PIXELS:,} pixels: select fewer matches.")


def _on_grid(plane: LayerPlane, matrix: Array, shape: tuple[int, int], order: int) -> Array:
    """Return a copy of a plane on another grid, given the map from its pixels to that grid's."""
    back = np.linalg.inv(matrix)
    corners = transform(back, CORNERS * np.subtract(shape, 1))
    low = np.clip(np.floor(corners.min(0) + 1e-6), 0, plane.shape).astype(int)
    high = np.clip(np.ceil(corners.max(0) - 1e-6) + 1, 0, plane.shape).astype(int)
    if (high <= low).any():
        raise ValueError(f"{plane.name!r} lies elsewhere in the viewer: move it onto its own picture.")
    pixels = np.array(inputs.crop(plane.pixels(), np.s_[low[0] : high[0], low[1] : high[1]]))
    back = translation(-low) @ back
    if pixels.shape[:2] == tuple(shape) and np.allclose(back, np.eye(3), atol=1e-6):
        return pixels
    parts = np.moveaxis(np.atleast_3d(pixels.astype(np.float32) if order else pixels), 2, 0)
    how = {"order": 1, "cval": np.nan} if order else {"order": 0}
    planes = [ndimage.affine_transform(part, back, output_shape=shape, **how) for part in parts]
    return np.stack(planes, -1) if pixels.ndim == 3 else planes[0]


def _on_image(
    image: LayerPlane,
    entries: Sequence[Entry],
    values: Callable[[Entry, dict[int, int]], Array],
    sliders: Sequence[Slider],
    order: int,
    finish: Callable[[Array], Array],
    progress: Progress = lambda _: None,
) -> Canvas:
    """Draw values from the template's grid on every object, at each place of some sliders."""
    many, places = spans_frames(entries, image), _places(sliders)
    box, frames = np.array([(0, 0), image.shape]), image.frames if many else None

    @lru_cache(maxsize=4)  # neighboring tiles share an object
    def patch(entry: Entry, number: int) -> Array:
        part, origin = entry.match.warp_region(values(entry, places[number]), order=order, channel_axis=-1)
        room = np.column_stack([origin - entry.box[0], entry.box[1] - origin - part.shape[:2]]).tolist()
        return np.pad(part, room + [(0, 0)] * (part.ndim - 2), constant_values=np.nan if order else 0)

    def paint(number: int, entry: Entry, rows: slice, cols: slice) -> Array:
        if at_once:
            progress(number / len(places))
        (top, left), step, whole = entry.box[0], rows.step, patch(entry, number)
        return whole[rows.start - top : rows.stop - top : step, cols.start - left : cols.stop - left : step]

    first = patch(entries[0], 0)
    blank = np.full(first.shape[2:], np.nan if order else 0, first.dtype)
    at_once = len(places) * (frames or 1) * math.prod(image.shape) * blank.size <= _MOST_AT_ONCE
    brushes = [Brush(partial(paint, number), blank, finish) for number in range(len(places))]
    pyramids = [drawn(brush, entries, box, frames, at_once=at_once) for brush in brushes]
    plane, axes = image.at(entries[0].match.frame).with_sliders(sliders, all_frames=many)
    levels = [_stacked(level, sliders) for level in zip(*pyramids, strict=True)]
    embedded = [plane.embed(level, all_frames=many, sliders=axes) for level in levels]
    return Canvas(embedded, plane.placement(np.eye(3), all_frames=many))


def _stack_place(viewer: Any, image: LayerPlane, matches: list[Match], sliders: list[Slider]) -> Any:
    """Return the keywords that put rectified objects beside the image, at the template's pixel size."""
    pixel, axis = inputs.template_pixel(image, matches[0]), -3 - len(sliders)
    if len(matches) > 1 and viewer.dims.ndim < -axis:
        sliders = [Slider(axis, len(matches)), *sliders]
    elif len(matches) > 1:  # the objects share a slider with the planes of the stacks that are open
        along, unit = viewer.dims.range[axis], (viewer.layers.units or ("pixel",) * -axis)[axis]
        sliders = [Slider(axis, len(matches), along.step, along.start, unit), *sliders]
    return {
        "scale": (*(each.step for each in sliders), *pixel["scale"]),
        "translate": (*(each.start for each in sliders), *room_beside(viewer, pixel["units"])),
        "units": (*(each.unit for each in sliders), *pixel["units"]),
    }
