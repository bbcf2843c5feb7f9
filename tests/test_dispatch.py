"""The same tables from a real cluster of two processes."""

import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from made_movies import matrix, movie, texture
from pandas.testing import assert_frame_equal
from skimage import io
from skimage.transform import downscale_local_mean

from napari_affine_match import Multiscale, layout, match, match_all, match_each

TEMPLATE = texture((48, 48), 1)
STACK = movie(TEMPLATE, [matrix(TEMPLATE, (60 + 3 * i, 90 - 7 * i), 70 * i) for i in range(6)], (160, 160))
BIG = movie(
    TEMPLATE, [matrix(TEMPLATE, (500, 400), 30)], (900, 900), [(TEMPLATE, [matrix(TEMPLATE, (800, 100))])]
)[0]


@pytest.fixture(scope="module")
def cluster():
    # Even without a dashboard the scheduler serves HTTP, on port 8787 unless it is told to take a free one.
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(2, threads_per_worker=1, host="127.0.0.1", **quiet) as started:
        yield started


def stored(array, folder):
    return zarr.create_array(folder / "stored.zarr", data=array, chunks=(1, 256, 256)[-array.ndim :])


def saved(stack, folder):
    paths = [folder / f"{index}.tif" for index in range(len(stack))]
    for path, image in zip(paths, stack, strict=True):
        io.imsave(path, image)
    return paths


KINDS = {
    "numpy": lambda array, _: array,
    "dask": lambda array, _: da.from_array(array, (1, 256, 256)[-array.ndim :]),
    "zarr": stored,
    "paths": saved,
    "multiscale": lambda array, _: Multiscale([da.from_array(array, 256), downscale_local_mean(array, 2)]),
}


def same_on_both(cluster, search, jobs):
    local = search()
    with Client(cluster) as client:
        client.get_task_stream()
        before = len(client.get_task_stream())
        remote = search()
        done = [task for task in client.get_task_stream()[before:] if "affine-match" in str(task["key"])]
    assert len(done) == jobs
    assert_frame_equal(remote.table, local.table, rtol=1e-5, atol=1e-6)
    assert remote.failures == local.failures
    return remote


@pytest.mark.parametrize("kind", ["numpy", "dask", "zarr", "paths"])
def test_many_images(cluster, kind, tmp_path):
    images = KINDS[kind](STACK, tmp_path)
    assert len(same_on_both(cluster, lambda: match_each(images, TEMPLATE), 6)) == 6


def test_failures(cluster, tmp_path):
    def unreadable(block):
        raise OSError("the disk is gone")

    lazy = da.from_array(STACK[1])
    images = [
        STACK[0],
        tmp_path / "missing.tif",
        np.zeros((99, 99)),
        lazy.map_blocks(unreadable, meta=lazy._meta),
    ]
    matches = same_on_both(cluster, lambda: match_each(images, TEMPLATE), 3)
    assert (len(matches), list(matches.failures)) == (1, [1, 2, 3])


@pytest.mark.parametrize("kind", ["numpy", "dask", "zarr", "multiscale"])
def test_tiles(cluster, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "TILE", 400)
    image = KINDS[kind](BIG, tmp_path)
    assert len(same_on_both(cluster, lambda: match_all(image, TEMPLATE), 4)) == 2


def test_cancelling_leaves_the_cluster_usable(cluster, monkeypatch):
    def cancel(done):
        if done > 0:
            raise InterruptedError

    monkeypatch.setattr(layout, "TILE", 400)
    with Client(cluster) as client:
        with pytest.raises(InterruptedError):
            match_each(list(STACK) * 100, TEMPLATE, progress=cancel)
        assert match(client.persist(da.from_array(BIG, 256)), TEMPLATE).ambiguous
