"""Correcting a result by hand, with the mouse on a real canvas."""

import numpy as np
import pandas as pd
import pytest
from made_layers import POSE, POSES, TEMPLATE, add_scene, box, corner_error, overlay_error, scene
from made_matches import made_match, texture
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication, QWidget

from napari_affine_match import Matches, Pose, Wave, match_layers
from napari_affine_match.api import recipe
from napari_affine_match.gui.widgets import open_widget
from napari_affine_match.gui.widgets.results_panel import ResultsPanel

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


class Mouse:
    """Presses, moves and releases at world points."""

    def __init__(self, viewer, qtbot):
        self._camera, self._qtbot = viewer.scene.camera, qtbot
        window = next(iter(viewer.window.dock_widgets.values())).window()
        self.canvas = next(
            each for each in window.findChildren(QWidget) if "CanvasBackend" in type(each).__name__
        )
        qtbot.wait(100)

    def _send(self, kind, point, button, held):
        down, across = (np.asarray(point) - self._camera.center[-2:]) * self._camera.zoom
        at = QPointF(self.canvas.width() / 2 + across, self.canvas.height() / 2 + down)
        QApplication.sendEvent(
            self.canvas, QMouseEvent(kind, at, at, button, held, Qt.KeyboardModifier.NoModifier)
        )
        self._qtbot.wait(30)

    def drag(self, start, *path, before_release=lambda: None):
        self._send(QEvent.Type.MouseMove, start, NONE, NONE)
        self._send(QEvent.Type.MouseButtonPress, start, LEFT, LEFT)
        for point in path:
            self._send(QEvent.Type.MouseMove, point, NONE, LEFT)
        before_release()
        self._send(QEvent.Type.MouseButtonRelease, [start, *path][-1], LEFT, NONE)

    click = drag


def table(viewer):
    return viewer.window.dock_widgets["Matches"]


def cell(panel, name, row=0):
    return panel.model.index(row, panel.model.columns.index(name)).data()


def number(panel, name, row=0):
    return float(cell(panel, name, row).split()[0])


@pytest.mark.parametrize(
    ("name", "tool"), [("outline", "select"), ("outline", "transform"), ("overlay", "transform")]
)
def test_dragging_moves_the_row_at_once_and_refine_snaps_it_back(window, qtbot, press, name, tool):
    image, _ = add_scene(window, scale=(2, 2), translate=(10, 20))
    match_layers(window, image, "template")
    panel, mouse, layer = table(window), Mouse(window, qtbot), window.layers[f"template {name}"]
    center = np.array(image.data_to_world(POSE.center))
    window.scene.camera.center, window.scene.camera.zoom = center, 1.5
    window.layers.selection.active, layer.mode = layer, tool

    def has_followed():
        assert [number(panel, "row"), number(panel, "col")] == pytest.approx([95, 113], abs=0.6)
        assert panel.result.history == (0, 0)
        assert overlay_middle() == pytest.approx(np.add(center, (10, -14)), abs=1.2)

    def overlay_middle():
        overlay = window.layers["template overlay"]
        return overlay.data_to_world(np.argwhere(overlay.data[..., 3]).mean(0))

    mouse.drag(center, center + 4, np.add(center, (10, -14)), before_release=has_followed)
    assert [number(panel, "row"), number(panel, "col")] == pytest.approx([95, 113], abs=0.6)
    assert (cell(panel, "by_hand"), cell(panel, "score"), panel.result.history) == ("yes", "", (1, 0))
    assert window.layers["template outline"].features.col.tolist() == pytest.approx([113], abs=0.6)
    qtbot.keyClick(mouse.canvas, "z", CONTROL)
    assert "by_hand" not in panel.model.columns
    qtbot.keyClick(mouse.canvas, "z", CONTROL | SHIFT)
    assert number(panel, "row") == pytest.approx(95, abs=0.6)
    assert press(panel, panel.hand.refine_button) == "Refined 1 match."
    assert corner_error(panel.result.matches[0]) < 0.1
    assert overlay_error(window.layers["template overlay"], image) < 0.08
    outline = window.layers["template outline"]
    assert outline.data_to_world(outline.data[0].min(0)) == pytest.approx(
        image.data_to_world(made_match(POSE, TEMPLATE).outline().min(0)), abs=0.3
    )
    assert cell(panel, "by_hand") == "yes"


def test_the_overlay_is_turned_and_scaled_by_its_handles_and_a_key_blinks_it(window, qtbot):
    match_layers(window, *add_scene(window, [Pose((90.5, 120.5))]))
    panel, mouse, overlay = table(window), Mouse(window, qtbot), window.layers["template overlay"]
    panel.views.setCurrentText("own colors")
    window.scene.camera.center, window.scene.camera.zoom = (90.5, 120.5), 4
    window.layers.selection.active, overlay.mode = overlay, "transform"
    mouse.drag((114.5, 150.5), (118, 155), (126.5, 156.5))
    assert [number(panel, "scale_row"), number(panel, "scale_col")] == pytest.approx([1.25, 1.1], abs=0.02)
    qtbot.keyClick(panel.view, "z", CONTROL)
    handle = np.array([66.5 - 4.8, 120.5])
    mouse.drag(handle, handle - (0, 3), handle - (0, 28.8 * np.tan(np.radians(20))))
    assert number(panel, "rotation") == pytest.approx(20, abs=1.5)
    panel.views.activated.emit(1)  # as choosing a view by mouse does
    assert panel.focusWidget() is panel.view
    for focus, visible in ((mouse.canvas, False), (panel.view, True)):
        qtbot.keyClick(focus, "b")
        assert overlay.visible == visible


def test_a_missed_object_is_added_by_a_click(window, qtbot, press, choose_file, tmp_path):
    image, template = add_scene(window, POSES)
    region = np.indices(image.data.shape)[0] < 105
    assert len(match_layers(window, image, template, "all", image_mask=region)) == 2
    panel, mouse = table(window), Mouse(window, qtbot)
    window.scene.camera.center, window.scene.camera.zoom = (100, 120), 2
    panel.hand.add_button.click()
    mouse.click(np.add(POSES[2].center, (4, -5)))
    press(panel, False)
    assert corner_error(panel.result.matches[2], POSES[2]) < 0.1
    mouse.click(POSES[0].center)
    assert press(panel, False) == "That object is listed already."
    mouse.click((160, 200))
    assert "hardly fits" in press(panel, False)
    assert panel.result.matches[3].pose.center == pytest.approx((160, 200), abs=1)
    counts = []
    for action in [panel.buttons["Delete"], *[panel.hand.undo_button] * 3, panel.hand.redo_button]:
        action.click()
        counts.append(len(window.layers["template outline"].data))
    assert counts == [3, 4, 3, 2, 3]
    for name in ("cells.csv", "cells.json"):
        choose_file(tmp_path / name)
        press(panel, panel.buttons["Save…"])
    assert pd.read_csv(tmp_path / "cells.csv").by_hand.tolist() == [False, False, True]
    assert [found.by_hand for found in Matches.load(tmp_path / "cells.json")] == [False, False, True]


@pytest.mark.parametrize("present", [True, False])
def test_landmarks_set_the_pose_and_refine_finishes_it(window, qtbot, press, monkeypatch, present):
    add_scene(window, [POSE] * present)
    monkeypatch.setattr(recipe, "match", lambda *_, **__: None)
    widget = open_widget(window, "Match template")
    press(widget)
    widget.no_match.landmarks_button.click()
    panel, mouse = table(window), Mouse(window, qtbot)
    picture, points = window.layers["template to click"], window.layers["template landmarks"]
    marks = np.array([(5, 6), (40, 10), (20, 55), (42, 50)])
    clicks = made_match(POSE, TEMPLATE).map(marks) + np.array([(2, -1), (-1, 2), (1, 2), (-2, -2)])
    for count, (mark, click) in enumerate(zip(marks, clicks, strict=True), 1):
        mouse.click(picture.data_to_world(mark))
        assert panel.runner.status.text() == f"Now click point {count} on the image."
        mouse.click(click)
        assert panel.model.rowCount() == (count > 1)
        if count in (2, 3):
            assert np.abs(panel.result.matches[0].map(marks[:count]) - clicks[:count]).max() < 1.2
    assert points.features.pair.tolist() == [1, 1, 2, 2, 3, 3, 4, 4]
    assert panel.result.history == (1, 0)
    (by_hand,) = panel.result.matches
    assert 0.2 < by_hand.std["row"] < 3
    news = press(panel, panel.hand.refine_button)
    if present:
        assert corner_error(panel.result.matches[0]) < 0.1
        assert "template to click" not in window.layers
        assert len(points.data) == 8
        assert window.layers.selection.active.name == "template outline"
    else:
        assert news.startswith("The pixels support no better fit")
        assert panel.result.matches[0].pose == by_hand.pose
        assert panel.result.matches[0].std == by_hand.std
        points.remove([1])
        assert panel.runner.status.text() == "Now click point 1 on the image."
        assert np.abs(panel.result.matches[0].map(marks[1:]) - clicks[1:]).max() < 1.2


def test_everything_downstream_uses_the_corrected_pose(viewer, opened, press):
    image, template = add_scene(viewer, translate=(10, 10))
    match_layers(viewer, image, template)
    panel, outline = opened(ResultsPanel), viewer.layers["template outline"]
    outline.data = [outline.data[0] + (7, -3)]
    (found,) = viewer.layers["template overlay"].metadata["matches"]
    assert found.world == pytest.approx((107, 127), abs=0.05)
    press(panel, panel.buttons["Rectify objects"])
    moved = made_match(POSE.shifted((7, -3)), TEMPLATE, image.data.shape)
    assert np.abs(viewer.layers[-1].data - moved.rectify(image.data)).max() < 0.01


def test_a_move_keeps_the_deformation_and_one_that_squashes_is_taken_back(viewer):
    pose = Pose((90.0, 120.0), deformation=Wave((1.5, 1.5), (0.02, 0.02)))
    (found,) = match_layers(viewer, *add_scene(viewer, [pose]), deformation="elastic")
    outline, turn = viewer.layers["template outline"], np.array([[0.8, -0.6, 90], [0.6, 0.8, -30], [0, 0, 1]])
    outline.affine = turn
    (moved,) = outline.metadata["matches"]
    points = box(5, 5, 40, 50)
    assert moved.map(points) == pytest.approx(found.map(points) @ turn[:2, :2].T + turn[:2, 2])
    outline.affine = np.diag([1, 1e-9, 1])
    assert outline.metadata["matches"][0].pose is moved.pose
    assert np.array_equal(outline.affine.affine_matrix, np.eye(3))


def test_one_frame_of_a_track_is_corrected_in_its_own_plane(viewer, opened, press):
    colored = texture((48, 60, 2), seed=3)
    movie = np.moveaxis([scene([POSE.shifted((frame, 0))], colored) for frame in range(3)], 3, 1)
    layers = viewer.add_image(movie), viewer.add_image(np.moveaxis(colored, 2, 0))
    match_layers(viewer, *layers, "track", channel_axis=1)
    panel, outline = opened(ResultsPanel), viewer.layers[-1]
    outline.data = [*outline.data[:2], outline.data[2] + (0, 0, 4, 4)]
    assert viewer.layers[-2].data[2, -2:] == pytest.approx((96, 124), abs=0.1)
    panel.result.select([2])
    press(panel, panel.hand.refine_button)
    assert corner_error(panel.result.matches[2], POSE.shifted((2, 0))) < 0.1
    assert panel.result.matches.table[["frame", "by_hand"]].values.tolist() == [[0, 0], [1, 0], [2, 1]]


def test_choosing_another_result_puts_the_landmarks_down(viewer, opened):
    image, template = add_scene(viewer)
    match_layers(viewer, image, template)
    match_layers(viewer, image, viewer.add_image(TEMPLATE[4:, 4:], name="part"))
    panel = opened(ResultsPanel)
    panel.hand.landmarks_button.click()
    viewer.layers.selection.active = viewer.layers["template outline"]
    assert (panel.result.name, panel.hand.is_taking_clicks) == ("template", False)
    assert "part to click" not in viewer.layers
