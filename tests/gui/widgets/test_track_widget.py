import threading

import numpy as np
import pytest
import tifffile
from made_layers import TEMPLATE, add_scene, box, names, scene, shown_at

from napari_affine_match import Pose, match_layers
from napari_affine_match.api import tracking
from napari_affine_match.gui import samples
from napari_affine_match.gui.widgets.results_panel import ResultsPanel
from napari_affine_match.gui.widgets.track_widget import TrackWidget


@pytest.fixture
def tracker(viewer, opened):
    for data, keywords, _ in samples.time_lapse():
        viewer.add_image(data, **keywords)
    return opened(TrackWidget)


def test_tracking_draws_plots_and_stabilizes(viewer, tracker, press, qtbot):
    viewer.dims.set_point(0, 10)
    assert press(tracker).startswith("Tracked through 36 of 40 frames.")
    frames = [*range(24), *range(28, 40)]
    truth = [(frame, *samples.time_lapse_pose(frame).center) for frame in frames]
    assert np.abs(viewer.layers["specimen track"].data[:, 1:] - truth).max() < 0.1
    assert list(viewer.layers["specimen outline"].features.frame) == frames
    seen = shown_at(viewer.layers["specimen overlay"], [truth[0], truth[-1], (39, *truth[0][1:])], order=0)
    assert np.isfinite(seen).tolist() == [True, True, False]

    qtbot.wait(20)
    (axes,) = tracker.plot.figure.axes
    angles = axes.lines[0].get_ydata()
    assert angles[frames] == pytest.approx(
        [samples.time_lapse_pose(frame).rotation for frame in frames], abs=0.3
    )
    assert np.isnan(angles[24:28]).all()
    assert len(axes.collections) == 1

    tracker.stabilize_button.click()
    still = viewer.layers["time-lapse stabilized"].data
    assert not isinstance(still, np.ndarray)
    row, col = np.round(truth[10][1:]).astype(int)
    first, last = (
        np.asarray(still[frame, row - 25 : row + 25, col - 25 : col + 25]).ravel() for frame in (0, 39)
    )
    assert np.corrcoef(first, last)[0, 1] > 0.85


def test_frames_appear_as_they_come_and_only_a_whole_track_replaces_another(
    viewer, tracker, qtbot, press, monkeypatch
):
    go, real = threading.Event(), tracking._followed

    def follow(*arguments, **keywords):
        for number, found in enumerate(real(*arguments, **keywords)):
            if number == 5:
                go.wait(30)
            yield found

    viewer.dims.set_point(0, 3)
    press(tracker)
    before = names(viewer)
    press(tracker)
    assert names(viewer) == before
    monkeypatch.setattr(tracking, "_followed", follow)
    tracker.run_button.click()
    try:
        qtbot.waitUntil(lambda: len(viewer.layers) == 8 and len(viewer.layers[-1].data) == 5, timeout=30_000)
        tracker.runner.cancel_button.click()
    finally:
        go.set()
    assert list(tracker.store.current.matches.table.frame) == [3, 4, 5, 6, 7]
    assert len(viewer.layers["specimen outline"].data) == len(viewer.layers["specimen track"].data) == 36
    assert viewer.layers["specimen outline"].visible
    assert tracker.run_button.isEnabled()


def test_tracking_needs_a_stack_and_may_find_nothing(viewer, opened, press):
    image, _ = add_scene(viewer)
    widget = opened(TrackWidget)
    assert not widget.run_button.isEnabled()
    assert "Choose a stack" in widget.runner.status.text()
    viewer.layers.remove(image)
    viewer.add_image(np.array([scene([])] * 2))
    assert press(widget).startswith("No match.")
    assert len(viewer.layers) == 2


def test_a_color_template_is_tracked_in_a_grey_stack_within_a_region(viewer):
    poses = [Pose((90.0 + 2 * frame, 120.0), 3.0 * frame) for frame in range(3)]
    stack = viewer.add_image(np.array([scene([pose]) for pose in poses]))
    template = viewer.add_image(np.dstack([TEMPLATE] * 3), rgb=True)
    matches = match_layers(
        viewer, stack, template, "track", image_mask=viewer.add_shapes([box(30, 40, 170, 200)])
    )
    assert np.abs(matches.table[["row", "col"]].values - [pose.center for pose in poses]).max() < 0.05


def test_one_button_corrects_drift_with_no_template(viewer, opened, press):
    picture = scene([Pose((90.0, 120.0))])
    stack = np.array([np.roll(picture, (2 * frame, -3 * frame), (0, 1)) for frame in range(6)])
    stack[3] = 0
    viewer.add_image(stack, name="movie")
    viewer.dims.set_point(0, 0)
    widget = opened(TrackWidget)
    status = press(widget, widget.drift_button)
    assert "up to 18.0 px in 6 frames" in status
    assert "measured: 3." in status
    assert names(viewer) == ["movie", "movie drift outline", "movie stabilized"]
    assert widget.template.value is None
    assert viewer.layers[-1] in widget.image.choices
    assert np.abs(viewer.layers[-1].data[5] - picture)[30:-30, 30:-30].mean().compute() < 0.02 * picture.std()
    assert list(widget.store.current.matches.table.interpolated) == [False] * 3 + [True] + [False] * 2


@pytest.mark.parametrize("source", ["shapes", "find all"])
def test_several_objects_give_one_table_and_one_tracks_layer(
    viewer, opened, press, choose_file, tmp_path, source
):
    paths = np.array(
        [[(60 + 2 * k, 60 + k) for k in range(5)], [(150 - k, 170 + 3 * k) for k in range(5)]], float
    )
    stack = viewer.add_image(
        np.array([scene([Pose(tuple(place)) for place in paths[:, k]]) for k in range(5)])
    )
    viewer.dims.set_point(0, 0)
    widget = opened(TrackWidget)
    if source == "shapes":
        layer = viewer.add_shapes([box(*(place - 20.5), *(place + 20.5)) for place in paths[:, 0]])
    else:
        match_layers(viewer, stack, viewer.add_image(TEMPLATE), "all")
        layer = viewer.layers[-1]
    widget.template.value = layer
    assert press(widget).startswith("Tracked 2 objects through 5 of 5 frames.")
    assert list(widget.store.current.matches.table.label) == ["1", "2"] * 5
    points = viewer.layers[f"{layer.name} track"].data.reshape(2, 5, 4)
    assert points[:, :, 0].tolist() == [[1] * 5, [2] * 5]
    steps = (points[..., 2:] - points[:, :1, 2:])[np.argsort(points[:, 0, 2])]
    assert np.abs(steps - (paths - paths[:, :1])).max() < 0.3
    widget.stabilize()
    assert "one object to hold still" in widget.runner.status.text()
    table = opened(ResultsPanel)
    assert "one object to hold still" in press(table, table.buttons["Save aligned…"])
    widget.store.current.select([1])
    choose_file(tmp_path / "still.ome.tif")
    press(table, table.buttons["Save aligned…"])
    row, col = np.round(widget.store.current.matches[1].pose.center).astype(int)
    held = tifffile.imread(tmp_path / "still.ome.tif")[:, row - 15 : row + 15, col - 15 : col + 15]
    assert np.abs(held - held[0]).max() < 0.05
    widget.stabilize()
    assert viewer.layers[-1].name.endswith("stabilized")
