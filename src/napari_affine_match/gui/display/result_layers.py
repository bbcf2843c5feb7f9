"""The layers that show a result: an overlay, outlines and, after tracking, a track."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Image, Shapes, Tracks

from ...model import Array
from ...results import Matches
from ..inputs import MADE_HERE
from .entry import Entry
from .outcome import Outcome
from .outlines import Outlines
from .overlay import Overlay, overlay
from .template_layers import contrast_limits

_ROLES = ("overlay", "track", "outline")  # from the bottom up
_OPACITY = 0.5  # object and template count equally, so that any misfit shows as a double image
_COLORS = {"green": (0, 1, 0), "magenta": (1, 0, 1)}
_TRACK = {"colormap": "hsv", "tail_width": 3, "blending": "translucent"}


class ResultLayers:
    """Layers are changed in place where they can be, which is quicker and keeps the user's settings.

    New layers are made whole, and then wait for ``add_next``, since napari is slow to take each one in.
    """

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome
        self._layers: dict[str, Any] = {}
        self._names: dict[str, str] = {}
        self._waiting: list[str] = []
        self._outlines: Outlines | None = None
        self._fresh = True

    def for_outcome(self, outcome: Outcome) -> ResultLayers:
        """Hand these layers to a new search."""
        self._outcome, self._fresh = outcome, True
        return self

    def __contains__(self, layer: Any) -> bool:
        return any(layer is own for own in self._layers.values())

    @property
    def outlines(self) -> Outlines | None:
        """The outlines, if their layer is in the viewer."""
        return self._outlines if "outline" in self._layers else None

    @property
    def renamed(self) -> bool:
        """Whether the user has given any of the layers another name, and so wants to keep them."""
        return any(layer.name != self._names[role] for role, layer in self._layers.items())

    def forget(self, layer: Any) -> bool:
        """Note that the user removed a layer. Tell whether it was the last of these."""
        was_own = layer in self
        self._layers = {role: own for role, own in self._layers.items() if own is not layer}
        return was_own and not self._layers

    def hide(self) -> None:
        """Make the layers invisible, until the user or a new search shows them."""
        for layer in self._layers.values():
            layer.visible = False

    def remove(self, viewer: Any, roles: Sequence[str] | None = None) -> None:
        """Take layers out of the viewer."""
        for role in list(self._layers) if roles is None else roles:
            layer = self._layers.pop(role, None)
            if role in self._waiting:
                self._waiting.remove(role)
            elif layer is not None:
                viewer.layers.remove(layer)

    @property
    def waiting(self) -> bool:
        """Whether any layer has yet to be added to the viewer."""
        return bool(self._waiting)

    def add_next(self, viewer: Any) -> None:
        """Add one of the waiting layers, if there is any, under those that it would hide."""
        if not self._waiting:
            return
        role = self._waiting.pop()
        above = (self._layers.get(other) for other in _ROLES[_ROLES.index(role) + 1 :])
        places = [viewer.layers.index(layer) for layer in above if layer in viewer.layers]
        viewer.layers.append(self._layers[role])
        if places:  # moved, since inserting it there can make napari's layer list warn
            viewer.layers.move(len(viewer.layers) - 1, min(places))
        self._names[role] = self._layers[role].name
        if not self._waiting and self.outlines is not None:  # only the active layer takes clicks
            viewer.layers.selection.active = self.outlines.layer

    def draw(self, viewer: Any, shown: Sequence[Entry], matches: Matches) -> None:
        """Make the layers show these entries. A layer that the user removed stays away until a new search."""
        if not shown and not (self._layers and self._outcome.entries):
            return
        outcome, plane = self._outcome, self._outcome.image
        picture = overlay(plane, outcome.entries, shown)
        if self._fresh:
            self._make(viewer, picture)
        if image := self._layers.get("overlay"):
            if image.multiscale != (len(picture.levels) > 1):
                self.remove(viewer, ["overlay"])
                self._adopt("overlay", self._new_overlay(viewer, picture))
                self.add_next(viewer)
            else:
                _show_picture(image, picture)
        if self.outlines is not None:
            self.outlines.show(plane, shown, list(outcome.entries[0].row))
        if (track := self._layers.get("track")) and shown:
            track.data = self._track(shown)
        for layer in self._layers.values():
            layer.metadata["matches"] = matches

    def _make(self, viewer: Any, picture: Overlay) -> None:
        """Make the layers that are missing, and reset those that an earlier search left."""
        outcome, plane = self._outcome, self._outcome.image
        ndim, place = len(plane.index), {"affine": plane.to_world, "units": plane.units}
        tracked = outcome.query is not None and outcome.query.find == "track" and ndim <= 4
        stale = [role for role, layer in self._layers.items() if layer.ndim != ndim]
        self.remove(viewer, stale if tracked else [*stale, "track"])
        for role, layer in self._layers.items():
            layer.visible, layer.units = True, plane.units
            if role == "overlay":
                layer.contrast_limits_range = layer.contrast_limits = self._limits()
            else:
                layer.affine = plane.to_world
        new = {}
        if "overlay" not in self._layers:
            new["overlay"] = self._new_overlay(viewer, picture)
        if tracked and "track" not in self._layers:
            new["track"] = Tracks(
                self._track(outcome.entries), tail_length=2 * plane.frames, **_TRACK, **place
            )
        if "outline" not in self._layers:
            new["outline"] = Shapes(ndim=ndim, opacity=1.0, face_color="transparent", **place)
            self._outlines = Outlines(new["outline"])
        for role, layer in new.items():
            self._adopt(role, layer)
        self._fresh = False

    def _adopt(self, role: str, layer: Any) -> None:
        layer.name, layer.metadata[MADE_HERE] = f"{self._outcome.name} {role}", role
        self._waiting.append(role)
        self._layers[role], self._names[role] = layer, layer.name

    def _limits(self) -> tuple[float, float]:
        return contrast_limits(self._outcome.entries[0].grey.template.mean)

    def _new_overlay(self, viewer: Any, picture: Overlay) -> Any:
        under = self._outcome.layer_in(viewer)
        tint = np.ones(3) if under is None else under.colormap.colors[-1, :3]
        color = max(_COLORS, key=lambda name: np.abs(tint - _COLORS[name]).sum())
        return image_layer(picture, colormap=color, contrast_limits=self._limits(), opacity=_OPACITY)

    def _track(self, shown: Sequence[Entry]) -> Array:
        plane = self._outcome.image
        points = plane.lift(np.array([entry.match.pose.center for entry in shown]))
        points[:, plane.frame_axis] = [entry.match.frame for entry in shown]
        return np.column_stack([np.zeros(len(points)), points])


def image_layer(picture: Overlay, **style: Any) -> Any:
    """Return a new Image layer of a picture in one color."""
    many = len(picture.levels) > 1
    data = picture.levels if many else picture.levels[0]
    return Image(data, rgb=False, multiscale=many, **picture.placement, **style)


def _show_picture(layer: Any, picture: Overlay) -> None:
    data = picture.levels if layer.multiscale else picture.levels[0]
    if layer.data is not data:
        layer.data = data
    if not np.array_equal(layer.affine.affine_matrix, picture.placement["affine"]):
        layer.affine = picture.placement["affine"]
