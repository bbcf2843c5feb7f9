import gc
import sys
import threading
from dataclasses import fields
from operator import attrgetter

import numpy as np
import pytest
from made_layers import POSES, TEMPLATE, add_scene, box, overlay_error, scene
from made_matches import texture
from qtpy.QtCore import Qt, QThreadPool

from napari_affine_match import Options, Pose, Prior, match_all, match_layers
from napari_affine_match.api import recipe
from napari_affine_match.gui import samples
from napari_affine_match.gui.display import Result
from napari_affine_match.gui.widgets.inspect_widget import InspectWidget
from napari_affine_match.gui.widgets.match_widget import MatchWidget


@pytest.fixture
def widget(opened):
    return opened(MatchWidget)


@pytest.fixture
def stalled(monkeypatch):
    """Make the first search hang, without reporting progress, until the returned event is set."""
    go, started, real = threading.Event(), threading.Event(), recipe.match

    def match(*arguments, **keywords):
        if not started.is_set():
            started.set()
            go.wait(30)
        return real(*arguments, **keywords)

    monkeypatch.setattr(recipe, "match", match)
    yield started, go
    go.set()


def test_the_largest_layer_is_the_image_until_the_user_chooses(viewer, widget):
    assert not widget.run_button.isEnabled()
    assert "Open Sample" in widget.runner.status.text()
    small = viewer.add_image(TEMPLATE)
    assert not widget.run_button.isEnabled()
    large = viewer.add_image(scene())
    assert (widget.image.value, widget.template.value) == (large, small)
    assert widget.run_button.isEnabled()
    larger = viewer.add_image(np.zeros((300, 300)))
    assert widget.image.value is larger
    widget.image.value = large
    viewer.add_image(np.zeros((400, 400)))
    large.name = "renamed"
    assert (widget.image.current_choice, widget.template.value) == ("renamed", small)


def test_a_search_keeps_its_layers_chosen_and_offers_no_results_as_input(viewer, widget, press):
    add_scene(viewer)
    press(widget)
    assert len(viewer.layers) == 4
    assert [layer.name for layer in widget.template.choices] == ["image", "template"]
    viewer.add_image(TEMPLATE[:20])
    assert widget.template.value.name == "template"


def test_a_sample_is_chosen_when_it_is_opened(viewer, widget, press):
    add_scene(viewer)
    press(widget)
    for pixels, keywords, _ in samples.coins():
        viewer.add_image(pixels, **keywords)
    assert (widget.image.value.name, widget.template.value.name) == ("coins", "coin")
    assert widget.runner.status.text() == "Press Match."


def test_every_option_has_a_control_that_starts_at_its_default(widget):
    assert Options(**widget.options.keywords()) == Options()
    assert set(widget.options.controls) == {part.name for part in fields(Options) + fields(Prior)} - {"prior"}


def test_the_controls_reach_the_search(viewer, widget, press):
    add_scene(viewer, POSES)
    controls = widget.options.controls
    controls["model"].value, controls["shear_width"].value, controls["max_matches"].value = "rigid", "7", "2"
    controls["rotation_range"][0].value, controls["rotation_range"][1].value = "150", "190"
    widget.find_choice.value = "all"
    press(widget)
    (found,) = widget.store.current.matches
    assert found.options == Options(
        "rigid", rotation_range=(150, 190), prior=Prior(shear_width=7), max_matches=2
    )
    assert found.pose.rotation == pytest.approx(160, abs=0.1)
    controls["min_probability"].value = "0.25"
    assert widget.query().options.min_probability == 0.25


@pytest.mark.parametrize("interrupt", ["runner.cancel", "close", "run", "refresh"])
def test_layers_arrive_one_at_a_time_and_whole_whatever_happens(viewer, widget, press, interrupt):
    image, _ = add_scene(viewer)
    settings = sys.getswitchinterval(), gc.get_threshold()
    query = widget.query()
    widget.show_result(Result.of(query).filled(query.run(), widget.store.view))
    assert (len(viewer.layers), widget.run_button.isEnabled()) == (2, False)
    attrgetter(interrupt)(widget)()
    assert press(widget, False).startswith("Found at row 90.0")
    assert [layer.name for layer in viewer.layers[2:]] == ["template overlay", "template outline"]
    assert viewer.layers.selection.active.features.row.tolist() == pytest.approx([90], abs=0.05)
    assert overlay_error(viewer.layers["template overlay"], image) < 0.08
    assert (sys.getswitchinterval(), gc.get_threshold()) == settings


def test_bad_input_gets_a_sentence_and_leaves_the_widget_usable(viewer, widget, press):
    _, template = add_scene(viewer)
    low = widget.options.controls["scale_range"][0]
    low.value = "big"
    assert press(widget) == "Scale is 'big', but must be a number, such as 0.5."
    low.value = "3"
    assert press(widget) == "Scale is (3.0, 2.0), but must be (low, high), not reversed."
    low.value, template.data = "", np.ones((30, 30))
    assert press(widget).startswith("Template is flat")
    assert len(viewer.layers) == 2
    template.data = TEMPLATE
    assert press(widget).startswith("Found")
    assert widget.runner.status.textFormat() == Qt.TextFormat.PlainText


def test_an_unexpected_error_leaves_the_widget_usable(viewer, widget, press, monkeypatch):
    add_scene(viewer)

    def fail(*_, **__):
        raise RuntimeError("the disk is gone")

    with monkeypatch.context() as patch:
        patch.setattr(recipe, "match", fail)
        assert "the disk is gone" in press(widget)
    assert press(widget).startswith("Found")


@pytest.mark.parametrize("how", ["cancel", "remove"])
def test_stopping_frees_the_widget_at_once_and_draws_nothing(viewer, widget, qtbot, stalled, how):
    _, template = add_scene(viewer)
    viewer.add_image(TEMPLATE, name="spare")
    widget.template.value = template
    widget.run_button.click()
    assert stalled[0].wait(30)
    assert not widget.run_button.isEnabled()
    widget.runner.cancel_button.click() if how == "cancel" else viewer.layers.remove(template)
    assert widget.run_button.isEnabled()
    assert widget.runner.status.text() == (
        "Cancelled." if how == "cancel" else "Stopped, because 'template' was removed."
    )
    stalled[1].set()
    QThreadPool.globalInstance().waitForDone()
    qtbot.wait(10)
    assert widget.store.current is None


def test_no_match_says_so_and_offers_the_best_candidate(viewer, widget, press):
    viewer.add_image(scene([]))
    viewer.add_image(texture((40, 40), seed=9), name="template")
    status = press(widget)
    assert status.startswith("No match. The best candidate has a probability of 0.")
    assert status.endswith("Other scales and the mirror image gave nothing either.")
    assert not widget.no_match.landmarks_button.isHidden()
    assert len(viewer.layers) == 2
    assert not widget.no_match.candidate_button.isHidden()
    assert press(widget, widget.no_match.candidate_button).startswith("Doubtful candidate")
    assert viewer.layers["template outline"].features.probability[0] < 0.5
    assert widget.no_match.candidate_button.isHidden()


def test_draw_makes_a_template_by_mouse(viewer, widget, press):
    viewer.add_image(scene(), scale=(0.5, 0.5), units="um")
    widget.draw_template()
    shapes = viewer.layers.selection.active
    assert shapes.mode == "add_rectangle"
    assert "draw one first" in press(widget)
    shapes.add_rectangles(box(20, 30, 60, 90))
    assert press(widget).startswith("Found at row 40.0, col 60.0")


def test_split_channels_are_joined(viewer, widget, press):
    colored = texture((48, 60, 2), seed=3)
    viewer.add_image(scene(template=colored), channel_axis=2)
    viewer.add_image(colored, channel_axis=2)
    widget.channels.value = "layers"
    assert press(widget).startswith("Found at row 90.0, col 120.0")
    assert widget.store.current.matches[0].template.mean.shape == (48, 60, 2)


def test_all_planes_runs_along_the_chosen_axis(viewer, widget, press):
    stack = np.array([[scene([])] * 3, [scene(), scene([]), scene()]])
    viewer.add_image(stack)
    viewer.add_image(TEMPLATE)
    viewer.dims.set_point(0, 1)
    widget.all_planes.value, widget.axis.value = True, 1
    assert press(widget).startswith("Found 2 matches in 2 of 3 planes.")
    assert [tuple(points[0, :2]) for points in viewer.layers[-1].data] == [(1, 0), (1, 2)]


def test_saved_results_open_on_their_image_only(viewer, widget, press, choose_file, tmp_path):
    image, template = add_scene(viewer, POSES, translate=(10, 10))
    saved = match_layers(viewer, image, template, "all")
    saved.save(tmp_path / "run.json")
    choose_file(tmp_path / "run.json")
    assert press(widget, widget.open_button) == "Found 3 matches."
    assert viewer.layers["run overlay"].metadata["matches"].table.equals(saved.table)
    assert overlay_error(viewer.layers["run overlay"], image, POSES[1]) < 0.08
    widget.image.value = template
    assert "200 x 240 image" in press(widget, widget.open_button)
    (tmp_path / "run.json").write_text("{")
    assert "run.json" in press(widget, widget.open_button)
    assert len(viewer.layers) == 7  # with the saved template


def test_the_samples_do_what_their_names_say(viewer, widget, press):
    def load(sample):
        viewer.layers.clear()
        for data, keywords, _ in sample():
            viewer.add_image(data, **keywords)

    load(samples.face)
    widget.options.controls["deformation"].value = "wave"
    press(widget)
    wave = widget.store.current.matches[0].pose.deformation
    assert np.abs(wave.amplitude) == pytest.approx(samples.FACE_POSE.deformation.amplitude, abs=0.1)
    assert len(viewer.layers["face outline"].data[0]) > 50
    load(samples.coins)
    widget.options.controls["deformation"].value, widget.find_choice.value = None, "all"
    assert press(widget).startswith("Found 24 matches.")


@pytest.mark.parametrize(
    ("control", "value", "pose"),
    [
        ("model", "translation", Pose((90.3, 120.6))),
        ("model", "perspective", Pose((90.0, 120.0), 30.0, (1.3, 1.3), perspective=(0.003, -0.002))),
        ("method", "simplex", Pose((90.0, 120.0), 8.0, (1.05, 1.05))),
        ("allow_mirror", True, Pose((90.0, 120.0), 50.0, mirrored=True)),
    ],
)
def test_other_kinds_of_search_are_drawn_and_inspected(viewer, widget, opened, press, control, value, pose):
    image, _ = add_scene(viewer, [pose])
    widget.options.controls[control].value = value
    assert press(widget).startswith("Found")
    assert overlay_error(viewer.layers["template overlay"], image, pose) < 0.08
    assert press(opened(InspectWidget), False).startswith("Score")


@pytest.mark.parametrize("how", ["plain", "region", "axis", "layers", "stack", "script"])
def test_saved_results_say_when_the_image_differs(viewer, widget, press, choose_file, tmp_path, how):
    template = texture((48, 60, 2), seed=3) if how in ("axis", "layers") else TEMPLATE

    def channels_first(pixels):
        return np.moveaxis(pixels, 2, 0) if pixels.ndim == 3 else pixels

    def add(name, seed):
        pixels = channels_first(scene(template=template, seed=seed))
        pixels = np.array([scene(), pixels]) if how == "stack" else pixels
        return viewer.add_image(pixels, name=name, channel_axis=0 if how == "layers" else None)

    image = add("monday", 2)
    arguments = {
        "region": {"image_mask": viewer.add_shapes([box(20, 40, 170, 200)])},
        "axis": {"channel_axis": 0},
        "stack": {"all_planes": True},
    }
    if how == "script":
        matches = match_all(image.data, template)
    else:
        template_layer = viewer.add_image(
            channels_first(template), channel_axis=0 if how == "layers" else None
        )
        matches = match_layers(viewer, image, template_layer, **arguments.get(how, {}))
    matches.save(tmp_path / "run.json")
    choose_file(tmp_path / "run.json")
    widget.image.value = np.ravel(image)[0]
    assert press(widget, widget.open_button).startswith("Found")
    assert widget.store.current.image.has_channels == (how in ("axis", "layers"))
    widget.image.value = np.ravel(add("tuesday", 5))[0]
    status = press(widget, widget.open_button)
    assert status.startswith(
        "Warning: these results are of " + ("an image" if how == "script" else "'monday")
    )
    assert "differ from those of 'tuesday" in status
