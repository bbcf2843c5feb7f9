"""The parts that the widgets are built from."""

from .basic import Choice, Form, SeveralLayers, button, column, fill_scrolling, folded, row, toggle
from .options_form import OptionsForm
from .pixel_sizes import PixelSizes
from .plots import Plot, draw_inspection, draw_series
from .table import MatchView
