"""The docked widgets and their controls. They read layers, start a worker, and show what it returns."""

from .panel import PLUGIN, open_widget
from .results_panel import show_table
