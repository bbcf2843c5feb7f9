"""Landmarks: a picture of the template beside the image, and a Points layer to click pairs on the two."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Image, Points
from psygnal import Signal

from ...model import Array
from ...results import Match
from ..inputs import MADE_HERE, placed, transform, translation, uncover
from .camera import fill_view
from .result_layers import ResultLayers

_GAP = 0.05  # between the picture and the image, as a share of the image's width
_SHARE = 0.8  # of the image's size that the picture is given
_POINTS = {
    "border_width": 0.001,
    "face_color": "cyan",
    "border_color": "black",
    "canvas_size_limits": (2, 10),  # napari draws the border at least half as wide as the least size
    "text": {"string": " {pair}", "color": "cyan", "size": 12, "anchor": "lower_left"},
}


class Landmarks:
    """Sets one match of a result from the pairs of points that the user clicks, moves and deletes."""

    changed = Signal(str)  # with what to tell the user

    def __init__(self, layers: ResultLayers) -> None:
        self._layers, self._viewer, self.result = layers, layers.viewer, (result := layers.result)
        chosen = result.selected or (list(result.shown) if len(result.labels) == 1 else [])
        self.number = chosen[0] if len(chosen) == 1 else None  # of the match that is set; None for a new one
        like = result.example() if self.number is None else result.entries[self.number].match
        frame = result.image.on_screen(self._viewer).frame if self.number is None else like.frame
        self._like, self._plane = replace(like, frame=frame), result.image.at(frame)
        size = np.diagonal(like.geometry.pixel_ratio) * like.geometry.template_shape
        size = size * _SHARE * (self._plane.shape / size).min()
        self._corners = np.array([(0, -size[1]), (size[0], 0)]) - (0, _GAP * self._plane.shape[1])
        self._to_plane = translation(self._corners[0]) @ np.diag([*(size / like.geometry.template_shape), 1])
        self._count, self._history = 0, (-1, -1)
        self._used: list[Any] = []
        self.picture = Image(
            self._plane.embed(result.overlay.in_own_colors(like)),
            rgb=True,
            name=f"{like.label or result.name} to click",
            metadata={MADE_HERE: "landmarks"},
            **self._plane.placement(self._to_plane),
        )
        self.points = Points(
            ndim=len(self._plane.index),
            name=f"{like.label or result.name} landmarks",
            features={"pair": np.zeros(0, int)},
            size=min(self._plane.shape) / 25,
            metadata={MADE_HERE: "landmarks"},
            affine=self._plane.to_world,
            units=self._plane.units,
            **_POINTS,
        )
        self.points.events.data.connect(self._points_changed)

    def start(self) -> None:
        """Show both pictures, ready to be clicked."""
        viewer, camera = self._viewer, self._viewer.scene.camera
        self._camera = camera.center, camera.zoom
        uncover(viewer, self._plane, self.result.sources.values())
        for layer in (self.picture, self.points):
            layer.visible = True
            if layer not in viewer.layers:
                viewer.layers.append(layer)
        fill_view(viewer, self._plane, np.vstack([self._corners, self._plane.shape]))
        self._to_front("add")
        self.changed.emit(self._advice())

    def stop(self, *, go_back: bool) -> None:
        """Take the picture away, and perhaps go back to the result as it was. Any points stay, hidden."""
        layers, self.points.visible = self._viewer.layers, False
        for layer in [self.picture] if len(self.points.data) else [self.picture, self.points]:
            if layer in layers:
                layers.remove(layer)
        if go_back:
            self._viewer.scene.camera.center, self._viewer.scene.camera.zoom = self._camera
            self._layers.to_front()

    def _to_front(self, mode: str) -> None:
        layers = self._viewer.layers
        layers.move(layers.index(self.points), len(layers))
        layers.selection.active, self.points.mode = self.points, mode

    def _sides(self) -> tuple[dict[int, Array], dict[int, Array]]:
        """Return the points on the template and on the image, in their own pixels, by their pair's number."""
        on_template: dict[int, Array] = {}
        on_image: dict[int, Array] = {}
        pairs, back = self.points.features["pair"].tolist(), np.linalg.inv(self._to_plane)
        for place, point in enumerate(self.points.data[:, self._plane.axes]):
            side = on_template if point[1] < self._corners[1, 1] / 2 else on_image
            if place >= self._count or pairs[place] in side:
                pairs[place] = min(set(range(1, len(side) + 2)) - side.keys())
            side[pairs[place]] = transform(back, point) if side is on_template else point
        self._count, self.points.features = len(pairs), {"pair": np.array(pairs, int)}
        return on_template, on_image

    def _points_changed(self, event: Any) -> None:
        if event.action not in ("added", "removed", "changed"):
            return
        sides = self._sides()
        pairs = sorted(sides[0].keys() & sides[1].keys())
        points = [[side[pair].tolist() for pair in pairs] for side in sides]
        try:
            if len(pairs) > 1 and points != self._used:
                self._set(placed(self._like, points))
                self._used = points
        except ValueError:
            self.changed.emit("These landmarks give no pose: spread them out, and check their numbers.")
        else:
            self.changed.emit(self._advice())

    def _set(self, found: Match) -> None:
        result, camera = self.result, self._viewer.scene.camera
        if self.number is None:
            self.number = len(result.entries)
        view, mode = (camera.center, camera.zoom), self.points.mode
        result.put({self.number: found}, amend=self._history == result.history)
        result.select([self.number])
        self._history = result.history
        camera.center, camera.zoom = view  # new layers would bring the match into view, amid the clicking
        self._to_front(mode)

    def _advice(self) -> str:
        on_template, on_image = self._sides()
        if lone := on_template.keys() ^ on_image.keys():
            pair = min(lone)
            return f"Now click point {pair} on the {'image' if pair in on_template else 'template'}."
        if len(on_image) < 2:
            return "Click a feature of the template, then the same one in the image. Two pairs give a pose."
        return f"The pose follows {len(on_image)} pairs. Add or move some, or press Refine."
