import numpy as np
import pytest
from benchmarks.bent_scenes import (
    TABLE_1,
    offsets,
    photograph,
    random_field,
    scene,
    wave_field,
    without_object,
)
from scipy import ndimage
from skimage import data

from napari_affine_match import Elastic, Pose, Prior, Wave, match

TURNED = Pose(rotation=130, scale=(1.2, 1.0), shear=8).linear


def made(field, linear=TURNED, name="astronaut"):
    return scene(np.random.default_rng(0), photograph(name), linear, field)


def least_area(found):
    placed = found.map(np.moveaxis(np.indices(found.template.mean.shape), 0, -1))
    return np.linalg.det(np.stack(np.gradient(placed, axis=(0, 1)), -1)).min()


@pytest.fixture(scope="module")
def warped():
    return made(random_field(np.random.default_rng(1), 128, 6), name="gravel")


@pytest.mark.parametrize(
    "wave",
    [Wave((1.96, 1.96), (0.0327, 0.0327), (8, -14)), Wave((-1, 2.5), (0.045, 0.015), (-25, 30))],
    ids=repr,
)
def test_all_twelve_parameters_are_recovered(wave):
    truth = made(wave_field(wave, 100), TABLE_1.linear)
    found = match(truth.image, truth.template, deformation="wave")
    assert truth.error(found) < 0.05
    assert type(found.pose.deformation) is Wave
    assert found.pose.deformation.amplitude == pytest.approx(wave.amplitude, abs=0.05)
    assert found.pose.deformation.wavenumber == pytest.approx(wave.wavenumber, rel=0.01)
    assert found.pose.deformation.center == pytest.approx(wave.center, abs=0.3)


def test_a_wave_along_one_axis_keeps_the_other_from_becoming_a_translation():
    truth = made(wave_field(Wave((2, 0), (0.03, 0.03)), 100))
    found = match(truth.image, truth.template, deformation="wave")
    assert min(found.pose.deformation.wavenumber) >= 0.005
    assert found.pose.center[1] == pytest.approx(truth.truth[..., 1].mean(), abs=0.05)


@pytest.mark.parametrize("kind", ["wave", "elastic"])
def test_a_plain_object_gets_no_deformation_and_an_absent_one_no_match(kind):
    truth = made(np.zeros((2, 100, 100)))
    assert match(truth.image, truth.template, deformation=kind).pose.deformation is None
    assert match(without_object(np.random.default_rng(0), truth), truth.template, deformation=kind) is None


@pytest.mark.parametrize("kind", ["wave", "elastic"])
def test_a_folded_object_gets_a_map_that_does_not_fold(kind):
    truth = made(wave_field(Wave((4, 4), (0.035, 0.035)), 100))
    assert least_area(match(truth.image, truth.template, deformation=kind, min_probability=0)) > 0


def test_a_smooth_warp_is_recovered_with_the_pose_as_its_best_affine_fit(warped):
    found = match(warped.image, warped.template, deformation="elastic")
    assert isinstance(found.pose.deformation, Elastic)
    assert warped.error(found) < 0.1
    design = np.c_[offsets(128).reshape(2, -1).T, np.ones(128**2)]
    best = np.linalg.lstsq(design, warped.truth.reshape(-1, 2))[0].T
    np.testing.assert_allclose(found.pose.linear, best[:, :2], atol=1e-3)
    np.testing.assert_allclose(found.pose.center, best[:, 2], atol=0.03)
    assert 0.001 < found.std["row"] < 0.05


def test_shading_is_not_taken_for_a_warp(warped):
    rows, cols = np.indices(warped.image.shape)
    shaded = warped.image + 0.1 * np.sin(rows / 15) * np.sin(cols / 12)
    assert warped.error(match(shaded, warped.template, deformation="elastic")) < 0.1


def test_a_given_stiffness_is_used(warped):
    found = match(warped.image, warped.template, deformation="elastic", prior=Prior(stiffness=1e5))
    assert found.pose.deformation.stiffness == 1e5
    assert np.abs(found.pose.deformation.displacement(offsets(128).reshape(2, -1))).max() < 0.05


def test_a_deformation_goes_on_top_of_any_model():
    truth = made(wave_field(Wave((1.5, 1), (0.012, 0.016), (5, 5)), 100), Pose(rotation=40).linear)
    for kind, tolerance in ("wave", 0.05), ("elastic", 0.2):
        found = match(truth.image, truth.template, model="rigid", deformation=kind)
        assert (found.pose.scale, found.pose.shear) == ((1, 1), 0)
        assert truth.error(found) < tolerance


@pytest.mark.parametrize("seed", range(4))
def test_noise_on_a_faint_texture_is_no_field(seed):
    cell = data.cell() / 255
    noisy = cell + np.random.default_rng(seed).normal(0, 0.01, cell.shape)
    template = ndimage.shift(cell, (0.3, 0.2))[280:408, 300:428]
    assert match(noisy, template, deformation="elastic").pose.deformation is None
