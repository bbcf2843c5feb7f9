"""Matches that the user sets by hand, and the fit that finishes them. A worker may run any of these."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ...api import match, place, refine
from ...model import Array, Elastic, Pose, Progress
from ...results import Match
from .lazy import crop
from .planes import LayerPlane
from .saved import describe
from .templates import as_input, whole_image

_NEAR = 0.3  # how far from a click an object's center may lie, as a share of its mean side
_WINDOW = 0.8  # how far round a click the image is searched: room for the object, and not for a neighbor
_SIZES = 1.5  # how many times larger or smaller than the others a missed object may be


def placed(like: Match, start: Any) -> Match:
    """Return a match with the pose of a 3 x 3 matrix, or of (template points, image points)."""
    given = place(like.template, like.image_shape, start, **_keywords(like))
    measures = ("pose", "covariance", "probability", "score", "visible_fraction", "ambiguous", "by_hand")
    return _like(like, given, *measures)


def moved(found: Match, matrix: Array) -> Match:
    """Return a match moved by a 3 x 3 map of the image's pixels, with any deformation."""
    new, bend = placed(found, matrix @ found.homography), found.pose.deformation
    if isinstance(bend, Elastic):
        bend = replace(bend, coefficients=np.einsum("ab,bij->aij", matrix[:2, :2], bend.coefficients))
    return replace(new, pose=replace(new.pose, deformation=bend))


def refined(image: LayerPlane, found: Match, progress: Progress | None = None) -> Match:
    """Snap a match to the nearest good fit. Where there is none, the result has the very same ``pose``."""
    plane = image.at(found.frame)
    fitted = refine(whole_image(plane), found.template, found, channel_axis=-1, progress=progress)
    if fitted.pose is found.pose and not found.by_hand:
        return found
    return _like(fitted, found, "template", "label", "searched", "by_hand")


def clicked(image: LayerPlane, like: Match, point: Array, listed: Callable[..., Any], job: Progress) -> Match:
    """Return the object at a point of a plane: fitted, or else of the size and angle of ``like``.

    A fit does not count if it strays from the point, or onto a center that is ``listed`` already.
    """

    def is_it(center: Any) -> bool:
        return math.dist(center, point) < _NEAR * side and not listed(center)

    like = replace(like, frame=image.frame, searched=describe(image))
    scale = math.sqrt(math.prod(like.pose.scale))
    pose = Pose(tuple(point), like.pose.rotation, (scale, scale), 0, like.pose.mirrored)
    guess, reach = placed(like, like.geometry.matrix(pose)), _WINDOW * np.ptp(like.outline(), axis=0).max()
    side = math.sqrt(abs(np.linalg.det(like.matrix)) * math.prod(like.geometry.template_shape))
    (top, left), (bottom, right) = np.clip([point - reach, point + reach + 1], 0, image.shape).astype(int)
    pixels = as_input(image, crop(image.pixels(), np.s_[top:bottom, left:right]))
    keywords = _keywords(like) | {"scale_range": (scale / _SIZES, scale * _SIZES), "min_score": None}
    keywords["appearance"] = like.appearance
    with suppress(ValueError):  # the window is blank, or cut short by the border
        found = match(pixels, like.template, channel_axis=-1, progress=job, **keywords)
        if found is not None and is_it((found := found.shifted((top, left), image.shape)).pose.center):
            kept = ("template", "label", "look_alike", "options", "frame", "searched", "by_hand")
            return _like(found, guess, *kept)
    found = refined(image, replace(guess, options=replace(like.options, appearance=like.appearance)), job)
    return replace(found, options=like.options) if is_it(found.pose.center) else guess


def _like(found: Match, other: Match, *names: str) -> Match:
    """Return a match with some fields of another."""
    return replace(found, **{name: getattr(other, name) for name in names})


def _keywords(like: Match) -> dict[str, Any]:
    spacings = {name: getattr(like.geometry, name) for name in ("image_spacing", "template_spacing")}
    return like.options.to_dict() | spacings
