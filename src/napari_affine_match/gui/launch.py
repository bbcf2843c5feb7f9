"""Opening napari with an image, a template and the Match widget."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from .display import add_files
from .widgets import PLUGIN, open_widget

_WIDTH, _HEIGHT = 1366, 768  # a window with room for the widget and the table


def launch(paths: Sequence[Path]) -> None:
    """Run napari until its window is closed."""
    viewer = napari.Viewer()
    room = QApplication.primaryScreen().availableGeometry()
    *_, width, height = viewer.window.geometry()
    viewer.window.resize(max(width, min(_WIDTH, room.width())), max(height, min(_HEIGHT, room.height())))
    start_matching(viewer, paths)
    napari.run()


def start_matching(viewer: Any, paths: Sequence[Path]) -> Any:
    """Open the sample, or an image and perhaps a template, and press Match. Return the widget."""
    layers = [first for first, *_ in add_files(viewer, *paths)] or viewer.open_sample(PLUGIN, "tissue")
    widget = open_widget(viewer, "Match template")
    viewer.reset_view()
    widget.image.value = layers[0]
    if len(layers) > 1:
        widget.template.value = layers[1]
        widget.run()
    return widget
