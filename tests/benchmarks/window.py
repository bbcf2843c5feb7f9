"""How quickly the napari window answers: python tests/benchmarks/window.py

Without a screen, put xvfb-run first. A stall is the longest time for which the window handles no event.
"""

import gc
import os
import time

os.environ["NAPARI_CONFIG"] = ""  # napari's default settings, whatever the user's are

import napari
import numpy as np
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from skimage import data

from napari_affine_match.gui.running import preparation
from napari_affine_match.gui.widgets import PLUGIN, open_widget


def timed(action, widget):
    """Return the seconds until an action's work is done and painted, and the longest stall."""
    marks = [time.perf_counter()]
    action()
    last_round = False
    while not last_round:
        last_round = not widget.runner.busy
        marks.append(time.perf_counter())
        time.sleep(0.001)
        QApplication.processEvents()
    marks.append(time.perf_counter())
    return marks[-1] - marks[0], np.diff(marks).max()


def report(label, action, widget, before=lambda: None, repeats=7):
    runs = []
    for _ in range(repeats):
        before()
        QTest.qWait(300)  # as a user would pause
        runs.append(timed(action, widget))
    total, stall = np.median(runs, 0)
    print(f"| {label} | {total:.2f} | {stall:.2f} |")


def clear(viewer):
    """Remove every layer, and free their buffers now: Mesa's software renderer can crash if that is late."""
    viewer.layers.clear()
    QTest.qWait(300)
    gc.collect()


def main():
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    widget = open_widget(viewer, "Match template")

    def reopen(sample):
        clear(viewer)
        viewer.open_sample(PLUGIN, sample)

    print("| Action | Median time (s) | Median longest stall (s) |\n|---|---|---|")
    preparation().result()
    report("First match, on the tissue sample", widget.run, widget, lambda: reopen("tissue"), repeats=1)
    report("Match, adding its layers", widget.run, widget, lambda: reopen("tissue"))
    report("Match again", widget.run, widget)

    clear(viewer)
    tissue = data.immunohistochemistry()
    field = tissue[120:376, 140:396] + np.random.default_rng(0).normal(0, 4, (256, 256, 3))
    viewer.add_image(tissue)
    viewer.add_image(np.rot90(field).clip(0, 255).astype(np.uint8), name="field")
    timed(widget.run, widget)
    table = viewer.window.dock_widgets["Matches"]

    def drag():
        viewer.layers["field outline"].data = [viewer.layers["field outline"].data[0] + (6, -8)]

    report("Refine a 256 px template, from 10 px off", table.hand.refine_button.click, table, drag)

    clear(viewer)
    coin = data.coins()[170:220, 77:127]
    noise = np.random.default_rng(0).normal(size=(1600, 1600)) * np.linspace(2, 30, 1600)
    viewer.add_image(np.tile(coin, (32, 32)) + noise)
    viewer.add_image(coin)
    widget.find_choice.value, widget.options.controls["model"].value = "all", "rigid"
    report("Find all among 1024 coins", widget.run, widget, repeats=1)
    result = table.result
    print(f"| ({len(result.shown)} were found) | | |")
    middle = np.median(result.matches.table.score)
    report("Hide half with the slider", lambda: result.filter(middle), table, lambda: result.filter(None))
    report("Show them again", lambda: result.filter(None), table, lambda: result.filter(middle))
    report("Click a row", lambda: table.view.selectRow(500), table, lambda: table.view.selectRow(0))

    reopen("time_lapse")
    tracker = open_widget(viewer, "Track template")
    report("First track, on the time-lapse sample", tracker.run, tracker, repeats=1)

    clear(viewer)
    scene, tops = data.camera(), (120 + 20 * np.sin(np.arange(3000) / 30)).astype(int)
    viewer.add_image(np.array([scene[top : top + 128, 200:328] for top in tops]))
    viewer.add_image(scene[150:198, 240:288])
    report("Track through 3000 frames", tracker.run, tracker, repeats=1)
    viewer.close()


if __name__ == "__main__":
    main()
