"""Templates, masks and regions that are drawn or painted."""

import numpy as np
import pytest
from made_layers import (
    POSE,
    POSES,
    SHAPE,
    TEMPLATE,
    add_scene,
    box,
    corner_error,
    scene,
    shown_at,
)
from made_matches import made_match

from napari_affine_match import Pose, match_layers


@pytest.mark.parametrize("kind", ["rectangle", "ellipse", "polygon", "labels"])
def test_a_drawn_template_finds_the_others(viewer, kind):
    poses = [Pose((50.5, 60.5)), *POSES[1:]]
    image = viewer.add_image(scene(poses), scale=(2, 2), translate=(10, 20))
    if kind == "labels":
        paint = np.zeros(SHAPE, np.uint8)
        paint[29:73, 33:89], paint[150:, 200:] = 1, 2
        drawn = viewer.add_labels(paint, scale=(2, 2), translate=(10, 20))
    else:
        drawn = viewer.add_shapes([box(29, 33, 72, 88) * 2 + (10, 20)], shape_type=kind)
    matches = match_layers(viewer, image, drawn, "all")
    centers = sorted(found.pose.center for found in matches)
    assert np.abs(np.subtract(centers, [pose.center for pose in poses])).max() < 0.1
    assert matches[0].template.mask.mean() == pytest.approx(np.pi / 4 if kind == "ellipse" else 1, abs=0.04)


def test_a_template_is_cut_from_the_image_and_the_plane_it_was_drawn_on(viewer):
    image = viewer.add_image(scene(), name="image")
    frames = np.array([scene([], seed=5), scene([Pose((50.5, 60.5))], seed=6), scene([], seed=7)])
    viewer.add_image(frames, name="other", translate=(0, 0, 300))
    drawn = viewer.add_shapes([np.column_stack([np.ones(4), box(27, 331, 74, 390)])])
    viewer.dims.set_point(0, 2)
    assert corner_error(match_layers(viewer, image, drawn)[0]) < 0.1
    assert "cut from 'other'" in viewer.status


def test_only_the_selected_shape_is_the_template(viewer):
    image = viewer.add_image(scene())
    drawn = viewer.add_shapes([box(10, 10, 50, 50), box(100, 150, 140, 200)])
    drawn.selected_data = {1}
    assert match_layers(viewer, image, drawn)[0].pose.center == pytest.approx((120, 175), abs=0.05)


@pytest.mark.parametrize("how", ["shapes", "alpha", "float alpha", "nan"])
def test_masked_pixels_do_not_count_and_are_transparent(viewer, how):
    spoiled, counts = TEMPLATE.copy(), np.arange(60) < np.full((48, 1), 40)
    spoiled[~counts] = 1 - spoiled[~counts]
    rgba = np.dstack([spoiled] * 3 + [counts])
    data = {
        "alpha": (255 * rgba).astype(np.uint8),
        "float alpha": rgba,
        "nan": np.where(counts, spoiled, np.nan),
    }
    image = viewer.add_image(scene())
    template = viewer.add_image(
        data.get(how, spoiled), name="template", translate=(0, 300), rgb="alpha" in how
    )
    mask = viewer.add_shapes([box(-2, 298, 50, 339.5)]) if how == "shapes" else None
    assert corner_error(match_layers(viewer, image, template, mask=mask)[0]) < 0.15
    points = made_match(POSE, TEMPLATE).map([(20, 37), (20, 42)])
    assert np.isfinite(shown_at(viewer.layers["template overlay"], points)).tolist() == [True, False]


def test_a_region_limits_the_search(viewer):
    image, template = add_scene(viewer, POSES)
    region = viewer.add_shapes([box(100, 40, 230, 160)])
    (found,) = match_layers(viewer, image, template, "all", image_mask=region)
    assert corner_error(found, POSES[2]) < 0.1
    assert found.image_shape == SHAPE
