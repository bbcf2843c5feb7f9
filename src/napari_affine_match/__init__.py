"""Find a template in an image at any position, rotation, scale and shear, with local deformation."""

from typing import Any

from .batch import match_each
from .inspection import inspect_match
from .learning import learn_template
from .matching import match, match_all
from .model.elastic import Elastic
from .model.multiscale import Multiscale
from .model.pose import Pose
from .model.priors import Prior
from .model.template import Template
from .model.wave import Wave
from .options import Options
from .results import Match, Matches
from .tracking import follow, stabilize, track

__all__ = [
    "Elastic",
    "Match",
    "Matches",
    "Multiscale",
    "Options",
    "Pose",
    "Prior",
    "Template",
    "Wave",
    "follow",
    "inspect_match",
    "learn_template",
    "match",
    "match_all",
    "match_each",
    "match_layers",
    "stabilize",
    "track",
]


def __getattr__(name: str) -> Any:
    if name == "match_layers":  # on first use, so that scripts never import napari
        from .gui.console import match_layers

        return match_layers
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
