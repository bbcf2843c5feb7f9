"""The verdict's fitted weights, which all lie in one data file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
WEIGHTS: dict[str, dict[str, float]] = json.loads(WEIGHTS_FILE.read_bytes())
"""For each hypothesis, the weight of each of its features."""


def weighed(hypothesis: str, features: Mapping[str, float]) -> float:
    """Return a hypothesis's log odds."""
    return sum(weight * features[name] for name, weight in WEIGHTS[hypothesis].items())
