"""One pose with its verdict: what the search hands back."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ..fit import Appearance, Fit, Posterior, fit, pose_covariance
from ..fit.deform import deform
from ..image import Source
from ..model import Array, Pose, Tick
from .evidence import Verdict, hue_factor
from .learned import Kind, evidence_of
from .likeness import Likeness, measure

_LED_ASTRAY = 3.0  # a fit that loses this much learned evidence has followed what surrounds the object


@dataclass(frozen=True, eq=False)
class Finding:
    """A fitted pose. It holds no pixels, so that any number can be kept or sent between processes.

    Attributes
    ----------
    evidence
        The log of how much better the template explains this place than background does.
    screening
        How well it screened, if it did.
    lead
        How many times better it screened than the rest of the image.
    odds
        The log odds that it is there: ``evidence``, charged for the size of the search.
    """

    pose: Pose
    inverted: bool
    modes: tuple[float, ...]
    covariance: Array
    likeness: Likeness
    evidence: float
    screening: float = 0.0
    lead: float = 1.0
    odds: float = 0.0
    ambiguous: bool = False
    appearance: str = "intensity"
    channel_gains: tuple[float, ...] = ()

    @property
    def probability(self) -> float:
        """That the template, or something closely like it, is here."""
        return 1 / (1 + math.exp(min(-self.odds, 700)))


@dataclass(frozen=True, eq=False)
class Examiner:
    """Fits a pose under one appearance, and judges the fit."""

    posterior: Posterior
    appearance: Appearance
    verdict: Verdict

    def fit(
        self, source: Source, start: Pose, sign: float = 1.0, steps: int = 12, tick: Tick = lambda: None
    ) -> Fit:
        """Descend from a pose, without adding a deformation."""
        start = self.posterior.motion.nearest(start)
        return fit(self.posterior, self.appearance.compare(source, start, sign), start, steps, tick)

    def judge(self, fitted: Fit) -> Finding:
        """Measure a fit, and weigh it."""
        likeness = measure(fitted)
        return Finding(
            pose=fitted.pose,
            inverted=fitted.compared.sign < 0,
            modes=tuple(fitted.modes.tolist()),
            covariance=pose_covariance(fitted),
            likeness=likeness,
            evidence=self.verdict.log_evidence(likeness),
        )

    def examine(self, source: Source, start: Pose, sign: float = 1.0, tick: Tick = lambda: None) -> Finding:
        """Fit and judge the object near a pose, with any deformation that the options ask for."""
        plain = self.fit(source, start, sign, tick=tick)
        if self.verdict.kind is not None:
            return self._instance(self.verdict.kind, source, plain, start, tick)
        found = self.judge(plain)
        bent, convincing = deform(source, plain, self.verdict.options.deformation, tick)
        if bent is plain:
            return found
        deformed = self.judge(bent)
        return replace(deformed, evidence=max(found.evidence, deformed.evidence if convincing else -math.inf))

    def _instance(self, kind: Kind, source: Source, plain: Fit, start: Pose, tick: Tick) -> Finding:
        """Judge a fit of a loose class by its learned model."""
        before, after = evidence_of(kind, plain, start), evidence_of(kind, plain, plain.pose)
        if after < before - _LED_ASTRAY:
            plain = fit(self.posterior, plain.compared, start, steps=0)
        found = self.judge(deform(source, plain, self.verdict.options.deformation, tick)[0])
        evidence = max(before, after) - self.verdict.waived_charge(source.shape)
        return replace(found, evidence=evidence * hue_factor(found.likeness))
