"""Inspect match, Track template and Learn template."""

import threading

import numpy as np
import pytest
from made_layers import POSES, SHAPE, TEMPLATE, add_scene, box, scene, shown_at

from napari_affine_match import Pose, Template, match_layers
from napari_affine_match.gui import query, samples
from napari_affine_match.gui.inspect_widget import InspectWidget
from napari_affine_match.gui.learn_widget import LearnWidget
from napari_affine_match.gui.match_widget import MatchWidget
from napari_affine_match.gui.track_widget import TrackWidget

UPRIGHT = [Pose((40.5, 50.5)), Pose((60.5, 170.5)), Pose((150.5, 100.5))]


def titles(widget):
    return [axes.get_title().split()[0].rstrip(",") for axes in widget.plot.figure.axes]


def test_inspect_shows_the_selected_match(viewer, opened, press):
    widget = opened(InspectWidget)
    assert widget.runner.status.text() == "Find a match first."
    matches = match_layers(viewer, *add_scene(viewer, POSES), "all")
    viewer.layers["template outline"].selected_data = {2}
    press(widget, False)
    assert widget.inspection.match is matches[2]
    assert titles(widget) == ["Template", "Object", "Residual", "Visible", "Data", "Prior", "Posterior"]
    assert np.abs(widget.inspection.rectified - TEMPLATE)[2:-2, 2:-2].max() < 0.03
    widget.number.value, widget.first.value, widget.second.value = 2, "rotation", "row"
    press(widget, False)
    ellipse, estimate = widget.plot.figure.axes[-1].lines
    assert estimate.get_xydata()[0] == pytest.approx([matches[1].pose.center[0], matches[1].pose.rotation])
    assert np.ptp(ellipse.get_xdata()) == pytest.approx(2 * 2.448 * matches[1].std["row"], rel=0.01)
    viewer.theme = "light"
    widget.plot.draw()
    assert min(widget.plot.figure.get_facecolor()) > 0.8
    widget.second.value = "rotation"
    assert press(widget, False) == "Choose two different parameters."


def test_inspect_draws_a_deformation_as_a_grid(viewer, opened, press):
    match_layers(viewer, *(viewer.add_image(data) for data, *_ in samples.face()), deformation="elastic")
    widget = opened(InspectWidget)
    press(widget, False)
    grid = widget.plot.figure.axes[titles(widget).index("Deformation")]
    assert 1 < np.ptp(grid.lines[4].get_ydata()) < 6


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


def test_frames_appear_as_they_come_and_cancel_keeps_them(viewer, tracker, qtbot, monkeypatch):
    go, real = threading.Event(), query.follow

    def follow(*arguments, **keywords):
        for number, found in enumerate(real(*arguments, **keywords)):
            if number == 5:
                go.wait(30)
            yield found

    monkeypatch.setattr(query, "follow", follow)
    viewer.dims.set_point(0, 3)
    tracker.run_button.click()
    try:
        qtbot.waitUntil(lambda: len(viewer.layers) == 5 and len(viewer.layers[-1].data) == 5, timeout=30_000)
        tracker.runner.cancel_button.click()
    finally:
        go.set()
    assert list(tracker.board.current.matches.table.frame) == [3, 4, 5, 6, 7]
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


@pytest.mark.parametrize("source", ["matches", "shapes", "labels", "stack", "selection"])
def test_a_template_is_learned_from_any_source(viewer, opened, press, source):
    image, template = add_scene(viewer, UPRIGHT)
    boxes = [
        (row - 23.5, col - 29.5, row + 23.5, col + 29.5) for row, col in (pose.center for pose in UPRIGHT)
    ]
    regions = [
        np.s_[int(top) : int(bottom) + 1, int(left) : int(right) + 1] for top, left, bottom, right in boxes
    ]
    widget = opened(LearnWidget)
    if source == "matches":
        match_layers(viewer, image, template, "all")
    elif source == "shapes":
        viewer.add_shapes([box(*each) for each in boxes])
    elif source == "labels":
        paint = viewer.add_labels(np.zeros(SHAPE, np.uint8)).data
        for label, region in enumerate(regions, 1):
            paint[region] = label
    elif source == "stack":
        viewer.add_image(np.array([image.data[region] for region in regions]))
    else:
        viewer.layers.selection = [viewer.add_image(image.data[region]) for region in regions]
        widget.examples.value = "selection"
    assert press(widget).startswith("Learned from 3 examples")
    shown = widget.template.value
    assert np.nanmax(np.abs(shown.data - TEMPLATE)[3:-3, 3:-3]) < 0.03
    assert f"{shown.name} variability" in viewer.layers


def test_a_learned_template_is_saved_opened_and_matched_whole(viewer, opened, press, choose_file, tmp_path):
    image, template = add_scene(viewer, POSES, scale=(0.5, 0.5), units="um")
    learner, matcher = opened(LearnWidget), opened(MatchWidget)
    assert "no matches to learn from" in press(learner)
    match_layers(viewer, image, template, "all")
    press(learner)
    assert matcher.template.value is learner.template.value
    assert "image 0.5 µm, template 0.5 µm" in press(matcher)
    choose_file(tmp_path / "cell.json")
    press(learner, learner.save_button)
    press(learner, learner.open_button)
    assert matcher.template.value.name == "cell"
    assert "scale 1." in press(matcher)
    assert "image 0.5 µm, template 0.5 µm" in press(matcher)
    assert np.array_equal(
        matcher.board.current.matches[0].template.std,
        Template.load(tmp_path / "cell.json").std,
        equal_nan=True,
    )


def test_a_template_learned_from_matches_keeps_the_templates_pixel_size(viewer, opened, press):
    image = viewer.add_image(
        scene([Pose(pose.center, pose.rotation, (0.5, 0.5)) for pose in POSES]), units="um"
    )
    match_layers(viewer, image, viewer.add_image(TEMPLATE, scale=(500, 500), units="nm"), "all")
    learner = opened(LearnWidget)
    press(learner)
    assert learner.template.value.scale == pytest.approx([0.5, 0.5])
    assert learner.template.value.units == image.units


def test_a_color_template_is_tracked_in_a_grey_stack_within_a_region(viewer):
    poses = [Pose((90.0 + 2 * frame, 120.0), 3.0 * frame) for frame in range(3)]
    stack = viewer.add_image(np.array([scene([pose]) for pose in poses]))
    template = viewer.add_image(np.dstack([TEMPLATE] * 3), rgb=True)
    matches = match_layers(
        viewer, stack, template, "track", image_mask=viewer.add_shapes([box(30, 40, 170, 200)])
    )
    assert np.abs(matches.table[["row", "col"]].values - [pose.center for pose in poses]).max() < 0.05
