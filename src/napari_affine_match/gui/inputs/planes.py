"""The plane of a layer that is on screen: its pixels, unread, and its place in the world."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import dask.array as da
import numpy as np

from ...model import Array, Pair
from .lazy import sliceable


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
    shown = displayed_axes(viewer, layer)
    return [axis for axis in range(layer.ndim) if axis not in shown and layer.data.shape[axis] > 1]


def pixel_count(layer: Any) -> tuple[int, int]:
    """Return how many pixels an Image layer has in its largest plane, and in all."""
    shape = layer.data.shape[: layer.ndim]
    return math.prod(sorted(shape)[-2:]), math.prod(shape)


@dataclass(frozen=True, eq=False)
class LayerPlane:
    """What a worker may know of an Image or Labels layer. Making one reads no pixels.

    Attributes
    ----------
    name, rgb, units
        The layer's.
    sources
        The levels of the layer, finest first; then those of any layers that are its further channels.
    axes
        The layer's axes that are the plane's rows and columns.
    index
        The plane's place on every axis of the layer; 0 on ``axes``.
    to_world, to_screen
        Data to world, in the layer's units and in the viewer's.
    frame_axis
        The axis that frames are counted along, or None for a single plane.
    channel_axis
        An axis whose planes are matched together as channels, or None.
    """

    name: str
    rgb: bool
    units: tuple[Any, ...]
    sources: tuple[tuple[Any, ...], ...]
    axes: tuple[int, int]
    index: tuple[int, ...]
    to_world: Array
    to_screen: Array
    frame_axis: int | None = None
    channel_axis: int | None = None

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
        axes, sliders = displayed_axes(viewer, layer), slider_axes(viewer, layer)
        channel_axis = _slider_axis("channel_axis", channel_axis, layer, sliders)
        sliders = [axis for axis in sliders if axis != channel_axis]
        frame_axis = _slider_axis("axis", frame_axis, layer, sliders)
        to_screen = data_to_screen(viewer, layer)
        world = np.array(viewer.dims.point) if point is None else point
        place = np.round(transform(np.linalg.inv(to_screen), world[-layer.ndim :]))
        if any(not 0 <= place[axis] < layer.data.shape[axis] for axis in sliders):
            raise ValueError(f"{layer.name!r} has no plane here: move the slider to where it is shown.")
        return cls(
            name=layer.name,
            rgb=getattr(layer, "rgb", False),
            units=tuple(layer.units),
            sources=tuple(tuple(each.data) if each.multiscale else (each.data,) for each in layers),
            axes=axes,
            index=tuple(int(place[axis]) if axis in sliders else 0 for axis in range(layer.ndim)),
            to_world=data_to_world(layer),
            to_screen=to_screen,
            frame_axis=next(iter(sliders), None) if frame_axis is None else frame_axis,
            channel_axis=channel_axis,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns at full resolution."""
        full = self.sources[0][0].shape
        return int(full[self.axes[0]]), int(full[self.axes[1]])

    @property
    def frame(self) -> int | None:
        """Which frame this is."""
        return None if self.frame_axis is None else self.index[self.frame_axis]

    @property
    def frames(self) -> int:
        """How many frames there are."""
        return 1 if self.frame_axis is None else int(self.sources[0][0].shape[self.frame_axis])

    def at(self, frame: int | None) -> LayerPlane:
        """Return the plane of another frame."""
        if frame is None or self.frame_axis is None:
            return self
        index = list(self.index)
        index[self.frame_axis] = frame
        return replace(self, index=tuple(index))

    @property
    def levels(self) -> list[int]:
        """The stored levels that hold this very plane, rather than a blend of it with its neighbors."""
        others = [axis for axis in range(len(self.index)) if axis not in self.axes]
        sizes = [[level.shape[axis] for axis in others] for level in self.sources[0]]
        return [level for level in range(min(map(len, self.sources))) if sizes[level] == sizes[0]]

    def pixels(self, level: int = 0, *, all_frames: bool = False) -> Any:
        """Return the ([frames,] rows, cols[, channels]) array. Lazy data stays unread."""
        kept = [*([self.frame_axis] if all_frames else []), *self.axes]
        channel = len(self.index) if self.rgb else self.channel_axis
        parts = [self._cut(levels[level], kept, channel) for levels in self.sources]
        if len(parts) == 1:
            return parts[0]
        lazy = [sliceable(part) for part in parts]
        return da.concatenate([part[..., None] if channel is None else part for part in lazy], -1)

    @property
    def has_channels(self) -> bool:
        """Whether ``pixels`` ends in a channel axis."""
        return self.rgb or self.channel_axis is not None or len(self.sources) > 1

    def _cut(self, data: Any, kept: list[Any], channel: int | None) -> Any:
        kept = kept if channel is None else [*kept, channel]
        if kept == list(range(len(data.shape))):
            return data
        if not isinstance(data, np.ndarray):
            data = sliceable(data, single=[axis for axis in range(len(self.index)) if axis not in self.axes])
        region = tuple(slice(None) if axis in kept else self.index[axis] for axis in range(data.ndim))
        return data[region].transpose([sorted(kept).index(axis) for axis in kept])

    @cached_property
    def spacing(self) -> Pair | None:
        """The pixel size in the units of the rows, or None if the layer is not calibrated."""
        factors = np.array([unit_ratio(unit, self.unit) for unit in self.units])
        down, across = np.linalg.norm(factors[:, None] * self.to_world[:-1, list(self.axes)], axis=0).tolist()
        return (down, across) if self.has_unit or not np.allclose([down, across], 1) else None

    @property
    def unit(self) -> Any:
        """The unit of the rows."""
        return self.units[self.axes[0]]

    @property
    def has_unit(self) -> bool:
        """Whether the layer is measured in something other than pixels."""
        return str(self.unit) not in ("pixel", "dimensionless")

    @property
    def unit_names(self) -> tuple[str, str]:
        """The short names of the units of the rows and the columns."""
        down, across = (f"{self.units[axis]:~P}".replace("pixel", "px") for axis in self.axes)
        return down, across

    def lift(self, points: Array) -> Array:
        """Take (N, 2) points of this plane to the layer's own (N, ndim) coordinates."""
        lifted = np.tile(np.array(self.index, float), (len(points), 1))
        lifted[:, self.axes] = points
        return lifted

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

    def embed(self, picture: Any, *, all_frames: bool = False) -> Any:
        """Give a ([frames,] rows, cols[, colors]) picture the axes of the layer, with size 1 on the rest."""
        ndim = len(self.index)
        have = [*([self.frame_axis] if all_frames else []), *self.axes]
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
