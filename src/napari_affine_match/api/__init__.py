"""The public functions, and the checks on what users pass them."""

from .batch import match_each
from .drift import find_drift
from .inspection import Inspection, Surfaces, inspect_match
from .learning import learn_template
from .matching import match, match_all, warm_up
from .recipe import Recipe
from .refining import place, refine
from .tracking import follow, track
