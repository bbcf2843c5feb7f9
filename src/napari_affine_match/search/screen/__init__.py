"""The second stage of the search: refining rough poses in bulk, and keeping those that agree."""

from .color import color_agreement
from .screener import FINE, FINEST, MIDDLING, ROUGH, Screener, Stage
