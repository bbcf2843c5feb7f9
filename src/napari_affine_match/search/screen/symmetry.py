"""The turns and slides under which a template nearly matches itself, and so an object has rival poses."""

from __future__ import annotations

import numpy as np

from ...image import gradient
from ...model import CANDIDATE, Array, Geometry, distinct, rotation_matrix
from .kernel import APPEARANCE, SUPPORT
from .view import View, refined

_TURNS = np.array([rotation_matrix(angle) for angle in range(0, 360, 15)])
_SLIDES = np.array([-3.2, -1.6, 1.6, 3.2])  # in the pixels of the view's grid
_ALIKE = 0.55  # of the template's agreement against itself. Lower tries more rivals for nothing


def symmetries(view: View, geometry: Geometry, mirror: bool) -> Array:
    """Return the template's near symmetries, as candidates that map its offsets to offsets."""
    if len(view.generators) < 3:
        return np.zeros(0, CANDIDATE)
    level = view.grid.plane
    energy = np.square(gradient(level.pixels)).sum((0, 1)).ravel() * (
        1 if level.valid is None else level.valid.ravel()
    )
    middle, spacing = geometry.middle, np.array(geometry.template_spacing)
    pivot = view.grid.offsets @ energy / (energy.sum() + 1e-30)  # the centroid of the detail
    turns = np.concatenate([_TURNS, _TURNS * [1, -1]]) if mirror else _TURNS
    turned = np.zeros(len(turns), CANDIDATE)
    turned["linear"], turned["sign"] = turns * spacing / spacing[:, None], 1
    turned["center"] = middle + pivot - turned["linear"] @ pivot
    turned = refined(level, view, turned, 0)
    itself = turned["agreement"][0]
    turned = turned[turned["agreement"] > 0.3 * itself]
    if len(turned) > 1:
        turned = refined(level, view, turned, 2)
        turned = distinct(turned[turned["agreement"] > _ALIKE * itself], geometry.template_shape, 0.04)
    turned["center"] -= middle
    return turned[1:]


def slides(view: View) -> Array:
    """Return steps along the movements that change the template least, where false minima lie."""
    motion = view.design[APPEARANCE:]
    information = (motion * view.flat[SUPPORT]) @ motion.T
    weakest = np.linalg.eigh(information)[1][:, : min(len(motion) // 2, 2)]
    moves = np.outer(_SLIDES, weakest.T @ view.generators.reshape(-1, 6)).reshape(-1, 2, 3)
    steps = np.zeros(len(moves), CANDIDATE)
    steps["linear"], steps["center"] = np.eye(2) + moves[:, :, :2], moves[:, :, 2]
    return steps
