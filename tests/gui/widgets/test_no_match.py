"""After a search has found nothing, the widget looks further."""

import threading

import numpy as np
import pytest
from made_layers import POSES, TEMPLATE, add_scene, corner_error, scene
from skimage import color, data, transform

from napari_affine_match import Pose
from napari_affine_match.api import recipe
from napari_affine_match.gui.widgets.match_widget import MatchWidget


@pytest.fixture
def widget(opened):
    return opened(MatchWidget)


@pytest.mark.parametrize("side", [160, 320], ids=["smaller field", "field with more pixels"])
def test_an_uncalibrated_40x_field_in_a_10x_overview_takes_two_clicks(viewer, widget, press, side):
    tissue = color.rgb2gray(data.immunohistochemistry())
    overview = np.pad(transform.downscale_local_mean(tissue, 4), (0, 70), "constant", constant_values=0.9)
    viewer.add_image(overview, name="10x")
    viewer.add_image(tissue[100 : 100 + side, 120 : 120 + side], name="40x")
    press(widget)
    assert widget.no_match.offer_button.text() == "Found at scale 0.25"
    assert len(viewer.layers) == 2
    assert press(widget, widget.no_match.offer_button).startswith("Found at row")
    (found,) = viewer.layers["40x overlay"].metadata["matches"]
    assert found.map([(1.5, 1.5), (101.5, 41.5)]) == pytest.approx(np.array([(25, 30), (50, 40)]), abs=0.1)
    assert not viewer.layers["40x"].visible
    assert widget.no_match.isHidden()
    assert press(widget).startswith("Found at row")


def test_a_mirror_image_is_offered_and_then_found_everywhere(viewer, widget, press):
    poses = [Pose(pose.center, pose.rotation, mirrored=True) for pose in POSES]
    add_scene(viewer, poses)
    widget.find_choice.value = "all"
    press(widget)
    assert widget.no_match.offer_button.text() == "Found mirrored"
    assert press(widget, widget.no_match.offer_button).startswith("Found 3 matches")
    assert all(
        min(corner_error(found, pose) for pose in poses) < 0.1 for found in widget.store.current.matches
    )


def test_the_wider_search_can_be_cancelled_and_leaves_landmarks(viewer, widget, qtbot, monkeypatch):
    go, real = threading.Event(), recipe.match

    def match(*arguments, **keywords):
        if keywords["allow_mirror"]:
            go.wait(30)
        return real(*arguments, **keywords)

    monkeypatch.setattr(recipe, "match", match)
    viewer.add_image(scene([]))
    viewer.add_image(TEMPLATE)
    widget.run_button.click()
    try:
        qtbot.waitUntil(lambda: widget.no_match.looking, timeout=30_000)
        assert widget.runner.status.text().startswith("No match.")
        assert widget.run_button.isEnabled()
        widget.runner.cancel_button.click()
        assert not widget.runner.busy
        assert not widget.no_match.landmarks_button.isHidden()
    finally:
        go.set()
