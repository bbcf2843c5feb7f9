import numpy as np
import pytest
from made_layers import POSES, SHAPE, TEMPLATE, add_scene, box, scene

from napari_affine_match import Pose, Template, match_layers
from napari_affine_match.gui.widgets.learn_widget import LearnWidget
from napari_affine_match.gui.widgets.match_widget import MatchWidget

UPRIGHT = [Pose((40.5, 50.5)), Pose((60.5, 170.5)), Pose((150.5, 100.5))]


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
        matcher.store.current.matches[0].template.std,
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
