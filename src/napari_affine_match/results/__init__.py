"""What a search hands back: one match or many, their pictures, their table and their files."""

from .match import Match, plane_axes
from .matches import Matches
from .resampling import Interpolator, antialiasing, draw_mapped

__all__ = ["Interpolator", "Match", "Matches", "antialiasing", "draw_mapped", "plane_axes"]
