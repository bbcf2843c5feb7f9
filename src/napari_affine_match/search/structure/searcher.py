"""The search by structure, in a region or near a pose."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from ...fit.structure import OwnColors, StructureFitter, TemplateStructure
from ...image import Box, Source, TemplatePlanes, single_threaded_blas
from ...model import Array, Motion, Options, Pose, Template, Tick, joined
from ...verdict import Finding, StructureExaminer
from .propose import Proposer
from .screen import Screener
from .views import Look

_ROUNDS = (
    (Look(16, 3.2, 30, (1, 1, 0.5), turns=0.82, finer=2),),
    (
        # Orientation alone, since one stain may be smooth just where the other is textured.
        Look(20, 4.5, 50, (1, 1), turns=0.9, finer=3),
        # Nuclei lie within their cells, though their edges do not meet. Blobs agree only at the very pose.
        Look(15, 5.5, 40, (0, 0, 0.4, 1), turns=1.05),
        Look(13, 3, 15, (1, 1, 0.7), stretched=True),
    ),
)
_ORDINARY_IMAGE = 16  # times the template's area. A larger image has more look-alikes, so more are screened
_CROWD = 4  # times as many are screened for every instance, of which each needs a place among the last few
_STRETCHY = 1.25  # the plain views find stretches up to about this

_NEAR = Look(32, 5, 50, (1, 1, 0.5))
_NEAR_SHIFT, _NEAR_TURN, _NEAR_SCALE = 0.25, 30.0, 1.4  # how far a local search goes: sizes, degrees, times


class StructureSearcher:
    """Seeks one template by structure, and keeps what it has made of the template.

    Attributes
    ----------
    rounds
        The looks of each pass over an image. A search makes as few passes as settle it.
    """

    def __init__(self, template: Template, planes: TemplatePlanes, options: Options, every: bool) -> None:
        self.template = TemplateStructure(template, planes)
        self.examiner = StructureExaminer(StructureFitter(self.template, options), options)
        self._motion, self._every = options.motion, every
        self._proposer = Proposer(self.template, options.motion, (False, True)[: 1 + options.allow_mirror])
        self._screener = Screener(self.template, options.motion)
        stretchy = options.limits.max_stretch > _STRETCHY
        rounds = [[look for look in looks if stretchy or not look.stretched] for looks in _ROUNDS]
        self.rounds = rounds[-1:] if every else rounds

    def candidates(self, source: Source, box: Box, looks: Sequence[Look], tick: Tick) -> Array:
        """Return the best few screened poses of one pass over a region."""
        room = max(self.template.room(box) / _ORDINARY_IMAGE, 1)
        more = _CROWD * room if self._every else math.sqrt(room)
        with single_threaded_blas():
            image = OwnColors.of(source).region(box)
            found = [
                (
                    look.points * look.finer,
                    self._proposer.propose(image, box, look, round(more * look.keep), tick),
                )
                for look in looks
            ]
            return self._screener.screen(image, found, tick)

    def near(self, source: Source, poses: Sequence[Pose], tick: Tick) -> Finding | None:
        """Fit the best pose near the first of ``poses``, also trying the others. None if nothing is in view.

        Its odds are measured against the rest of that neighborhood.
        """
        template, examiner, first = self.template, self.examiner, poses[0]
        proposer = Proposer(template, self._motion_near(first), (first.mirrored,))
        box = examiner.fitter.box(source, first, _NEAR_SHIFT)
        with single_threaded_blas():
            image, given = OwnColors.of(source).region(box), joined(*map(template.candidate, poses))
            proposed = proposer.propose(image, box, _NEAR, _NEAR.keep, tick)
            found = self._screener.screen(image, [(0, given), (_NEAR.points, proposed)], tick)
            pool = examiner.rivals(found, every=False)
            odds = examiner.odds(source, pool, every=False)
            return examiner.examine(source, template.pose(pool[0]), odds[0], tick) if odds else None

    def _motion_near(self, pose: Pose) -> Motion:
        plain = Motion.of("similarity", (-180, 180), (0, math.inf), 1).nearest(pose)
        (low, high), (small, large) = self._motion.rotation_range, self._motion.scale_range
        turn, ratio = min(_NEAR_TURN, high - low), min(_NEAR_SCALE, large / small)
        return replace(
            self._motion,
            rotation_range=(plain.rotation - turn, plain.rotation + turn),
            scale_range=(plain.scale[0] / ratio, plain.scale[0] * ratio),
        )
