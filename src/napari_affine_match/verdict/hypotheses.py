"""The verdict: a few named hypotheses, each weighed against background by a handful of measures.

A hypothesis's log odds are its features times their weights. The pose's log prior is one of them.
docs/method.md has the formula. ``python -m tests.training`` fits the weights and writes ``weights.json``.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..image import TemplatePlanes
from ..model import Options, Pose
from .finding import DECISIVE, IN_VIEW, Finding
from .objectness import Figure, figure_of
from .poses import pose_log_prior
from .weights import weighed

_LEAST_HUE = 0.75  # two stains of one tissue agree better than this; red and green agree worse


def features(found: Finding, objectness: float, prior: float) -> dict[str, dict[str, float]]:
    """Return what each hypothesis is weighed by.

    A "copy" is the thing itself, whole. "Damaged" is the thing itself when covered, changed or faint, so it
    has to stand out from the image's background. A "look-alike" is another of its kind, which shares only
    the coarse shape. For a template that was "learned", its kind shares the detail too.
    """
    likeness = found.likeness
    shared = {
        "constant": 1.0,
        "prior": prior,
        "out_of_view": -math.log(likeness.in_view + 0.01),
        "missing": likeness.missing * likeness.flat_ink**2,
        "added": likeness.added * likeness.flat_ink**2,
        "flat_ink": likeness.flat_ink,
    }
    itself = {
        **shared,
        "texture": math.log1p(likeness.texture),
        "score": _fisher(likeness.score),
        "lead": math.tanh(3 * math.log(found.screening / found.background)),  # more says little more
        "excess": likeness.excess,
    }
    # What disagrees only as noise does, like hot pixels or a threshold's specks, is no mark against a copy.
    smooth = math.tanh(likeness.excess**2)
    return {
        "copy": {
            **itself,
            "missing": shared["missing"] * smooth,
            "added": shared["added"] * smooth,
            "disagreeing": (likeness.covered + likeness.unexplained) * smooth,
        },
        "damaged": {
            **itself,
            "background": math.log(found.background),
            "covered": likeness.covered,
        },
        "look_alike": {
            **shared,
            "whole_score": _fisher(likeness.whole_score),
            "objectness": objectness,
        },
        "learned": {
            **{name: itself[name] for name in ("constant", "prior", "out_of_view", "texture", "lead")},
            "whole_score": _fisher(likeness.whole_score),
            "explained": likeness.explained,
        },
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
        return figure_of(self.template)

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
        itself = float(
            np.logaddexp(weighed("copy", measures["copy"]), weighed("damaged", measures["damaged"]))
        )
        alike = -math.inf
        may_be_alike = self.options.look_alikes is not False and found.likeness.in_view >= IN_VIEW
        if may_be_alike and (itself < DECISIVE or found.suspicion):
            alike = self._look_alike(measures)
        camera = -math.inf
        if found.suspicion is not None:
            camera = weighed("camera", {"constant": 1.0, **found.suspicion._asdict()})
            itself, alike = _unless(itself, camera), _unless(alike, camera)
        return replace(
            found,
            odds=float(np.logaddexp(itself, alike)),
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


def _unless(odds: float, rival: float) -> float:
    """Return the log odds that a hypothesis holds and that a rival explanation does not."""
    return -float(np.logaddexp(-odds, rival))
