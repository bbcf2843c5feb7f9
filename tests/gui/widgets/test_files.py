"""From a microscope's files to files for a paper, and again on a folder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from made_files import CENTER, FIELD, NAMES, OVERVIEW, STAGE, microscope_pair, write_imagej, write_plate
from npe2 import PluginManager
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog

from napari_affine_match import Recipe, match, match_each, open_image
from napari_affine_match.api.command import main
from napari_affine_match.gui import reader
from napari_affine_match.gui.launch import start_matching
from napari_affine_match.gui.widgets import PLUGIN, open_widget, show_table
from napari_affine_match.gui.widgets.match_widget import MatchWidget
from napari_affine_match.gui.widgets.results_panel import ResultsPanel
from napari_affine_match.gui.widgets.track_widget import TrackWidget

ON_STAGE = STAGE + 0.8 * np.array(CENTER)


@pytest.fixture
def pair(tmp_path):
    return microscope_pair(tmp_path)


def open_plainly(viewer, *paths):
    PluginManager.instance().discover()
    return [viewer.open(path, plugin="napari")[0] for path in paths]


def placeholders(widget):
    return [box.native.placeholderText() for box in widget.pixel_sizes.boxes.values()]


def test_one_click_matches_two_files_and_one_dialog_saves_them(viewer, opened, press, choose_file, pair):
    overview, field = open_plainly(viewer, *pair)
    widget = opened(MatchWidget)
    assert (widget.image.value, widget.template.value) == (overview, field)  # the field has more pixels
    assert (placeholders(widget), widget.channels.current_choice) == (["0.8 µm", "0.2 µm"], "every channel")
    assert "image 0.8 µm, template 0.2 µm" in press(widget)
    (found,) = widget.store.current.matches
    assert found.world == pytest.approx(ON_STAGE, abs=0.02)
    assert found.pose == match(*pair).pose
    assert list(overview.scale) == list(field.scale) == [1, 1, 1]
    table = opened(ResultsPanel)
    for kind, resolution in ("template's", "template"), ("image's", "image"):
        choose_file(pair[0].with_name("mouse.ome.tif"), f"At the {kind} resolution (*.ome.tif)")
        assert press(table, table.buttons["Save aligned…"]).startswith("Saved")
        match(*pair).save_aligned(pair[0].with_name("python.ome.tif"), resolution)
        ours, theirs = (open_image(pair[0].with_name(f"{name}.ome.tif")) for name in ("mouse", "python"))
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert (ours.info.pixel_size, ours.info.position) == (theirs.info.pixel_size, theirs.info.position)
        assert ours.info.channel_names == tuple(NAMES)


def test_a_match_in_the_channel_on_screen_still_saves_every_channel(viewer, opened, press, choose_file, pair):
    open_plainly(viewer, *pair)
    widget, table = opened(MatchWidget), opened(ResultsPanel)
    widget.channels.value = None
    assert widget.axis.current_choice == "channel"
    viewer.dims.set_point(0, 1)
    press(widget)
    assert widget.query().recipe(widget.query().options).options.channel == 1
    choose_file(pair[0].with_name("out.ome.tif"))
    press(table, table.buttons["Save aligned…"])
    assert tifffile.imread(pair[0].with_name("out.ome.tif")).shape == (2, 640, 800)


def test_typed_pixel_sizes_count_first_and_stay_with_their_layers(viewer, opened, press):
    overview, field = viewer.add_image(OVERVIEW[0]), viewer.add_image(FIELD[0])
    widget = opened(MatchWidget)
    widget.image.value, widget.template.value = overview, field
    assert placeholders(widget) == ["image: ?", "template: ?"]
    image, template = widget.pixel_sizes.boxes.values()
    image.value, template.value = "0,8", "200 parsnips"
    assert "must be a length" in press(widget)
    template.value = "200 nm"
    press(widget)
    (found,) = widget.store.current.matches
    assert (*found.pose.scale, *found.world) == pytest.approx((1, 1, *0.8 * np.array(CENTER)), abs=0.02)
    assert (list(overview.scale), list(field.scale)) == ([1, 1], [1, 1])
    widget.template.value = viewer.add_image(FIELD[1])
    assert (image.value, template.value) == ("0,8", "")
    widget.template.value = field
    assert template.value == "200 nm"


def test_a_tracked_movie_saves_held_still(viewer, opened, press, choose_file, tmp_path):
    movie = np.stack([np.roll(OVERVIEW, 3 * frame, 2) for frame in range(5)])
    open_plainly(
        viewer, write_imagej(tmp_path / "movie.tif", movie, 0.5, "TCYX", Labels=NAMES * 5, finterval=9)
    )
    viewer.add_image(OVERVIEW[0, 40:88, 60:108])
    viewer.dims.set_point(0, 0)
    widget, table = opened(TrackWidget), opened(ResultsPanel)
    assert widget.axis.current_choice == "time"
    press(widget)
    choose_file(tmp_path / "still")
    press(table, table.buttons["Save aligned…"])
    saved = open_image(tmp_path / "still.ome.tif")
    assert (saved.axes, saved.dtype, saved.steps, saved.info.pixel_size) == (
        "TYXC",
        "u2",
        {"T": 9},
        (0.5, 0.5),
    )
    assert np.abs(saved[4][:, 5:180, 1] - 1.0 * OVERVIEW[1, :, 5:180]).mean() < 2


def test_outlines_are_saved_with_the_user_s_own_columns(viewer, opened, press, choose_file, pair):
    open_plainly(viewer, *pair)
    press(opened(MatchWidget))
    outline, table = viewer.layers["field outline"], opened(ResultsPanel)
    outline.features = outline.features.assign(grade=3.5)
    choose_file(pair[0].with_name("cells"), "Outlines for QuPath (*.geojson)")
    press(table, table.buttons["Save…"])
    (feature,) = json.loads(pair[0].with_name("cells.geojson").read_text())["features"]
    assert feature["properties"]["measurements"]["grade"] == 3.5


def test_the_command_opens_files_calibrated_and_by_channel(window, press, pair):
    widget = start_matching(window, pair)
    press(widget, False)
    assert [layer.name for layer in window.layers[:4]] == [
        f"{a} {b}" for a in ("overview", "field") for b in NAMES
    ]
    assert (widget.template.value.name, window.layers[-1].name) == (f"field {NAMES[0]}", "field outline")
    (found,) = widget.store.current.matches
    assert found.world == pytest.approx(ON_STAGE, abs=0.02)
    assert (found.template.mean.shape, found.template.info.channel_names) == ((240, 280, 2), tuple(NAMES))


def test_dropped_results_bring_back_the_image_the_template_and_the_settings(window, press, choose_file, pair):
    open_plainly(window, *pair)
    widget, path = open_widget(window, "Match template"), pair[0].with_name("monday.json")
    widget.options.controls["model"].value, widget.options.controls["channel"].value = "similarity", "GFP"
    widget.options.controls["shear_width"].value, widget.find_choice.value = "7", "all"
    press(widget)
    (before,) = widget.store.current.matches
    choose_file(path)
    press(show_table(window), show_table(window).buttons["Save…"])
    window.layers.clear()
    window.window.remove_dock_widget(widget)
    pair[1].unlink()

    window.open(path, plugin=PLUGIN)
    widget = open_widget(window, "Match template")
    assert "Warning" not in widget.runner.status.text()
    assert [found.pose for found in widget.store.current.matches] == [before.pose]
    assert (widget.query().options, widget.find_choice.value) == (before.options, "all")
    press(widget)
    (again,) = widget.store.current.matches
    assert again.pose.parameters == pytest.approx(before.pose.parameters, abs=1e-6)
    assert again.world == pytest.approx(before.world, abs=1e-6)


def test_the_reader_takes_only_results_and_works_without_a_window(viewer, pair, tmp_path):
    match_each(pair[:1], pair[1]).save(tmp_path / "results.json")
    (tmp_path / "other.json").write_text("{}")
    assert reader.get_reader(str(tmp_path / "other.json")) is None
    open_plainly(viewer)
    *channels, outlines = viewer.open(tmp_path / "results.json", plugin=PLUGIN)
    assert len(channels) == 2
    assert outlines.data_to_world(outlines.data[0].mean(0)) == pytest.approx(ON_STAGE, abs=0.02)


def test_a_recipe_made_by_mouse_gives_one_table_every_way(
    window, press, choose_file, qtbot, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "plate"))
    paths, field = write_plate(tmp_path)
    (tmp_path / "plate/bad.tif").write_bytes(b"cut short")
    open_plainly(window, paths[0], field)
    widget = open_widget(window, "Match template")
    widget.options.controls["model"].value = "rigid"
    choose_file("recipe.json")
    press(widget, widget.recipe_button)
    widget.folder_button.click()
    folder = window.window.dock_widgets["Folder"]
    assert press(folder, False).startswith("Found 4 matches in 5 files. 1 failed: bad.tif")
    choose_file("mouse.csv")
    press(folder, folder.buttons["Save…"])
    Recipe.load("recipe.json").run("plate").save("python.csv")
    assert main(["--recipe", "recipe.json", "plate", "--out", "command.csv"]) == 1
    assert Path("mouse.csv").read_text() == Path("python.csv").read_text() == Path("command.csv").read_text()
    assert list(pd.read_csv("mouse.csv").col) == pytest.approx(CENTER[1] + 5 * np.arange(4), abs=0.02)

    for row in 2, 3:
        folder.view.scrollTo(folder.model.index(row, 0))
        place = folder.view.visualRect(folder.model.index(row, 0))
        qtbot.mouseClick(folder.view.viewport(), Qt.MouseButton.LeftButton, pos=place.center())
        assert [layer.name for layer in window.layers[2:4]] == [f"{row} {name}" for name in NAMES]
        assert (len(window.layers), widget.store.current.warning) == (6, "")
        assert widget.store.current.matches[0].pose.center[1] == pytest.approx(CENTER[1] + 5 * row, abs=0.02)
    widget.store.current.delete([0])
    assert list(folder.matches.table.frame) == [0, 1, 2]
    widget.store.current.undo()
    pd.testing.assert_frame_equal(folder.matches.table, Recipe.load("recipe.json").run("plate").table)


def test_a_cancelled_folder_keeps_its_rows_and_resumes(
    window, press, qtbot, choose_file, monkeypatch, tmp_path
):
    paths, field = write_plate(tmp_path, 30)
    Recipe(field).save(tmp_path / "recipe.json")
    choose_file(tmp_path / "recipe.json")
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(paths[0].parent))
    open_widget(window, "Match template").folder_button.click()  # with nothing open, it asks for a recipe
    folder = window.window.dock_widgets["Folder"]
    qtbot.waitUntil(lambda: folder.model.rowCount() > 0, timeout=60_000)
    folder.runner.cancel_button.click()
    assert 0 < folder.model.rowCount() < 30
    press(folder, folder.buttons["Resume"])
    pd.testing.assert_frame_equal(folder.matches.table, Recipe(field).run(paths[0].parent).table)
