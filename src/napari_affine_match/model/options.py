"""The options that every matching function takes, with their defaults, limits and checks."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from ..files import clean_name
from .motion import MODELS, Motion
from .priors import Prior
from .types import Pair

DEFORMATIONS = (None, "wave", "elastic")
APPEARANCES = ("auto", "intensity", "structure")
METHODS = ("pyramid", "simplex")
_SWITCH = (True, False)
_CHOICES: Any = {"model": MODELS, "deformation": DEFORMATIONS, "method": METHODS, "appearance": APPEARANCES}
_CHOICES |= dict.fromkeys(["allow_mirror", "allow_inverted"], _SWITCH) | {"look_alikes": (*_SWITCH, None)}
_NO_SIMPLEX = {
    "model": "perspective",
    "deformation": "elastic",
    "appearance": "structure",
    "allow_inverted": True,
}

MAX_SCALE_RATIO = 1000.0
"""The widest ``scale_range``, as its upper end over its lower."""
MAX_STRETCH = 8.0
"""The largest ``max_stretch``."""
MAX_MATCHES = 100_000
"""The most matches that one image may give."""


@dataclass(frozen=True)
class Options:
    """How to search. Each attribute is also a keyword of ``match`` and its kin.

    Attributes
    ----------
    model
        "translation", "rigid", "similarity", "affine" or "perspective".
    deformation
        None, "wave" (the paper's equation 2) or "elastic", on top of the model.
    rotation_range
        Degrees, (low, high). To cross the half turn, go past it: (170, 190).
    scale_range
        Range of both principal scales. The rigid and translation models keep them at 1. An object outside
        a range that you set is no match; one found just outside the default gets its true pose.
    max_stretch
        Largest ratio between the principal scales.
    allow_mirror
        Also seek the mirror image.
    allow_inverted
        Also seek reversed contrast.
    prior
        The constants of equations (4) to (6).
    huber_threshold
        The ``tau`` of equation (7), in the image's units: residuals above it count linearly.
        None estimates it from the residuals.
    look_alikes
        True accepts others of the template's kind, and False only the thing itself and exact copies.
        None decides from the images.
    min_probability
        The paper's match threshold. At 0, ``match`` returns its best candidate whatever it is.
    min_score
        A further cut on ``score``.
    max_matches
        Keep at most this many matches of one image, best first.
    max_overlap
        Of two matches that share more than this part of the smaller one's area, only the better is kept.
    method
        "pyramid", or "simplex" for the paper's own search.
    appearance
        What is compared. "intensity" allows any gain and offset. "structure" compares where edges lie and
        which way they run, as between two stains or modalities. "auto" tries the second where the first
        is unsure of the best match.
    channel
        An index or a name: use only this channel, of the image and of a template that has channels.
    """

    model: str = "affine"
    deformation: str | None = None
    rotation_range: Pair = (-180.0, 180.0)
    scale_range: Pair = (0.5, 2.0)
    max_stretch: float = 2.0
    allow_mirror: bool = False
    allow_inverted: bool = False
    prior: Prior = field(default_factory=Prior)
    huber_threshold: float | None = None
    min_probability: float = 0.5
    min_score: float | None = None
    max_matches: int | None = None
    max_overlap: float = 0.5
    method: str = "pyramid"
    appearance: str = "auto"
    channel: int | str | None = None
    look_alikes: bool | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            self._require(name, getattr(self, name) in choices, f"one of {', '.join(map(repr, choices))}")
            vars(self)[name] = choices[choices.index(getattr(self, name))]  # Python's own True, not NumPy's
        for name, value in _NO_SIMPLEX.items():
            if self.method == "simplex" and getattr(self, name) == value:
                raise ValueError(f"The paper's simplex method has no {name}={value!r}. Use method='pyramid'.")
        if (channel := self.channel) is not None:
            usable = isinstance(channel, str | Integral) and not isinstance(channel, bool)
            self._require("channel", usable, "one channel's index or name, or None for all")
            vars(self)["channel"] = clean_name(channel) if isinstance(channel, str) else int(channel)
        self._require("prior", isinstance(self.prior, Prior), "a Prior")
        self._check_range("rotation_range", "; to cross the half turn, go past it, as in (170, 190)")
        self._check_range("scale_range")
        (low, high), most = self.scale_range, MAX_SCALE_RATIO
        self._require("scale_range", low > 0, "positive, as in (0.5, 2)")
        self._require("scale_range", high <= most * low, f"narrowed to a ratio of at most {most:g}")
        self._check_number("max_stretch", 1, MAX_STRETCH)
        for name in "min_probability", "max_overlap", "min_score":
            self._check_number(name, 0, 1)
        self._check_number("max_matches", 1, MAX_MATCHES, int)
        if (tau := self.huber_threshold) is not None:
            usable = isinstance(tau, Real) and 0 < tau < math.inf
            self._require("huber_threshold", usable, "a positive number, or None to estimate it")
            vars(self)["huber_threshold"] = float(tau)

    @cached_property
    def motion(self) -> Motion:
        """The family of poses that these options allow."""
        return Motion.of(self.model, self.rotation_range, self.scale_range, self.max_stretch)

    @cached_property
    def limits(self) -> Motion:
        """The poses that a match may have. A range left at its default says only where to look."""
        wide = self.motion.widened()
        return replace(
            self.motion,
            scale_range=(wide if self.scale_range == Options.scale_range else self.motion).scale_range,
            max_stretch=(wide if self.max_stretch == Options.max_stretch else self.motion).max_stretch,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the options as plain values, ready for JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Options:
        """Build options from keywords or from the result of ``to_dict``."""
        names = [option.name for option in fields(cls)]
        if unknown := [name for name in values if name not in names]:
            raise TypeError(f"Unknown option {unknown[0]!r}. The options are {', '.join(names)}.")
        if isinstance(values.get("prior"), Mapping):
            values = {**values, "prior": Prior(**values["prior"])}
        return cls(**values)

    def _require(self, name: str, holds: bool, need: str) -> None:
        if not holds:
            raise ValueError(f"{name} is {getattr(self, name)!r}, but must be {need}.")

    def _check_number(self, name: str, low: float, high: float, kind: type = float) -> None:
        if (value := getattr(self, name)) is not None or getattr(Options, name) is not None:
            usable = isinstance(value, Integral if kind is int else Real) and low <= kind(value) <= high
            self._require(name, usable, f"a {'whole ' * (kind is int)}number from {low:g} to {high:g}")
            vars(self)[name] = kind(value)

    def _check_range(self, name: str, hint: str = "") -> None:
        try:
            low, high = map(float, getattr(self, name))
        except (TypeError, ValueError):
            low = high = math.nan
        self._require(name, math.isfinite(low) and math.isfinite(high), "two finite numbers, (low, high)")
        self._require(name, low <= high, f"(low, high), not reversed{hint}")
        vars(self)[name] = low, high
