"""The verdict on many objects: the odds of a kind's members, one match for each object, and its class."""

from .classes import compete
from .crowd import (
    CrowdFeatures,
    Member,
    Questions,
    among_clutter,
    among_rivals,
    among_strangers,
    best_level,
    weakest,
)
from .every import copies_stand_apart, select_all
