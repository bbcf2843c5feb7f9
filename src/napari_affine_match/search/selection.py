"""From findings to matches: their odds, one for each object, and which are ambiguous."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ..model.motion import principal_scales
from ..model.types import Array
from .candidates import CANDIDATE, distinct
from .finding import Finding
from .prepared import Prepared

SAME_POSE = 0.04
"""Poses whose pixels differ by less than this share of the object's size are one pose."""
_RIVAL_SHARE = 0.85  # a pose with this share of the best one's evidence explains the image about as well
_RIVAL_GAP = 3.0  # and so does one within this much of it
_RESOLUTION = 10  # positions that the search tells apart, across one object


def search_size(prepared: Prepared, shape: tuple[int, int]) -> float:
    """Return the log of the number of distinct poses in an image of this shape."""
    options, motion, (low, high) = prepared.options, prepared.options.motion, prepared.scale_range
    places = (
        math.prod(shape)
        * math.prod(prepared.geometry.image_spacing)
        / (prepared.area * low * math.sqrt(low * high))
    )
    turns = 1 + min(motion.rotation_range[1] - motion.rotation_range[0], 360) / 18
    shapes = (1 + 3 * math.log2(high / low)) * (1 + 4 * math.log2(motion.max_stretch) ** 2)
    variants = (1 + options.allow_mirror) * (1 + options.allow_inverted)
    return math.log(max(places, 1) * _RESOLUTION**2 * turns * shapes * variants)


def as_candidates(prepared: Prepared, findings: Sequence[Finding]) -> Array:
    """Return the findings' affine poses, with each one's index as its merit."""
    candidates = np.zeros(len(findings), CANDIDATE)
    for index, found in enumerate(findings):
        linear, sign = prepared.geometry.linear(found.pose), -1 if found.inverted else 1
        candidates[index] = (linear, found.pose.center, sign, 0, 0, index, found.evidence)
    return candidates


def _ranked(prepared: Prepared, findings: Sequence[Finding]) -> list[Finding]:
    """Sort best first, without repeats. Of equals, the plainest pose comes first."""
    ordered = sorted(
        findings, key=lambda found: -found.evidence + 1e-3 * abs(found.pose.rotation) + found.pose.mirrored
    )
    kept = distinct(as_candidates(prepared, ordered), prepared.geometry.template_shape, SAME_POSE)
    return [ordered[int(index)] for index in kept["merit"]]


def _rivals(best: Finding, other: Finding) -> bool:
    return other.evidence > min(_RIVAL_SHARE * best.evidence, best.evidence - _RIVAL_GAP)


def select_best(prepared: Prepared, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return the best finding, if there is any, with its odds in an image of this shape."""
    least = prepared.options.min_score or 0
    ranked = _ranked(prepared, [found for found in findings if found.likeness.score >= least])
    if not ranked:
        return []
    ambiguous = len(ranked) > 1 and _rivals(ranked[0], ranked[1])
    return [replace(ranked[0], odds=ranked[0].evidence - search_size(prepared, shape), ambiguous=ambiguous)]


def select_all(prepared: Prepared, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
    """Return one finding for each object, best first, with its odds in an image of this shape."""
    ranked = _ranked(prepared, findings)
    owners = claim(prepared, as_candidates(prepared, ranked), prepared.options.max_overlap)
    doubted = {
        owner
        for index, owner in enumerate(owners)
        if owner != index and _rivals(ranked[owner], ranked[index])
    }
    size = search_size(prepared, shape)
    return [
        replace(found, odds=found.evidence - size, ambiguous=index in doubted)
        for index, found in enumerate(ranked)
        if owners[index] == index
    ]


def claim(prepared: Prepared, candidates: Array, max_overlap: float) -> list[int]:
    """Give each candidate, best first, to the earlier survivor that covers it, or else to itself."""
    points, footprint = prepared.part(_footprint)
    linear, centers = candidates["linear"], candidates["center"]
    inverses, areas = np.linalg.inv(linear), np.abs(np.linalg.det(linear))
    placed = linear @ points + centers[:, :, None]
    radii = principal_scales(linear)[0] * math.hypot(*prepared.geometry.template_shape) / 2
    cells: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    size = 2 * radii.max(initial=1)
    to_cell = (np.array(footprint.shape) - 2) / prepared.geometry.template_shape

    def covered(inner: Array, outer: Array) -> Array:
        offsets = inverses[outer] @ (placed[inner] - centers[outer][..., None])
        where = (offsets * to_cell[:, None] + np.array(footprint.shape)[:, None] / 2).astype(int)
        return footprint[tuple(where[:, axis].clip(0, footprint.shape[axis] - 1) for axis in (0, 1))]

    def neighbors(row: int, col: int) -> Iterator[int]:
        for cell in product((row - 1, row, row + 1), (col - 1, col, col + 1)):
            yield from cells.get(cell, ())

    owners = []
    for index, (row, col) in enumerate((centers // size).astype(int).tolist()):
        near, owner = np.array(sorted(neighbors(row, col)), int), index
        near = near[np.hypot(*(centers[near] - centers[index]).T) < radii[near] + radii[index]]
        if len(near):
            hidden = covered(np.full(len(near), index), near)
            shares = hidden.mean(1) * np.maximum(areas[index] / areas[near], 1)
            if max(shares.max(), hidden.any(0).mean()) > max_overlap and max_overlap < 1:
                owner = int(near[shares.argmax()])
        owners.append(owner)
        if owner == index:
            cells[row, col].append(index)
    return owners


def _footprint(prepared: Prepared) -> tuple[Array, Array]:
    """Return some (2, N) offsets spread over the mask, and the mask on a small grid with an empty border."""
    shape = np.array(prepared.geometry.template_shape)
    cells = (np.indices((48, 48)) + 0.5) / 48 * shape[:, None, None]
    valid = prepared.plane.valid
    inside = np.ones((48, 48), bool) if valid is None else valid[0][tuple(cells.astype(int))] > 0
    points = cells[:, inside] - shape[:, None] / 2
    return points[:, np.linspace(0, points.shape[1] - 1, 149).astype(int)], np.pad(inside, 1)
