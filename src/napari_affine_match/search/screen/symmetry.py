"""The turns and slides under which a template nearly matches itself, and so an object has rival poses."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...fit import Prepared
from ...image import gradient
from ...model import CANDIDATE, Array, distinct, rotation_matrix
from .kernel import APPEARANCE
from .stage import make_view, refined

_SIDE = 14
_TURNS = np.array([rotation_matrix(angle) for angle in range(0, 360, 15)])
_SLIDE_SIDE, _SLIDES = 24, np.array([-3.2, -1.6, 1.6, 3.2])  # in the pixels of a grid of that side
_ALIKE = 0.55  # of the template's merit against itself. Lower tries more rivals for nothing


def symmetries(prepared: Prepared) -> Array:
    """Return the template's near symmetries, as candidates that map its offsets to offsets."""
    if prepared.options.motion.freedom < 3:
        return np.zeros(0, CANDIDATE)
    view = prepared.part(make_view, _SIDE)
    level = view.plane
    energy = np.square(gradient(level.pixels)).sum((0, 1)).ravel() * (
        1 if level.valid is None else level.valid.ravel()
    )
    middle, spacing = prepared.geometry.middle, np.array(prepared.geometry.template_spacing)
    pivot = (level.coordinates() - middle[:, None]) @ energy / (energy.sum() + 1e-30)
    turns = np.concatenate([_TURNS, _TURNS * [1, -1]]) if prepared.options.allow_mirror else _TURNS
    turned = np.zeros(len(turns), CANDIDATE)
    turned["linear"], turned["sign"] = turns * spacing / spacing[:, None], 1
    turned["center"] = middle + pivot - turned["linear"] @ pivot
    turned = refined(level, view, turned, 0)
    itself = turned["merit"][0]
    turned = turned[turned["merit"] > 0.3 * itself]
    if len(turned) > 1:
        turned = refined(level, view, turned, 2)
        turned = distinct(turned[turned["merit"] > _ALIKE * itself], prepared.geometry.template_shape, 0.04)
    turned["center"] -= middle
    return turned[1:]


def slides(prepared: Prepared) -> Array:
    """Return steps along the movements that change the template least, where false minima lie."""
    view = prepared.part(make_view, _SLIDE_SIDE)
    motion = view.design[APPEARANCE:]
    weakest = np.linalg.eigh((motion * view.support) @ motion.T)[1][:, : min(len(motion) // 2, 2)]
    moves = np.multiply.outer(_SLIDES, np.tensordot(weakest.T, view.generators, 1)).reshape(-1, 2, 3)
    steps = np.zeros(len(moves), CANDIDATE)
    steps["linear"], steps["center"] = np.eye(2) + moves[:, :, :2], moves[:, :, 2]
    return steps


def with_rivals(
    prepared: Prepared, candidates: Array, count: int, kind: Callable[[Prepared], Array] = symmetries
) -> Array:
    """Add each variant of the first ``count`` candidates: by their ``symmetries``, or by their ``slides``."""
    turns = prepared.part(kind)
    if not len(turns) or not len(candidates):
        return candidates
    rivals = np.repeat(candidates[:count], len(turns))
    each = np.tile(turns, len(rivals) // len(turns))
    rivals["center"] += (rivals["linear"] @ each["center"][:, :, None])[..., 0]
    rivals["linear"] = rivals["linear"] @ each["linear"]
    return distinct(np.concatenate([candidates, rivals]), prepared.geometry.template_shape, 0.03)
