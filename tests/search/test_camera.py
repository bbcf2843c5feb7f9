"""What is fixed to the camera is in both frames, and is not the scene."""

import numpy as np
import pytest
from made_scenes import noisy
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

from napari_affine_match import match

SIDE, RNG = 200, np.random.default_rng(0)
TISSUE = 1 + 0.4 * data.immunohistochemistry()[..., 2] / 255
PAGE = Image.new("L", (SIDE, SIDE))
ImageDraw.Draw(PAGE).text((8, 172), "20 kV  x500  10 um", 255, ImageFont.load_default(20))
DUST = ndimage.gaussian_filter(1.0 * (RNG.random((SIDE, SIDE)) < 6e-4), 3)
HOT, SENSOR = (
    2.0 * (RNG.random((SIDE, SIDE)) < 0.004),
    0.1 * (RNG.normal(size=(SIDE, SIDE)) + RNG.normal(size=SIDE)),
)
CAMERAS = {
    "field stop": lambda scene: scene * np.clip((95 - np.hypot(*(np.indices(scene.shape) - 99.5))) / 3, 0, 1),
    "dust": lambda scene: scene * (1 - 0.7 * DUST / DUST.max()),
    "hot pixels": lambda scene: scene + HOT,
    "sensor": lambda scene: scene + SENSOR,
    "caption": lambda scene: np.where(np.arange(SIDE)[:, None] < 168, scene, 3 * np.array(PAGE) / 255),
}
every_camera = pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)


def tolerance(camera):
    """In pixels. The sensor's pattern is stronger than the scene, and takes its fine detail with it."""
    return 1.0 if camera is CAMERAS["sensor"] else 0.3


def frame(camera, top, left):
    return noisy(camera(TISSUE[top : top + SIDE, left : left + SIDE]), 0.01, seed=top + left)


@every_camera
@pytest.mark.parametrize("drift", [(2, -3), (-11, 17)])
def test_drift_is_the_scenes(camera, drift):
    found = match(frame(camera, 50 - drift[0], 50 - drift[1]), frame(camera, 50, 50))
    assert found.map([(40, 60), (150, 130)]) == pytest.approx(
        np.add([(40, 60), (150, 130)], drift), abs=tolerance(camera)
    )


@every_camera
def test_drift_is_the_scenes_for_a_part_of_a_frame(camera):
    found = match(frame(camera, 46, 55), frame(camera, 50, 50)[70:, :150])
    assert found.map([(50, 80)])[0] == pytest.approx((124, 75), abs=tolerance(camera))


@every_camera
def test_unrelated_frames_do_not_match(camera):
    assert match(frame(camera, 290, 280), frame(camera, 20, 30)) is None


@every_camera
def test_a_still_scene_has_not_moved(camera):
    still = frame(camera, 50, 50)
    found = match(noisy(still, 0.01), still)
    assert found.matrix == pytest.approx(np.eye(3), abs=0.05)


def test_drift_is_found_under_a_pattern_many_times_stronger_than_the_scene():
    scene = 1 + 0.2 * data.immunohistochemistry()[..., 2] / 255
    first, second = (noisy(scene[at:, at:][:SIDE, :SIDE] + SENSOR, 0.003, seed=at) for at in (40, 28))
    assert match(second, first).map([(40, 60)])[0] == pytest.approx((52, 72), abs=0.3)


def test_soft_dust_on_noisy_frames_is_not_the_scene():
    first, second = (
        noisy(CAMERAS["dust"](1 + 0.25 * data.gravel()[at:, 200:][:SIDE, :SIDE] / 255), 0.05, seed=at)
        for at in (300, 288)
    )
    assert match(second, first).map([(100, 100)])[0] == pytest.approx((112, 100), abs=0.3)


def test_one_object_that_moves_among_still_ones_is_no_sure_drift():
    first, second = (noisy(2 * DUST / DUST.max(), 0.01, seed=seed) for seed in (1, 2))
    first[85:115, 85:115] = second[90:120, 81:111] = data.gravel()[:30, :30] / 255
    assert match(second, first).ambiguous


@every_camera
def test_structure_looks_past_the_camera_too(camera):
    found = match(frame(camera, 61, 33), frame(camera, 50, 50), appearance="structure")
    assert found.map([(100, 100)])[0] == pytest.approx((89, 117), abs=tolerance(camera))
    assert match(frame(camera, 290, 280), frame(camera, 20, 30), appearance="structure") is None
