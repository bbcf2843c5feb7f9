"""One pose with its verdict: what the search hands back."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..model import Array, Pose
from .likeness import Likeness

DECISIVE = 4.0
"""Log odds at which looking harder would not change the answer."""
IN_VIEW = 0.6
"""Of an object, to be counted or to pass by its shape alone. With less, it may be anything."""


class Suspicion(NamedTuple):
    """What tells a pattern fixed to the camera from a scene that is still, with the pattern taken out.

    Attributes
    ----------
    same_frame
        Whether template and image have one size, as two frames from one camera have.
    changed, explained
        The share of the area in which the two pictures then differ, and in which a shift explains that.
    scene, score
        The log odds of the same pose on what is left, and its score there.
    """

    same_frame: bool
    changed: float
    explained: float
    scene: float
    score: float


@dataclass(frozen=True, eq=False)
class Finding:
    """A fitted pose. It holds no pixels, so that any number can be kept or sent between processes.

    Attributes
    ----------
    screening, background
        Its screening score, and that which the rest of the image reaches. Their ratio is its lead.
    out_of_range
        Whether the object lies outside the options' ranges, so that the pose is only the nearest allowed.
    suspicion
        Set if the pose is one that a pattern fixed to the camera would give.
    drifted
        The log odds that the scene has shifted to this pose behind such a pattern, where that was asked.
    odds, odds_itself
        The log odds that it is a match, and that it is the thing itself.
    look_alike, camera
        Whether it matches only as another of the template's kind; whether it shows the camera's pattern.
    cut_off
        Whether a search for all leaves it out, because too little of it is in view.
    """

    pose: Pose
    inverted: bool
    modes: tuple[float, ...]
    covariance: Array
    likeness: Likeness
    screening: float = 1.0
    background: float = 1.0
    out_of_range: bool = False
    suspicion: Suspicion | None = None
    drifted: float = -math.inf
    odds: float = 0.0
    odds_itself: float = 0.0
    look_alike: bool = False
    camera: bool = False
    ambiguous: bool = False
    cut_off: bool = False
    appearance: str = "intensity"
    channel_gains: tuple[float, ...] = ()

    @property
    def probability(self) -> float:
        """That the template, or something closely like it, is here."""
        return 1 / (1 + math.exp(min(-self.odds, 700)))
