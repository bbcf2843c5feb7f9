"""New layers made by putting others through matches. The user's own layers are only read.

Each function reads the viewer, and returns a plan. A worker runs the plan, which returns what makes
the layer back on the main thread.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Points, Shapes

from ...model import Array, Progress
from ...tracking import stabilize
from ..inputs import LayerPlane, crop, template_pixel, transform, translation
from .entry import Entry
from .marks import Marks
from .overlay import needs_no_resampling, on_image_grid
from .result import Result
from .result_layers import image_layer
from .template_layers import contrast_limits, room_beside

Plan = Callable[[Progress], Callable[[], Any]]

_MOST_PIXELS = 1 << 29  # in one new layer that is held in memory


def resampled(result: Result) -> Plan:
    """Plan the overlay on the image's own grid."""
    plane, entries = result.outcome.image, result.entries
    style = {
        "name": f"{result.outcome.name} on {plane.name}",
        "contrast_limits": contrast_limits(entries[0].grey.template.mean),
    }
    return lambda _: partial(image_layer, on_image_grid(plane, entries), **style)


def warped(result: Result, layer: Any) -> Plan:
    """Plan a layer that lies on the template, moved onto the objects."""
    viewer, image, entries = result.viewer, result.outcome.image, result.chosen
    query, name = result.outcome.query, f"{layer.name} on {image.name}"
    if isinstance(layer, Points | Shapes):
        marks = _marks(result, layer, name)

        def move(_: Progress) -> Callable[[], Any]:
            points = marks.vertices[
                :, -2:
            ]  # a file does not say where the template lay, so these are its pixels
            if query is not None:
                source = query.template.plane
                points = (
                    source.from_screen(marks.to_screen, marks.vertices)[:, source.axes]
                    - query.template.origin
                )
            return marks.onto_image(points, image, [entry.match for entry in entries])

        return move
    plane, style = LayerPlane.of(viewer, [layer]), _style(layer, name)

    def resample(progress: Progress) -> Callable[[], Any]:
        to_template = np.eye(3)
        if query is not None:
            to_template = translation(np.negative(query.template.origin)) @ plane.matrix_to(
                query.template.plane
            )
        first = entries[0].match
        values = _on_grid(plane, to_template, first.geometry.template_shape, _order(layer))
        if len(entries) == 1 and needs_no_resampling(first, image) and _order(layer):
            return partial(Image, _like(layer, values), **image.placement(first.matrix), **style)
        data, placement = _pasted(image, entries, values, _order(layer), progress)
        return partial(Image if _order(layer) else Labels, _like(layer, data), **placement, **style)

    return resample


def rectified(result: Result, layer: Any = None) -> Plan:
    """Plan objects as the template would show them: all in the searched image, or the chosen in a layer."""
    viewer, image = result.viewer, result.outcome.image
    layer, entries = (_searched(result), result.entries) if layer is None else (layer, result.chosen)
    name, shape = f"{layer.name} rectified", entries[0].match.geometry.template_shape
    place = _stack_place(viewer, image, entries)
    if isinstance(layer, Points | Shapes):
        marks = _marks(result, layer, name)
        return lambda _: marks.onto_template(image, [entry.match for entry in entries], place)
    plane, style = LayerPlane.of(viewer, [layer]), _style(layer, name)
    follows = plane.frames == image.frames
    _check_size(len(entries) * shape[0] * shape[1])

    to_image = plane.matrix_to(image)

    @lru_cache(maxsize=1)
    def on_image(frame: int | None) -> Any:
        if plane.shape == image.shape and np.allclose(to_image, np.eye(3), atol=1e-6):
            return plane.at(frame).pixels()
        _check_size(image.shape[0] * image.shape[1])
        return _on_grid(plane.at(frame), to_image, image.shape, _order(layer))

    def resample(progress: Progress) -> Callable[[], Any]:
        objects = []
        for number, entry in enumerate(entries):
            progress(number / len(entries))
            objects.append(
                entry.match.rectify(on_image(entry.match.frame if follows else None), order=_order(layer))
            )
        data = _like(layer, np.array(objects) if len(objects) > 1 else objects[0])
        return partial(Image if _order(layer) else Labels, data, **place, **style)

    return resample


def stabilized(result: Result) -> Any:
    """Return the searched stack, held still on the tracked object. Frames are computed when shown."""
    plane, searched = result.outcome.image, _searched(result)
    stack = stabilize(plane.pixels(all_frames=True), result.matches, plane.frame)
    data = plane.embed(_like(searched, stack), all_frames=True)
    style = _style(searched, f"{plane.name} stabilized")
    style["blending"] = "opaque"  # or the moving stack would show through wherever this has no data
    return Image(data, **plane.placement(np.eye(3), all_frames=True), **style)


def _searched(result: Result) -> Any:
    if (layer := result.outcome.layer_in(result.viewer)) is None:
        raise ValueError(f"{result.outcome.image.name!r} has been removed: open it, and search again.")
    return layer


def _marks(result: Result, layer: Any, name: str) -> Marks:
    bent = any(entry.match.pose.deformation is not None for entry in result.chosen)
    return Marks(result.viewer, layer, name, bent=bent)


def _order(layer: Any) -> int:
    return 0 if isinstance(layer, Labels) else 3


def _style(layer: Any, name: str) -> dict[str, Any]:
    if isinstance(layer, Labels):
        return {"name": name, "colormap": layer.colormap}
    kept = ("rgb", "colormap", "contrast_limits", "gamma", "blending")
    return {"name": name, **{key: getattr(layer, key) for key in kept}}


def _like(layer: Any, values: Any) -> Any:
    """Give resampled colors an alpha channel and the layer's type, since napari shows no NaN in RGB."""
    if not getattr(layer, "rgb", False):
        return values
    whole = np.dtype(layer.dtype).kind in "iu"
    alpha = np.isfinite(values[..., :1]) * (np.iinfo(layer.dtype).max if whole else 1)
    colors = np.nan_to_num(values if values.shape[-1] == 4 else np.concatenate([values, alpha], -1))
    return (colors.round() if whole else colors).astype(layer.dtype)


def _check_size(pixels: int) -> None:
    if pixels > _MOST_PIXELS:
        raise ValueError(
            f"That layer would have over {_MOST_PIXELS:,} pixels: select fewer or closer matches."
        )


def _on_grid(plane: LayerPlane, matrix: Array, shape: tuple[int, int], order: int) -> Array:
    """Return a copy of a plane on another grid, given the map from its pixels to that grid's."""
    from scipy import ndimage

    back = np.linalg.inv(matrix)
    corners = transform(back, np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * np.subtract(shape, 1))
    low, high = np.clip(
        [np.floor(corners.min(0) + 1e-6), np.ceil(corners.max(0) - 1e-6) + 1], 0, plane.shape
    ).astype(int)
    if (high <= low).any():
        raise ValueError(
            f"{plane.name!r} lies elsewhere in the viewer: move it onto the layer that it belongs to."
        )
    pixels = np.array(crop(plane.pixels(), np.s_[low[0] : high[0], low[1] : high[1]]))
    back = translation(-low) @ back
    if pixels.shape[:2] == tuple(shape) and np.allclose(back, np.eye(3), atol=1e-6):
        return pixels
    planes = [
        ndimage.affine_transform(
            part, back, output_shape=shape, order=min(order, 1), cval=np.nan if order else 0
        )
        for part in np.moveaxis(np.atleast_3d(pixels.astype(np.float32) if order else pixels), 2, 0)
    ]
    return np.stack(planes, -1) if pixels.ndim == 3 else planes[0]


def _pasted(
    image: LayerPlane, entries: Sequence[Entry], values: Array, order: int, progress: Progress
) -> tuple[Array, dict[str, Any]]:
    """Draw values from the template's grid on every object, in the box that holds them all."""
    all_frames = len({entry.match.frame for entry in entries}) > 1
    boxes = np.array([entry.box for entry in entries])
    low, high = boxes[:, 0].min(0), boxes[:, 1].max(0)
    shape = (image.frames if all_frames else 1, *(high - low), *values.shape[2:])
    _check_size(int(np.prod(shape)))
    canvas = np.full(shape, np.nan, np.float32) if order else np.zeros(shape, values.dtype)
    for done, entry in enumerate(reversed(entries)):
        progress(done / len(entries))
        patch, origin = entry.match.warp_region(values, order=order)
        top, left = origin - low
        target = canvas[
            entry.match.frame if all_frames else 0, top : top + len(patch), left : left + patch.shape[1]
        ]
        np.copyto(target, patch, where=np.isfinite(patch) if order else patch != 0)
    plane = image if all_frames else image.at(entries[0].match.frame)
    data = plane.embed(canvas if all_frames else canvas[0], all_frames=all_frames)
    return data, plane.placement(translation(low), all_frames=all_frames)


def _stack_place(viewer: Any, image: LayerPlane, entries: Sequence[Entry]) -> dict[str, Any]:
    """Return the keywords that put rectified objects beside the image, at the template's pixel size."""
    pixel = template_pixel(image, entries[0].match)
    scale, units, corner = pixel["scale"], pixel["units"], room_beside(viewer, pixel["units"])
    if len(entries) == 1:
        return {**pixel, "translate": corner}
    if viewer.dims.ndim == 2:
        return {"scale": (1, *scale), "translate": (0, *corner), "units": ("pixel", *units)}
    slider = viewer.dims.range[-3]  # the objects share it with the planes of the stacks that are open
    unit = (viewer.layers.units or ("pixel",) * 3)[-3]
    return {"scale": (slider.step, *scale), "translate": (slider.start, *corner), "units": (unit, *units)}
