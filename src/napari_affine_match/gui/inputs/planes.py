"""The plane of a layer that is on screen: its pixels, unread, and its place in the world."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from ...files import ImageInfo
from ...model import Array, Pair
from .lazy import sliceable
from .sources import Declared, common_name, declared, declared_plane

CORNERS = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])
"""Of the unit square, in order round it."""
_NO_UNIT = ("px", "")


def data_to_world(layer: Any) -> Array:
    """Return a layer's whole chain of transforms as one matrix, in the layer's own units."""
    origin, *ends = (np.array(layer.data_to_world(point)) for point in np.eye(layer.ndim + 1, layer.ndim, -1))
    matrix = np.eye(layer.ndim + 1)
    matrix[:-1, :-1] = (np.array(ends) - origin).T
    matrix[:-1, -1] = origin
    return matrix


def data_to_screen(viewer: Any, layer: Any) -> Array:
    """Return ``data_to_world`` in the viewer's units, which all layers share."""
    shared = viewer.layers.units or layer.units
    factors = [unit_ratio(own, to) for own, to in zip(layer.units, shared[-layer.ndim :], strict=True)]
    return np.diag([*factors, 1.0]) @ data_to_world(layer)


def unit_ratio(unit: Any, to: Any) -> float:
    """Return how many ``to`` make one ``unit``, or 1 if they measure different things."""
    return float((1 * unit).to(to).magnitude) if unit != to and unit.is_compatible_with(to) else 1.0


def transform(matrix: Array, points: Array) -> Array:
    """Apply a homogeneous affine matrix to one point or to rows of points."""
    return np.asarray(points, float) @ matrix[:-1, :-1].T + matrix[:-1, -1]


def translation(offset: Sequence[float] | Array) -> Array:
    """Return the homogeneous matrix that adds ``offset``."""
    matrix = np.eye(len(offset) + 1)
    matrix[:-1, -1] = offset
    return matrix


def displayed_axes(viewer: Any, layer: Any) -> tuple[int, int]:
    """Return the two axes of a layer that are on screen, in the order of its data."""
    missing = viewer.dims.ndim - layer.ndim
    first, second = sorted([axis - missing for axis in viewer.dims.order if axis >= missing][-2:])
    return first, second


def slider_axes(viewer: Any, layer: Any) -> list[int]:
    """Return the axes along which an Image layer has more planes than the one on screen."""
    shown = range(layer.ndim)[-3:] if has_unseen_colors(viewer, layer) else displayed_axes(viewer, layer)
    return [axis for axis in range(layer.ndim) if axis not in shown and layer.data.shape[axis] > 1]


def pixel_count(layer: Any) -> tuple[int, int]:
    """Return how many pixels an Image layer has in its largest plane, and in all."""
    shape = layer.data.shape[: layer.ndim]
    return math.prod(sorted(shape)[-2:]), math.prod(shape)


def has_unseen_colors(viewer: Any, layer: Any) -> bool:
    """Tell whether napari took a layer's colors for its columns, as it does when a side is 30 px or less.

    A plane three or four pixels wide cannot be searched, so nothing else can be meant.
    """
    narrow = layer.ndim > 2 and layer.data.shape[layer.ndim - 1] in (3, 4)
    return narrow and not getattr(layer, "rgb", True) and layer.ndim - 1 in displayed_axes(viewer, layer)


class Slider(NamedTuple):
    """An axis of a layer that is not on screen. ``axis`` is counted from the end, as the viewer's are."""

    axis: int
    size: int
    step: float = 1.0
    start: float = 0.0
    unit: Any = "pixel"


class _Projection(NamedTuple):
    """A thick slice: "mean", "max" or the like, and for each axis its two ends, from the plane's index."""

    mode: str
    reach: dict[int, Pair]


@dataclass(frozen=True, eq=False)
class LayerPlane:
    """What a worker may know of an Image or Labels layer. Making one reads no pixels.

    Further layers may be its channels. ``ids``, ``styles`` and ``sources`` have an item for each layer.
    """

    name: str
    rgb: bool
    units: tuple[Any, ...]
    sizes: tuple[int, ...]  # the layer's shape, without any colors
    ids: tuple[Any, ...]  # each layer's ``unique_id``
    styles: tuple[dict[str, Any], ...]  # each layer's ``style_of``
    sources: tuple[tuple[Any, ...], ...]  # each layer's levels, finest first
    axes: tuple[int, int]  # the layer's axes that are the plane's rows and columns
    index: tuple[int, ...]  # the plane's place on every axis of the layer; 0 on ``axes``
    to_world: Array  # data to world, in the layer's units
    to_screen: Array  # the same in the viewer's units
    unit_names: tuple[str, str]  # the short names of the units of the rows and the columns
    spacing: Pair | None  # the pixel size in the unit of the rows, or None if the layer is not calibrated
    frame_axis: int | None  # along which frames are counted
    channel_axis: int | None  # whose planes are matched together as channels
    projection: _Projection | None  # how a thick slice blends this plane with its neighbors
    file: Declared  # what the source file says of the layer
    declared: ImageInfo  # what it says of this plane
    typed: bool = False  # whether the user gave the pixel size in ``declared``, which then counts first

    @classmethod
    def of(
        cls,
        viewer: Any,
        layers: Sequence[Any],
        *,
        point: Array | None = None,
        frame_axis: int | None = None,
        channel_axis: int | None = None,
    ) -> LayerPlane:
        """Take the plane on screen, or the one at a world ``point``. Further layers are channels."""
        layer = layers[0]
        if viewer.dims.ndisplay != 2:
            raise ValueError("Matching needs a 2D view: switch the viewer from 3D back to 2D.")
        if any(other.data.shape != layer.data.shape for other in layers):
            raise ValueError(f"The channels of {layer.name!r} differ in shape: choose layers of one size.")
        unseen = has_unseen_colors(viewer, layer)
        ndim, sliders = layer.ndim - unseen, slider_axes(viewer, layer)
        channel_axis = _slider_axis("channel_axis", channel_axis, layer, sliders)
        sliders = [axis for axis in sliders if axis != channel_axis]
        frame_axis = _slider_axis("axis", frame_axis, layer, sliders)
        to_screen = data_to_screen(viewer, layer)
        world = np.array(viewer.dims.point) if point is None else point
        place = np.round(transform(np.linalg.inv(to_screen), world[-layer.ndim :]))
        if any(not 0 <= place[axis] < layer.data.shape[axis] for axis in sliders):
            raise ValueError(f"{layer.name!r} has no plane here: move the slider to where it is shown.")
        kept = np.ix_(*[[*range(ndim), layer.ndim]] * 2)
        axes = (ndim - 2, ndim - 1) if unseen else displayed_axes(viewer, layer)
        frame_axis = next(iter(sliders), None) if frame_axis is None else frame_axis
        units, to_world = tuple(layer.units[:ndim]), data_to_world(layer)[kept]
        down, across = (f"{units[axis]:~P}".replace("pixel", "px") for axis in axes)
        factors = np.array([unit_ratio(unit, units[axes[0]]) for unit in units])
        height, width = np.linalg.norm(factors[:, None] * to_world[:-1, list(axes)], axis=0).tolist()
        return cls(
            name=common_name(layers),
            rgb=unseen or getattr(layer, "rgb", False),
            units=units,
            sizes=tuple(map(int, layer.data.shape[:ndim])),
            ids=tuple(each.unique_id for each in layers),
            styles=tuple(style_of(each) for each in layers),
            sources=tuple(tuple(each.data) if each.multiscale else (each.data,) for each in layers),
            axes=axes,
            index=tuple(int(place[axis]) if axis in sliders else 0 for axis in range(ndim)),
            to_world=to_world,
            to_screen=to_screen[kept],
            unit_names=(down, across),
            spacing=None if down in _NO_UNIT and np.allclose([height, width], 1) else (height, width),
            frame_axis=frame_axis,
            channel_axis=channel_axis,
            projection=_thick_slice(viewer, layer, world, sliders),
            file=declared(layer),
            declared=declared_plane(layers, axes, frame_axis, channel_axis),
        )

    @classmethod
    def first(cls, viewer: Any, layer: Any) -> LayerPlane:
        """Take a layer's first plane as it is stored, wherever the sliders are."""
        return replace(cls.of(viewer, [layer], point=data_to_screen(viewer, layer)[:-1, -1]), projection=None)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns at full resolution."""
        return self.sizes[self.axes[0]], self.sizes[self.axes[1]]

    @property
    def frame(self) -> int | None:
        """Which frame this is."""
        return None if self.frame_axis is None else self.index[self.frame_axis]

    @property
    def frames(self) -> int:
        """How many frames there are."""
        return 1 if self.frame_axis is None else self.sizes[self.frame_axis]

    def at(self, frame: int | None) -> LayerPlane:
        """Return the plane of another frame."""
        return self if frame is None or self.frame_axis is None else self.moved({self.frame_axis: frame})

    def pixel_at(self, world: Sequence[float]) -> Array:
        """Return a point of the viewer in the layer's own coordinates."""
        return transform(np.linalg.inv(self.to_screen), np.array(world[-len(self.index) :]))

    def on_screen(self, viewer: Any) -> LayerPlane:
        """Return the frame that the viewer shows now, or the nearest."""
        frame = round(self.pixel_at(viewer.dims.point)[self.frame_axis or 0])
        return self.at(min(max(frame, 0), self.frames - 1))

    def moved(self, places: Mapping[int, int]) -> LayerPlane:
        """Return the plane at other places on some axes, which may be counted from the end."""
        index = list(self.index)
        for axis, place in places.items():
            index[axis] = place
        return replace(self, index=tuple(index))

    def alone(self, number: int = 0) -> LayerPlane:
        """Return one of the joined layers, with no axis taken as channels."""
        one = slice(number, number + 1)
        parts = {name: getattr(self, name)[one] for name in ("ids", "styles", "sources")}
        return replace(self, name=self.styles[number]["name"], channel_axis=None, **parts)

    def sliders(self, but: int | None = None) -> list[Slider]:
        """Return the axes with further planes, other than ``but``."""
        ndim = len(self.index)
        return [
            Slider(axis - ndim, size, self.to_world[axis, axis], self.to_world[axis, -1], self.units[axis])
            for axis, size in enumerate(self.sizes)
            if size > 1 and axis not in (*self.axes, but)
        ]

    def with_sliders(self, sliders: Sequence[Slider], *, all_frames: bool) -> tuple[LayerPlane, list[int]]:
        """Return this plane as a place for a picture with another layer's sliders, and their axes in it.

        A slider keeps its own axis of the viewer, unless this plane needs that: then it gets a new one.
        """
        ndim = len(self.index)
        taken = {axis - ndim for axis in (*self.axes, *([self.frame_axis or 0] if all_frames else []))}
        spare = itertools.count(min([-ndim, *(slider.axis for slider in sliders)]) - 1, -1)
        axes = [next(spare) if slider.axis in taken else slider.axis for slider in sliders]
        new = max([0, *(-axis - ndim for axis in axes)])
        axes = [axis + ndim + new for axis in axes]
        to_world, units = np.eye(ndim + new + 1), ["pixel"] * new + list(self.units)
        to_world[new:, new:] = self.to_world
        for axis, slider in zip(axes, sliders, strict=True):
            to_world[axis] = 0
            to_world[axis, axis], to_world[axis, -1], units[axis] = slider.step, slider.start, slider.unit
        wider = replace(
            self,
            units=tuple(units),
            sizes=(1,) * new + self.sizes,
            axes=(self.axes[0] + new, self.axes[1] + new),
            index=(0,) * new + self.index,
            to_world=to_world,
            frame_axis=None if self.frame_axis is None else self.frame_axis + new,
        )
        at = wider.moved(dict.fromkeys(axes, 0))
        return (replace(at, frame_axis=None) if at.frame_axis in axes else at), axes

    @property
    def levels(self) -> list[int]:
        """The stored levels that hold this very plane, rather than a blend of it with its neighbors."""
        others = [axis for axis in range(len(self.index)) if axis not in self.axes]
        sizes = [[level.shape[axis] for axis in others] for level in self.sources[0]]
        return [level for level in range(min(map(len, self.sources))) if sizes[level] == sizes[0]]

    def pixels(self, level: int = 0, *, all_frames: bool = False) -> Any:
        """Return the ([frames,] rows, cols[, channels]) array. Lazy data stays unread."""
        if all_frames and self.projection is not None and self.frame_axis in self.projection.reach:
            lazy = replace(self, sources=tuple(tuple(map(self._unread, levels)) for levels in self.sources))
            return da.stack([lazy.at(frame).pixels(level) for frame in range(self.frames)])
        kept = [*([self.frame_axis] if all_frames else []), *self.axes]
        channel = len(self.index) if self.rgb else self.channel_axis
        parts = [self._cut(levels[level], kept, channel) for levels in self.sources]
        if len(parts) == 1:
            return parts[0]
        parts = [sliceable(part) for part in parts]
        return da.concatenate([part[..., None] if channel is None else part for part in parts], -1)

    @property
    def has_channels(self) -> bool:
        """Whether ``pixels`` ends in a channel axis."""
        return self.rgb or self.channel_axis is not None or len(self.sources) > 1

    @cached_property
    def with_channels(self) -> LayerPlane:
        """The plane with all the channels of its file, if it shows only one. Otherwise itself."""
        axis = self.file.axis("C")
        if axis is None or self.has_channels or axis in self.axes:
            return self
        named = replace(self.declared, channel_names=self.file.info.channel_names)
        frames = None if axis == self.frame_axis else self.frame_axis
        return replace(self, channel_axis=axis, frame_axis=frames, declared=named)

    def _unread(self, data: Any) -> Any:
        return sliceable(data, single=[axis for axis in range(len(self.index)) if axis not in self.axes])

    def _cut(self, data: Any, kept: list[Any], channel: int | None) -> Any:
        kept = kept if channel is None else [*kept, channel]
        if kept == list(range(len(data.shape))):
            return data
        mode, reach = self.projection or ("", {})
        if not isinstance(data, np.ndarray) or (reach and self.frame_axis in kept):
            data = self._unread(data)
        for axis, ends in reach.items():
            planes = _planes_between(*np.add(self.index[axis], ends))
            data = getattr(data[(slice(None),) * axis + (planes,)], mode)(axis, keepdims=True)
        index = self.moved(dict.fromkeys(reach, 0)).index
        region = tuple(slice(None) if axis in kept else index[axis] for axis in range(data.ndim))
        return data[region].transpose([sorted(kept).index(axis) for axis in kept])

    @property
    def unit(self) -> Any:
        """The unit of the rows."""
        return self.units[self.axes[0]]

    @property
    def has_unit(self) -> bool:
        """Whether the layer is measured in something other than pixels."""
        return self.unit_names[0] not in _NO_UNIT

    def lift(self, points: Array) -> Array:
        """Take (N, 2) points of this plane to the layer's own (N, ndim) coordinates."""
        lifted = np.full((len(points), len(self.index)), self.index, float)
        lifted[:, self.axes] = points
        return lifted

    def world(self, point: Pair) -> Pair:
        """Return where a point of this plane lies on its two axes of the world, in the layer's units."""
        place = transform(self.to_world, self.lift(np.array([point]))[0])
        return float(place[self.axes[0]]), float(place[self.axes[1]])

    def from_screen(self, matrix: Array, points: Array) -> Array:
        """Take another layer's points, whose ``data_to_screen`` is ``matrix``, to this layer's data.

        On axes that the other layer lacks, they lie on this plane.
        """
        world = np.tile(transform(self.to_screen, np.array(self.index)), (len(points), 1))
        shared = min(len(self.index), len(matrix) - 1)
        world[:, -shared:] = transform(matrix, points)[:, -shared:]
        return transform(np.linalg.inv(self.to_screen), world)

    def matrix_to(self, other: LayerPlane) -> Array:
        """Return the 3 x 3 map from this plane's pixels to those that lie under them in ``other``."""
        origin, *ends = other.from_screen(self.to_screen, self.lift(np.eye(3, 2, -1)))[:, other.axes]
        matrix = translation(origin)
        matrix[:2, :2] = (np.array(ends) - origin).T
        return matrix

    def embed(self, picture: Any, *, all_frames: bool = False, sliders: Sequence[int] = ()) -> Any:
        """Give a (*sliders, [frames,] rows, cols[, colors]) picture all the axes of the layer."""
        ndim = len(self.index)
        have = [*sliders, *([self.frame_axis] if all_frames else []), *self.axes]
        colors = list(range(ndim, ndim + picture.ndim - len(have)))
        rest = [axis for axis in range(ndim) if axis not in have]
        order = [*rest, *have, *colors]
        return picture[(None,) * len(rest)].transpose([order.index(axis) for axis in range(len(order))])

    def placement(self, matrix: Array, *, all_frames: bool = False) -> dict[str, Any]:
        """Return the keywords that place an ``embed``-ded picture, given its pixels' map to this plane's."""
        lifted = translation(self.at(0).index if all_frames else self.index)
        where = [*self.axes, len(self.index)]
        lifted[np.ix_(where, where)] = matrix
        return {"affine": self.to_world @ lifted, "units": self.units}


def _slider_axis(name: str, axis: int | None, layer: Any, sliders: list[int]) -> int | None:
    if axis is None:
        return None
    if not -layer.ndim <= axis < layer.ndim or axis % layer.ndim not in sliders:
        choices = f"choose from {sliders}" if sliders else "leave it out"
        raise ValueError(f"{name} is {axis}, but {layer.name!r} has no slider free on that axis: {choices}.")
    return axis % layer.ndim


def style_of(layer: Any) -> dict[str, Any]:
    """Return the keywords that make a new Image or Labels layer look like this one."""
    shared = ("name", "colormap", "contrast_limits", "gamma", "blending")
    return {key: getattr(layer, key) for key in shared if hasattr(layer, key)}


def _thick_slice(viewer: Any, layer: Any, world: Array, sliders: list[int]) -> _Projection | None:
    """Return what the layer shows between the sliders' margins, if that is more than one plane."""
    back, dims = np.linalg.inv(data_to_screen(viewer, layer)), viewer.dims
    here = transform(back, world[-layer.ndim :])
    margins = np.array([np.negative(dims.margin_left), dims.margin_right])[:, -layer.ndim :]
    ends = np.sort(here - here.round() + margins * np.diagonal(back)[:-1], 0)
    reach = {axis: (ends[0, axis], ends[1, axis]) for axis in sliders if margins[:, axis].any()}
    mode = str(layer.projection_mode)
    return _Projection(mode, reach) if reach and mode != "none" else None


def _planes_between(low: float, high: float) -> slice:
    """Return the planes that napari blends: the last counts only if the margin ends exactly on it."""
    first, last = max(round(low), 0), max(round(high), 0)
    return slice(first, max(last + math.isclose(last, high, rel_tol=1e-5, abs_tol=1e-8), first + 1))
