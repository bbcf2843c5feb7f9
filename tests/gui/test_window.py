"""The plugin in a real napari window, driven as a user would."""

import numpy as np
import pytest
from made_layers import POSE, POSES, TEMPLATE, add_scene, overlay_error, scene
from napari._app_model import get_app_model
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QComboBox,
    QLineEdit,
    QPushButton,
    QScrollBar,
    QWidget,
)
from skimage import io

from napari_affine_match import match_layers
from napari_affine_match.__main__ import main
from napari_affine_match.gui import samples
from napari_affine_match.gui.launch import start_matching
from napari_affine_match.gui.widgets import open_widget

WIDGETS = ["Match template", "Inspect match", "Track template", "Learn template"]


def cells(panel, row=0):
    model = panel.view.model()
    columns = range(model.columnCount())
    return {
        model.headerData(n, Qt.Orientation.Horizontal): model.index(row, n).data().split(" ±")[0]
        for n in columns
    }


def test_one_click_draws_the_template_on_the_object(window, qtbot, press):
    image, _ = add_scene(window, scale=(0.5, 0.5), translate=(7, -30), rotate=15)
    _, widget = window.window.add_plugin_dock_widget("napari-affine-match", "Match template")
    (button,) = [each for each in widget.findChildren(QPushButton) if each.text() == "Match"]
    qtbot.mouseClick(button, Qt.MouseButton.LeftButton)

    assert press(widget, False).startswith("Found at row 90.0, col 120.0, turned 30.0°")
    assert overlay_error(window.layers["template overlay"], image) < 0.08
    row = cells(window.window.dock_widgets["Matches"])
    assert [
        float(row[name]) for name in ("row (px)", "col (px)", "rotation (°)", "shear (°)")
    ] == pytest.approx([*POSE.center, POSE.rotation, POSE.shear], abs=0.1)
    assert [float(row["scale_row (×)"]), float(row["scale_col (×)"])] == pytest.approx(POSE.scale, abs=0.003)
    world = [float(row["world_row (px)"]), float(row["world_col (px)"])]
    assert world == pytest.approx(image.data_to_world(POSE.center), abs=0.05)
    window.scene.camera.center = world
    picture = window.screenshot(flash=False).astype(int)
    assert np.ptp(picture[len(picture) // 2, picture.shape[1] // 2, :3]) < 12  # a good fit is grey


def test_every_control_has_a_tooltip_and_all_fit_a_small_screen(window, press):
    match_layers(window, *add_scene(window))
    widgets = [open_widget(window, name) for name in WIDGETS] + [window.window.dock_widgets["Matches"]]
    press(widgets[1], False)
    kinds = (QAbstractButton, QComboBox, QLineEdit, QAbstractSlider)
    controls = [
        each for widget in widgets for each in widget.findChildren(QWidget) if isinstance(each, kinds)
    ]
    bare = [
        each
        for each in controls
        if not (each.toolTip() or each.parent().toolTip() or isinstance(each, QScrollBar))
    ]
    assert len(controls) > 80
    assert bare == []
    needed = widgets[0].window().minimumSizeHint()
    assert needed.width() <= 1366
    assert needed.height() <= 768


def test_clicking_an_outline_selects_its_row(window, qtbot):
    matches = match_layers(window, *add_scene(window, POSES), "all")
    window.scene.camera.center = matches[1].pose.center
    panel = window.window.dock_widgets["Matches"]
    canvas = next(
        each for each in panel.window().findChildren(QWidget) if "CanvasBackend" in type(each).__name__
    )
    qtbot.wait(50)
    qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=QPoint(canvas.width() // 2, canvas.height() // 2))
    assert [index.row() for index in panel.view.selectionModel().selectedRows()] == [1]


def test_two_clicks_learn_from_the_matches_and_find_again(window, press):
    add_scene(window, POSES)
    get_app_model().commands.execute_command("napari-affine-match.match")  # as Layers > Register does
    (matcher,) = window.window.dock_widgets.values()
    matcher.find_choice.value = "all"
    press(matcher)
    window.window.dock_widgets["Matches"].buttons["Learn"].click()
    learner = open_widget(window, "Learn template")
    assert press(learner, False).startswith("Learned from 3 examples")
    learner.find_button.click()
    assert press(matcher, False).startswith("Found 3 matches")
    found = window.layers["template learned outline"].features[["row", "col"]]
    assert np.abs(np.sort(found, 0) - np.sort([pose.center for pose in POSES], 0)).max() < 0.3


def test_inspect_waits_behind_the_table_and_catches_up(window, qtbot, press):
    matches = match_layers(window, *add_scene(window, POSES), "all")
    inspector, table = open_widget(window, "Inspect match"), window.window.dock_widgets["Matches"]
    press(inspector, False)
    table.parent().raise_()
    qtbot.waitUntil(inspector.visibleRegion().isEmpty)
    table.view.selectRow(2)
    assert not inspector.runner.busy
    table.buttons["Inspect"].click()
    qtbot.waitUntil(lambda: inspector.inspection.match is matches[2], timeout=30_000)


def test_a_closed_table_comes_back_and_a_closed_dock_stops_its_search(window, qtbot, press):
    add_scene(window)
    widget = open_widget(window, "Match template")
    widget.run()
    window.window.remove_dock_widget(widget)
    assert not widget.runner.busy
    widget = open_widget(window, "Match template")
    press(widget)
    window.window.remove_dock_widget(window.window.dock_widgets["Matches"])
    qtbot.wait(20)
    press(widget)
    assert window.window.dock_widgets["Matches"].model.rowCount() == 1
    assert len(window.layers) == 4


def test_the_best_candidate_is_drawn_without_a_warning(window, press, qtlog):
    add_scene(window, [])
    widget = open_widget(window, "Match template")
    assert press(widget).startswith("No match.")
    widget.no_match.candidate_button.click()
    assert [layer.name for layer in window.layers[2:]] == ["template overlay", "template outline"]
    assert [record.message for record in qtlog.records] == []


def test_the_moving_stack_does_not_show_through_the_stabilized_one(window, qtbot, press):
    window.open_sample("napari-affine-match", "time_lapse")
    window.dims.set_point(0, 0)
    widget = open_widget(window, "Track template")
    press(widget)
    widget.stabilize()
    window.dims.set_point(0, 39)
    middles = []
    for frame in (0, 39):
        window.scene.camera.center, window.scene.camera.zoom = samples.time_lapse_pose(frame).center, 4
        picture = window.screenshot(flash=False)[..., :3]
        middles.append(picture[len(picture) // 2 :, picture.shape[1] // 2 :][20:80, 20:80].mean())
    assert middles[0] > 40
    assert middles[1] < 10


def test_the_command_matches_the_sample(window, press):
    press(start_matching(window, []), False)
    (found,) = window.layers["field of view overlay"].metadata["matches"]
    assert found.pose.parameters[:6] == pytest.approx(samples.TISSUE_POSE.parameters[:6], abs=0.03)


def test_the_command_matches_two_files(window, press, tmp_path):
    paths = [tmp_path / "slide.tif", tmp_path / "cell.tif"]
    for path, pixels in zip(paths, (scene(), TEMPLATE), strict=True):
        io.imsave(path, pixels)
    press(start_matching(window, paths), False)
    assert overlay_error(window.layers["cell overlay"], window.layers["slide"]) < 0.08


def test_the_command_names_a_missing_file(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main([str(tmp_path / "nothing.tif")])
    assert "there is no file" in capsys.readouterr().err
