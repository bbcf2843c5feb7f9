"""Which pixels of a layer are searched."""

import dask.array as da
import numpy as np
import pytest
import xarray
import zarr
from made_layers import (
    POSE,
    POSES,
    SHAPE,
    TEMPLATE,
    box,
    corner_error,
    overlay_error,
    scene,
    shown_at,
)
from made_matches import made_match, texture

from napari_affine_match import match_layers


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
    assert shown_at(overlay, [center]) == pytest.approx(TEMPLATE[23:25, 29:31].mean(), abs=0.01)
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
    assert overlay_error(viewer.layers["template overlay"], image) < 0.01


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
