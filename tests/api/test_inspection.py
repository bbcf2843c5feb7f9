import numpy as np
import pytest
from made_matches import texture

from napari_affine_match import inspect_match, match

SCENE = texture((200, 220), 3) * 1000 + 30000
TEMPLATE = SCENE[60:124, 70:134]
IMAGE = SCENE + np.random.default_rng(0).normal(0, 10, SCENE.shape)


@pytest.fixture(scope="module")
def inspection():
    return inspect_match(match(IMAGE, TEMPLATE), IMAGE)


def test_the_residual_is_the_noise_in_the_images_units(inspection):
    noise = (IMAGE - SCENE)[60:124, 70:134]
    assert np.std(inspection.residual - noise) < 2
    assert np.std(inspection.rectified - inspection.template - noise) < 2
    assert inspection.visible.min() > 0.9


def test_a_cover_is_not_visible():
    image = IMAGE.copy()
    image[60:124, 70:88] = SCENE[:64, :18]
    visible = inspect_match(match(image, TEMPLATE), image).visible
    assert visible[:, :16].mean() < 0.25
    assert visible[:, 24:].mean() > 0.95


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("names", [("scale_row", "scale_col"), ("rotation", "col")])
def test_the_posterior_is_lowest_at_the_estimate(inspection, names, wide):
    surfaces = inspection.surfaces(*names, wide=wide, size=11)
    assert surfaces.posterior[5, 5] == 0
    assert [axis[5] for axis in surfaces.axes] == pytest.approx(
        [inspection.match.to_dict()[name] for name in names]
    )


def test_the_prior_surface_is_the_walds_density(inspection):
    from scipy.stats import invgauss

    surfaces = inspection.surfaces("scale_row", "scale_col", wide=True, size=11)
    down, across = (-invgauss.logpdf(axis, 1 / 10, scale=10) for axis in surfaces.axes)
    expected = down[:, None] + across
    np.testing.assert_allclose(surfaces.prior, expected - expected.min(), atol=1e-6)


def test_the_ellipse_is_about_three_nats_up(inspection):
    from scipy.interpolate import interpn

    surfaces = inspection.surfaces("row", "col")
    heights = interpn(surfaces.axes, surfaces.posterior, surfaces.ellipse)
    assert 1.5 < heights.min() < heights.max() < 8


def test_a_fixed_parameter_has_no_ellipse():
    inspection = inspect_match(match(IMAGE, TEMPLATE, model="rigid"), IMAGE)
    assert inspection.surfaces("row", "shear", size=5).ellipse.shape == (0, 2)
    np.testing.assert_allclose(inspection.grid_lines(3)[1, [0, -1]], [[31.5, 0], [31.5, 63]], atol=1e-6)


def test_bad_arguments_are_named(inspection):
    with pytest.raises(ValueError, match="two different"):
        inspection.surfaces("row", "row")
    with pytest.raises(ValueError, match="was found in one of"):
        inspect_match(inspection.match, IMAGE[:100])
