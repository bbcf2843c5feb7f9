"""The layers that show a result: an overlay, outlines and, after tracking, a track."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Shapes, Tracks

from ...model import Array
from ..inputs import MADE_HERE, TemplateSource, data_to_world, lesson, uncover, with_lesson
from .camera import bring_into_view, screen_pixels
from .canvas import Canvas, new_layer
from .entry import Entry
from .export_layers import aligned_template
from .outlines import Outlines, is_click
from .overlay import View
from .result import Result
from .template_layers import contrast_limits

BLINK_KEY = "B"

_ROLES = ("overlay", "track", "outline")  # from the bottom up
_TRANSFORMS = ("affine", "translate", "rotate", "scale", "shear")
_MOST_FOLLOWED = 300  # matches whose overlay is redrawn at every step of an outline's drag


class ResultLayers:
    """Layers are changed in place where they can be, which is quicker and keeps the user's settings.

    New layers are made whole, and then wait for ``appearing``, since napari is slow to take each one in.
    """

    def __init__(self, viewer: Any) -> None:
        self._viewer = weakref.ref(viewer)
        self.layers: dict[str, Any] = {}  # by role
        self._names: dict[str, str] = {}
        self._places: dict[str, Array] = {}  # each layer's ``data_to_world``, as it was last set
        self._waiting: list[str] = []
        self._outlines: Outlines | None = None
        self._track_features = pd.DataFrame()
        self._drawn: tuple[list[Entry], View] = [], View()  # the entries and the view that the overlay shows
        self._held: Any = None  # the layer that napari's transform tool is dragging
        self._placing = False
        viewer.scene.camera.events.zoom.connect(self._zoomed)

    def follow(self, result: Result, view: View) -> None:
        """Show a result, in place of any earlier one."""
        self.result, self._view = result, view
        result.changed.connect(self._changed)
        result.selection_changed.connect(self._selection_changed)
        result.dragged.connect(self._dragged)
        if result.shown:
            self._make()
            self._draw()

    @property
    def viewer(self) -> Any:
        """The viewer, which these layers do not keep alive."""
        return self._viewer()

    @property
    def outlines(self) -> Outlines | None:
        """The outlines, if their layer is in the viewer."""
        return self._outlines if "outline" in self.layers else None

    @property
    def touched(self) -> bool:
        """Whether there is any work of the user's to keep, down to a layer's name or a cut on the score."""
        if any(self.result.history) or (self.result.min_score is not None and self.result.found_any):
            return True
        return bool(self.outlines and self.outlines.touched) or any(
            layer.name != self._names[role]
            or layer.locked
            or layer.metadata.keys() - {MADE_HERE, "matches"}
            or (role == "track" and len(layer.features.columns) > 1)
            for role, layer in self.layers.items()
        )

    @property
    def added_cells(self) -> dict[int, dict[Any, Any]]:
        """For each match on show, what the user has put in ``features``."""
        own = self.outlines.annotations if self.outlines else {}
        return {number: own.get(number, {}) for number in self.result.shown}

    def taught(self, templates: Mapping[Any, TemplateSource]) -> dict[Any, TemplateSource]:
        """Return templates that know what the user has added or deleted, here and in the runs before."""
        result, lessons = self.result, self.result.sources
        taught = {label: replace(each, lessons=lessons[label].lessons) for label, each in templates.items()}
        for number, found in enumerate(entry.match for entry in result.entries):
            if found.by_hand != (number in result.deleted):
                taught[found.label] = with_lesson(taught[found.label], result.image, found)
        if None in taught and self.outlines is not None:  # among classes, a drawing has no label
            boxed = [(lesson(result.image, *drawing), True) for drawing in self.outlines.drawings()]
            taught[None] = replace(taught[None], lessons=(*taught[None].lessons, *boxed))
        return taught

    def appearing(self) -> Iterator[None]:
        """Add the new layers, pausing before each, and make them what the user sees."""
        while self._waiting:
            yield
            self._add(self._waiting.pop())
        result, entries = self.result, self.result.shown.values()
        if entries:
            self.to_front()
            if hidden := uncover(self.viewer, result.image, result.sources.values()):
                which = repr(hidden[0]) if len(hidden) == 1 else f"{len(hidden)} template layers"
                result.news.append(f"Hid {which}, which lay over the image.")
            frames = [entry.match.frame for entry in entries]
            frame = result.image.frame if result.image.frame in frames else frames[0]
            bring_into_view(self.viewer, result.image, [e for e in entries if e.match.frame == frame])

    def to_front(self) -> None:
        """Put the layers on top of all others, and make the outlines active, so that they take clicks."""
        layers, own = self.viewer.layers, [self.layers[role] for role in _ROLES if role in self.layers]
        for layer in own if own != list(layers)[-len(own) :] else ():
            layers.move(layers.index(layer), len(layers))
        if self.outlines is not None:
            layers.selection.active = self.outlines.layer

    def set_view(self, view: View) -> None:
        """Draw the overlay in another way."""
        self._view = view
        self._draw_overlay(self.result.shown.values())

    def blink(self) -> None:
        """Hide the overlay, or show it again."""
        if (overlay := self.layers.get("overlay")) is not None:
            overlay.visible = not overlay.visible

    def hide(self) -> None:
        """Make the layers invisible, until the user or a new search shows them."""
        for layer in self.layers.values():
            layer.visible = False

    def take_place_of(self, other: ResultLayers) -> None:
        """Remove other layers, and go by their names."""
        other._remove(list(other.layers))
        for role, layer in self.layers.items():
            if layer.name == self._names[role]:
                layer.name = other._names.get(role, layer.name)
                self._names[role] = layer.name

    def _remove(self, roles: Iterable[str]) -> None:
        for role in roles:
            layer = self.layers.pop(role)
            self._waiting.remove(role) if role in self._waiting else self.viewer.layers.remove(layer)

    def _add(self, role: str) -> None:
        """Add a layer to the viewer, under those that it would hide."""
        layers, above = self.viewer.layers, map(self.layers.get, _ROLES[_ROLES.index(role) + 1 :])
        layers.append(self.layers[role])
        # Moved, since inserting it there can make napari's layer list warn.
        if places := [layers.index(layer) for layer in above if layer in layers]:
            layers.move(len(layers) - 1, min(places))
        self._names[role] = self.layers[role].name

    def _changed(self) -> None:
        """Redraw. A layer that the user has removed stays away until a new search."""
        if is_first := bool(self.result.shown and not self.layers):
            self._make()
        self._draw()
        for _ in self.appearing() if is_first else ():
            pass

    def _make(self) -> None:
        """Make the layers that are missing, and reset those that an earlier search left."""
        result, plane = self.result, self.result.image
        ndim, place = len(plane.index), {"affine": plane.to_world, "units": plane.units}
        self._remove([role for role, layer in self.layers.items() if layer.ndim != ndim])
        for layer in self.layers.values():
            layer.visible, layer.units = True, plane.units
        if "overlay" not in self.layers and not result.is_drift:
            self._drawn = list(result.shown.values()), self._view
            self._new_overlay(result.overlay.canvas(result.entries, *self._drawn))
        if "track" not in self.layers and result.query and result.query.find == "track" and ndim <= 4:
            style = {"colormap": "hsv", "tail_width": 3, "tail_length": 2 * plane.frames}
            self._adopt("track", Tracks(self._track(), blending="translucent", **style, **place))
        if self.outlines is not None:
            self.outlines.follow(result)
        else:
            self._adopt("outline", Shapes(ndim=ndim, opacity=1.0, face_color="transparent", **place))
            self._outlines = Outlines(self.layers["outline"], result)

    def _adopt(self, role: str, layer: Any) -> None:
        layer.name, layer.metadata[MADE_HERE] = f"{self.result.name} {role}", role
        self._waiting.append(role)
        self.layers[role], self._names[role], self._places[role] = layer, layer.name, data_to_world(layer)
        layer.bind_key(BLINK_KEY, lambda _: self.blink())
        layer.bind_key("Control-Z", lambda _: self.result.undo())
        layer.bind_key("Control-Shift-Z", lambda _: self.result.redo())
        if role != "track":
            layer.mouse_drag_callbacks.append(self._pressed)
            for name in _TRANSFORMS:
                getattr(layer.events, name).connect(self._transformed)

    def _draw(self) -> None:
        result, matches = self.result, self.result.matches
        self._draw_overlay(result.shown.values())
        for role in self.layers.keys() - {"overlay"}:
            self._place(role, result.image.to_world)
        if self.outlines is not None:
            self._zoomed()
            self.outlines.show()
        if "track" in self.layers and result.shown:
            self._draw_track(self.layers["track"])
        for layer in self.layers.values():
            layer.metadata["matches"] = matches

    def _draw_overlay(self, entries: Iterable[Entry]) -> None:
        layer = self.layers.get("overlay")
        wanted = list(entries), self._view._replace(dragged=layer is self._held)
        if layer is None or wanted == self._drawn:
            return
        self._drawn, canvas = wanted, self.result.overlay.canvas(self.result.entries, *wanted)
        if layer.multiscale != (len(canvas.levels) > 1):
            self._remove(["overlay"])
            self._new_overlay(canvas)
            self._add(self._waiting.pop())
            self.to_front()
            return
        moves = not _same(canvas.placement["affine"], layer.affine.affine_matrix)
        with layer.events.data.blocker() if moves else nullcontext():  # one slow answer from napari will do
            layer.data = canvas.levels if layer.multiscale else canvas.levels[0]
        self._place("overlay", canvas.placement["affine"])

    def _new_overlay(self, canvas: Canvas) -> None:
        # A thick slice would blend each frame's overlay with its neighbors'.
        self._adopt("overlay", new_layer(canvas, rgb=True, contrast_limits=(0, 255), projection_mode="none"))
        self.layers["overlay"].saved = self._saved

    def _saved(self) -> tuple[Any, dict[str, Any]]:
        """Return what the overlay is saved as, whatever the view: the template on the image's grid."""
        if not (entries := list(self.result.shown.values())):
            raise ValueError("The overlay shows no match, so there is nothing to save.")
        canvas, rgb = aligned_template(self.result, entries)
        limits = None if rgb else contrast_limits(entries[0].match.template.mean)
        reset = dict.fromkeys(("axis_labels", *_TRANSFORMS))
        return canvas.levels[0], reset | canvas.placement | {"rgb": rgb, "contrast_limits": limits}

    def _draw_track(self, layer: Any) -> None:
        """Set the points, and keep the columns that the user has added, which napari would drop."""

        def rows() -> pd.MultiIndex:
            return pd.MultiIndex.from_arrays(layer.data[:, [0, 1 + (self.result.image.frame_axis or 0)]].T)

        added, kept = layer.features.drop(columns="track_id").set_index(rows()), self._track_features
        layer.data = self._track()
        if len(added.columns):
            self._track_features = added.combine_first(kept) if len(kept) else added
            layer.features = self._track_features.reindex(rows()).reset_index(drop=True)

    def _track(self) -> Array:
        """Return the points of every object, whose track is numbered by its label's place."""
        plane, matches = self.result.image, self.result.matches
        numbers = {label: number for number, label in enumerate(self.result.labels, 1)}
        points = plane.lift(np.array([found.pose.center for found in matches]))
        points[:, plane.frame_axis] = [found.frame for found in matches]
        return np.column_stack([[numbers[found.label] for found in matches], points])

    def _place(self, role: str, matrix: Array) -> None:
        layer, self._places[role], self._placing = self.layers[role], matrix, True
        if not _same(data_to_world(layer), layer.affine.affine_matrix):  # it was moved by another transform
            layer.rotate, layer.shear = np.eye(layer.ndim), np.eye(layer.ndim)
            layer.scale, layer.translate = np.ones(layer.ndim), np.zeros(layer.ndim)
        if not _same(layer.affine.affine_matrix, matrix):
            layer.affine = matrix
        self._placing = False

    def _pressed(self, layer: Any, event: Any) -> Iterator[None]:
        """Take a whole drag of napari's transform tool as one move."""
        if layer.mode == "transform" and layer in self.layers.values():
            self._held = layer
            self._draw_overlay(self.result.shown.values())
            yield from is_click(event)
            self._held = None
            self._transformed()
            self.result.drag({})

    def _transformed(self) -> None:
        plane, result = self.result.image, self.result
        for role in () if self._placing else {"overlay", "outline"} & self.layers.keys():
            change = data_to_world(self.layers[role]) @ np.linalg.inv(self._places[role])
            in_pixels = np.linalg.solve(plane.to_world, change @ plane.to_world)
            matrix = in_pixels[np.ix_(*[[*plane.axes, -1]] * 2)]
            if not np.allclose(matrix, np.eye(3), atol=1e-6):
                (result.move if self._held is None else result.drag)(dict.fromkeys(result.shown, matrix))

    def _dragged(self, entry_of: Callable[[int], Entry]) -> None:
        overlay, shown = self.layers.get("overlay"), self.result.shown
        if overlay is not self._held and (len(shown) <= _MOST_FOLLOWED or self._drawn[1].dragged):
            self._draw_overlay(map(entry_of, shown))

    def _selection_changed(self) -> None:
        if self.outlines is not None:
            self.outlines.mark()

    def _zoomed(self) -> None:
        if self.outlines is not None:
            self.outlines.fit_to(screen_pixels(self.viewer, self.result.image))


def _same(first: Array, second: Array) -> bool:
    return np.allclose(first[:-1], second[:-1], rtol=0, atol=1e-10 * np.abs(second[:-1]).max())
