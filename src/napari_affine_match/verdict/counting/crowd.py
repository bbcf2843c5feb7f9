"""The odds that each peak of a search is a member of the template's kind, from this image's own clutter.

*Decoys* are the peaks of the filter with light and dark reversed: clutter makes both sorts, and members one.
A peak has to pass several questions, each with its own fitted weights, and the weakest answer is its odds.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ...model import Array
from ..finding import Finding
from ..overlap import Body
from ..weights import weighed

Questions = dict[str, dict[str, Any]]
"""The features of each question, by its name in the weights. Each is one number, or one for each peak."""

_GOOD, _POOR = 0.7, 0.3  # of the best peaks' resemblance: most members reach one, and much clutter the other
_SIMILAR = 0.08  # of the best peaks' resemblance: peaks that differ by less count as equally good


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


def weakest(questions: Mapping[str, Mapping[str, Any]]) -> Array:
    """Return the least of the log odds that some questions give."""
    return reduce(np.minimum, (weighed(*each) for each in questions.items()), np.array(np.inf))


def best_level(peaks: Array) -> float:
    """Return the resemblance of the best few peaks."""
    return float(np.sort(peaks)[-5:].mean() if len(peaks) else 0) + 1e-3


def among_clutter(
    peaks: Array, clearance: Array, decoys: float, examples: Array, counterexamples: Array
) -> Questions:
    """Ask whether each peak is a "member", given the resemblance of the peaks, decoys and marked objects.

    ``clearance`` is each one's distance from a better peak, where 1 is touching. Clutter's peaks grow
    rare with height, and members' do not: one is ``thronged`` if far more are as high as are a little higher.
    Where good peaks are in ``plenty``, a doubtful one is likelier to be a member too.
    """
    level = best_level(np.concatenate([peaks, examples]))
    own, ranked = peaks / level, np.sort(peaks / level)
    lower, upper, beyond = (np.searchsorted(ranked, own + side * _SIMILAR) for side in (-1, 1, 4))
    marks = (examples.min() / level if len(examples) > 1 else np.inf, counterexamples.max(initial=0) / level)
    return {
        "member": {
            "constant": 1.0,
            "resemblance": own,
            "decoys": decoys / level,
            "clearance": clearance,
            "thronged": np.sqrt((upper - lower) / (beyond - lower)),
            "plenty": np.log((np.count_nonzero(own > _GOOD) + 2) / (np.count_nonzero(own > _POOR) + 2)),
            "above_an_example": 1 + np.tanh((own - marks[0]) / _SIMILAR),
            "below_a_counterexample": 1 + np.tanh((marks[1] - own) / _SIMILAR),
        }
    }


def among_strangers(fitness: Array, ahead: float) -> Questions:
    """Ask whether peaks are "kin" to the examples. Beside a lone object, the best are something else."""
    return {"kin": {"constant": 1.0, "fitness": np.arctanh(0.99 * fitness), "ahead": ahead}}


def among_rivals(own: Array, rival: Array) -> Questions:
    """Ask whether peaks are "unrivalled", given their fitness to the kind and to the counterexamples."""
    return {"unrivalled": {"constant": 1.0, "misfits": np.log((1.001 - rival) / (1.001 - own))}}


class CrowdFeatures(NamedTuple):
    """What tells whether an image holds the kind at all.

    Attributes
    ----------
    cut_from_here, examples
        Whether an example was cut from this image, and the log of their number.
    outline, evenness, sliding
        Whether they show an object: the strength of their outlines, the share of them that has its
        symmetry, and how like itself one is when moved aside.
    centered, distinct
        How unusual the contrast between a box's middle and its rim is: in one color, and in all features.
    peaks_sliding, typical
        The sliding of the mean of the confident peaks, and that mean's fitness to the examples.
    structure
        How surely the image is more than a random texture, in which any blob has its like.
    best
        The best peak's resemblance to the examples.
    lead, ahead
        The best peaks' lead over the best decoys, and the log of the number of peaks above those.
        Clutter has a few, at any size of image.
    """

    cut_from_here: float
    examples: float
    outline: float
    evenness: float
    sliding: float
    centered: float
    distinct: float
    peaks_sliding: float
    typical: float
    structure: float
    best: float
    lead: float
    ahead: float

    def questions(self, is_object: bool = False) -> Questions:
        """Ask whether a box cut here is "salient" and one of a "crowd"; or an "object" whose "kind" is here.

        The user may have said that it ``is_object``.
        """
        doubts, others = (("salient", "crowd"), ()) if self.cut_from_here else (("object",), ("kind",))
        names = others if is_object else doubts + others
        return {name: {"constant": 1.0, **self._asdict()} for name in names}
