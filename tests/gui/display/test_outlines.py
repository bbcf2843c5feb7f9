"""What the user adds to the outlines stays, whatever happens to the rows."""

import numpy as np
import pandas as pd
import pytest
from made_layers import POSES, SHAPE, TEMPLATE, box, scene, show_made
from made_matches import made_match


@pytest.fixture
def result(viewer):
    found = [made_match(pose, TEMPLATE, SHAPE, score=0.9 - n / 10) for n, pose in enumerate(POSES)]
    return show_made(viewer, viewer.add_image(scene(POSES)), found)


@pytest.fixture
def layer(viewer, result):
    return viewer.layers["template outline"]


@pytest.mark.parametrize("how", ["table", "layer", "data"])
def test_columns_colors_and_drawings_outlive_a_deletion_and_come_back_with_undo(result, layer, how):
    layer.features = layer.features.assign(kind=pd.Categorical(list("abc")), count=[4, 5, 6])
    layer.face_color = ["red", "blue", "lime"]
    layer.add_ellipses(box(5, 5, 25, 35), edge_color="white", edge_width=7)
    layer.features.loc[3, "count"] = 9
    if how == "data":
        layer.data = [(each, kind) for each, kind in zip(layer.data[1:], layer.shape_type[1:], strict=True)]
    else:
        (result.delete if how == "table" else layer.remove)([0])

    def state():
        rows = layer.features.assign(shape=layer.shape_type)
        return sorted(
            zip(rows["count"], rows.kind, rows.score.fillna(0).round(1), rows["shape"], strict=True)
        )

    mine = (9, "c", 0, "ellipse")
    assert state() == [(5, "b", 0.8, "polygon"), (6, "c", 0.7, "polygon"), mine]
    assert len(result.matches) == 2
    result.undo()
    assert state() == [(4, "a", 0.9, "polygon"), (5, "b", 0.8, "polygon"), (6, "c", 0.7, "polygon"), mine]
    assert layer.features.kind.dtype == "category"
    assert np.array_equal(layer.data[layer.shape_type.index("ellipse")], box(5, 5, 25, 35))
    assert layer.face_color[layer.features["count"] == 4].tolist() == [[1, 0, 0, 1]]


def test_values_come_back_with_the_rows_that_the_slider_hid(result, layer):
    layer.features["note"] = ["", "dim", "dividing"]
    result.filter(0.85)
    assert len(layer.data) == 1
    result.filter(None)
    assert layer.features.note.tolist() == ["", "dim", "dividing"]


def test_a_pasted_outline_is_the_users_own(result, layer):
    layer.selected_data = {1}
    layer._copy_data()
    layer._paste_data()
    result.delete([1])
    assert (len(layer.data), len(result.matches)) == (3, 2)
    assert layer.features.score.isna().sum() == 1


def test_deleting_a_drawing_deletes_no_match(result, layer):
    layer.add_rectangles(box(5, 5, 25, 35))
    result.delete([0])
    layer.remove([layer.shape_type.index("rectangle")])
    assert list(result.shown) == [1, 2]
    layer.selected_data = {1}
    assert result.selected == [2]


def test_a_reshaped_outline_keeps_its_shape_and_its_pose(result, layer):
    mine = layer.data[1].copy()
    mine[0] += 9
    layer.data = [layer.data[0], mine, layer.data[2]]
    result.filter(0.85)
    result.filter(None)
    assert np.allclose(layer.data[1], mine, atol=1e-3)
    assert result.matches[1].pose == POSES[1]


@pytest.mark.parametrize("zoom", [0.1, 1.0, 40.0])
def test_outlines_are_thin_at_any_zoom_and_carry_their_numbers(viewer, result, layer, zoom):
    result.delete([0])
    viewer.scene.camera.zoom = zoom
    assert all(1 < width * zoom < 2 for width in layer.edge_width)
    assert layer.text.values.tolist() == ["1", "2"]
    assert layer.text.visible == (zoom >= 1)
