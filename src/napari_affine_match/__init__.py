"""Find a template in an image at any position, rotation, scale and shear, with local deformation."""

from typing import Any

from .api import (
    Recipe,
    find_drift,
    follow,
    inspect_match,
    learn_template,
    match,
    match_all,
    match_each,
    place,
    refine,
    track,
)
from .files import open_image
from .image import Multiscale
from .model import Elastic, Options, Pose, Prior, Template, Wave
from .results import Match, Matches
from .tracking import stabilize

__all__ = [
    "Elastic",
    "Match",
    "Matches",
    "Multiscale",
    "Options",
    "Pose",
    "Prior",
    "Recipe",
    "Template",
    "Wave",
    "find_drift",
    "follow",
    "inspect_match",
    "learn_template",
    "match",
    "match_all",
    "match_each",
    "match_layers",
    "open_image",
    "place",
    "refine",
    "stabilize",
    "track",
]


def __getattr__(name: str) -> Any:
    if name == "match_layers":  # on first use, so that scripts never import napari
        from .gui.console import match_layers

        return match_layers
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
