import numpy as np
import pytest
from made_movies import texture
from made_scenes import PHOTO, TILTED, cut, lay, noisy
from scipy import ndimage

from napari_affine_match import Pose, match

TEMPLATE = cut(PHOTO, TILTED)


def distance(shape, center):
    return np.hypot(*(np.indices(shape) - np.reshape(center, (2, 1, 1))))


@pytest.mark.parametrize("smoothing", [0, 1.5], ids=["white noise", "correlated noise"])
def test_the_deviations_are_the_spread_of_the_errors(smoothing):
    near, pose, ratios = PHOTO[20:240, 110:330], TILTED.shifted((-20, -110)), []
    for seed in range(60):
        noise = ndimage.gaussian_filter(noisy(0 * near, 1, seed), smoothing)
        found = match(near + 0.05 * noise / noise.std(), TEMPLATE)
        ratios.append((found.pose.parameters - pose.parameters)[:6] / np.sqrt(found.covariance.diagonal()))
    # Each parameter by itself. From 60 scenes, a ratio is known to 9%.
    assert np.sqrt(np.mean(np.square(ratios), 0)) == pytest.approx([0.95] * 6, abs=0.3)


@pytest.mark.parametrize("softness", [1e-6, 1.5])
@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("model", ["rigid", "affine"])
def test_a_disc_has_no_angle(softness, noise, model):
    image = np.clip((20 - distance((200, 200), (90.5, 120.5))) / softness + 0.5, 0, 1)
    found = match(noisy(image, noise), noisy(image[59:123, 89:153], noise, 1), model=model)
    assert found.undetermined == ("rotation",)
    assert found.to_dict()["rotation_std"] > 1000
    assert found.pose.center == pytest.approx((90.5, 120.5), abs=0.1)
    assert found.to_dict()["row_std"] < 0.1


@pytest.mark.parametrize("radius", [12, 20, 35])
def test_pixelation_gives_a_disc_no_angle(radius):
    image, half = 1.0 * (distance((160, 160), (80, 70)) < radius), radius + 10
    assert match(noisy(image, 0.002), image[80 - half : 81 + half, 70 - half : 71 + half]).undetermined == (
        "rotation",
    )


def test_a_bar_has_no_place_along_itself():
    image = np.exp(-(((np.indices((200, 300))[0] - 80) / 5) ** 2))
    found = match(noisy(image, 0.02), image[50:111, :60], model="rigid")
    assert found.undetermined == ("col",)
    assert found.pose.center[0] == pytest.approx(80, abs=0.05)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_plain_bar_is_found_by_default(noise):
    image = 1.0 * (abs(np.indices((200, 300))[0] - 80) < 6)
    found = match(noisy(image, noise), image[56:105, 106:155])
    assert found.pose.center[0] == pytest.approx(80, abs=0.1)
    assert "col" in found.undetermined
    assert "row" not in found.undetermined


def test_a_small_mark_gives_a_disc_its_angle():
    template = np.clip(28 - distance((72, 72), (35.5, 35.5)), 0, 1) * np.clip(
        distance((72, 72), (20, 35.5)) - 4, 0, 1
    )
    found = match(noisy(lay(np.zeros((200, 200)), template, Pose((100, 90), 113)), 0.02), template)
    assert found.pose.rotation == pytest.approx(113, abs=1)
    assert not found.undetermined


def test_a_symmetric_template_is_ambiguous():
    template = TEMPLATE + np.rot90(TEMPLATE, 2)
    image = lay(0.2 * texture((300, 300), 0) + 1, template, Pose((150, 140), 33, (1.1, 1.2)))
    assert match(noisy(image, 0.02), template).ambiguous
    assert not match(noisy(image, 0.02), template, rotation_range=(0, 90)).ambiguous


@pytest.mark.parametrize(
    "twin", [Pose((290.5, 280.5)), Pose((280, 290), 77, (1.3, 1.2)), Pose((300, 300), 9, (0.7, 0.7))]
)
def test_a_repeated_object_is_ambiguous(twin):
    image = lay(0.1 * texture((400, 400), 0) + 0.5, TEMPLATE, Pose((100.5, 100.5)))
    assert not match(image, TEMPLATE).ambiguous
    assert match(lay(image, TEMPLATE, twin), TEMPLATE).ambiguous


def test_a_repeated_pattern_is_ambiguous():
    image = noisy(np.tile(texture((40, 40), 0), (8, 8)), 0.2)
    assert match(image, np.tile(texture((40, 40), 0), (2, 2))).ambiguous


def test_sub_pixel_shifts_are_not_biased():
    speckle = np.fft.fft2(texture((256, 256), 3, (0.9,)))
    template = np.fft.ifft2(speckle).real[64:192, 64:192]
    for shift in np.arange(0, 1, 0.2):
        found = match(np.fft.ifft2(ndimage.fourier_shift(speckle, shift)).real, template)
        assert found.pose.center == pytest.approx((127.5 + shift,) * 2, abs=0.007)
