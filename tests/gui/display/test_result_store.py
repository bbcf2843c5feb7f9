"""A new result replaces an old one only if it is complete, of the same template, and the old is untouched."""

import numpy as np
import pandas as pd
import pytest
from made_layers import POSES, TEMPLATE, add_scene, box, names, overlay_error, scene

from napari_affine_match import Pose, match_layers
from napari_affine_match.gui.display import ResultStore


@pytest.fixture
def result(viewer):
    match_layers(viewer, *add_scene(viewer, POSES), "all")
    return ResultStore.of(viewer).current


def test_an_untouched_result_is_replaced_and_comes_to_the_top(viewer, result):
    result.select([1])
    viewer.layers["template overlay"].opacity = 0.7
    viewer.add_points(name="later")
    match_layers(viewer, "image", "template")
    assert names(viewer) == ["image", "template", "later", "template overlay", "template outline"]
    assert len(viewer.layers["template outline"].data) == 1
    match_layers(viewer, "image", "template", "all")
    overlay = viewer.layers["template overlay"]
    assert (len(viewer.layers), overlay.opacity) == (5, 0.7)
    assert max(overlay_error(overlay, viewer.layers["image"], pose) for pose in POSES) < 0.08


def edit_cell(outline):
    outline.features.loc[1, "score"] = 0.25


def move(outline):
    outline.data = [outline.data[0] + 3, *outline.data[1:]]


def reshape(outline):
    outline.data = [outline.data[0][1:], *outline.data[1:]]


WORK = {
    "deleted row": lambda result, _: result.delete([0]),
    "deleted outline": lambda _, outline: outline.remove([0]),
    "score cut": lambda result, _: result.filter(0.9),
    "name": lambda _, outline: setattr(outline, "name", "mine"),
    "lock": lambda _, outline: setattr(outline, "locked", True),
    "metadata": lambda _, outline: outline.metadata.update(stain="DAPI"),
    "column": lambda _, outline: outline.features.insert(0, "kind", list("abc")),
    "cell": lambda _, outline: edit_cell(outline),
    "color": lambda _, outline: setattr(outline, "face_color", ["red", "blue", "red"]),
    "drawing": lambda _, outline: outline.add_ellipses(box(0, 0, 20, 30)),
    "move": lambda _, outline: move(outline),
    "vertex": lambda _, outline: reshape(outline),
}


@pytest.mark.parametrize("work", WORK)
def test_a_result_that_the_user_has_touched_stays_as_it_is(viewer, result, work):
    outline = viewer.layers["template outline"]
    WORK[work](result, outline)
    shapes, features = [each.copy() for each in outline.data], outline.features.copy()
    assert len(match_layers(viewer, "image", "template", "all")) == 3
    assert len(viewer.layers) == 6
    assert all(map(np.array_equal, outline.data, shapes))
    pd.testing.assert_frame_equal(outline.features, features)
    assert "The earlier result is kept" in viewer.status
    match_layers(viewer, "image", "template", "all")
    assert len(viewer.layers) == 6


def test_a_search_that_finds_nothing_removes_nothing(viewer, result):
    viewer.layers["image"].data = scene([])
    assert match_layers(viewer, "image", "template").table.world_row.tolist() == []
    assert len(viewer.layers["template outline"].data) == 3
    assert viewer.layers["template overlay"].visible
    assert viewer.status.startswith("No match.")


def test_a_cancelled_search_removes_nothing(viewer, result):
    def cancel(_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        match_layers(viewer, "image", "template", progress=cancel)
    assert len(viewer.layers["template outline"].data) == 3


def test_other_pixels_in_the_templates_layer_are_another_template(viewer, result):
    viewer.layers["template"].data = TEMPLATE[4:, 4:]
    match_layers(viewer, "image", "template")
    assert [len(layer.data) for layer in viewer.layers[3::2]] == [3, 1]


def test_each_shape_and_each_plane_keeps_its_own_result(viewer):
    stack = viewer.add_image(np.array([scene([Pose((50.5, 60.5))])] * 3))
    drawn = viewer.add_shapes([box(27, 31, 74, 90), box(120, 130, 170, 190)], name="cell")
    for shape in (0, 1, 0):
        drawn.selected_data = {shape}
        match_layers(viewer, stack, drawn, "track")
    tracks = [layer.data[:, 2:].mean(0) for layer in viewer.layers if "track" in layer.name]
    assert np.abs(np.subtract(tracks, [(145, 160), (50.5, 60.5)])).max() < 0.05
    for frame in (0, 2, 2):
        viewer.dims.set_point(0, frame)
        match_layers(viewer, stack, drawn)
    frames = [layer.features.frame.tolist() for layer in viewer.layers if "outline" in layer.name]
    assert frames == [[0, 1, 2], [0, 1, 2], [0], [2]]


def test_a_column_of_the_track_follows_its_frames(viewer):
    match_layers(viewer, viewer.add_image(np.array([scene()] * 3)), viewer.add_image(TEMPLATE), "track")
    track, result = viewer.layers[-2], ResultStore.of(viewer).current
    track.features = {"phase": ["G1", "S", "G2"]}
    result.delete([1])
    assert track.features.phase.tolist() == ["G1", "G2"]
    result.undo()
    assert track.features.phase.tolist() == ["G1", "S", "G2"]
