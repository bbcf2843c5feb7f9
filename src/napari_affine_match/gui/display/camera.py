"""Bringing matches into view."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...model import Array
from ..inputs import LayerPlane, transform
from .entry import Entry

_TINY = 48  # screen pixels across: an object too small to judge
_FULL = 0.95  # the share of the canvas that anything may fill
_COMFORTABLE = 0.5  # the share of the canvas that a tiny object is given


def screen_pixels(viewer: Any, plane: LayerPlane) -> float:
    """Return how many screen pixels one of a plane's is across."""
    area = abs(np.linalg.det(plane.to_screen[np.ix_(plane.axes, plane.axes)]))
    return float(viewer.scene.camera.zoom * math.sqrt(area))


def bring_into_view(viewer: Any, image: LayerPlane, entries: Sequence[Entry], center: bool = False) -> None:
    """Go to the plane of some matches, and show them whole and, if there is one, large enough to judge.

    Without ``center``, a view that does so already is left alone.
    """
    camera, plane = viewer.scene.camera, image.at(entries[0].match.frame)
    points = np.vstack([entries[0].match.pose.center, *(each.outline for each in entries)])
    points = _go_to(viewer, plane, points)
    canvas, size = np.maximum(viewer.canvas.size, 1), np.ptp(points, axis=0)
    if (size * camera.zoom > canvas).any():
        camera.zoom = _FULL * (canvas / size).min()
    elif len(entries) == 1 and size.max() * camera.zoom < _TINY:
        camera.zoom = _COMFORTABLE * (canvas / size).min()
    elif not center and (np.abs(points - camera.center[-2:]) * camera.zoom <= canvas / 2).all():
        return
    camera.center = tuple(points[0] if center else points.min(0) + size / 2)


def fill_view(viewer: Any, plane: LayerPlane, points: Array) -> None:
    """Go to a plane, and zoom so that some of its points just fit."""
    camera, points = viewer.scene.camera, _go_to(viewer, plane, points)
    camera.zoom = _FULL * (np.maximum(viewer.canvas.size, 1) / np.ptp(points, axis=0)).min()
    camera.center = tuple((points.min(0) + points.max(0)) / 2)


def _go_to(viewer: Any, plane: LayerPlane, points: Array) -> Array:
    """Move the sliders to a plane. Return where its points are on the two displayed axes."""
    dims = viewer.dims
    world = np.tile(np.array(dims.point, float), (len(points), 1))
    world[:, -len(plane.index) :] = transform(plane.to_screen, plane.lift(points))
    dims.set_point(list(dims.not_displayed), world[0, list(dims.not_displayed)].tolist())
    return world[:, list(dims.displayed)[-2:]]
