"""The layers that show a result: an overlay, outlines and, after tracking, a track."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Shapes, Tracks
from psygnal import Signal

from ...model import Array
from ...results import Matches
from ..inputs import MADE_HERE, data_to_world
from .camera import screen_pixels
from .canvas import Canvas, new_layer
from .entry import Entry
from .export_layers import aligned_template
from .outcome import Outcome
from .outlines import Outlines, is_click
from .overlay import View
from .template_layers import contrast_limits

BLINK_KEY = "B"

_ROLES = ("overlay", "track", "outline")  # from the bottom up
_TRANSFORMS = ("affine", "translate", "rotate", "scale", "shear")
_METADATA = {MADE_HERE, "matches"}
_TRACK = {"colormap": "hsv", "tail_width": 3, "blending": "translucent"}


class ResultLayers:
    """Layers are changed in place where they can be, which is quicker and keeps the user's settings.

    New layers are made whole, and then wait for ``add_next``, since napari is slow to take each one in.

    Attributes
    ----------
    picked, deleted, moved
        As in ``Outlines``. ``moved`` is also emitted when the user has transformed a whole layer.
    undone, redone
        Emitted for their keys.
    """

    picked = Signal(list)
    deleted = Signal(list)
    moved = Signal(dict)
    undone = Signal()
    redone = Signal()

    def __init__(self, viewer: Any, outcome: Outcome) -> None:
        self._viewer, self._outcome = weakref.ref(viewer), outcome
        self._layers: dict[str, Any] = {}
        self._names: dict[str, str] = {}
        self._places: dict[str, Array] = {}  # each layer's ``data_to_world``, as it was last set
        self._waiting: list[str] = []
        self._outlines: Outlines | None = None
        self._shown: Mapping[int, Entry] = {}
        self._view = View()
        self._track_features = pd.DataFrame()
        self._fresh, self._busy = True, False
        viewer.scene.camera.events.zoom.connect(self._zoomed)

    @property
    def viewer(self) -> Any:
        """The viewer, which these layers do not keep alive."""
        return self._viewer()

    def for_outcome(self, outcome: Outcome) -> ResultLayers:
        """Hand these layers to a new search."""
        self._outcome, self._fresh = outcome, True
        return self

    def __iter__(self) -> Iterator[Any]:
        return iter(self._layers.values())

    def __contains__(self, layer: Any) -> bool:
        return any(layer is own for own in self._layers.values())

    @property
    def outlines(self) -> Outlines | None:
        """The outlines, if their layer is in the viewer."""
        return self._outlines if "outline" in self._layers else None

    @property
    def touched(self) -> bool:
        """Whether the user has renamed, locked or added to any of the layers, and so wants to keep them."""
        return any(
            layer.name != self._names[role]
            or layer.locked
            or layer.metadata.keys() - _METADATA
            or (role == "track" and len(layer.features.columns) > 1)
            for role, layer in self._layers.items()
        ) or (self.outlines is not None and self.outlines.touched)

    def take_names(self, other: ResultLayers) -> None:
        """Remove other layers, and go by their names."""
        names = dict(other._names)
        other.remove()
        for role, layer in self._layers.items():
            if layer.name == self._names[role]:
                layer.name = names.get(role, layer.name)
                self._names[role] = layer.name

    def blink(self) -> None:
        """Hide the overlay, or show it again."""
        if (overlay := self._layers.get("overlay")) is not None:
            overlay.visible = not overlay.visible

    def forget(self, layer: Any) -> bool:
        """Note that the user removed a layer. Tell whether it was the last of these."""
        was_own = layer in self
        self._layers = {role: own for role, own in self._layers.items() if own is not layer}
        return was_own and not self._layers

    def hide(self) -> None:
        """Make the layers invisible, until the user or a new search shows them."""
        for layer in self._layers.values():
            layer.visible = False

    def remove(self, roles: Sequence[str] | None = None) -> None:
        """Take layers out of the viewer."""
        for role in list(self._layers) if roles is None else roles:
            layer = self._layers.pop(role, None)
            if role in self._waiting:
                self._waiting.remove(role)
            elif layer is not None:
                self.viewer.layers.remove(layer)

    @property
    def waiting(self) -> bool:
        """Whether any layer has yet to be added to the viewer."""
        return bool(self._waiting)

    def add_next(self) -> None:
        """Add one of the waiting layers, if there is any, under those that it would hide."""
        if not self._waiting:
            return
        viewer, role = self.viewer, self._waiting.pop()
        above = (self._layers.get(other) for other in _ROLES[_ROLES.index(role) + 1 :])
        places = [viewer.layers.index(layer) for layer in above if layer in viewer.layers]
        viewer.layers.append(self._layers[role])
        if places:  # moved, since inserting it there can make napari's layer list warn
            viewer.layers.move(len(viewer.layers) - 1, min(places))
        self._names[role] = self._layers[role].name
        if not self._waiting:
            self.to_front()

    def to_front(self) -> None:
        """Put the layers on top of all others, and make the outlines active, so that they take clicks."""
        layers = self.viewer.layers
        own = [self._layers[role] for role in _ROLES if role in self._layers]
        if own and own != list(layers)[-len(own) :]:
            for layer in own:
                layers.move(layers.index(layer), len(layers))
        if self.outlines is not None:
            layers.selection.active = self.outlines.layer

    def draw(self, shown: Mapping[int, Entry], matches: Matches, view: View) -> None:
        """Make the layers show these entries. A layer that the user removed stays away until a new search."""
        outcome, self._shown, self._view = self._outcome, shown, view
        if not shown and not (self._layers and outcome.entries):
            return
        with self._changing():
            if self._fresh or not self._layers:
                self._make()
            self.draw_overlay(view)
            if self.outlines is not None:
                self._place("outline", outcome.image.to_world)
                self._zoomed()
                columns = dict.fromkeys(chain.from_iterable(entry.row for entry in outcome.entries))
                self.outlines.show(shown, list(columns), outcome.labels)
            if "track" in self._layers and shown:
                self._draw_track(self._layers["track"])
        for layer in self._layers.values():
            layer.metadata["matches"] = matches

    def draw_overlay(self, view: View) -> None:
        """Draw the same entries in another view."""
        self._view = view
        if (layer := self._layers.get("overlay")) is None:
            return
        canvas = self._canvas()
        with self._changing():
            if layer.multiscale != (len(canvas.levels) > 1):
                self.remove(["overlay"])
                self._adopt("overlay", self._new_overlay(canvas))
                self.add_next()
                return
            data = canvas.levels if layer.multiscale else canvas.levels[0]
            moves = not _same(canvas.placement["affine"], layer.affine.affine_matrix)
            if not (isinstance(data, np.ndarray) and np.array_equal(data, layer.data)):
                with (
                    layer.events.data.blocker() if moves else nullcontext()
                ):  # one slow answer from napari will do
                    layer.data = data
            self._place("overlay", canvas.placement["affine"])

    def _canvas(self) -> Canvas:
        return self._outcome.overlay.canvas(self._outcome.entries, list(self._shown.values()), self._view)

    def _make(self) -> None:
        """Make the layers that are missing, and reset those that an earlier search left."""
        outcome, plane = self._outcome, self._outcome.image
        ndim, place = len(plane.index), {"affine": plane.to_world, "units": plane.units}
        tracked = outcome.query is not None and outcome.query.find == "track" and ndim <= 4
        self.remove([role for role, layer in self._layers.items() if layer.ndim != ndim])
        for layer in self._layers.values():
            layer.visible, layer.units = True, plane.units
        if "overlay" not in self._layers and not outcome.is_drift:
            self._adopt("overlay", self._new_overlay(self._canvas()))
        if "track" in self._layers:
            self._place("track", plane.to_world)
        elif tracked:
            data = self._track(outcome.entries)
            self._adopt("track", Tracks(data, tail_length=2 * plane.frames, **_TRACK, **place))
        if self.outlines is not None:
            self.outlines.reset(plane)
        else:
            self._adopt("outline", Shapes(ndim=ndim, opacity=1.0, face_color="transparent", **place))
            self._outlines = Outlines(self._layers["outline"], plane)
            for name in ("picked", "deleted", "moved"):
                getattr(self._outlines, name).connect(getattr(self, name))
        self._fresh = False

    def _adopt(self, role: str, layer: Any) -> None:
        layer.name, layer.metadata[MADE_HERE] = f"{self._outcome.name} {role}", role
        self._waiting.append(role)
        self._layers[role], self._names[role], self._places[role] = layer, layer.name, data_to_world(layer)
        keys = {BLINK_KEY: self.blink, "Control-Z": self.undone.emit, "Control-Shift-Z": self.redone.emit}
        for key, action in keys.items():
            layer.bind_key(key, lambda _, action=action: action())
        if role != "track":
            layer.mouse_drag_callbacks.append(self._dragged)
            for name in _TRANSFORMS:
                getattr(layer.events, name).connect(self._transformed)

    def _new_overlay(self, canvas: Canvas) -> Any:
        # A thick slice would blend each frame's overlay with its neighbors'.
        layer = new_layer(canvas, rgb=True, contrast_limits=(0, 255), projection_mode="none")
        layer.saved = self._saved
        return layer

    def _saved(self) -> tuple[Any, dict[str, Any]]:
        """Return what the overlay is saved as, whatever the view: the template on the image's grid."""
        if not self._shown:
            raise ValueError("The overlay shows no match, so there is nothing to save.")
        entries = list(self._shown.values())
        canvas, rgb = aligned_template(self._outcome, entries)
        limits = None if rgb else contrast_limits(entries[0].match.template.mean)
        reset = dict.fromkeys(("axis_labels", *_TRANSFORMS))
        return canvas.levels[0], reset | canvas.placement | {"rgb": rgb, "contrast_limits": limits}

    def _place(self, role: str, matrix: Array) -> None:
        layer = self._layers[role]
        if not _same(data_to_world(layer), layer.affine.affine_matrix):  # it was moved by another transform
            layer.rotate, layer.shear = np.eye(layer.ndim), np.eye(layer.ndim)
            layer.scale, layer.translate = np.ones(layer.ndim), np.zeros(layer.ndim)
        if not _same(layer.affine.affine_matrix, matrix):
            layer.affine = matrix
        self._places[role] = matrix

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Keep a change of transform from being taken for a finished move of the user's."""
        before, self._busy = self._busy, True
        try:
            yield
        finally:
            self._busy = before

    def _dragged(self, layer: Any, event: Any) -> Iterator[None]:
        """Take a whole drag of napari's transform tool as one move."""
        if layer.mode != "transform" or layer not in self:
            return
        view = self._view
        self.draw_overlay(view._replace(dragged=True))
        self._busy = True
        try:
            yield from is_click(event)
        finally:
            self._busy, self._view = False, view
        self._transformed()
        self.draw_overlay(view)

    def _transformed(self, _event: Any = None) -> None:
        plane = self._outcome.image
        for role in () if self._busy else {"overlay", "outline"} & self._layers.keys():
            change = data_to_world(self._layers[role]) @ np.linalg.inv(self._places[role])
            in_pixels = np.linalg.solve(plane.to_world, change @ plane.to_world)
            matrix = in_pixels[np.ix_(*[[*plane.axes, -1]] * 2)]
            if not np.allclose(matrix, np.eye(3), atol=1e-6):
                self.moved.emit(dict.fromkeys(self._shown, matrix))

    def _zoomed(self, _event: Any = None) -> None:
        if self.outlines is not None:
            self.outlines.fit_to(screen_pixels(self.viewer, self._outcome.image))

    def _draw_track(self, layer: Any) -> None:
        """Set the points, and keep the columns that the user has added, which napari would drop."""

        def rows() -> pd.MultiIndex:
            return pd.MultiIndex.from_arrays(layer.data[:, [0, 1 + (self._outcome.image.frame_axis or 0)]].T)

        added = layer.features.drop(columns="track_id").set_index(rows())
        layer.data = self._track(list(self._shown.values()))
        if len(added.columns):
            self._track_features = (
                added.combine_first(self._track_features) if len(self._track_features) else added
            )
            layer.features = self._track_features.reindex(rows()).reset_index(drop=True)

    def _track(self, shown: Sequence[Entry]) -> Array:
        """Return the points of every object, whose track is numbered by its label's place."""
        plane, numbers = self._outcome.image, {label: n for n, label in enumerate(self._outcome.labels, 1)}
        points = plane.lift(np.array([entry.match.pose.center for entry in shown]))
        points[:, plane.frame_axis] = [entry.match.frame for entry in shown]
        return np.column_stack([[numbers[entry.match.label] for entry in shown], points])


def _same(first: Array, second: Array) -> bool:
    return np.allclose(first[:-1], second[:-1], rtol=0, atol=1e-10 * np.abs(second[:-1]).max())
