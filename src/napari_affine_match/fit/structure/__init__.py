"""The structure appearance: a template and an image that share their edges, and not their intensities."""

from .band import Band, patches
from .colors import OwnColors
from .edges import DETAIL, ENERGY, features, spread
from .fitter import StructureFitter
from .measures import edge_pictures, orientation_score, structure_covariance
from .stretch import stretch_of, stretch_penalty
from .template import TemplateStructure

__all__ = [
    "DETAIL",
    "ENERGY",
    "Band",
    "OwnColors",
    "StructureFitter",
    "TemplateStructure",
    "edge_pictures",
    "features",
    "orientation_score",
    "patches",
    "spread",
    "stretch_of",
    "stretch_penalty",
    "structure_covariance",
]
