"""How quickly the napari window answers: python tests/benchmarks/window.py

Without a screen, put xvfb-run first. A stall is the longest time for which the window handles no event.
Processor time counts all threads, and changes little on a busy machine.
"""

import gc
import os
import time
from dataclasses import replace

os.environ["NAPARI_CONFIG"] = ""  # napari's default settings, whatever the user's are

import napari
import numpy as np
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from scipy import ndimage
from skimage import data

from napari_affine_match import Matches, match, match_layers
from napari_affine_match.gui.display import Result
from napari_affine_match.gui.running import preparation
from napari_affine_match.gui.widgets import PLUGIN, open_widget


def timed(action, widget):
    """Return the seconds until an action is done and painted, the longest stall, and the processor time."""
    marks, began = [time.perf_counter()], time.process_time()
    action()
    last_round = False
    while not last_round:
        last_round = not widget.runner.busy
        marks.append(time.perf_counter())
        time.sleep(0.001)
        QApplication.processEvents()
    marks.append(time.perf_counter())
    return marks[-1] - marks[0], np.diff(marks).max(), time.process_time() - began


def report(label, action, widget, before=lambda: None, repeats=7):
    runs = []
    for _ in range(repeats):
        before()
        QTest.qWait(300)  # as a user would pause
        runs.append(timed(action, widget))
    print(f"| {label} |", *(f"{each:.2f} |" for each in np.median(runs, 0)), flush=True)


def clear(viewer):
    """Remove every layer, and free their buffers now: Mesa's software renderer can crash if that is late."""
    viewer.layers.clear()
    QTest.qWait(300)
    gc.collect()


def each_way_in(viewer, widget, side, size):
    """Time one search as a function, in the console and by a click."""
    clear(viewer)
    random = np.random.default_rng(0)
    image = sum(ndimage.zoom(random.random((side // n,) * 2, np.float32), n, order=1) for n in (4, 32))
    template = np.rot90(image[side // 3 :, side // 4 :][:size, :size]).copy()
    layers, name = (viewer.add_image(image), viewer.add_image(template)), f"{size} px in {side} px"
    report(f"{name}: `match`", lambda: match(image, template), widget, repeats=3)
    report(f"{name}: `match_layers`", lambda: match_layers(viewer, *layers), widget, repeats=3)
    report(f"{name}: click", widget.run, widget, repeats=3)


def many_matches(viewer, widget, side):
    """Time drawing and editing, without the search: one match is copied to every tile of the image."""
    clear(viewer)
    coin = data.coins()[170:220, 77:127]
    viewer.add_image(np.tile(coin, (side, side)))
    viewer.add_image(coin)
    query, found = widget.query(), match(np.tile(coin, (2, 2))[:60, :60], coin)
    matches = Matches(
        replace(found.shifted(np.multiply(tile, 50), query.image.shape), score=1 - n / side**2 / 2)
        for n, tile in enumerate(np.ndindex(side, side))
    )
    result, name = Result.of(query), f"{len(matches):,} matches"

    def draw():
        widget.runner.start(lambda _: result.filled(matches, widget.store.view), widget.show_result, "")

    report(f"{name}: draw", draw, widget, repeats=1)
    table = viewer.window.dock_widgets["Matches"]
    report(f"{name}: hide half", lambda: result.filter(0.75), table, lambda: result.filter(None), 3)
    report(f"{name}: show them again", lambda: result.filter(None), table, lambda: result.filter(0.75), 3)
    report(
        f"{name}: click a row", lambda: table.view.selectRow(500), table, lambda: table.view.selectRow(0), 3
    )
    report(f"{name}: delete one", lambda: result.delete([500]), table, result.undo, 3)


def main():
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    widget = open_widget(viewer, "Match template")

    def reopen(sample):
        clear(viewer)
        viewer.open_sample(PLUGIN, sample)

    print("| Action | Median time (s) | Longest stall (s) | Processor time (s) |\n|---|---|---|---|")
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

    for side, size in (256, 32), (2048, 1024), (8192, 256):
        each_way_in(viewer, widget, side, size)
    for side in 32, 100:
        many_matches(viewer, widget, side)

    clear(viewer)
    coin = data.coins()[170:220, 77:127]
    noise = np.random.default_rng(0).normal(size=(1600, 1600)) * np.linspace(2, 30, 1600)
    viewer.add_image(np.tile(coin, (32, 32)) + noise)
    viewer.add_image(coin)
    widget.find_choice.value, widget.options.controls["model"].value = "all", "rigid"
    report("Find all among 1024 coins", widget.run, widget, repeats=1)
    print(f"| ({len(table.result.shown)} were found) | | | |")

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
