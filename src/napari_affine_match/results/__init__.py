"""What a search hands back: one match or many, their pictures, their table and their files."""

from .match import Match
from .matches import Matches
from .resampling import Picture, antialiasing, draw_mapped

__all__ = ["Match", "Matches", "Picture", "antialiasing", "draw_mapped"]
