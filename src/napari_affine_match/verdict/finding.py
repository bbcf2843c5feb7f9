"""One pose with its verdict: what the search hands back."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ..fit import Fit, Prepared, fit, pose_covariance
from ..fit.deform import deform
from ..image import Source
from ..model import Array, Pose, Tick
from .evidence import hue_factor, log_evidence, waived_charge
from .learned import evidence_of, is_loose
from .likeness import Likeness, measure

_LED_ASTRAY = 3.0  # a fit that loses this much learned evidence has followed what surrounds the object


@dataclass(frozen=True, eq=False)
class Finding:
    """A fitted pose. It holds no pixels, so that any number can be kept or sent between processes.

    Attributes
    ----------
    evidence
        The log of how much better the template explains this place than background does.
    total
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
    total: float = 0.0
    lead: float = 1.0
    odds: float = 0.0
    ambiguous: bool = False

    @classmethod
    def of(cls, fitted: Fit) -> Finding:
        """Judge a fit."""
        likeness = measure(fitted)
        modes, evidence = tuple(fitted.modes.tolist()), log_evidence(fitted.prepared, likeness)
        return cls(fitted.pose, fitted.sign < 0, modes, pose_covariance(fitted), likeness, evidence)

    @property
    def probability(self) -> float:
        """That the template, or something closely like it, is here."""
        return 1 / (1 + math.exp(min(-self.odds, 700)))


def examine(
    source: Source,
    prepared: Prepared,
    start: Pose,
    sign: float = 1.0,
    tick: Tick = lambda: None,
) -> Finding:
    """Fit and judge the object near a pose."""
    plain = fit(source, prepared, start, sign, tick=tick)
    if is_loose(prepared):
        return _instance(source, plain, start, tick)
    found, (bent, convincing) = Finding.of(plain), deform(source, plain, tick)
    if bent is plain:
        return found
    deformed = Finding.of(bent)
    return replace(deformed, evidence=max(found.evidence, deformed.evidence if convincing else -math.inf))


def _instance(source: Source, plain: Fit, start: Pose, tick: Tick) -> Finding:
    """Judge a fit of a loose class by its learned model."""
    before, after = evidence_of(plain, start), evidence_of(plain, plain.pose)
    if after < before - _LED_ASTRAY:
        plain = fit(source, plain.prepared, start, plain.sign, after=plain, steps=0)
    found = Finding.of(deform(source, plain, tick)[0])
    evidence = max(before, after) - waived_charge(plain.prepared, source.shape)
    return replace(found, evidence=evidence * hue_factor(found.likeness))
