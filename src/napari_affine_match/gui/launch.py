"""Opening napari with an image, a template and the Match widget."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from .display import room_beside
from .inputs import has_unseen_colors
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
    layers = [_opened(viewer, path) for path in paths] or viewer.open_sample(PLUGIN, "tissue")
    widget = open_widget(viewer, "Match template")
    viewer.reset_view()
    widget.image.value = layers[0]
    if len(layers) > 1:
        widget.template.value = layers[1]
        widget.run()
    return widget


def _opened(viewer: Any, path: Path) -> Any:
    """Open a file beside any other, where it hides nothing."""
    corner = room_beside(viewer, (viewer.layers.units or (None,) * 2)[-2:])
    try:
        layer, *_ = viewer.open(path)
        if has_unseen_colors(viewer, layer):
            viewer.layers.remove(layer)
            layer, *_ = viewer.open(path, rgb=True)
    except Exception as error:  # each reader has its own kinds
        raise ValueError(f"napari cannot read {str(path)!r} as an image: {error}") from error
    if corner.any():
        layer.translate = (*layer.translate[:-2], *corner)
    return layer
