"""The structure appearance: a template and an image that share their edges, and not their intensities."""

from .appearance import Structure
from .band import MOVES, Band, patches
from .colors import OwnColors
from .edges import DETAIL, ENERGY, ORIENTATION, features, smoothed, spread
from .measures import edge_pictures, orientation_score, structure_covariance
from .stretch import StiffPosterior, stretch_of, stretch_penalty
from .template import TemplateStructure

__all__ = [
    "DETAIL",
    "ENERGY",
    "MOVES",
    "ORIENTATION",
    "Band",
    "OwnColors",
    "StiffPosterior",
    "Structure",
    "TemplateStructure",
    "edge_pictures",
    "features",
    "orientation_score",
    "patches",
    "smoothed",
    "spread",
    "stretch_of",
    "stretch_penalty",
    "structure_covariance",
]
