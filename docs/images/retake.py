"""Retake the pictures of the README, the tutorial and the widgets page, at 1366 x 768.

Run ``python docs/images/retake.py``; without a screen, put ``xvfb-run -s "-screen 0 1366x768x24"`` first.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

os.environ["NAPARI_CONFIG"] = ""  # napari's default settings, whatever the user's are

import napari
from PIL import Image
from qtpy.QtTest import QTest

from napari_affine_match.gui.widgets import PLUGIN, open_widget


def finish(widget: Any) -> None:
    """Wait for a widget's work."""
    while widget.runner.busy:
        QTest.qWait(20)


@contextmanager
def picture(name: str, sample: str, title: str, theme: str = "dark") -> Iterator[tuple[Any, Any]]:
    """Open a sample and a widget, and save a picture of the window after they have been used."""
    viewer = napari.Viewer()
    viewer.theme = theme
    viewer.window.set_geometry(0, 0, 1366, 768)
    widget = open_widget(viewer, title)
    viewer.open_sample(PLUGIN, sample)
    QTest.qWait(300)
    yield viewer, widget
    QTest.qWait(500)
    pixels = viewer.window.screenshot(canvas_only=False, flash=False)[..., :3]
    Image.fromarray(pixels).save(Path(__file__).with_name(f"{name}.png"), optimize=True)
    viewer.close()


def run(widget: Any) -> None:
    """Press a widget's main button, and wait."""
    widget.run_button.click()
    finish(widget)


def main() -> None:
    """Take every picture."""
    with picture("match", "tissue", "Match template") as (viewer, widget):
        run(widget)
    with picture("find-all", "coins", "Match template", "light") as (viewer, widget):
        viewer.layers.remove("coin")
        widget.draw_template()
        viewer.layers["template"].add_rectangles([[(170, 77), (170, 126), (219, 126), (219, 77)]])
        widget.find_choice.value = "all"
        run(widget)
        widget.store.current.select([2])
    with picture("learn", "coins", "Match template") as (viewer, widget):
        widget.find_choice.value = "all"
        run(widget)
        viewer.window.dock_widgets["Matches"].buttons["Learn"].click()
        finish(open_widget(viewer, "Learn template"))
    with picture("inspect", "face", "Match template") as (viewer, widget):
        widget.options.controls["deformation"].value = "wave"
        run(widget)
        finish(open_widget(viewer, "Inspect match"))
    with picture("track", "time_lapse", "Track template", "light") as (viewer, widget):
        run(widget)
        viewer.dims.set_point(0, 33)


if __name__ == "__main__":
    main()
