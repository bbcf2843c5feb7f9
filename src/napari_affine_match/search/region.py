"""One region of an image, and the stages of the search as they apply to it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..fit import Appearance, Posterior
from ..image import Box, Source, TemplatePlanes, parallel_map
from ..model import SAME_POSE, Array, Options, Pose, Tick, apart, best_first, distinct, joined
from ..verdict import Examiner, Finding, Verdict
from .propose import Look, Proposals, Proposer
from .screen import FINE, Screener, Stage, color_agreement

GLANCE = Look(diameter=1, discs=1, radius=4.5, components=24, angles=20, stretches=4, levels=3)
"""The whole template at once: enough for nine objects in ten."""
PARTS = Look(diameter=0.56, discs=5, radius=4.5, components=24, angles=20, stretches=4, levels=3)
"""Parts of it, for objects that are covered, cut, or plain in the middle."""
EVEN_PARTS = replace(PARTS, diameter=0.66, components=32, even=True)
"""The same at even contrast, for sparse fields, in which the brightest spot would decide each disc."""
RIM = replace(PARTS, diameter=0.17, discs=16, rim=True)
"""Small parts along its border, for a neighboring tile that overlaps the image by as little as a sixth."""

_FEW, _CLOSE = (
    2,
    0.8,
)  # color is looked at when more than so many candidates have this share of the best score
_PER_COLOR = 1.0  # of an agreement, for colors that do not agree at all
_LARGE_TEMPLATE = 128**2  # a smaller one's fit is mostly Python, so threads would only wait for each other
_OTHER_POSE = 0.15  # of the object's size; a nearer pose shares the candidate's own agreement
_BACKGROUND = 0.5  # lower bound on the background's screening score
_USUAL_BACKGROUND = 1.5  # and what it is taken to be where it cannot be measured


class Stages(NamedTuple):
    """The stages of a search, each made ready for one template."""

    proposer: Proposer
    screener: Screener
    examiner: Examiner

    @classmethod
    def of(cls, template: TemplatePlanes, options: Options) -> Stages:
        """Make the stages. The fit may pass the limits, so that an object outside them is seen to be."""
        posterior = Posterior(
            template.geometry, options.limits.widened(), options.prior, options.huber_threshold
        )
        return cls(
            Proposer(template, options),
            Screener(template, options.motion, options.allow_mirror),
            Examiner(posterior, Appearance(template), Verdict(template, options)),
        )


class Standing(NamedTuple):
    """How well a pose screened, and how well the rest of the image did."""

    screening: float
    background: float

    @property
    def lead(self) -> float:
        """How many times better the pose screened."""
        return self.screening / self.background


class Region:
    """A box of a source, with its pyramid."""

    def __init__(self, source: Source, box: Box, stages: Stages) -> None:
        self.source, self.pyramid, self._colors = source, source.pyramid(box), source.pyramid(box, None)
        self._proposer, self.screener, self.examiner = stages
        self.verdict, self.template = stages.examiner.verdict, stages.examiner.verdict.template
        self.box = box
        self.shape = box.bottom - box.top, box.right - box.left
        self.room = (
            math.prod(self.shape) * math.prod(self.template.geometry.image_spacing) / self.template.area
        )
        """Its area over the template's."""

    def propose(self, look: Look, keep: float, tick: Tick) -> Proposals:
        """Return the best proposals of one look."""
        return self._proposer.propose(self.pyramid, self.shape, look, round(keep), tick)

    def upright(self, keep: int) -> Array:
        """Return the best proposals with no turn and no change of scale, for a sparse mask."""
        return self._proposer.upright(self.pyramid, keep)

    def screen(self, candidates: Array, stage: Stage, tick: Tick) -> Array:
        """Return candidates after one stage of screening, best first and without repeats."""
        return self.distinct(self.screener.screen(self.pyramid, candidates, stage, tick))

    def by_color(self, candidates: Array) -> Array:
        """Rank candidates by their color too, if it could change which of them go on."""
        crowded = (
            len(candidates) > _FEW and candidates["screening"][_FEW] > _CLOSE * candidates["screening"][0]
        )
        if len(self.template.plane.pixels) == 1 or not crowded:
            return candidates
        agreement = color_agreement(self._colors, self.template, candidates)
        candidates["screening"] -= _PER_COLOR * (1 - agreement) * candidates["agreement"]
        return best_first(candidates)

    def distinct(self, *groups: Array) -> Array:
        """Merge candidates, best first and without repeats."""
        merged = joined(*groups) if len(groups) > 1 else groups[0]
        return distinct(best_first(merged), self.template.geometry.template_shape, SAME_POSE)

    def examine(self, candidates: Array, tick: Tick) -> list[Finding]:
        """Fit and judge each candidate."""

        def one(index: int) -> Finding:
            start = self._start(candidates[index : index + 1], tick)
            sign = float(candidates["sign"][index])
            found = self.examiner.examine(self.source, start, sign, tick)
            score = max(float(candidates["screening"][index]), _BACKGROUND)
            return replace(found, screening=score, background=score)

        if math.prod(self.template.geometry.template_shape) < _LARGE_TEMPLATE:
            return [one(index) for index in range(len(candidates))]
        return parallel_map(one, range(len(candidates)))

    def _start(self, candidate: Array, tick: Tick) -> Pose:
        """Return one candidate's pose. The coarse stored levels that gave it may lie too far off to fit."""
        geometry = self.template.geometry
        pose = geometry.pose(candidate["linear"][0], candidate["center"][0])
        if len(self.source.levels) > 1:
            near = self.source.pyramid(Box.around(*geometry.bounds(pose), 2, self.source.shape))
            for closer in self.screener.screen(near, candidate, FINE, tick):
                pose = geometry.pose(closer["linear"], closer["center"])
        return pose

    def apart(self, poses: Array, others: Array) -> Array:
        """Tell which poses are too far from their partners to share their agreement with the image."""
        return np.asarray(apart(poses, others, self.template.geometry.template_shape) > _OTHER_POSE)

    def standing(self, pool: Array, candidate: Array) -> Standing:
        """Return a candidate's screening score, and the background's.

        Other poses on the same spot are background: they show what any object does on an empty ground.
        """
        away = self.apart(pool, candidate)
        level = background(pool["screening"][away])
        return Standing(float(pool["screening"][~away].max(initial=level)), level)


def background(totals: Array) -> float:
    """Return the third best of some totals, so that a twin or two among them do not count."""
    return max(float(np.sort(totals)[-3:][0]), _BACKGROUND) if len(totals) else _USUAL_BACKGROUND
