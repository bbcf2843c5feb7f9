"""The second stage of the search: refining rough poses in bulk, and keeping those that agree."""

from .color import color_agreement
from .stage import screen
from .symmetry import slides, with_rivals

__all__ = ["color_agreement", "screen", "slides", "with_rivals"]
