"""What a search hands back: one match or many, their pictures, their table and their files."""

from .aligning import Steadied
from .exports import export
from .journal import Journal
from .match import Match
from .matches import Matches
from .resampling import Interpolator
