"""What is remembered of one object: where it was, how it moves and how it looks."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..fit import Chord
from ..image import Box, Source
from ..model import Array, Pose
from ..results import Match
from .candidates import Expected, fisher, normalized, profile
from .windows import MIDDLE, SIDE, Frame, Outline

# The look that is sought mixes the last one, a running mean and the first. More of the last follows faster
# change; more of the first keeps the track from sliding off the object.
_MIX, _MEAN_RATE = (0.35, 0.35, 0.3), 0.15
_RATE = 0.3  # at which the usual step and the usual likeness follow the latest
_LEAST_SPREAD = 0.08  # object sizes: however steadily it has moved, it may stray this far
# The Fisher z that a candidate needs, by the object's usual one: what never changed will not suddenly.
_USUAL_Z, _LEAST_Z = (1.6, 2.0), (0.3, 1.2)
_STAYS = 0.25  # less of that is needed just after a sighting, since objects seldom vanish
IN_FULL_VIEW = 0.95
"""The share of an object above which it counts as whole."""
_PERSISTENCE = 0.8  # of a velocity, when a changing object's next place is predicted


@dataclass(eq=False)
class Track:
    """An object that has been seen. Its arrays are never written to, so a copy can go another way.

    Attributes
    ----------
    row, frame, missed
        Its last match, the frame of that, and how many frames have passed since.
    size, room
        Its side in pixels, and how near another object's center may not come.
    unfitted
        For how many sightings in a row the template has not fitted it.
    whole, unmistakable
        Its last pose in full view, with that frame; and whether it could be told there from any look-alike.
    step, velocity, own_velocity
        Pixels a frame: the last step, if it was seen; a running mean; and that less the field's movement.
    spread, usual
        The running miss of its predictions, in sizes, and the running Fisher z of its likeness.
    chord, declined
        The last fit, ready to repeat, and how many chords in a row have served no frame.
    bystanders
        Where copies of it are, which were seen beside it, while it is lost.
    """

    row: Match
    frame: Frame
    outline: Outline
    color: Array
    size: float
    room: float = math.inf
    missed: int = 0
    unfitted: int = 0
    whole: tuple[Pose, Source] | None = None
    unmistakable: bool | None = None
    step: Array | None = None
    spin: float = 0.0
    velocity: Array = field(default_factory=partial(np.zeros, 2))
    own_velocity: Array = field(default_factory=partial(np.zeros, 2))
    spread: float = 0.2
    usual: float = 1.3
    first: Array | None = None
    mean: Array | None = None
    profile: Array | None = None
    chord: Chord | None = None
    declined: int = 0
    bystanders: tuple[Array, ...] = ()

    @property
    def center(self) -> Array:
        """Where it was last seen."""
        return np.array(self.row.pose.center)

    @property
    def grid(self) -> Array:
        """The 2 x 2 map from a window's grid to pixels."""
        return self.row.geometry.linear(self.row.pose) * self.outline.step

    def moved(self, center: Array, turn: float) -> Pose:
        """Return its last pose at another place, and turned as far as the options allow."""
        pose = self.row.pose
        pose = replace(pose, center=(float(center[0]), float(center[1])), rotation=pose.rotation + turn)
        motion = self.row.options.motion
        return pose if motion.turns_freely else motion.nearest(pose)

    def predictions(self, field_shift: Array) -> Array:
        """Return where it may be now: carried by the field, also moving in that, or going on as it was."""
        ahead = _PERSISTENCE * (self.missed + 1)
        steps = field_shift, field_shift + ahead * self.own_velocity, ahead * self.velocity
        return self.center + np.array(steps)

    def windows(self, frame: Frame, box: Box, places: Array) -> Expected:
        """Return its last window, the one round the second of its predictions, and what to expect there."""
        grid, weight = self.grid, self.outline.weight
        before, unit = self.frame.window(box, grid, self.center, self.color)
        now, new_unit = frame.window(box, grid, places[1], self.color)
        last, seen = normalized(before[MIDDLE], weight)[0], before[MIDDLE][2]
        if self.first is None or self.mean is None or self.profile is None:
            self.first, self.mean, self.profile = last, last, profile(last, weight)
        last = last + (1 - seen) * self.mean
        if not self.missed:
            self.mean = self.mean + np.float32(_MEAN_RATE) * (last - self.mean)
        look = _MIX[0] * last + _MIX[1] * self.mean + _MIX[2] * self.first
        spread = SIDE * max(self.spread, _LEAST_SPREAD) * math.sqrt(self.missed + 1)
        # The first match does not count: the template may be those very pixels.
        steady = not (self.unfitted or self.row.look_alike or self.step is None)
        usual = max(self.usual, steady * float(fisher(np.array(self.row.score))))
        least = float(np.interp(usual, _USUAL_Z, _LEAST_Z)) - _STAYS / (self.missed + 1)
        offsets = (places - places[1]) @ np.linalg.inv(grid).T
        return Expected(before, now, look, self.profile, weight, offsets, spread, least, new_unit / unit)

    def learn(self, center: Array, places: Array, score: float) -> None:
        """Take in how far from its predictions the object was, and how like its look."""
        frames, miss = self.missed + 1, np.hypot(*(places - center).T).min() / self.size
        self.spread = math.sqrt(self.spread**2 + _RATE * (miss**2 / frames - self.spread**2))
        self.own_velocity = (self.own_velocity + (center - places[0]) / frames) / 2
        self.usual += (1 if self.step is None else _RATE) * (float(fisher(np.array(score))) - self.usual)

    def advance(self, row: Match, frame: Frame, jumped: bool = False) -> None:
        """Take the next sighting. After a jump, nothing is known of its motion."""
        before, pose, frames = self.row.pose, row.pose, self.missed + 1
        if jumped:
            self.step, self.velocity, self.own_velocity, self.spin = None, np.zeros(2), np.zeros(2), 0.0
        else:
            self.step = np.subtract(pose.center, before.center) / frames
            self.velocity = (self.velocity + self.step) / 2
            self.spin = ((pose.rotation - before.rotation + 180) % 360 - 180) / frames
        if row.visible_fraction > IN_FULL_VIEW:
            self.whole, self.unmistakable = (pose, frame.source), None
        self.size *= math.sqrt(math.prod(pose.scale) / math.prod(before.scale))
        self.row, self.frame, self.missed, self.bystanders = row, frame, 0, ()
