"""The verdict on many objects: the odds of a kind's members, one match for each object, and its class."""

from .classes import compete
from .crowd import (
    PER_SIZE,
    PER_STRETCH,
    CrowdFeatures,
    Cut,
    Member,
    against_rivals,
    against_strangers,
    best_level,
    both_of,
)
from .every import copies_stand_apart, could_be_copy, select_all

__all__ = [
    "PER_SIZE",
    "PER_STRETCH",
    "CrowdFeatures",
    "Cut",
    "Member",
    "against_rivals",
    "against_strangers",
    "best_level",
    "both_of",
    "compete",
    "copies_stand_apart",
    "could_be_copy",
    "select_all",
]
