"""A template as it is drawn on an image: its warped picture and its outline."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..model import Array, Geometry, Pair, Pose, Template
from .resampling import Interpolator, antialiasing, draw_mapped

_CURVE_POINTS = 96  # round a deformed outline: more is smoother, and slower to show


@lru_cache(maxsize=4)
def template_picture(template: Template, order: int, blur: tuple[float, ...]) -> Interpolator:
    """Return the template's mean, with holes outside its mask."""
    mean = np.atleast_3d(template.mean).astype(np.result_type(template.mean, np.float32))
    if template.mask is not None:
        mean[~template.mask.astype(bool)] = np.nan
    return Interpolator(mean, order, blur)


def template_blur(geometry: Geometry, pose: Pose, step: float | Array = 1.0) -> tuple[float, ...]:
    """Return the blur that a template needs to be drawn at a pose, on every ``step``-th image pixel."""
    return antialiasing(np.linalg.inv(geometry.linear(pose)) * step)


def bounding_box(
    geometry: Geometry, pose: Pose, origin: Any, shape: Any, step: Any = 1.0, margin: float = 0.0
) -> tuple[slice, slice]:
    """Return the box that the template reaches in a grid whose pixel ``i`` is at ``origin + step * i``."""
    margin += pose.deformation is not None  # a curved edge can pass the points that bound it
    low, high = geometry.bounds(pose)
    ends = np.ceil((low - margin - origin) / step), np.floor((high + margin - origin) / step) + 1
    (top, left), (bottom, right) = np.clip(ends, 0, shape).astype(int).tolist()
    return slice(top, bottom), slice(left, right)


def draw_warped(
    canvas: Array, picture: Interpolator, geometry: Geometry, pose: Pose, origin: Pair, step: float = 1.0
) -> None:
    """Draw a picture that is on the template's grid onto a canvas that is on the image's."""
    rows, cols = (start + step * np.arange(size) for start, size in zip(origin, canvas.shape, strict=False))
    middle = geometry.middle[:, None]
    bent = pose.deformation is not None
    draw_mapped(canvas, picture, rows, cols, lambda points: geometry.unplace(pose, points) + middle, bent)


@lru_cache(maxsize=4)
def template_outline(template: Template, curved: bool) -> Array:
    """Return (N, 2) template points, clockwise from the top left. Curved sides get extra points."""
    if template.mask is None or template.mask.all():
        corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * template.mean.shape[:2] - 0.5
    else:
        corners = _mask_outline(template.mask.astype(bool))
    if not curved:
        return corners
    sides = np.roll(corners, -1, 0) - corners
    lengths = np.hypot(*sides.T)
    counts = np.ceil(lengths / lengths.sum() * _CURVE_POINTS).astype(int)
    points = map(partial(np.linspace, endpoint=False), corners, corners + sides, counts)
    return np.concatenate(list(points))


def _mask_outline(mask: Array) -> Array:
    """Trace the mask's outer edge, or its convex hull if it is in pieces."""
    from scipy import ndimage
    from skimage import measure
    from skimage.morphology import convex_hull_image

    if ndimage.label(mask, np.ones((3, 3)))[1] > 1:
        mask = convex_hull_image(mask)
    edges = measure.find_contours(np.pad(mask, 1), 0.5, "high", positive_orientation="low")
    edge = max(edges, key=lambda points: np.ptp(points, axis=0).sum())[:-1] - 1
    edge = np.roll(edge, -np.argmin(edge.sum(1)), 0)
    corners = measure.approximate_polygon(np.vstack([edge, edge[:1]]), max(0.7, min(mask.shape) / 200))[:-1]
    return corners if len(corners) > 2 else edge
