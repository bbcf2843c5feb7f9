"""The movement of a whole field of view, from frame to frame.

Each frame is registered to a memory of the earlier ones: a mean of the last few, which still looks like a
scene that changes, plus a mean of all, in which only what never moved is sharp. That keeps error from piling
up. Each place counts by how well it agrees, so what moves on its own counts little.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ..image import Plane, blur, decisive, gradient, peak_shift, resample, sample, spectrum
from ..model import Array, Geometry, Motion, Pair, Pose, rotation_matrix
from .detail import Detail
from .pattern import EDGE

_RECENT = 0.2  # the newest frame's share of the short memory. More follows faster change, and moving cells
_WINDOW = 56.0  # variance, in working pixels, of the window in which a place's agreement is measured
_EXACT = 0.05  # a place with less unexplained counts no more. Less lets a few places decide
_SETTLED = 0.03  # working pixels
_STEPS = (3, 20)  # at most: for a translation, which starts from the correlation's peak, and for the rest
_TURN_STEP = 4.0  # turns are tried this many pixels apart at the edge
_WIDEST_TURN = 15.0  # degrees
_DAMPING = 0.002  # holds still a direction that the picture does not determine
_BLOCK = 16  # working pixels, over which residuals are taken to be correlated
_RUN_IN = 4  # frames that fill the memory first, so that the first frame is measured as well as any


@dataclass(frozen=True, eq=False)
class Registration:
    """Where a frame lies.

    Attributes
    ----------
    matrix
        3 x 3, from the scene to the frame's pixels.
    covariance
        6 x 6, of its ``PARAMETERS`` against the memory.
    score, odds
        The correlation of its detail with the memory, and the log odds that this is no coincidence.
    """

    matrix: Array
    covariance: Array
    score: float
    odds: float


def register_all(
    frames: Iterable[tuple[int, Plane]], first: list[Plane], detail: Detail, motion: Motion, spacing: Pair
) -> Iterator[tuple[int, Registration]]:
    """Yield each frame that can be measured. ``first`` holds the first few once more.

    Two frames that match each other but not the memory begin a new scene, where the last one ended.
    """
    like, geometry = detail.like, Geometry(detail.like.shape, spacing, spacing)
    to_pixels = _affine(np.diag(like.step), like.origin)
    units = np.array([*like.step, 1, 1, 1, 1])
    memory = stranger = None
    run_in = [(-1, plane) for plane in first[_RUN_IN:0:-1]]
    for frame, plane in chain(run_in, frames):
        ours = detail.of(plane)
        found = {frame: memory and memory.register(ours)}
        if found[frame] is None:
            if stranger and (second := stranger[1].register(ours)):
                found, memory = {stranger[0]: replace(second, matrix=stranger[2]), frame: second}, stranger[1]
            else:
                matrix = memory.matrix if memory else np.eye(3)
                stranger = frame, _Memory(ours, matrix, geometry, motion), matrix
                continue
        stranger = None
        for number, each in found.items():
            if each and number >= 0:
                covariance = each.covariance * np.outer(units, units)
                yield number, replace(each, matrix=to_pixels @ each.matrix, covariance=covariance)


class _Memory:
    """The frames so far, aligned, on a canvas that moves with the field of view by whole pixels."""

    def __init__(self, detail: Array, matrix: Array, geometry: Geometry, motion: Motion) -> None:
        self._geometry, self._motion = geometry, motion
        self._means, self._count, self._peak = np.array([detail, detail]), 1, math.inf
        self._to_canvas, self._to_frame = matrix, np.eye(3)

    @property
    def matrix(self) -> Array:
        """The map from the scene to the last frame."""
        return self._to_frame @ self._to_canvas

    def register(self, detail: Array) -> Registration | None:
        """Place the next frame, and remember it. None if it matches nothing."""
        both, least = self._means[0] + self._means[1], decisive(detail.shape[1:])
        matrix, peak = self._start(detail, spectrum(both[:-1]))
        if peak < least:
            return None
        still, known = both[:-1] / (both[-1] + np.float32(1e-3)), np.sqrt(both[-1])
        rows, middle = self._descent(still), Pose(tuple(self._geometry.middle))
        for left in range(_STEPS[self._motion.freedom > 2], 0, -1):
            moved = self._warped(detail, matrix)
            theirs = moved[:-1] / (moved[-1] + np.float32(1e-3))
            if left > 1:  # the weights cost the most, and change little at the end
                weight = moved[-1] * known * _agreement(still, theirs)
            ours = (still * weight).ravel()
            shared, own = float(ours @ theirs.ravel()), float(ours @ still.ravel()) + 1e-20
            residual = (theirs - np.float32(shared / own) * still).ravel()
            weighted = (rows.reshape(len(rows), len(still), -1) * weight.ravel()).reshape(rows.shape)
            # Noise gives each picture gradients of its own, so the curvature comes from those they share.
            curvature = (weighted @ self._descent(theirs).T).astype(float)
            damping = np.diag(_DAMPING * np.abs(curvature.diagonal()) + 1e-9)
            response = np.linalg.inv((curvature + curvature.T) / 2 + damping)
            change = self._motion.basis @ response @ -(weighted @ residual)
            at_edge = np.abs(change[2:6] / [57, 1, 1, 57]).max() * max(still.shape) / 2  # 57° is a radian
            reach = np.abs(change[:2]).max() + at_edge
            change /= max(reach / 2, 1)
            matrix = matrix @ self._geometry.matrix(middle.with_parameters(middle.parameters + change))
            if reach < _SETTLED:
                break
        pulls = (weighted * residual).reshape(len(rows), *still.shape).sum(1)
        for axis in (1, 2):
            pulls = np.add.reduceat(pulls, np.arange(0, pulls.shape[axis], _BLOCK), axis)
        errors = self._motion.basis[:6] @ response @ pulls.reshape(len(rows), -1)
        score = shared / math.sqrt(own * float(np.vdot(theirs * weight, theirs)) + 1e-20)
        self._to_frame, self._peak = matrix, peak
        self._remember(moved)
        return Registration(self.matrix, errors @ errors.T, min(max(score, 0), 1), (peak**2 - least**2) / 2)

    def _start(self, detail: Array, still: Array) -> tuple[Array, float]:
        """Return the map at the correlation's peak, and its height. If that has fallen, turns are tried."""

        def tried(matrix: Array, moved: Array) -> tuple[Array, float]:
            shift, peak = peak_shift(spectrum(moved[:-1]), still)
            return matrix @ _affine(np.eye(2), shift), peak

        if self._motion.freedom == 2:
            return tried(np.eye(3), detail)
        best = tried(self._to_frame, self._warped(detail, self._to_frame))
        middle, step = self._geometry.middle, math.degrees(_TURN_STEP / self._geometry.middle.max())
        for angle in np.outer(np.arange(step, _WIDEST_TURN, step), [1, -1]).ravel():
            if best[1] > 0.7 * self._peak:
                break
            linear = rotation_matrix(angle) * self._geometry.pixel_ratio
            matrix = self._to_frame @ _affine(linear, middle - linear @ middle)
            best = max(best, tried(matrix, self._warped(detail, matrix)), key=lambda each: each[1])
        return best

    def _remember(self, moved: Array) -> None:
        self._count += 1
        shares = np.array([max(_RECENT, 1 / self._count), 1 / self._count], np.float32)
        self._means += shares[:, None, None, None] * (moved - self._means)
        middle = np.append(self._geometry.middle, 1)
        away = np.rint(np.linalg.solve(self._to_frame, middle) - middle)[:2].astype(int)
        if np.abs(away).max() > EDGE / 2:
            before, after = np.maximum(-away, 0), np.maximum(away, 0)
            padded = np.pad(self._means, [(0, 0), (0, 0), *zip(before, after, strict=True)])
            self._means = padded[..., after[0] :, after[1] :][..., : moved.shape[1], : moved.shape[2]].copy()
            self._to_frame = self._to_frame @ _affine(np.eye(2), away)
            self._to_canvas = _affine(np.eye(2), -away) @ self._to_canvas

    def _descent(self, planes: Array) -> Array:
        """Return how (channels, rows, cols) planes change with each parameter, flattened."""
        slopes = gradient(planes).reshape(2, -1)
        if self._motion.freedom == 2:
            return slopes
        offsets = np.tile(Plane(planes).coordinates() - self._geometry.middle[:, None], len(planes))
        return self._motion.descent(Pose(), self._geometry, offsets.astype(np.float32), slopes)

    def _warped(self, detail: Array, matrix: Array) -> Array:
        if self._motion.freedom == 2:
            return resample(detail, self._geometry.template_shape, tuple(matrix[:2, 2]), (1, 1), (0.65, 0.65))
        points = matrix[:2, :2] @ Plane(detail).coordinates() + matrix[:2, 2:]
        return sample(detail, points).reshape(detail.shape)


def _agreement(ours: Array, theirs: Array) -> Array:
    """Return each place's weight: the ratio of the energy that two pictures share there to the rest."""
    pairs = (ours, ours), (theirs, theirs), (ours, theirs)
    products = np.array([np.einsum("cij,cij->ij", *pair) for pair in pairs])
    for _ in range(2):
        half = (products.shape[1] + 1) // 2, (products.shape[2] + 1) // 2
        products = resample(products, half, (0, 0), (2, 2), (1, 1))
    own, other, shared = blur(products, _WINDOW / 16, _WINDOW / 16)
    explained = np.square(np.maximum(shared, 0)) / (own * other + np.float32(1e-12))
    weight = explained / (np.float32(1 + _EXACT) - explained)
    return resample(weight[None], (ours.shape[1], ours.shape[2]), (0, 0), (0.25, 0.25), (0.6, 0.6))[0]


def _affine(linear: Array, shift: Array | Pair) -> Array:
    matrix = np.eye(3)
    matrix[:2, :2], matrix[:2, 2] = linear, shift
    return matrix
