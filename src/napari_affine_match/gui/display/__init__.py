"""Layers out: a viewer's results, and the layers that show or export them."""

from .entry import Entry
from .export_layers import Plan, rectified, resampled, stabilized, warped
from .outcome import Outcome
from .result import Result
from .result_store import ResultStore, unwrapped
from .status import count
from .template_layers import contrast_limits, room_beside, show_template

__all__ = [
    "Entry",
    "Outcome",
    "Plan",
    "Result",
    "ResultStore",
    "contrast_limits",
    "count",
    "rectified",
    "resampled",
    "room_beside",
    "show_template",
    "stabilized",
    "unwrapped",
    "warped",
]
