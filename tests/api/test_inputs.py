import dask.array as da
import numpy as np
import pytest
import xarray
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from made_scenes import PHOTO, TILTED, cut, lay, miss
from scipy import ndimage
from skimage import data

from napari_affine_match import Options, Pose, Prior, match

TEMPLATE = cut(PHOTO, TILTED)
RGB = data.astronaut()


def sprinkled(image, value, share=0.002):
    return np.where(np.random.default_rng(0).random(image.shape) < share, value, image)


def with_block(image, value):
    image = image.copy()
    image[300:], image[90:110, 200:230] = value, value
    return image


def read_only(image):
    image = np.repeat(image, 2, axis=1)[:, ::2]
    image.flags.writeable = False
    return image


SAVED_AS = {
    "uint8": lambda a: (a * 255).clip(0, 255).round().astype(np.uint8),
    "narrow uint16": lambda a: (30000 + 200 * a).round().astype(np.uint16),
    "big-endian": lambda a: (a * 4000 - 2000).astype(">i2"),
    "big-endian float": lambda a: a.astype(">f4"),
    "uint64": lambda a: (a * 1e6 + 1e15).astype(np.uint64),
    "float16": lambda a: a.astype(np.float16),
    "tiny": lambda a: (a * 1e-6).astype(np.float32),
    "huge": lambda a: a * 1e200,
    "far offset": lambda a: a + 1e9,
    "hot pixels": lambda a: sprinkled(100 + 200 * a, 65535).astype(np.uint16),
    "cold pixels": lambda a: sprinkled(30000 + 200 * a, 0).astype(np.uint16),
    "NaN": lambda a: sprinkled(a, np.nan, 0.02),
    "inf": lambda a: sprinkled(a, -np.inf),
    "masked array": lambda a: np.ma.masked_equal(sprinkled(a, 7), 7),
    "Fortran": np.asfortranarray,
    "read-only and strided": read_only,
    "list": np.ndarray.tolist,
    "Dask": lambda a: da.from_array(a, 64),
    "Zarr": lambda a: zarr.array(a, chunks=(64, 64)),
    "xarray": lambda a: xarray.DataArray(a, dims=("y", "x")),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_data_in_any_form_gives_the_same_pose(form):
    for found in match(SAVED_AS[form](PHOTO), TEMPLATE), match(PHOTO, SAVED_AS[form](TEMPLATE)):
        assert miss(found, TILTED) < 0.04
        assert np.isfinite([float(value) for value in found.to_dict().values()]).all()


@settings(max_examples=10)
@given(st.floats(-8, 8), st.floats(-100, 100))
def test_gain_and_offset_change_nothing(log_gain, offset):
    changed = match((PHOTO + offset) * 10**log_gain, TEMPLATE)
    assert changed.matrix == pytest.approx(match(PHOTO, TEMPLATE).matrix, abs=2e-3)


@pytest.mark.parametrize("value", [0, np.nan, np.inf, 1e4, np.finfo(np.float32).min])
def test_wide_constant_areas(value):
    assert miss(match(with_block(PHOTO, value), TEMPLATE), TILTED) < 0.1


def test_binary_images():
    assert miss(match(PHOTO > 0.5, TEMPLATE > 0.5), TILTED) < 0.4


def test_the_arrays_are_left_alone_and_not_kept():
    image, template = sprinkled(PHOTO, np.nan).astype(np.float32), sprinkled(TEMPLATE, 50).astype(np.float32)
    before = image.copy(), template.copy()
    found = match(image, template)
    np.testing.assert_array_equal(image, before[0])
    np.testing.assert_array_equal(template, before[1])
    assert not np.shares_memory(found.template.mean, template)


ROWS, COLS = np.indices(TEMPLATE.shape) - 47.5
MASKS = {
    "disc": np.hypot(ROWS, COLS) < 40,
    "ring": abs(np.hypot(ROWS, COLS) - 38) < 8,
    "L": (ROWS > 22) | (COLS < -22),
    "thin": abs(ROWS - COLS) < 14,
    "corner": (ROWS < -5) & (COLS < -5),
}


@pytest.mark.parametrize("name", MASKS)
def test_only_masked_pixels_count(name):
    mask, pose = MASKS[name], Pose((260, 190), -50, (1.3, 1.1), 8)
    image = lay(data.camera() / 255, TEMPLATE, pose, mask)
    found = match(image, TEMPLATE, mask=mask)
    points = np.argwhere(mask)
    assert np.abs(found.map(points) - (points - 47.5) @ pose.linear.T - pose.center).mean() < 0.1
    assert match(image, np.where(mask, TEMPLATE, 1e9), mask=mask).to_dict() == found.to_dict()
    assert match(image, np.where(mask, TEMPLATE, np.nan)).to_dict() == found.to_dict()


def test_alpha_is_a_mask():
    template = np.dstack([cut(RGB, TILTED).clip(0, 255), 255 * MASKS["disc"]]).astype(np.uint8)
    template[~MASKS["disc"], :3] = 255
    found = match(np.dstack([RGB, np.full(PHOTO.shape, 255, np.uint8)]), template)
    assert miss(found, TILTED) < 0.05
    assert (found.template.mask == MASKS["disc"]).all()


def test_an_image_mask_limits_the_search():
    image, right = np.hstack([PHOTO, PHOTO]), np.indices((512, 1024))[1] >= 512
    assert miss(match(image, TEMPLATE, image_mask=right), TILTED.shifted((0, 512))) < 0.05
    assert miss(match(image, TEMPLATE, image_mask=~right), TILTED) < 0.05
    assert match(PHOTO, TEMPLATE, image_mask=np.indices(PHOTO.shape)[0] > 260) is None


def test_color_and_grey_mix():
    colored = cut(RGB, TILTED)
    assert miss(match(RGB, colored), TILTED) < 0.05
    assert miss(match(RGB, TEMPLATE), TILTED) < 0.05
    assert miss(match(PHOTO, colored), TILTED) < 0.05
    assert miss(match(RGB * [0.5, 1, 1.5], colored), TILTED) < 0.05
    first = [np.moveaxis(np.dstack([each, each[..., :2] ** 2.0 / 255]), -1, 0) for each in (RGB, colored)]
    assert miss(match(*first, channel_axis=0), TILTED) < 0.1


@pytest.mark.parametrize("ground", [0.0, 1.0])
def test_red_is_told_from_green(ground):
    shape = (TEMPLATE * MASKS["disc"])[..., None]
    red, green = (ground + shape * (hue - ground) for hue in np.eye(3)[:2])
    image, pose = np.full((420, 640, 3), ground), Pose((310, 530), 70)
    for index in range(8):
        image = lay(image, green, Pose((80 + 130 * (index // 4), 80 + 130 * (index % 4)), 40 * index))
    assert match(image, red, appearance="intensity") is None
    assert miss(match(lay(image, red, pose), red), pose) < 0.1


def test_channels_count_separately():
    other = cut(data.camera() / 255, TILTED)
    template, pose = np.dstack([TEMPLATE, other]), Pose((280, 270), 15)
    image = lay(np.zeros((380, 380, 2)), np.dstack([TEMPLATE, other[::-1]]), Pose((100, 100)))
    found = match(lay(image, template, pose), template, channel_axis=-1)
    assert miss(found, pose) < 0.1
    assert not found.ambiguous


def test_pixel_sizes_set_the_expected_scale():
    overview = ndimage.zoom(
        ndimage.gaussian_filter(PHOTO, (1.5, 0.7)), (1 / 4, 1 / 2), grid_mode=True, mode="nearest"
    )
    pose = Pose((200, 240), 35)
    found = match(overview, cut(PHOTO, pose, (200, 200)), image_spacing=(4, 2), template_spacing=(1, 1))
    assert found.pose.center == pytest.approx(((200 - 1.5) / 4, (240 - 0.5) / 2), abs=0.05)
    assert (found.pose.rotation, found.pose.shear) == pytest.approx((35, 0), abs=0.1)
    assert found.pose.scale == pytest.approx((1, 1), abs=0.003)


@pytest.mark.parametrize(
    ("image", "template", "options", "message"),
    [
        (PHOTO, TEMPLATE[:0], {}, "template is empty"),
        (PHOTO, np.ones((30, 30)), {}, "template is flat"),
        (PHOTO, TEMPLATE[:7], {}, "too small.*at least 8"),
        (PHOTO, TEMPLATE * np.nan, {}, "NaN"),
        (PHOTO, TEMPLATE[0], {}, "template has 1 dimensions"),
        (np.stack([PHOTO] * 5), TEMPLATE, {}, "image has 3 dimensions.*channel_axis"),
        (PHOTO + 0j, TEMPLATE, {}, "real numbers"),
        (b"photo.png", TEMPLATE, {}, "real numbers.*bytes"),
        (TEMPLATE, PHOTO, {}, "swapped"),
        (PHOTO, TEMPLATE, {"mask": np.ones((5, 5))}, r"mask has shape \(5, 5\)"),
        (PHOTO, TEMPLATE, {"mask": TEMPLATE > 9}, "only 0 pixels count"),
        (PHOTO, TEMPLATE, {"image_mask": PHOTO > 9}, "image_mask leaves no pixel"),
        (
            RGB,
            cut(RGB, TILTED)[..., :2],
            {"channel_axis": -1, "appearance": "intensity"},
            "3 channels and template has 2",
        ),
        (PHOTO, TEMPLATE, {"image_spacing": (1, 0)}, "image_spacing"),
        (PHOTO, TEMPLATE, {"scale_range": (2, 0.5)}, "scale_range.*reversed"),
        (PHOTO, TEMPLATE, {"rotation_range": (170, -170)}, r"reversed.*\(170, 190\)"),
        (PHOTO, TEMPLATE, {"model": "shear"}, "model is 'shear'.*'affine'"),
        (PHOTO, TEMPLATE, {"min_probability": 50}, "from 0 to 1"),
    ],
)
def test_bad_input_is_named(image, template, options, message):
    with pytest.raises(ValueError, match=message):
        match(image, template, **options)


def test_options_are_checked_and_survive_json():
    options = Options(model="rigid", rotation_range=[170, 190], prior=Prior(shear_mode=5))
    assert Options.from_dict(options.to_dict()) == options
    with pytest.raises(TypeError, match="Unknown option 'modle'"):
        match(PHOTO, TEMPLATE, modle="rigid")
    with pytest.raises(ValueError, match="shear_width"):
        Prior(shear_width=0)
