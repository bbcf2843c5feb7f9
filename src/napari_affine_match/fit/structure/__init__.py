"""The structure appearance: a template and an image that share their edges, and not their intensities."""

from .appearance import Structure
from .band import MOVES, Band, patches
from .colors import OwnColors
from .features import features
from .stretch import StiffPosterior, stretch_of, stretch_penalty
from .template import TemplateStructure

__all__ = ["MOVES", "Band", "OwnColors", "StiffPosterior", "Structure", "TemplateStructure", "features", "patches", "stretch_of", "stretch_penalty"]
