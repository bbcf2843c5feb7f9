"""The pose that carries landmarks on a template onto their partners in an image."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .geometry import Geometry
from .motion import MODELS, Motion
from .pose import Pose
from .types import Array

_CLICK = 0.01  # of the object's side: a landmark's error, where no residual can show it
_IN_LINE = 0.1  # landmarks whose spread across their line is under this share say too little of a stretch
_STEPS = 8  # of Gauss-Newton. Only a perspective needs more than one
_MIRRORED = 0.25  # the mirror image is taken if it leaves under this share of the squared residuals


def landmark_pose(geometry: Geometry, motion: Motion, ours: Array, theirs: Array) -> tuple[Pose, Array]:
    """Return the least-squares pose through (N, 2) template and image points, and its 6 x 6 covariance.

    The pose is of the motion's model, or of the richest simpler one that the landmarks determine. It keeps
    to none of the motion's ranges but a fixed one: the user knows better.
    """
    offsets = (ours - geometry.middle).T
    pose, rough = _similar(geometry, offsets, theirs, 1)
    model = min(motion.model, "similarity", key=MODELS.index)
    if not (_in_line(ours) or _in_line(theirs)):
        mirror, misfit = _similar(geometry, offsets, theirs, -1)
        pose, rough = (mirror, misfit) if misfit < _MIRRORED * rough else (pose, rough)
        terms = np.linalg.lstsq(np.column_stack([offsets.T, np.ones(len(ours))]), theirs)[0]
        if motion.freedom >= 6 and np.linalg.det(terms[:2]) * np.linalg.det(pose.linear) > 0:
            pose, model = geometry.pose(terms[:2].T, terms[2]), motion.model if len(ours) > 3 else "affine"

    motion, values = replace(motion, model=model), pose.parameters
    free = np.ones(motion.freedom, bool)
    for rows, (low, high) in (([2], motion.rotation_range), ([3, 4], motion.scale_range)):
        if low == high:
            free, values[rows] = free & ~motion.basis[rows].any(0), low
    basis = motion.basis[:, free]
    for _ in range(_STEPS):
        pose = pose.with_parameters(values)
        misses = (theirs.T - geometry.place(pose, offsets)).ravel()
        response = basis @ np.linalg.pinv(_jacobian(geometry, motion, pose, offsets)[:, free])
        values = values + response @ misses
    if spare := theirs.size - free.sum():
        variance = misses @ misses / spare
    else:  # an exact fit leaves no residual, but those of a similarity bound the error
        variance = max(rough / max(theirs.size - 4, 1), _click_variance(geometry, pose))
    return pose, variance * response[:6] @ response[:6].T


def hand_covariance(geometry: Geometry, motion: Motion, pose: Pose) -> Array:
    """Return the 6 x 6 covariance of a pose that was dragged into place: as if its corners were clicked."""
    corners = np.array([[-1, -1, 1, 1], [-1, 1, -1, 1]]) * geometry.middle[:, None]
    response = motion.basis[:6] @ np.linalg.pinv(_jacobian(geometry, motion, pose, corners))
    return _click_variance(geometry, pose) * response @ response.T


def _jacobian(geometry: Geometry, motion: Motion, pose: Pose, offsets: Array) -> Array:
    """Return the (2 N, freedom) derivatives of the offsets' image rows, then of their columns."""
    axes = [np.outer(axis, np.ones(offsets.shape[1])) for axis in np.eye(2)]
    return np.hstack([motion.descent(pose, geometry, offsets, axis) for axis in axes]).T


def _in_line(points: Array) -> bool:
    along, across = np.linalg.svd(points - points.mean(0), compute_uv=False)
    return bool(across < _IN_LINE * along)


def _click_variance(geometry: Geometry, pose: Pose) -> float:
    return float(_CLICK**2 * math.prod(geometry.template_shape) * geometry.magnification(pose))


def _similar(geometry: Geometry, offsets: Array, points: Array, flip: int) -> tuple[Pose, float]:
    """Return the least-squares similarity, in physical units, and its sum of squared residuals in pixels."""
    ours = (offsets.T * geometry.template_spacing) @ [1, 1j * flip]
    theirs = (points * geometry.image_spacing) @ [1, 1j]
    spokes = ours - ours.mean()
    factor = complex(np.vdot(spokes, theirs) / np.vdot(spokes, spokes))
    center = theirs.mean() - factor * ours.mean()
    pose = Pose(
        center=(
            float(center.real) / geometry.image_spacing[0],
            float(center.imag) / geometry.image_spacing[1],
        ),
        rotation=math.degrees(np.angle(factor)),
        scale=(abs(factor), abs(factor)),
        mirrored=flip < 0,
    )
    return pose, float(np.square(geometry.place(pose, offsets).T - points).sum())
