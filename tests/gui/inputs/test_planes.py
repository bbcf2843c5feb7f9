"""Which pixels of a layer are searched."""

import dask.array as da
import h5py
import numpy as np
import pytest
import xarray
import zarr
from made_layers import (
    POSE,
    POSES,
    SHAPE,
    TEMPLATE,
    as_saved,
    box,
    corner_error,
    overlay_error,
    scene,
    shown_at,
)
from made_matches import made_match, texture
from skimage import io

from napari_affine_match import Pose, Wave, match_layers
from napari_affine_match.gui.inputs import LayerPlane


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_the_plane_on_screen_is_searched_and_holds_the_result(viewer, axis):
    scale = np.insert([1.0, 1.0], axis, 2.5)
    image = viewer.add_image(
        np.stack([scene([]), scene([]), scene(), scene([]), scene([])], axis), scale=scale
    )
    template = viewer.add_image(TEMPLATE, name="template")
    viewer.dims.order = (axis, *(other for other in (2, 1, 0) if other != axis))
    viewer.dims.set_point(axis, 5.0)
    (found,) = match_layers(viewer, image, template)
    assert found.frame == 2
    assert corner_error(found) < 0.1
    center = np.insert(POSE.center, axis, 2) * scale
    overlay = viewer.layers["template overlay"]
    assert overlay.extent.world[:, axis] == pytest.approx([5, 5])
    assert shown_at(as_saved(overlay), [center]) == pytest.approx(TEMPLATE[23:25, 29:31].mean(), abs=0.01)
    assert set(viewer.layers["template outline"].data[0][:, axis]) == {2}


def test_the_plane_is_right_with_mixed_units(viewer):
    image = viewer.add_image(np.array([scene([]), scene([]), scene([]), scene()]), units="um")
    template = viewer.add_image(TEMPLATE, scale=(1000, 1000), units="nm")
    viewer.dims.set_point(0, 3000)
    assert match_layers(viewer, image, template)[0].frame == 3


class Counting:
    """A lazy array that notes which planes are read."""

    def __init__(self, values):
        self.values, self.shape, self.dtype, self.ndim, self.size = (
            values,
            values.shape,
            values.dtype,
            3,
            values.size,
        )
        self.read = set()

    def __getitem__(self, index):
        first = index[0] if isinstance(index, tuple) else index
        self.read.update(np.atleast_1d(np.arange(self.shape[0])[first]).tolist())
        return self.values[index]


@pytest.mark.parametrize("wrap", [lambda lazy: lazy, lambda lazy: da.from_array(lazy, (1, -1, -1))])
def test_only_the_plane_on_screen_is_read(viewer, wrap):
    lazy = Counting(np.array([scene([]), scene(), scene([])]))
    image = viewer.add_image(wrap(lazy), contrast_limits=(0, 1), cache=False)
    template = viewer.add_image(TEMPLATE)
    viewer.dims.set_point(0, 1)
    lazy.read.clear()
    assert corner_error(match_layers(viewer, image, template)[0]) < 0.1
    assert lazy.read == {1}


@pytest.mark.parametrize(
    "wrap", [zarr.array, xarray.DataArray, lambda values: xarray.DataArray(values).chunk()]
)
def test_other_kinds_of_array(viewer, wrap):
    image = viewer.add_image(wrap(np.array([scene([]), scene(), scene([])])))
    region = viewer.add_shapes([box(20, 40, 170, 200)])
    template = viewer.add_image(wrap(TEMPLATE))
    assert corner_error(match_layers(viewer, image, template, image_mask=region)[0]) < 0.1


def test_a_multiscale_layer_gives_full_resolution(viewer):
    full = scene()
    image = viewer.add_image([full, full.reshape(100, 2, 120, 2).mean((1, 3))], multiscale=True)
    template = viewer.add_image([TEMPLATE, TEMPLATE[::2, ::2]], multiscale=True, name="template")
    assert corner_error(match_layers(viewer, image, template)[0]) < 0.1
    assert overlay_error(viewer.layers["template overlay"], image) < 0.08


@pytest.mark.parametrize("how", ["rgb", "axis", "layers"])
def test_channels_count_separately(viewer, how):
    channels = 3 if how == "rgb" else 4
    colored = texture((48, 60, channels), seed=3)
    pixels = scene([POSES[0]], colored)
    decoy = made_match(POSES[2], np.roll(colored, 1, 2), SHAPE).warp()  # the same in grey
    pixels, colored = (
        (255 * each.clip(0, 1)).astype(np.uint8)
        for each in (np.where(np.isnan(decoy), pixels, decoy), colored)
    )
    if how == "axis":
        layers = [viewer.add_image(np.moveaxis(each, 2, 0)) for each in (pixels, colored)]
    else:
        layers = [
            viewer.add_image(each, channel_axis=None if how == "rgb" else 2) for each in (pixels, colored)
        ]
    (found,) = match_layers(viewer, *layers, "all", channel_axis=0 if how == "axis" else None)
    assert corner_error(found, POSES[0]) < 0.1
    assert found.template.mean.shape[2] == channels


@pytest.mark.parametrize("find", ["best", "track"])
def test_a_chunked_hdf5_stack(viewer, tmp_path, find):
    with h5py.File(tmp_path / "stack.h5", "w") as file:
        stack = file.create_dataset("stack", data=np.array([scene()] * 3), chunks=(1, 64, 64))
        template = file.create_dataset("template", data=TEMPLATE, chunks=(16, 16))
        matches = match_layers(viewer, viewer.add_image(stack), viewer.add_image(template), find)
        assert [corner_error(found) < 0.1 for found in matches] == [True] * (3 if find == "track" else 1)


@pytest.mark.parametrize("mode", ["mean", "max", "min", "sum", "none"])
@pytest.mark.parametrize(("scale", "margins"), [(1, (1, 2)), (2.5, (4, 6.1)), (-1, (0, 2)), (1, (30, 0.3))])
@pytest.mark.parametrize("wrap", [np.asarray, zarr.array])
def test_a_thick_slice_is_read_as_napari_shows_it(viewer, mode, scale, margins, wrap):
    data = wrap(np.random.default_rng(0).random((7, 9, 10)))
    layer = viewer.add_image(data, scale=(scale, 1, 1), projection_mode=mode)
    viewer.dims.margin_left, viewer.dims.margin_right = ((margin, 0, 0) for margin in margins)
    viewer.dims.set_point(0, 0)
    frames = LayerPlane.of(viewer, [layer]).pixels(all_frames=True)
    for frame in (0, 3, 6):
        viewer.dims.set_point(0, scale * frame)
        assert np.allclose(LayerPlane.of(viewer, [layer]).pixels(), layer._slice.image.raw)
        assert np.allclose(frames[frame], layer._slice.image.raw)


def test_an_object_that_only_the_projection_shows_is_found(viewer):
    stack = np.zeros((5, *SHAPE))
    stack[0, :, ::2], stack[4, :, 1::2] = scene()[:, ::2], scene()[:, 1::2]
    image, template = viewer.add_image(stack, projection_mode="max"), viewer.add_image(TEMPLATE)
    viewer.dims.thickness = (4, 0, 0)
    (found,) = match_layers(viewer, image, template)
    assert corner_error(found) < 0.1
    assert overlay_error(viewer.layers[-2], image, plane=(2,)) < 0.08


@pytest.mark.parametrize("flipped", ["image", "template"])
@pytest.mark.parametrize(
    ("scale", "pose", "options"),
    [
        ((1, -1), POSE, {}),
        ((-1, 1), Pose((90.0, 120.0)), {"model": "translation"}),
        ((-1, -1), Pose((90.0, 120.0)), {"model": "translation"}),
        ((1, -1), Pose((90.0, 120.0), 30.0, perspective=(0.003, -0.002)), {"model": "perspective"}),
        (
            (-1, 1),
            Pose((90.0, 120.0), deformation=Wave((1, 1), (0.03, 0.03), (5, 8))),
            {"deformation": "wave"},
        ),
        (
            (1, -1),
            Pose((90.0, 120.0), deformation=Wave((1, 1), (0.02, 0.02), (5, 8))),
            {"deformation": "elastic"},
        ),
    ],
)
def test_a_negative_scale_is_searched_as_shown_and_reported_as_stored(viewer, flipped, scale, pose, options):
    stored = {"image": scene([pose]), "template": TEMPLATE}
    stored[flipped] = stored[flipped][:: scale[0], :: scale[1]]
    layers = [
        viewer.add_image(data, scale=scale if name == flipped else None) for name, data in stored.items()
    ]
    (found,) = match_layers(viewer, *layers, **options)
    points = box(6, 6, 40, 50)
    truth = made_match(pose, TEMPLATE).map(points)
    reversed_axes = np.less(scale, 0)
    if flipped == "template":
        points = np.where(reversed_axes, np.subtract(TEMPLATE.shape, 1) - points, points)
    else:
        truth = np.where(reversed_axes, np.subtract(SHAPE, 1) - truth, truth)
    assert np.abs(found.map(points) - truth).max() < 0.3
    assert np.allclose(found.template.mean, stored["template"])


@pytest.mark.parametrize("colors", [3, 4])
def test_a_small_color_file_is_a_color_template(viewer, tmp_path, colors):
    picture = np.full((120, 140, colors), 255, np.uint8)
    picture[..., :3] = 255 * texture((120, 140, 3), seed=3)
    io.imsave(tmp_path / "cell.png", picture[40:68, 50:90])
    image = viewer.add_image(picture)
    template = viewer.add_image(io.imread(tmp_path / "cell.png"))
    assert not template.rgb
    (found,) = match_layers(viewer, image, template)
    assert found.pose.center == pytest.approx((53.5, 69.5), abs=0.05)
    assert found.template.mean.shape == (28, 40, 3)
