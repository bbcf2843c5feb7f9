"""The same tables from a real cluster of two processes."""

import time

import dask.array as da
import h5py
import numpy as np
import pytest
import tifffile
import xarray
import zarr
from distributed import Client, LocalCluster
from made_files import write_plate
from made_movies import matrix, movie, texture
from pandas.testing import assert_frame_equal
from skimage import io
from skimage.transform import downscale_local_mean

from napari_affine_match import Matches, Multiscale, match, match_all, match_each, stabilize, track
from napari_affine_match.api.command import main
from napari_affine_match.execution import dispatch, tiling
from napari_affine_match.files import ImageInfo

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
        done = [task for task in client.get_task_stream()[before:] if "affine-match" in str(task["key"][0])]
    assert len(done) == jobs
    assert_frame_equal(remote.table, local.table, rtol=1e-5, atol=1e-6)
    assert remote.failures == local.failures
    return remote


@pytest.mark.parametrize("kind", ["numpy", "dask", "zarr", "paths"])
def test_many_images(cluster, kind, tmp_path):
    images = KINDS[kind](STACK, tmp_path)
    assert len(same_on_both(cluster, lambda: match_each(images, TEMPLATE), 6)) == 6


def test_the_command_takes_a_scheduler(cluster, tmp_path, monkeypatch):
    paths, field = write_plate(tmp_path)
    expected = match_each(paths, field, channel="GFP").table
    monkeypatch.setattr(dispatch, "_on_threads", None)
    job = ["--template", field, *paths, "--channel", "GFP", "--out", tmp_path / "all.json"]
    assert main([*map(str, job), "--scheduler", cluster.scheduler_address]) == 0
    assert_frame_equal(Matches.load(tmp_path / "all.json").table, expected, rtol=1e-4, atol=1e-4)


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
    monkeypatch.setattr(tiling, "TILE", 400)
    image = KINDS[kind](BIG, tmp_path)
    assert len(same_on_both(cluster, lambda: match_all(image, TEMPLATE), 4)) == 2


def test_cancelling_leaves_the_cluster_usable(cluster, monkeypatch):
    def cancel(done):
        if done > 0:
            raise InterruptedError

    monkeypatch.setattr(tiling, "TILE", 400)
    with Client(cluster) as client:
        with pytest.raises(InterruptedError) as caught:
            match_each(list(STACK) * 100, TEMPLATE, progress=cancel)
        assert len(caught.value.matches) == 1
        assert match(client.persist(da.from_array(BIG, 256)), TEMPLATE).ambiguous


def test_images_that_only_this_process_can_read(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "TILE", 400)
    tifffile.imwrite(tmp_path / "stack.tif", STACK)
    tifffile.imwrite(tmp_path / "big.tif", BIG, tile=(256, 256))
    with (
        tifffile.imread(tmp_path / "stack.tif", aszarr=True) as frames,
        tifffile.imread(tmp_path / "big.tif", aszarr=True) as tiles,
        h5py.File(tmp_path / "stack.h5", "w") as file,
    ):
        stack, big = zarr.open(frames, mode="r"), zarr.open(tiles, mode="r")
        for images, jobs in (stack, 6), (file.create_dataset("a", data=STACK), 6), (da.from_zarr(stack), 0):
            assert len(same_on_both(cluster, lambda: match_each(images, TEMPLATE), jobs)) == 6  # noqa: B023
        for image, jobs in (big, 4), (Multiscale([big, downscale_local_mean(BIG, 2)]), 0):
            assert len(same_on_both(cluster, lambda: match_all(image, TEMPLATE), jobs)) == 2  # noqa: B023


@pytest.mark.parametrize("lost", [1, 2])
def test_losing_workers_gives_the_same_table(cluster, lost):
    images, killed = list(STACK) * 4, []
    expected = match_each(images, TEMPLATE)

    def kill(done):
        if done > 0.2 and not killed:
            killed.extend(nanny.process.process for nanny in list(cluster.workers.values())[:lost])
            for process in killed:
                cluster.sync(process.kill)  # its nanny starts another
            time.sleep(0.2)

    with Client(cluster) as client:
        found = match_each(images, TEMPLATE, progress=kill)
        client.wait_for_workers(2)
    assert len(killed) == lost
    assert not found.failures
    assert_frame_equal(found.table, expected.table, rtol=1e-5, atol=1e-6)


def here_only(array):
    """Return a lazy array that fails if its chunks are tasks of their own, which need free slots."""

    def read(block):
        from distributed.utils import thread_state

        if "affine-match" not in str(getattr(thread_state, "key", "affine-match")):
            raise RuntimeError("a task waited for another")
        return block

    lazy = da.from_array(array, 256)
    return lazy.map_blocks(read, meta=lazy._meta)


def levels(lazy):
    return Multiscale([lazy(BIG), lazy(downscale_local_mean(BIG, 2))])


def test_a_task_reads_lazy_levels_and_masks_itself(cluster, monkeypatch):
    monkeypatch.setattr(tiling, "TILE", 400)
    monkeypatch.setattr(ImageInfo, "measured", lambda self, *_: self)  # the caller's own read holds no slot
    mask = here_only(np.ones(BIG.shape, bool))
    wrapped = levels(lambda array: xarray.DataArray(here_only(array)))
    with Client(cluster) as client:
        assert len(match_all(levels(here_only), TEMPLATE, image_mask=mask)) == 2
        assert len(match_each([wrapped] * 2, TEMPLATE, image_mask=mask)) == 2
        own = client.submit(lambda: len(match_all(wrapped, TEMPLATE)), key="affine-match-in-a-task")
        assert own.result() == 2


def test_persisted_levels_leave_slots_free(cluster, monkeypatch):
    monkeypatch.setattr(tiling, "TILE", 400)
    with Client(cluster) as client:
        image = levels(lambda array: client.persist(da.from_array(array, 256) + 1))
        assert len(match_all(image, TEMPLATE)) == 2
        assert len(match_each([image] * 3, TEMPLATE)) == 3


@pytest.mark.parametrize("persisted", [False, True])
def test_stabilizing_a_lazy_stack(cluster, persisted):
    matches = track(STACK, TEMPLATE)
    expected, lazy = stabilize(STACK, matches).compute(), da.from_array(STACK, (1, 80, 80))
    with Client(cluster) as client:
        steady = stabilize(client.persist(lazy) if persisted else lazy, matches).compute()
    np.testing.assert_array_equal(steady, expected)
