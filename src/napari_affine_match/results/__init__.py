"""What a search hands back: one match or many, their pictures, their table and their files."""

from .files import write_csv
from .match import UNDETERMINED_STD, Match
from .matches import Matches

__all__ = ["UNDETERMINED_STD", "Match", "Matches", "write_csv"]
