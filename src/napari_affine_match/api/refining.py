"""Finishing a pose that is roughly known: from a match, a matrix or landmarks."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..execution import possible_gains, with_gains
from ..image import opened, single_threaded_blas
from ..model import (
    MAX_SCALE_RATIO,
    MAX_STRETCH,
    Array,
    Geometry,
    Options,
    Pose,
    Progress,
    hand_covariance,
    landmark_pose,
    principal_scales,
)
from ..results import Match
from ..search import judge_at, refine_near
from ..verdict import passes
from .inputs import pair, prepare, read_geometry, read_image, read_template
from .matching import as_matches, located, unjudged

_SLACK = 1.5  # how many times larger, smaller or more stretched than its start a pose may end
_SLACK_DEGREES = 45.0
_SIZES = (1e-4, 1e4)  # image pixels in a template pixel; beyond these a start is a mistake
_FARTHEST = 1e7  # pixels from the image's corner


def refine(
    image: Any,
    template: Any,
    start: Any,
    *,
    mask: Any = None,
    image_mask: Any = None,
    channel_axis: int | None = None,
    image_spacing: Any = None,
    template_spacing: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Match:
    """Snap a rough pose to the nearest good fit, within about half of the template's size.

    The other parameters are those of `match`. Ranges widen to hold the start, and a lazy image is read only
    near it.

    Parameters
    ----------
    start
        A `Match`, whose options and pixel sizes are then the defaults; a 3 x 3 matrix from template pixels
        to image pixels, in (row, col); or ``(template_points, image_points)``, each (N, 2) with N >= 2.

    Returns
    -------
    Match
        Where the pixels support no fit, it is the start, as `place` gives it, with the ``probability``,
        ``score`` and ``visible_fraction`` that the pixels give there.
    """
    source, report = read_image(image, image_mask, channel_axis, image_spacing), progress or (lambda _: None)
    if not isinstance(start, Match):
        image_spacing = source.declared.pixel_size
    spacings = {"image_spacing": image_spacing, "template_spacing": template_spacing}
    given = place(template, source.shape, start, mask=mask, channel_axis=channel_axis, **spacings, **options)
    wide = _around(given.options, given.pose)
    sizes = given.geometry.image_spacing, given.geometry.template_spacing
    searcher = prepare(given.template, source, wide, *sizes)
    source, tick = opened(pair(source, searcher)), partial(report, 0.0)
    signs = [-1.0 if given.inverted else 1.0]
    signs += [-signs[0]] * wide.allow_inverted
    known = start.channel_gains if isinstance(start, Match) else ()
    with single_threaded_blas():
        fits = [
            replace(fit, channel_gains=gains)
            for gains in ([known] if known else possible_gains(source, searcher.planes))
            if (fit := refine_near(*with_gains(source, searcher, gains), [given.pose], signs, tick))
            and passes(wide, fit)
        ]
        stays, found = not fits, max(fits, key=lambda fit: fit.likeness.score, default=None)
        found = found or judge_at(*with_gains(source, searcher, known), given.pose, signs[0])
    report(1.0)
    uncut = replace(searcher, options=replace(wide, min_probability=0, min_score=None))
    (fitted,) = as_matches(uncut, [found], source.shape, source.info)
    if stays:
        kept = "probability", "score", "visible_fraction", "template"
        measures = {name: getattr(fitted, name) for name in kept}
        return replace(given, **measures, **located(given.pose, fitted.searched))
    return replace(fitted, options=given.options, frame=given.frame, label=given.label)


def place(
    template: Any,
    image_shape: tuple[int, int],
    start: Any,
    *,
    mask: Any = None,
    channel_axis: int | None = None,
    image_spacing: Any = None,
    template_spacing: Any = None,
    **options: Any,
) -> Match:
    """Return the match that a start of `refine` describes, without looking at any pixel of the image.

    It is marked ``by_hand``, unless the start is a `Match`, and its ``probability``, ``score`` and
    ``visible_fraction`` are 0. Two landmarks, or more in a line, give a similarity; others give the
    ``model``, by least squares, with error bars from their residuals. A matrix is taken as it is.
    """
    checked = read_template(template, mask, channel_axis, template_spacing)
    if isinstance(start, Match):
        options = start.options.to_dict() | options
        if image_spacing is None and template_spacing is None:
            image_spacing, template_spacing = start.geometry.image_spacing, start.geometry.template_spacing
    settings, geometry = Options.from_dict(options), read_geometry(checked, image_spacing, template_spacing)
    shape = int(image_shape[0]), int(image_shape[1])
    if isinstance(start, Match):
        if start.geometry.template_shape != geometry.template_shape:
            raise ValueError(
                f"start is a match of a template of shape {start.geometry.template_shape}, but template has "
                f"{geometry.template_shape}. Pass the same template, or a matrix."
            )
        pose = start.pose
        if start.geometry != geometry:
            pose = replace(_matrix_pose(geometry, start.homography), deformation=pose.deformation)
        start = replace(start, geometry=geometry, template=checked, options=settings)
        return replace(start, pose=pose, image_shape=shape)

    try:
        values = np.array(start, float)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.shape == (3, 3):
        pose = _matrix_pose(geometry, values)
        covariance = hand_covariance(geometry, settings.motion, pose)
    elif values.ndim == 3 and values.shape[::2] == (2, 2) and values.shape[1] >= 2:
        if not (np.abs(values).max() < _FARTHEST and np.ptp(values, axis=1).max(1).min() > 0):
            raise ValueError("start's points must be finite, and not all in one place on either picture.")
        pose, covariance = landmark_pose(geometry, settings.motion, *values)
    else:
        raise ValueError(
            "start must be a Match, a 3 x 3 matrix, or (template_points, image_points): two (N, 2) arrays of "
            f"(row, col) with the same N, at least 2. It is {start!r:.80}."
        )
    large, small = principal_scales(geometry.linear(pose))
    has_horizon = not np.abs(pose.perspective) @ geometry.template_shape < 2
    if has_horizon or not (small > _SIZES[0] and large < _SIZES[1]):
        raise ValueError(
            "start flattens the template or blows it up. Check the matrix, or the points' order."
        )
    blank = unjudged(checked, geometry, settings)
    return replace(blank, pose=pose, covariance=covariance, image_shape=shape, by_hand=True)


def _matrix_pose(geometry: Geometry, matrix: Array) -> Pose:
    """Return the pose whose ``homography`` is this."""
    depth = matrix[2] @ [*geometry.middle, 1]
    if not (np.isfinite(matrix).all() and depth and np.linalg.det(matrix)):
        raise ValueError(f"start is {matrix.tolist()}, but must be a finite, invertible matrix.")
    matrix = matrix / depth
    center, tilt = matrix[:2] @ [*geometry.middle, 1], matrix[2, :2]
    if np.abs(center).max() > _FARTHEST:
        raise ValueError(f"start puts the template's center at {center.tolist()}, far off any image.")
    pose = geometry.pose(matrix[:2, :2] - np.outer(center, tilt), center)
    return replace(pose, perspective=(float(tilt[0]), float(tilt[1])))


def _around(options: Options, pose: Pose) -> Options:
    """Widen the ranges round a start. One that the user set, and that holds the start or is fixed, stays."""
    default, (large, small) = Options(), map(float, principal_scales(pose.linear))
    (first, last), (low, high), most = options.rotation_range, options.scale_range, options.max_stretch
    turn = (pose.rotation - first) % 360 + first
    if first < last < turn:
        first, last = turn - _SLACK_DEGREES, turn + _SLACK_DEGREES
    if (low, high) == default.scale_range or (low < high and (small < low or large > high)):
        low, high = small / _SLACK, min(large * _SLACK, small / _SLACK * MAX_SCALE_RATIO)
    if 1 < most < large / small:
        most = min(large / small * _SLACK, MAX_STRETCH)
    return replace(
        options, rotation_range=(first, last), scale_range=(low, high), max_stretch=most, method="pyramid"
    )
