"""Layers out: a viewer's results, and the layers that show or export them."""

from .entry import Entry, is_measured
from .export_layers import Plan, by_label, measured, rectified, resampled, stabilized, warped
from .landmarks import Landmarks
from .outcome import Outcome
from .outlines import is_click
from .overlay import VIEWS, View
from .result import Result
from .result_layers import BLINK_KEY
from .result_store import ResultStore, unwrapped
from .status import count
from .template_layers import add_files, contrast_limits, show_template

__all__ = [
    "BLINK_KEY",
    "VIEWS",
    "Entry",
    "Landmarks",
    "Outcome",
    "Plan",
    "Result",
    "ResultStore",
    "View",
    "add_files",
    "by_label",
    "contrast_limits",
    "count",
    "is_click",
    "is_measured",
    "measured",
    "rectified",
    "resampled",
    "show_template",
    "stabilized",
    "unwrapped",
    "warped",
]
