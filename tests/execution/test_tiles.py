import subprocess
import sys
from itertools import product

import dask.array as da
import numpy as np
import pytest
import zarr
from made_movies import error, matrix, paste, texture
from skimage.transform import downscale_local_mean

from napari_affine_match import Multiscale, Options, match, match_all
from napari_affine_match.api.inputs import prepare, read_image, read_template
from napari_affine_match.execution import tiling

TEMPLATE = texture((48, 48), 1)
SHAPE = (1000, 900)


@pytest.fixture
def small_tiles(monkeypatch):
    """Tiles then start every 400 pixels, and end at 593 and 993."""
    return lambda: monkeypatch.setattr(tiling, "TILE", 400)


def scene(poses, noise=0.05):
    image = 0.7 * texture(SHAPE, 5)
    for pose in poses:
        paste(image, TEMPLATE, pose)
    return image + noise * np.random.default_rng(0).standard_normal(SHAPE, np.float32)


def boxes(shape, template=TEMPLATE, **options):
    source = read_image(np.broadcast_to(np.uint8(0), shape))
    searcher = prepare(read_template(template), source, Options(**options))
    return tiling.lay_out(source, searcher.planes, searcher.options.motion).boxes


class Spy:
    """An array that notes the size of each read."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.reads = array, array.shape, array.dtype, []

    def __getitem__(self, index):
        self.reads.append(self.array[index].size)
        return self.array[index]


@pytest.mark.parametrize("side", [48, 128, 1000])
def test_an_ordinary_image_is_one_region(side):
    assert len(boxes((4096, 4096), texture((side, side), 0))) == 1


def test_one_region_imports_no_dask():
    script = (
        "import sys, numpy as np, napari_affine_match as nam;"
        "image = np.random.default_rng(0).random((3, 64, 64));"
        "assert nam.match(image[0], image[0, :32, :32]) and nam.track(image, image[0, :32, :32]);"
        "assert not {'dask', 'distributed', 'tqdm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("shape", [(4700, 100), (9000, 12289), (50_000, 70_000)])
def test_every_place_of_the_largest_object_is_inside_a_tile_of_bounded_size(shape):
    laid = np.array(boxes(shape))
    assert (laid[:, 2:] - laid[:, :2]).max() < 4800
    reach = 48 * 2**0.5
    for center in np.random.default_rng(0).uniform(0, shape, (2000, 2)):
        low, high = np.maximum(center - reach, 0), np.minimum(center + reach, shape)
        assert ((laid[:, :2] <= low) & (high <= laid[:, 2:])).all(1).any()


@pytest.mark.parametrize("center", [(400, 400), (497, 497), (593, 300), (460, 593), (985, 450)])
def test_an_object_on_a_seam_has_the_untiled_pose(center, small_tiles):
    pose = matrix(TEMPLATE, center, 40, 1.9)
    image = scene([pose])
    whole = match(image, TEMPLATE)
    small_tiles()
    assert len(boxes(SHAPE)) == 4
    tiled = match(image, TEMPLATE)
    assert error(tiled.matrix, pose, TEMPLATE) < 0.2
    assert error(tiled.matrix, whole.matrix, TEMPLATE) < 0.01
    assert (tiled.ambiguous, tiled.image_shape) == (False, SHAPE)


def test_every_object_is_found_once(small_tiles):
    centers = list(product((100, 400, 500, 595, 900), (400, 497, 595)))
    poses = [matrix(TEMPLATE, center, 50 * index, 1.2) for index, center in enumerate(centers)]
    small_tiles()
    matches = match_all(scene(poses), TEMPLATE)
    assert len(matches) == len(poses)
    assert all(min(error(found.matrix, pose, TEMPLATE) for found in matches) < 0.1 for pose in poses)
    assert not matches.table.ambiguous.any()


def test_twins_in_different_tiles_are_ambiguous(small_tiles):
    small_tiles()
    assert match(scene([matrix(TEMPLATE, (100, 100)), matrix(TEMPLATE, (900, 800))]), TEMPLATE).ambiguous


def test_a_speck_on_an_empty_tile_is_no_likelier_than_in_the_whole_image(small_tiles):
    image = scene([])
    image[:593, :593] = 0
    image[200:248, 200:248] = 0.3 * TEMPLATE + texture((48, 48), 3)
    whole = match(image, TEMPLATE, min_probability=0)
    small_tiles()
    assert match(image, TEMPLATE, min_probability=0).probability < whole.probability + 0.2


def test_tiles_look_harder_only_when_a_glance_settles_nothing(small_tiles):
    small_tiles()
    present, absent = Spy(scene([matrix(TEMPLATE, (800, 700))])), Spy(scene([]))
    seen = []
    assert match(present, TEMPLATE) is not None
    assert match(absent, TEMPLATE, appearance="intensity", progress=seen.append) is None
    assert (len(present.reads), len(absent.reads)) == (4 + 1, 8 + 1)  # one for the fingerprint
    assert max(absent.reads) < 0.45 * absent.array.size
    assert seen == sorted(seen)
    assert seen[-1] == 1


def test_lazy_data_with_channels_and_a_mask(small_tiles):
    poses = [matrix(TEMPLATE, (450, 430), 20), matrix(TEMPLATE, (800, 200))]
    image, mask = np.stack([scene(poses)] * 2), np.zeros(SHAPE, bool)
    mask[:550] = True
    small_tiles()
    for kind in (lambda array: da.from_array(array, 256), zarr.array):
        (found,) = match_all(kind(image), TEMPLATE, channel_axis=0, image_mask=kind(mask))
        assert error(found.matrix, poses[0], TEMPLATE) < 0.1


def test_a_multiscale_image_is_read_at_full_resolution_only_round_the_object(small_tiles):
    image = scene([])
    template = image[500:756, 400:656]
    levels = [Spy(image), *(Spy(downscale_local_mean(image, factor)) for factor in (2, 4))]
    small_tiles()
    found = match(Multiscale(levels), template, scale_range=(0.9, 1.1))
    assert error(found.matrix, matrix(template, (627.5, 527.5)), template) < 0.02
    assert max(levels[0].reads) < 0.15 * image.size


@pytest.mark.parametrize("color", [False, True])
def test_a_large_template_is_sought_in_binned_tiles(color, small_tiles, monkeypatch):
    image = scene([])
    template = image[500:756, 400:656].copy()
    image[::7, ::5] = np.nan
    lazy = Spy(np.dstack([image] * 3) if color else image)
    small_tiles()
    monkeypatch.setattr("napari_affine_match.image.binning._BLOCK", 256)
    found = match(lazy, template, scale_range=(0.9, 1.1))
    assert error(found.matrix, matrix(template, (627.5, 527.5)), template) < 0.05
    assert max(lazy.reads) < 0.15 * lazy.array.size


def test_a_small_lazy_image_is_read_once():
    image = Spy(scene([matrix(TEMPLATE, (100, 100 * i)) for i in (1, 2, 3)])[:200])
    assert len(match_all(image, TEMPLATE)) == 3
    assert image.reads == [image.array.size]


def test_cancelling_leaves_the_other_tiles_unread(small_tiles):
    def cancel(done):
        if done > 0:
            raise InterruptedError

    small_tiles()
    image = Spy(np.broadcast_to(np.uint8(0), (20_000, 20_000)))
    with pytest.raises(InterruptedError):
        match(image, TEMPLATE, progress=cancel)
    assert len(image.reads) < 100


def test_an_unreadable_tile_is_an_error_and_not_an_absent_object(small_tiles):
    def read(block):
        raise OSError("the disk is gone")

    small_tiles()
    with pytest.raises(OSError, match="the disk is gone"):
        match(da.zeros(SHAPE, chunks=256).map_blocks(read, meta=np.zeros((0, 0))), TEMPLATE)
