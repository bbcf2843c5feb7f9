"""From a region to findings: the search for a kind, and each member's pose, error bars and score."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...image import Pyramid, sample_under
from ...model import CANDIDATE, Array, Tick, rotation_matrix
from ...verdict import Likeness, Member, weakest
from .examples import Kind
from .members import Crowd, find_crowd
from .origins import Origins
from .patches import SIZE, linear_maps
from .scene import Scene

_OTHER_SIZE = 0.3  # members whose log size is this far from the examples' are sought again at their own
_HOPELESS, _ALWAYS_KEPT = -6.0, 6  # log odds of peaks that are dropped, unless they are among the first few
_SCORE_SIDE = 16  # of the grid on which a member is scored
_UNEVEN = 0.9  # a model that correlates more than this with itself, turned, leaves the angle ambiguous
_NUDGES = np.diag([0.3, 0.3, 0.1, 0.05, 0.05, 0])[:5]  # of each parameter, for finite differences
_PRIOR_STD = np.array([10, 10, math.pi / 3**0.5, 0.3, 0.2])  # what is known of each without the image
_MISFIT_POINTS = 9  # grid points for each independent misfit: members differ from the model in large parts


def find_members(pyramid: Pyramid, kind: Kind, origins: Origins, tick: Tick) -> tuple[list[Member], float]:
    """Return a region's objects of a kind with their odds, and the log odds that it holds the kind."""
    found: list[Member] = []
    presence = -math.inf
    for sign in (1.0, -1.0)[: 1 + kind.options.allow_inverted]:
        scene, crowd = searched(pyramid, kind, origins, sign, tick)
        odds = float(weakest(crowd.features.questions(bool(kind.options.look_alikes))))
        found, presence = found + _members(scene, crowd, odds), max(presence, odds)
    return found, presence


def searched(pyramid: Pyramid, kind: Kind, origins: Origins, sign: float, tick: Tick) -> tuple[Scene, Crowd]:
    """Search at the examples' size, and again at that of the peaks if it is far from theirs."""
    low, high = kind.planes.scales(kind.options.motion)
    scene = Scene(pyramid, kind, origins, min(max(low, 1.0), high), sign, tick)
    crowd = find_crowd(scene)
    sizes = crowd.placed[crowd.odds > 0, SIZE]
    if crowd.features.cut_from_here or not len(sizes) or abs(np.median(sizes)) < _OTHER_SIZE:
        return scene, crowd
    other = Scene(pyramid, kind, origins, scene.scale * math.exp(np.median(sizes)), sign, tick)
    return max((scene, crowd), (other, find_crowd(other)), key=lambda each: each[1].features.typical)


def _members(scene: Scene, crowd: Crowd, presence: float) -> list[Member]:
    kind, marked = scene.kind, np.isinf(crowd.odds)
    odds = np.where(marked, crowd.odds, np.minimum(crowd.odds, presence))
    kept = marked | (odds > _HOPELESS) | (np.arange(len(odds)) < _ALWAYS_KEPT)
    if not kept.any():
        return []
    placed, geometry = crowd.placed[kept], kind.planes.geometry
    candidates = _as_candidates(scene, placed)
    scores = scene.each(lambda part: _scores_and_modes(scene, part), candidates)
    covariances = _covariances(scene, placed, crowd.model)
    in_view = np.minimum(scene.in_view(placed), scores[:, 1])
    ambiguous = _is_symmetric(scene, crowd.model)
    return [
        Member(
            pose=kind.options.motion.nearest(geometry.pose(each["linear"], each["center"])),
            inverted=scene.sign < 0,
            modes=tuple(score[2:]),
            covariance=covariance,
            likeness=Likeness(score=score[0], in_view=seen, visible=seen),
            odds_itself=-math.inf,
            look_alike=True,
            odds=own,
            ambiguous=ambiguous,
            fitness=fitness,
            body=kind.body,
        )
        for each, score, covariance, seen, own, fitness in zip(
            candidates,
            scores.tolist(),
            covariances,
            in_view.tolist(),
            odds[kept].tolist(),
            crowd.fitness[kept].tolist(),
            strict=True,
        )
    ]


def _as_candidates(scene: Scene, placed: Array) -> Array:
    """Return the poses that lay the template's outline on placements."""
    geometry, outline = scene.kind.planes.geometry, scene.kind.frame.outline
    candidates = np.zeros(len(placed), CANDIDATE)
    linear = scene.scale * linear_maps(placed) @ rotation_matrix(-math.degrees(outline.angle))
    candidates["linear"], candidates["sign"] = linear * geometry.pixel_ratio, scene.sign
    offset = geometry.middle - outline.center / geometry.template_spacing
    candidates["center"] = scene.table.to_pixels(placed[:, :2]) + candidates["linear"] @ offset
    return candidates


def _scores_and_modes(scene: Scene, candidates: Array) -> Array:
    """Return each candidate's correlation round its outline, the template's share in view, and its modes."""
    kind, colors = scene.kind, scene.kind.colors
    grid = kind.planes.on_grid(kind.planes.step(2 * math.sqrt(kind.extent.prod()) / _SCORE_SIDE))
    points = grid.plane.coordinates() * np.array(kind.frame.spacing)[:, None]
    weight = grid.support.ravel() * (kind.frame.outline.distance(points) < 2 * kind.step)
    patches, seen = sample_under(scene.pyramid, replace(grid, pixels=grid.pixels[:colors]), candidates)
    in_view = np.minimum(np.tensordot(seen > 0, grid.support, 2) / grid.area, 1)
    weight = weight * seen.reshape(len(candidates), 1, -1) + 1e-9

    def centered(values: Array) -> Array:
        """Take (..., colors, rows, cols) to (candidates, colors * points), weighted."""
        values = values.reshape(*values.shape[:-2], -1)
        values = values - (values * weight).sum(-1, keepdims=True) / weight.sum(-1, keepdims=True)
        return (values * np.sqrt(weight)).reshape(len(candidates), -1)

    theirs = centered(patches.swapaxes(0, 1))
    basis = np.stack([centered(each[:colors]) for each in (grid.pixels, *grid.modes)], 1)
    gram, products = basis @ basis.swapaxes(1, 2), basis @ theirs[..., None]
    score = products[:, 0, 0] / np.sqrt(gram[:, 0, 0] * np.square(theirs).sum(1) + 1e-30)
    # A mode is known to about the misfit of a few points, which keeps the faint ones near zero.
    ridge = (
        gram[:, :1, :1] * (1 - score**2)[:, None, None] / _SCORE_SIDE * (np.arange(len(gram[0])) > 0) + 1e-12
    )
    amounts = np.linalg.solve(gram + ridge * np.eye(len(gram[0])), products)[..., 0]
    return np.column_stack([score.clip(0, 1), in_view, amounts[:, 1:] / np.maximum(amounts[:, :1], 1e-3)])


def _covariances(scene: Scene, placed: Array, model: Array) -> Array:
    """Return each pose's covariance, from its misfit and from how fast the best members' patches change."""
    free, typical = scene.limits[0] < scene.limits[1], placed[:30]
    slopes = []
    for nudge in _NUDGES:
        moves = np.tile(nudge, (len(typical), 1))
        moves[:, :2] = linear_maps(typical) @ nudge[:2]
        slopes.append(
            (scene.vectors(typical + moves) - scene.vectors(typical - moves)).mean(0) / (2 * nudge.sum())
        )
    curvature = np.square(slopes).sum(1)

    def variances(part: Array) -> Array:
        vectors = scene.vectors(part)
        gain = np.maximum(vectors @ model / (model @ model + 1e-18), 0.1)
        misfit = np.square(vectors / gain[:, None] - model).sum(1) * _MISFIT_POINTS / len(scene.window.points)
        return free / (curvature / (misfit[:, None] + 1e-12) + _PRIOR_STD**-2)

    here, changes = _parameters(scene, placed), []
    for nudge in _NUDGES / 100:
        moves = np.tile(nudge, (len(placed), 1))
        moves[:, :2] = linear_maps(placed) @ nudge[:2]
        change = _parameters(scene, placed + moves) - here
        change[:, 2] = (change[:, 2] + 180) % 360 - 180
        changes.append(change / nudge.sum())
    jacobian = np.stack(changes, -1)
    return jacobian * scene.each(variances, placed)[:, None] @ jacobian.swapaxes(1, 2)


def _parameters(scene: Scene, placed: Array) -> Array:
    """Return the (N, 6) parameters of `Pose.from_linear`, for many poses at once."""
    candidates = _as_candidates(scene, placed)
    (a, b), (c, d) = np.moveaxis(candidates["linear"] / scene.kind.planes.geometry.pixel_ratio, 0, -1)
    area, down = a * d - b * c, np.hypot(a, c)
    rotation, shear = np.degrees([np.arctan2(c, a), np.arctan((a * b + c * d) / area)])
    return np.column_stack([candidates["center"], rotation, down, np.abs(area) / down, shear])


def _is_symmetric(scene: Scene, model: Array) -> bool:
    """Tell whether a model's filter is much the same after a half turn."""
    weights = scene.metric.filter(model)
    symmetric = np.vdot(weights, weights[::-1]) > _UNEVEN * np.vdot(weights, weights)
    return scene.kind.options.motion.turns_freely and bool(symmetric)
