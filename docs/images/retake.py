"""Retake the pictures of the README and the five jobs, at 1366 x 768.

Run ``python docs/images/retake.py``; without a screen, put ``xvfb-run -s "-screen 0 1366x768x24"`` first.
"""

import os
import runpy
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

os.environ["NAPARI_CONFIG"] = ""  # napari's default settings, whatever the user's are

import napari
import numpy as np
from PIL import Image
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QComboBox

from napari_affine_match import match_all, open_image
from napari_affine_match.gui.display import add_files
from napari_affine_match.gui.widgets import PLUGIN, open_widget

HERE = Path(__file__).resolve().parent


def finish(widget: Any) -> None:
    """Wait for a widget's work."""
    while widget.runner.busy:
        QTest.qWait(20)


@contextmanager
def picture(name: str, title: str, *files: str, theme: str = "dark") -> Iterator[tuple[Any, Any]]:
    """Open files, or the sample, and a widget, and save a picture of the window after they have been used."""
    viewer = napari.Viewer()
    viewer.theme = theme
    viewer.window.set_geometry(0, 0, 1366, 768)
    widget = open_widget(viewer, title)
    if not add_files(viewer, *map(Path, files)):
        viewer.open_sample(PLUGIN, "tissue")
    QTest.qWait(300)
    yield viewer, widget
    viewer.reset_view()
    QTest.qWait(500)
    pixels = viewer.window.screenshot(canvas_only=False, flash=False)[..., :3]
    Image.fromarray(pixels).save(HERE / f"{name}.png", optimize=True)
    viewer.close()


def run(widget: Any) -> None:
    """Press a widget's main button, and wait."""
    widget.run_button.click()
    finish(widget)


def box(viewer: Any, widget: Any, centers: Any, half: int = 16) -> None:
    """Press Draw, and box an object at each center, which is in the image's pixels."""
    widget.draw_template()
    image, shapes = widget.image.value, viewer.layers["template"]
    for center in centers:
        corners = np.add(center, [(-half, -half), (-half, half), (half, half), (half, -half)])
        world = [image.data_to_world([0] * (image.ndim - 2) + list(corner)) for corner in corners]
        shapes.add_rectangles([[shapes.world_to_data(point) for point in world]])
    shapes.selected_data = set()


def main() -> None:
    """Take every picture, in a folder that holds the practice files."""
    with picture("match", "Match template") as (viewer, widget):
        run(widget)
    with picture("place", "Match template", "overview.ome.tif", "field.ome.tif") as (viewer, widget):
        run(widget)
    with picture("align", "Match template", "brightfield.ome.tif", "fluorescence.ome.tif") as (
        viewer,
        widget,
    ):
        widget.options.controls["deformation"].value = "elastic"
        run(widget)
        for choice in viewer.window.dock_widgets["Matches"].findChildren(QComboBox):
            choice.setCurrentText("checkerboard")
    with picture("count", "Match template", "plate/A1.ome.tif", theme="light") as (viewer, widget):
        box(viewer, widget, [match_all("plate/A1.ome.tif", "nucleus.ome.tif")[0].pose.center])
        widget.find_choice.value = "all"
        widget.options.controls["channel"].value = "DAPI"
        run(widget)
        viewer.window.dock_widgets["Matches"].buttons["Measure"].click()
        QTest.qWait(3000)
    with picture("drift", "Track template", "movie.ome.tif") as (viewer, widget):
        viewer.dims.set_current_step(0, 0)
        widget.correct_drift()
        finish(widget)
        viewer.dims.set_current_step(0, 19)
    with picture("track", "Track template", "movie.ome.tif", theme="light") as (viewer, widget):
        viewer.dims.set_current_step(0, 0)
        nuclei = match_all(open_image("movie.ome.tif")[0], "nucleus.ome.tif", channel=0, max_matches=12)
        box(viewer, widget, [each.pose.center for each in nuclei], 14)
        run(widget)
        viewer.dims.set_current_step(0, 19)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        runpy.run_path(str(HERE.parent / "practice.py"))
        main()
