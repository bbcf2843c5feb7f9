"""Counting by mouse: several examples, corrections that teach, classes and measurements."""

import numpy as np
import pandas as pd
import pytest
from made_layers import POSES, TEMPLATE, box, corner_error, names, scene
from made_matches import made_match, texture
from scipy import ndimage

from napari_affine_match import Pose, Recipe
from napari_affine_match.gui.widgets.match_widget import MatchWidget
from napari_affine_match.gui.widgets.results_panel import ResultsPanel

SPOTS = np.array([(30 + 45 * row, 30 + 45 * col) for row in range(4) for col in range(5)])
RINGS = [3, 7, 11, 18]
DISCS = [number for number in range(len(SPOTS)) if number not in RINGS]
RADII = np.random.default_rng(0).uniform(9, 11, len(SPOTS))


def cells(hole=0.6):
    """Discs and rings of several sizes and brightnesses, no two alike."""
    random, points = np.random.default_rng(1), np.indices((200, 240)).transpose(1, 2, 0)
    image = np.zeros((200, 240))
    for number, (spot, radius) in enumerate(zip(SPOTS, RADII, strict=True)):
        far = np.linalg.norm(points - spot, axis=2) / radius
        image += random.uniform(0.9, 1.1) * (far < 1) * (1 - (number in RINGS) * hole * (far < 0.5))
    mottle = 1 + 0.5 * (texture(image.shape, 4, 1.5) - 0.5)
    return 100 * ndimage.gaussian_filter(image * mottle, 1) + random.normal(10, 2, image.shape)


def round_(number):
    return box(*SPOTS[number] - 14, *SPOTS[number] + 14)


def listed(result, label=None):
    """Which of the spots the matches lie on."""
    centers = [found.pose.center for found in result.matches if label in (None, found.label)]
    distances = np.linalg.norm(np.array(centers)[:, None] - SPOTS, axis=2)
    assert distances.min(1).max() < 4
    return sorted(distances.argmin(1).tolist())


@pytest.fixture
def widget(opened):
    widget = opened(MatchWidget)
    widget.find_choice.value = "all"
    return widget


def test_several_shapes_are_several_examples(viewer, widget, press):
    viewer.add_image(cells(hole=0))
    shapes = viewer.add_shapes([round_(number) for number in (0, 6, 12)])
    shapes.selected_data = {2}  # as after drawing it
    assert "Learned from 3 examples." in press(widget)
    assert listed(widget.store.current) == list(range(len(SPOTS)))
    assert "ambiguous" not in widget.runner.status.text()
    shapes.mode = "select"
    shapes.selected_data = {2}
    assert "Learned" not in press(widget)
    assert [layer.visible for layer in viewer.layers if "outline" in layer.name] == [False, True]


def test_deleting_and_boxing_teach_the_next_runs(viewer, widget, press):
    viewer.add_image(cells(hole=0.3))
    viewer.add_shapes([round_(0)], name="cell")
    press(widget)
    first = widget.store.current
    assert RINGS[0] in listed(first)
    first.delete(
        n for n in first.shown if np.abs(first.entries[n].match.pose.center - SPOTS[RINGS[0]]).max() < 4
    )
    widget.store.layers.outlines.layer.add_rectangles(round_(1))
    for _ in range(2):
        assert "Learned from 2 examples and 1 deleted match." in press(widget)
        assert RINGS[0] not in listed(widget.store.current)
        assert set(DISCS) <= set(listed(widget.store.current))
    assert len(viewer.layers) == 6
    console = {"viewer": viewer}
    exec(widget.store.current.query.python, console)
    assert RINGS[0] not in listed(widget.store.current)
    widget.teach.value = False
    press(widget)
    assert RINGS[0] in listed(widget.store.current)


@pytest.fixture
def classes(viewer, widget, press):
    viewer.add_image(cells(hole=1), name="image", scale=(0.5, 0.5), units="um")
    for name, number in (("ring", RINGS[0]), ("disc", 0)):
        viewer.add_shapes([round_(number) / 2], name=name, units="um")
    menu = widget.others.native.menu()
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if action.text() == "ring").trigger()
    return press(widget)


def test_each_class_has_its_count_and_color_in_one_set_of_layers(viewer, widget, classes, tmp_path):
    result, outline = widget.store.current, viewer.layers["disc + ring outline"]
    assert classes.startswith("Found 20 matches. disc: 16, ring: 4.")
    assert (listed(result, "disc"), listed(result, "ring")) == (DISCS, RINGS)
    assert len(viewer.layers) == 5
    assert (
        len(
            {(label, *color) for label, color in zip(outline.features.label, outline.edge_color, strict=True)}
        )
        == 2
    )
    assert len(np.unique(outline.edge_color, axis=0)) == 2
    assert outline.text.values[0] == f"1 {outline.features.label[0]}"
    console = {"viewer": viewer}
    exec(result.query.python, console)
    assert console["matches"].table.equals(result.matches.table)
    widget.query().recipe(result.query.options).save(tmp_path / "count.json")
    assert list(Recipe.load(tmp_path / "count.json").templates) == ["disc", "ring"]


def test_measure_adds_labels_and_columns(viewer, widget, classes, opened, press, choose_file, tmp_path):
    panel, result = opened(ResultsPanel), widget.store.current
    result.delete([0])
    press(panel, panel.buttons["Measure"])
    labels, table = viewer.layers["disc + ring labels"], viewer.layers["disc + ring outline"].features
    for number, row in enumerate(table.itertuples(), 1):
        inside = labels.data == number
        assert ndimage.center_of_mass(inside) == pytest.approx((row.row, row.col), abs=1.5)
        assert row.area == pytest.approx(inside.sum() / 4)
        assert row.intensity_mean == pytest.approx(viewer.layers["image"].data[inside].mean())
    assert table.diameter.median() == pytest.approx(np.median(RADII), rel=0.1)
    assert "area (µm²)" in panel.model.text(result.shown, {})
    choose_file(tmp_path / "cells.csv")
    press(panel, panel.buttons["Save…"])
    assert pd.read_csv(tmp_path / "cells.csv").area.tolist() == pytest.approx(table.area.tolist())
    assert result.matches.table.area.tolist() == table.area.tolist()
    press(panel, panel.buttons["Rectify objects"])
    assert {"image disc rectified", "image ring rectified"} <= set(names(viewer))


def test_several_fields_are_placed_on_one_overview(viewer, widget, press):
    other, image = texture((40, 44), seed=7), scene([POSES[0]])
    patch = made_match(POSES[2], other, image.shape).warp()
    viewer.add_image(np.array([scene([]), np.where(np.isnan(patch), image, patch), scene([])]))
    fields = {"absent": texture((40, 40), seed=9), "b": other[:, ::-1], "a": TEMPLATE}
    viewer.layers.selection = [
        viewer.add_image(pixels, name=name, scale=(1, -1 if name == "b" else 1))
        for name, pixels in fields.items()
    ]
    widget.find_choice.value, widget.others.value = "best", viewer.layers.selection
    assert press(widget).startswith("Found 2 matches. Not found: absent.")
    found = {each.label: each for each in widget.store.current.matches}
    assert corner_error(found["a"], POSES[0]) < 0.1
    assert found["b"].pose.center == pytest.approx(POSES[2].center, abs=0.1)
    assert [each.frame for each in found.values()] == [1, 1]
    assert widget.store.current.example().label == "absent"


def test_objects_cut_by_the_border_are_counted(viewer, widget, press):
    viewer.add_image(scene([*POSES, Pose((150.0, 238.0))]))
    viewer.add_image(TEMPLATE)
    assert "1 more is cut by the border, and left out." in press(widget)
