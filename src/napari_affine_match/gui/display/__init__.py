"""Layers out: a viewer's results, and the layers that show or export them."""

from .entry import Entry
from .export_layers import STILL, Plan, by_label, measured, rectified, resampled, stabilized, warped
from .landmarks import Landmarks
from .outlines import is_click
from .overlay import VIEWS, View
from .result import Result
from .result_layers import BLINK_KEY
from .result_store import ResultStore, unwrapped
from .status import count, summary
from .template_layers import add_files, contrast_limits, show_template
