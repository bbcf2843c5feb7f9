"""The search by structure: what is done in each tile, and what is then done once for the whole image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...fit import Fit, fit
from ...fit.deform import deform
from ...fit.structure import (
    OwnColors,
    StiffPosterior,
    Structure,
    TemplateStructure,
    orientation_score,
    structure_covariance,
)
from ...image import Box, Pyramid, Source, TemplatePlanes, single_threaded_blas
from ...model import (
    CANDIDATE,
    MAX_MATCHES,
    Array,
    Motion,
    Options,
    Pose,
    Template,
    Tick,
    as_points,
    best_first,
    distinct,
)
from ...verdict import Finding, Likeness, StructureFeatures, partial_copy
from .propose import Look, Proposer
from .screen import OTHER_POSE, Screener

_ROUNDS = (
    (Look(20, 3.5, 24),),
    (Look(32, 4, 110), Look(15, 3, 35, by_detail=True), Look(15, 3, 25, stretched=True)),
)

_ORDINARY_IMAGE = 16  # times the template's area. A larger image has more look-alikes, so more are screened
_STRETCHY = 1.25  # the plain views find stretches up to about this
_SLID = 0.25  # of the object's size
_TWIN = 0.8  # of the best score: a pose that reaches it makes the best ambiguous
_JUDGED = 52  # points a side of the grid on which a pose is scored, and a partial copy is told
_FIT_POINTS = (32, 52, 80, 128, 200)  # the grids on which a pose may be fitted
_SHARPER = 0.6  # a finer grid is fitted if it keeps this share of the evidence, which then fixes more
_STEPS = 8
_MARGIN = 8  # pixels that are read round an object
_NEAR = Look(32, 5, 50)
_NEAR_SHIFT, _NEAR_TURN, _NEAR_SCALE = 0.25, 30.0, 1.4  # how far a local search goes: sizes, degrees, times


class StructureSearcher:
    """Seeks one template by structure, and keeps what it has made of the template."""

    def __init__(self, template: Template, planes: TemplatePlanes, options: Options, find: str) -> None:
        self.template, self._options, self._every = (
            TemplateStructure(template, planes),
            options,
            find == "all",
        )
        self._proposer, self._screener = (
            Proposer(self.template, options.motion, (False, True)[: 1 + options.allow_mirror]),
            Screener(self.template, options.motion),
        )
        self._posterior = StiffPosterior(planes.geometry, options.motion, options.prior)
        stretchy = options.motion.max_stretch > _STRETCHY
        rounds = [[look for look in looks if stretchy or not look.stretched] for looks in _ROUNDS]
        self.rounds = rounds[-1:] if self._every else rounds
        """The looks of each pass over an image. A search makes as few passes as settle it."""

    def candidates(self, source: Source, box: Box, looks: Sequence[Look], tick: Tick) -> Array:
        """Return the best few screened poses of one pass over a region."""
        shape, planes = (box.bottom - box.top, box.right - box.left), self.template.planes
        area = math.prod(shape) * math.prod(planes.geometry.image_spacing)
        room = max(area / planes.area / _ORDINARY_IMAGE, 1)
        more = 4 * room if self._every else math.sqrt(room)
        with single_threaded_blas():
            image = OwnColors.of(source).region(box)
            proposals = [
                self._proposer.propose(image, shape, look, round(more * look.keep), tick) for look in looks
            ]
            return self._screener.screen(image, np.concatenate(proposals), tick)

    def near(self, source: Source, poses: Sequence[Pose], tick: Tick) -> Finding | None:
        """Fit the best pose near the first of ``poses``, also trying the others. None if nothing is in view.

        Its odds are measured against the rest of that neighborhood.
        """
        template, first = self.template, poses[0]
        plain = Motion.of("similarity", (-180, 180), (0, math.inf), 1).nearest(first)
        allowed, turn, size = self._options.motion, plain.rotation, plain.scale[0]
        (low, high), (small, large) = allowed.rotation_range, allowed.scale_range
        turns = min(_NEAR_TURN, high - low)
        ratio = min(_NEAR_SCALE, large / small)
        motion = replace(
            allowed, rotation_range=(turn - turns, turn + turns), scale_range=(size / ratio, size * ratio)
        )
        box = self._box(source, first, _NEAR_SHIFT)
        with single_threaded_blas():
            image, shape = OwnColors.of(source).region(box), (box.bottom - box.top, box.right - box.left)
            proposer = Proposer(template, motion, (first.mirrored,))
            starts = [
                *map(template.candidate, poses),
                proposer.propose(image, shape, _NEAR, _NEAR.keep, tick),
            ]
            pool, weighed = self.weigh(source, self._screener.screen(image, np.concatenate(starts), tick))
        return (
            replace(self.examine(source, template.pose(pool[0]), tick), odds=weighed[0].odds)
            if weighed
            else None
        )

    def weigh(self, source: Source, candidates: Array) -> tuple[Array, list[StructureFeatures]]:
        """Return an image's distinct candidates, and what the verdict weighs of those that may match."""
        pool = distinct(best_first(candidates), self.template.shape, OTHER_POSE)
        if self._every:
            pool = self._apart(pool)
        elif len(pool):  # the best pose slid along its edges agrees too, and shows nothing of the background
            places, sizes = as_points(pool, self.template.shape)
            pool = pool[np.r_[True, np.linalg.norm(places[1:] - places[0], axis=1) > _SLID * sizes[0]]]
        scores, count = pool["screening"], min(len(pool), 1)
        if self._every:  # all that lie above the last clear drop
            clear = [
                k + 1
                for k in range(len(pool))
                if StructureFeatures.of(scores[k], scores[k + 1 :], 0).odds > 0
            ]
            count = max(clear, default=count)
        band, weighed = self.template.band(_JUDGED), []
        for index in range(count):
            patch = band.under(self._round(source, self.template.pose(pool[index])), pool[index : index + 1])
            weighed.append(
                StructureFeatures.of(scores[index], scores[count:], float(partial_copy(band, patch)[0]))
            )
        return pool, weighed

    def findings(
        self, source: Source, pool: Array, weighed: list[StructureFeatures], tick: Tick
    ) -> list[Finding]:
        """Fit each candidate that ``weigh`` found probable enough to report."""
        least, found = self._options.min_probability, []
        twins = not self._every and len(pool) > 1 and pool["screening"][1] > _TWIN * pool["screening"][0]
        for candidate, features in zip(
            pool[: self._options.max_matches or MAX_MATCHES], weighed, strict=False
        ):
            if (1 + math.tanh(features.odds / 2)) / 2 >= least:
                examined = self.examine(source, self.template.pose(candidate), tick)
                found.append(replace(examined, odds=features.odds, ambiguous=bool(twins)))
        return found

    def _fit(self, source: Source, start: Pose, tick: Tick) -> Fit:
        """Descend from a pose, on the finest grid on which the two pictures still agree."""
        image, candidate = self._round(source, start), self.template.candidate(start)
        best, chosen = 0.0, _FIT_POINTS[0]
        for points in _FIT_POINTS:
            band = self.template.band(points)
            evidence = band.agreement(band.under(image, candidate)).evidence[0]
            if evidence < _SHARPER * best:
                break
            best, chosen = max(best, evidence), points
        appearance = Structure(self.template, self.template.even_step(chosen))
        return fit(self._posterior, appearance.compare(source, start), start, _STEPS, tick)

    def examine(self, source: Source, start: Pose, tick: Tick) -> Finding:
        """Fit the object near a pose, with any deformation that the options ask for. It has no odds yet."""
        with single_threaded_blas():
            plain = self._fit(source, self._options.motion.nearest(start), tick)
            fitted = deform(source, plain, self._options.deformation, tick)[0]
            seen = min(float(fitted.residuals.seen.sum() / fitted.grid.support.sum()), 1.0)
            score = orientation_score(self.compared_at(source, fitted.pose))
            likeness = Likeness(score=score, in_view=seen, visible=seen)
            return Finding(
                fitted.pose, False, (), structure_covariance(fitted), likeness, appearance="structure"
            )

    def compared_at(self, source: Source, pose: Pose) -> Fit:
        """Compare the pictures at a pose without moving it, on the one grid on which scores are given."""
        compared = Structure(self.template, self.template.even_step(_JUDGED)).compare(source, pose)
        return fit(self._posterior, compared, pose, 0)

    def _box(self, source: Source, pose: Pose, margin: float) -> Box:
        """Return the box round an object, with a margin in shares of its size."""
        low, high = self.template.geometry.bounds(pose)
        return Box.around(low, high, margin * self.template.planes.side_at(pose) + _MARGIN, source.shape)

    def _round(self, source: Source, pose: Pose) -> Pyramid:
        return OwnColors.of(source).region(self._box(source, pose, 0))

    def _apart(self, pool: Array) -> Array:
        """Keep the best of any poses whose centers are nearer than ``max_overlap`` allows."""
        places, shape = np.zeros(len(pool), CANDIDATE), self.template.shape
        places["center"], places["agreement"] = pool["center"], np.arange(len(pool))
        places["linear"] = np.sqrt(np.abs(np.linalg.det(pool["linear"])))[:, None, None] * np.eye(2)
        width = max(1 - self._options.max_overlap, OTHER_POSE)
        return pool[distinct(places, (min(shape),) * 2, width)["agreement"].astype(int)]
