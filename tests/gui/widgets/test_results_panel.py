import io

import numpy as np
import pandas as pd
import pytest
from made_layers import POSES, SHAPE, TEMPLATE, add_scene, overlay_error, scene, show_made, shown_at
from made_matches import made_match
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication

from napari_affine_match import Matches, Pose, match_layers
from napari_affine_match.api import recipe
from napari_affine_match.gui.display import ResultStore, View, summary
from napari_affine_match.gui.widgets.results_panel import ResultsPanel

SCORES = [0.95, 0.9, 0.8]


@pytest.fixture
def panel(viewer, opened, monkeypatch):
    """Three matches and a doubtful candidate."""
    found = [
        made_match(pose, TEMPLATE, SHAPE, score=score) for pose, score in zip(POSES, SCORES, strict=True)
    ]
    doubtful = made_match(Pose((160.0, 200.0), 9.0), TEMPLATE, SHAPE, score=0.5, probability=0.1)
    monkeypatch.setattr(recipe, "match_all", lambda *_, **__: Matches([*found, doubtful]))
    assert len(match_layers(viewer, *add_scene(viewer, POSES), "all")) == 3
    return opened(ResultsPanel)


def column(panel, name):
    return [
        panel.model.index(row, panel.model.columns.index(name)).data()
        for row in range(panel.model.rowCount())
    ]


def drawn(viewer):
    centers = [pose.center for pose in POSES] + [(160, 200)]
    return np.isfinite(shown_at(viewer.layers["template overlay"], centers)).tolist()


def test_the_slider_filters_rows_outlines_and_overlay(viewer, panel, qtbot):
    start = panel.slider.value()
    for value, rows in [(850, 2), (400, 4), (990, 0), (start, 3)]:
        panel.slider.setValue(value)
        qtbot.waitUntil(lambda rows=rows: panel.model.rowCount() == rows)
        assert list(viewer.layers["template outline"].features.get("score", [])) == [*SCORES, 0.5][:rows]
        assert len(viewer.layers["template outline"].data) == rows
        assert drawn(viewer) == [place < rows for place in range(4)]


def test_columns_sort_as_numbers_and_rows_keep_their_match(viewer, panel):
    panel.view.sortByColumn(panel.model.columns.index("col"), Qt.SortOrder.DescendingOrder)
    assert column(panel, "col") == ["170.00 ± 0.20", "100.00 ± 0.20", "55.00 ± 0.20"]
    panel.view.selectRow(0)
    assert set(viewer.layers["template outline"].selected_data) == {1}
    assert viewer.scene.camera.center[-2:] == pytest.approx(POSES[1].center)
    viewer.layers["template outline"].selected_data = {0}
    assert [index.row() for index in panel.view.selectionModel().selectedRows()] == [2]


@pytest.mark.parametrize("how", ["button", "key", "layer"])
def test_a_deleted_match_stays_deleted(viewer, panel, qtbot, how):
    outlines = viewer.layers["template outline"]
    panel.view.selectRow(1)
    if how == "key":
        qtbot.keyClick(panel.view, Qt.Key.Key_Delete)
    else:
        (panel.buttons["Delete"].click if how == "button" else outlines.remove_selected)()
    assert column(panel, "score") == ["0.950", "0.800"]
    panel.store.current.filter(0.0)
    assert list(outlines.features.score) == [0.95, 0.8, 0.5]
    assert drawn(viewer) == [True, False, True, True]


def test_the_table_is_copied_and_saved_as_shown(panel, press, choose_file, tmp_path):
    panel.store.current.delete([0])
    panel.buttons["Copy"].click()
    heading, *rows = (line.split("\t") for line in QApplication.clipboard().text().splitlines())
    assert [float(row[heading.index("rotation (°)")]) for row in rows] == [-75, 160]
    choose_file(tmp_path / "table", "Table (*.csv)")
    press(panel, panel.buttons["Save…"])
    assert list(pd.read_csv(tmp_path / "table.csv").score) == SCORES[1:]
    choose_file(tmp_path / "run.json")
    press(panel, panel.buttons["Save…"])
    assert [found.pose for found in Matches.load(tmp_path / "run.json")] == POSES[1:]
    choose_file(tmp_path / "no folder" / "run.json")
    assert "no folder" in press(panel, panel.buttons["Save…"])
    panel.buttons["Copy as Python"].click()
    assert QApplication.clipboard().text().endswith("viewer.layers['template'], find='all')")


def test_the_table_follows_the_selected_layer_and_empties_with_it(viewer, panel):
    show_made(viewer, viewer.layers["image"], [made_match(POSES[0], TEMPLATE, SHAPE)])
    assert panel.model.rowCount() == 1
    viewer.layers.selection.active = viewer.layers["template overlay"]
    assert panel.model.rowCount() == 3
    viewer.layers.remove("template outline")
    panel.view.selectRow(0)
    panel.delete()
    assert drawn(viewer) == [False, True, True, False]
    viewer.layers.clear()
    assert panel.model.rowCount() == 0
    assert not any(button.isEnabled() for button in panel.buttons.values())


def test_an_undetermined_parameter_is_marked(viewer, opened):
    covariance = np.diag([0.01, 0.01, 1e6, 1e-6, 1e-6, 0.01])
    result = show_made(
        viewer,
        viewer.add_image(scene()),
        [made_match(POSES[0], TEMPLATE, SHAPE, covariance=covariance, ambiguous=True)],
    )
    panel = opened(ResultsPanel)
    assert column(panel, "rotation") == ["20.00 ± ?"]
    assert column(panel, "row") == ["50.00 ± 0.10"]
    assert "Ambiguous" in summary(result)
    assert "does not determine: rotation" in summary(result)


def test_a_thousand_matches_on_a_huge_image_make_two_small_layers(viewer):
    shape = (32768, 32768)
    levels = [np.broadcast_to(np.uint8(0), (size, size)) for size in (32768, 512)]
    image = viewer.add_image(levels, multiscale=True, contrast_limits=(0, 1))
    poses = [
        Pose((100.0 + 1000 * row, 200.0 + 800 * col), 7.0 * row) for row in range(25) for col in range(40)
    ]
    template = made_match(poses[0], TEMPLATE).template
    ResultStore.of(viewer).set_view(View("own colors"))
    show_made(viewer, image, [made_match(pose, template, shape) for pose in poses])
    _, overlay, outlines = viewer.layers
    assert len(outlines.data) == 1000
    assert not any(isinstance(level, np.ndarray) for level in overlay.data)
    row, col = overlay.world_to_data(poses[777].center).astype(int)
    part = viewer.add_image(
        np.asarray(overlay.data[0][row - 50 : row + 50, col - 50 : col + 50]),
        translate=overlay.data_to_world((row - 50, col - 50)),
        rgb=True,
    )
    assert overlay_error(part, image, poses[777]) < 0.08
    assert np.asarray(overlay.data[3][row // 8, col // 8])[3] == 255


def test_columns_that_say_nothing_are_hidden_but_copied(viewer, opened):
    image, template = add_scene(viewer, [Pose((90.0, 120.0), 30.0)])
    panel = opened(ResultsPanel)
    match_layers(viewer, image, template, model="rigid", allow_mirror=True)
    assert panel.model.columns == ["row", "col", "rotation", "probability", "score"]
    image.scale = (2, 2)
    match_layers(viewer, image, template, model="similarity")
    assert panel.model.columns[3:] == ["scale_row", "probability", "score", "world_row", "world_col"]
    assert panel.model.headerData(3, Qt.Orientation.Horizontal) == "scale (×)"
    viewer.layers["template outline"].features["note"] = ["a\tb"]
    panel.copy_table()
    copied = pd.read_csv(io.StringIO(QApplication.clipboard().text()), sep="\t")
    assert copied[["shear (°)", "ambiguous", "note"]].values.tolist() == [[pytest.approx(0), False, "a\tb"]]
