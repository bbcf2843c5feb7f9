"""The verdict: a few named hypotheses, each weighed against background by a handful of measures.

A hypothesis's log odds are its features times their weights. The pose's log prior is one of them.
docs/method.md has the formula. ``python -m tests.training`` fits the weights and writes ``weights.json``.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..image import Drift, TemplatePlanes
from ..model import Options, Pose
from .finding import DECISIVE, IN_VIEW, Finding
from .objectness import Figure
from .poses import pose_log_prior
from .weights import weighed

_LEAST_HUE = 0.75  # two stains of one tissue agree better than this; red and green agree worse
ITSELF = ("copy", "covered", "changed")
"""The hypotheses under which a pose shows the thing itself."""
_PRIOR_UNIT = 5.0  # of the log prior. In a larger search the best few lie closer, so a lead says more


def features(found: Finding, objectness: float, prior: float) -> dict[str, dict[str, float]]:
    """Return what each hypothesis is weighed by.

    A "copy" is the thing itself, equal down to the noise. It may be "covered" in part, or "changed" all over,
    as on another day. A "look-alike" is another of its kind, which shares only the coarse shape. For a
    template that was "learned", its kind shares the detail too.
    """
    likeness = found.likeness
    score, whole_score = _fisher(likeness.score), _fisher(likeness.whole_score)
    pose = {"constant": 1.0, "prior": prior, "out_of_view": -math.log(likeness.in_view + 0.01)}
    detail = pose | {
        "texture": math.log1p(likeness.texture),
        "lead": math.tanh(-prior / _PRIOR_UNIT * math.log(found.screening / found.background)),
    }
    itself = detail | {"score": score, "excess": likeness.excess}
    stroke = {"stroke": likeness.flat_ink**2 * likeness.worst}
    return {
        "copy": itself
        | {"strokes": likeness.flat_ink * math.sqrt(likeness.swapped), "unexplained": likeness.unexplained},
        "covered": itself | stroke | {"covered": likeness.covered, "uncovering": score - whole_score},
        "changed": itself | stroke,
        "look_alike": pose
        | stroke
        | {"whole_score": whole_score, "objectness": objectness, "flat_ink": likeness.flat_ink},
        "learned": detail | {"whole_score": whole_score},
    }


def drift_features(drift: Drift) -> dict[str, float]:
    """Return what weighs the claim that the whole scene has shifted, behind a pattern fixed to the camera.

    An object that moves over a still scene gives a clear shift too, but that spoils more than it explains.
    """
    return {
        "constant": 1.0,
        "lead": math.log(max(drift.lead, 1)),
        "before": drift.before,
        "spoiled": min(math.log((drift.after + 0.02) / (drift.before + 0.02)), 0),
        "slight": 1 / (1 + float(drift.shift @ drift.shift)),
    }


def _fisher(score: float) -> float:
    """Fisher's z, kept finite at a score of 1."""
    return math.atanh(0.999 * score)


class Verdict:
    """Weighs the findings of one template under one set of options."""

    def __init__(self, template: TemplatePlanes, options: Options) -> None:
        self.template, self.options = template, options
        self._last_prior: tuple[object, float] = None, 0.0  # a finding is weighed several times in a row

    @cached_property
    def figure(self) -> Figure:
        """The template as object and ground."""
        return Figure(self.template)

    def log_prior(self, pose: Pose, shape: tuple[int, int]) -> float:
        """Return the log prior probability of a pose, in an image of this shape."""
        key, (last, value) = (pose, shape), self._last_prior
        if key != last:
            self._last_prior = _, value = key, pose_log_prior(self.template, self.options, pose, shape)
        return value

    def weigh(self, found: Finding, shape: tuple[int, int]) -> Finding:
        """Return a finding with its odds, as one that was sought in an image of this shape."""
        if found.out_of_range or found.likeness.hue < _LEAST_HUE:
            return replace(found, odds=-math.inf, odds_itself=-math.inf)
        measures = features(found, 1.0, self.log_prior(found.pose, shape))
        itself = _any_of(*(weighed(name, measures[name]) for name in ITSELF))
        alike = -math.inf
        may_be_alike = self.options.look_alikes is not False and found.likeness.in_view >= IN_VIEW
        if may_be_alike and (itself < DECISIVE or found.suspicion):
            alike = self._look_alike(measures)
        camera = -math.inf
        if found.suspicion is not None:
            camera = weighed("camera", {"constant": 1.0, **found.suspicion._asdict()})
            itself, alike = _unless(itself, camera), _unless(alike, camera)
        itself = max(itself, found.drifted)
        return replace(
            found,
            odds=_any_of(itself, alike),
            odds_itself=itself,
            camera=camera > 0,
            look_alike=alike > itself and itself < 0,
        )

    def _look_alike(self, measures: dict[str, dict[str, float]]) -> float:
        """Return the log odds of another of the template's kind."""
        if self.template.variance is not None:
            return weighed("learned", measures["learned"])
        if self.options.look_alikes:  # the user says that it is an object, of a kind that varies
            return weighed("look_alike", measures["look_alike"] | {"flat_ink": 0.0})
        return weighed("look_alike", measures["look_alike"] | {"objectness": self.figure.objectness})


def _any_of(*odds: float) -> float:
    """Return the log odds that one of several hypotheses holds."""
    return float(np.logaddexp.reduce(odds))


def _unless(odds: float, rival: float) -> float:
    """Return the log odds that a hypothesis holds and that a rival explanation does not."""
    return -_any_of(-odds, rival)
