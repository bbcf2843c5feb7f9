import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from made_movies import error, matrix, movie, texture
from skimage import io

from napari_affine_match import Multiscale, match, match_all, match_each, track
from napari_affine_match.api import job
from napari_affine_match.execution import series

TEMPLATE = texture((40, 40), 1)
POSES = [matrix(TEMPLATE, (50 + 3 * i, 90 - 7 * i), 70 * i, 1 + 0.05 * i) for i in range(5)]
STACK = movie(TEMPLATE, POSES, (160, 160))


def frames(matches):
    return [found.frame for found in matches]


def test_each_row_is_what_match_gives():
    matches = match_each(STACK, TEMPLATE)
    assert frames(matches) == [0, 1, 2, 3, 4]
    for found, image, pose in zip(matches, STACK, POSES, strict=True):
        assert found.pose == match(image, TEMPLATE).pose
        assert error(found.matrix, pose, TEMPLATE) < 0.1


def test_find_all_gives_every_instance_of_every_image():
    second = [matrix(TEMPLATE, (125, 120), 10), None, None]
    stack = movie(TEMPLATE, [*POSES[:2], None], (160, 160), [(TEMPLATE, second)])
    matches = match_each(stack, TEMPLATE, find="all")
    assert frames(matches) == [0, 0, 1]
    assert not matches.failures


@pytest.mark.parametrize("kind", [list, iter, lambda s: da.from_array(s, (2, 90, 90)), zarr.array])
def test_every_kind_of_series_gives_the_same_table(kind):
    assert match_each(kind(STACK), TEMPLATE).table.equals(match_each(STACK, TEMPLATE).table)


def test_frames_too_big_to_read_whole_give_the_same_table(monkeypatch):
    expected = match_each(STACK, TEMPLATE).table
    monkeypatch.setattr(series, "_LARGEST_READ", 1000)
    assert match_each(zarr.array(STACK), TEMPLATE).table.equals(expected)


def test_images_may_differ_in_size_color_and_kind():
    color = np.dstack([TEMPLATE] * 3)
    images = [STACK[0, :100], np.dstack([STACK[1]] * 3), Multiscale([STACK[2], STACK[2, ::2, ::2]])]
    matches = match_each(images, color)
    assert frames(matches) == [0, 1, 2]
    assert all(error(found.matrix, POSES[found.frame], TEMPLATE) < 0.1 for found in matches)


def test_the_template_is_prepared_once(monkeypatch):
    calls, prepare = [], job.prepare
    monkeypatch.setattr(job, "prepare", lambda *given: calls.append(1) or prepare(*given))
    match_each(STACK, TEMPLATE)
    assert len(calls) == 1


def test_a_bad_image_costs_only_its_own_rows(tmp_path):
    good, damaged = tmp_path / "good.tif", tmp_path / "damaged.tif"
    io.imsave(good, STACK[0])
    damaged.write_bytes(b"not an image")
    blank, empty = np.zeros((160, 160)), np.full((160, 160), np.nan)
    images = [str(good), damaged, tmp_path / "missing.png", blank, empty, STACK, None, STACK[1]]
    matches = match_each(images, TEMPLATE)
    assert frames(matches) == [0, 7]
    causes = ["damaged.tif", "missing.png", "blank", "blank", "3 dimensions", "real numbers"]
    assert list(matches.failures) == [1, 2, 3, 4, 5, 6]
    assert all(cause in reason for cause, reason in zip(causes, matches.failures.values(), strict=True))


def test_an_image_without_data_is_a_failure_and_one_without_the_object_is_not():
    clear = np.dstack([np.uint8(STACK[0].clip(0, 1) * 255)] * 3 + [np.zeros((160, 160), np.uint8)])
    holes = np.where(np.random.default_rng(0).random((160, 160)) < 0.01, STACK[0], np.nan)
    white = np.full((160, 160, 4), (9, 9, 9, 255), np.uint8)
    matches = match_each([clear, holes, white, texture((160, 160), 7)], TEMPLATE)
    assert (len(matches), list(matches.failures)) == (0, [0, 1, 2])
    assert "all but 0 of its pixels are NaN, infinite or transparent" in matches.failures[0]


def test_ctrl_c_leaves_the_finished_rows_within_reach(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    pressed = []

    def press(done):
        if done > 0.1 and not pressed:
            pressed.append(signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))

    with pytest.raises(KeyboardInterrupt) as caught:
        match_each(list(STACK) * 20, TEMPLATE, progress=press)
    finished = caught.value.matches
    assert 5 < len(finished) < 100
    assert all(error(found.matrix, POSES[found.frame % 5], TEMPLATE) < 0.1 for found in finished)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_in_a_forked_child():
    lazy = da.from_array(STACK, (1, 80, 80))
    assert len(match_each(lazy, TEMPLATE)) == len(lazy.compute()) == 5
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(len(match_each(lazy, TEMPLATE)) + len(track(lazy[:1], TEMPLATE))), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 6


def test_an_unreadable_chunk_costs_only_its_own_rows():
    def read(block, block_id=None):
        if block_id[0] == 1:
            raise OSError("the disk is gone")
        return block

    lazy = da.from_array(STACK, (1, -1, -1))
    matches = match_each(lazy.map_blocks(read, meta=lazy._meta), TEMPLATE)
    assert frames(matches) == [0, 2, 3, 4]
    assert matches.failures == {1: "the disk is gone"}


def test_no_images_give_an_empty_table():
    assert match_each([], TEMPLATE).table.empty


@pytest.mark.parametrize(
    ("images", "arguments", "message"),
    [
        (STACK, {"find": "every"}, "'best' or 'all'"),
        (STACK[0], {}, "For one image, use match"),
        (STACK, {"image_mask": np.ones((3, 3))}, "image_mask has shape"),
        (list(STACK), {"image_spacing": -1}, "image_spacing"),
        ("plate/*.tif", {}, "list of arrays or of paths"),
    ],
)
def test_a_mistake_in_the_call_is_raised_and_not_listed(images, arguments, message):
    with pytest.raises(ValueError, match=message):
        match_each(images, TEMPLATE, **arguments)


def test_it_runs_on_the_scheduler_that_dask_is_set_to():
    calls = []
    with dask.config.set(scheduler=lambda *given, **named: calls.append(1) or dask.get(*given, **named)):
        assert len(match_each(STACK, TEMPLATE)) == 5
    assert calls
    with dask.config.set(scheduler="processes"):
        assert len(match_each(STACK, TEMPLATE)) == 5


def test_progress_rises_to_one():
    seen = []
    match_each(STACK, TEMPLATE, progress=seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)


def test_raising_from_progress_cancels_and_is_not_a_failure():
    seen = []

    def cancel(done):
        seen.append(done)
        if done > 0:
            raise ValueError("enough")

    with pytest.raises(ValueError, match="enough"):
        match_each(list(STACK) * 20, TEMPLATE, progress=cancel)
    assert sum(done > 0 for done in seen) == 1


@pytest.mark.parametrize(("terminal", "patience", "drawn"), [(1, 0, True), (0, 0, False), (1, 1000, False)])
def test_only_a_long_run_in_a_terminal_draws_a_bar(terminal, patience, drawn, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr("napari_affine_match.execution.progress.PATIENCE", patience)
    match_each(STACK, TEMPLATE)
    printed = capsys.readouterr().err
    assert "Matching 100%" in printed if drawn else not printed


def test_matches_at_once_give_the_answers_that_they_give_alone():
    def one(index):
        return [found.to_dict() for found in match_all(STACK[index], TEMPLATE)], match(
            STACK[index], TEMPLATE
        ).pose

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(one, range(5))) == [one(index) for index in range(5)]
