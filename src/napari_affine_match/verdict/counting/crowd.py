"""The odds that each peak of a search is a member of the template's kind, from this image's own clutter.

The filter's minima are *decoys*: clutter makes about as many of them as maxima, and members make none.
So where maxima outnumber decoys by ``1 + odds`` to 1, a maximum is a member with those odds.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...model import Array
from ..finding import Finding
from ..overlap import Body
from ..weights import weighed

PER_SIZE, PER_STRETCH = 0.3, 1.0
"""The log of a resemblance is lowered by these, for each squared log of size and of stretch."""

_SLOPE = 25.0  # log odds for each unit of resemblance
# Shares of the best peaks' resemblance: the least cut, below which lie other things that make no decoys;
# the usual cut; and what is too low to say anything of it.
_LEAST, _USUAL, _IGNORED = 0.45, 0.6, 0.3
_PULL = 40.0  # the precision of the usual cut
_MARK, _SURPRISE = 4.0, 3.0  # a user's mark counts as this many peaks, each with at most this log loss
# A counterexample takes a peak if it leaves this share of the misfit; each factor e is worth these log odds.
# Higher lets one that is much like the members take some of them.
_RIVAL_MISFIT, _PER_MISFIT = 0.65, 10.0
_LEAST_FITNESS = 0.24  # to the examples themselves. Lower lets a lone example take a commoner kind
_LEAST_LEAD, _LUCK = 0.03, 0.15  # over the decoys: of the few best peaks in texture, and more of its best
_CUTS = np.linspace(_LEAST, 1.3, 171)


@dataclass(frozen=True, eq=False, kw_only=True)
class Member(Finding):
    """A finding of the search for a kind, which sets its own ``odds``.

    Attributes
    ----------
    fitness
        How closely it agrees with the examples, from 0 to 1. Of two classes, the fitter takes an object.
    body
        What lies within the template's outline.
    """

    fitness: float
    body: Body


def best_level(peaks: Array) -> float:
    """Return the resemblance of the best few peaks."""
    return max(float(np.sort(peaks)[-5:].mean()), 1e-3) if len(peaks) else 1.0


class Cut(NamedTuple):
    """The resemblance at which the odds are even."""

    resemblance: float

    @classmethod
    def fitted(cls, peaks: Array, decoys: Array, examples: Array, counterexamples: Array) -> Cut:
        """Find the likeliest cut, given each one's resemblance."""
        level = best_level(np.concatenate([peaks, examples]))
        cuts, edges = _CUTS[:, None] * level, np.linspace(_IGNORED, 2, 171) * level
        odds = np.exp(_SLOPE * ((edges[1:] + edges[:-1]) / 2 - cuts))
        # Without members, a peak or a decoy has a probability of a half.
        excess = np.log(2 * (1 + odds) / (2 + odds)) @ np.histogram(peaks, edges)[0]
        excess += np.log(2 / (2 + odds)) @ np.histogram(decoys, edges)[0]
        errors = _SLOPE * np.hstack([cuts - examples, counterexamples - cuts])
        loss = _MARK * np.logaddexp(0, errors).clip(max=_SURPRISE).sum(1) + _PULL * (_CUTS - _USUAL) ** 2
        return cls(float(cuts[np.argmax(excess - loss), 0]))

    @staticmethod
    def with_prior(resemblance: Array, log_prior: Array) -> Array:
        """Return the resemblance that is worth as much as this one and a pose's log prior."""
        return resemblance + log_prior / _SLOPE

    def odds(self, resemblance: Array) -> Array:
        """Return the log odds of peaks against clutter."""
        return _SLOPE * (resemblance - self.resemblance)


def against_strangers(fitness: Array) -> Array:
    """Return the log odds of the kind against other objects that the refitted model has drifted to."""
    return 2 * _SLOPE * (fitness - _LEAST_FITNESS)


def against_rivals(own: Array, rival: Array) -> Array:
    """Return the log odds of the kind against a counterexample's, given the fitness to each."""
    return _PER_MISFIT * np.log((1.001 - rival) / (1.001 - own) / _RIVAL_MISFIT)


def both_of(first: Array | float, second: Array | float) -> Array:
    """Return the log odds against two alternatives, given those against each."""
    return -np.logaddexp(np.negative(first), np.negative(second))


class CrowdFeatures(NamedTuple):
    """What tells whether an image holds the kind at all.

    Attributes
    ----------
    cut_from_here, examples
        Whether an example was cut from this image, and the log of their number.
    outline, evenness, sliding
        Whether they show an object: the strength of their outlines, the share of them that has its
        symmetry, and how like itself one is when moved aside.
    typical
        The fitness to them of the mean of the confident peaks.
    lead, crowd_lead
        The resemblance of the best peak, and of the next few, less that of the best decoys.
    """

    cut_from_here: float
    examples: float
    outline: float
    evenness: float
    sliding: float
    typical: float
    lead: float
    crowd_lead: float

    def by_question(self) -> dict[str, dict[str, float]]:
        """Return what tells whether the examples show an "object", and whether the image holds its "kind"."""
        shared = {
            "constant": 1.0,
            "examples": self.examples,
            "sliding": self.sliding,
            "crowd_lead": self.crowd_lead,
        }
        own = {"cut_from_here": self.cut_from_here, "outline": self.outline, "evenness": self.evenness}
        return {"object": shared | own, "kind": shared | {"typical": self.typical, "lead": self.lead}}

    @property
    def odds(self) -> float:
        """The log odds that the image holds others of the kind."""
        is_object, is_here = (weighed(name, values) for name, values in self.by_question().items())
        if self.cut_from_here:  # several examples are a kind. One may be a patch of texture
            lead = max(self.crowd_lead, self.lead - _LUCK)
            is_here = math.inf if self.examples else 2 * _SLOPE * (lead - _LEAST_LEAD)
        return float(both_of(is_object, is_here))
