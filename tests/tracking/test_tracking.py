import dask.array as da
import numpy as np
import pytest
import zarr
from made_movies import error, matrix, movie, texture
from scipy import ndimage
from skimage import data, io

from napari_affine_match import Matches, follow, match, stabilize, track
from napari_affine_match.tracking import target

TEMPLATE = texture((48, 48), 1)


def drifting(count, start=(70, 60), step=(1.3, 2.1), turn=4, growth=1.01):
    return [matrix(TEMPLATE, np.add(start, np.multiply(step, i)), turn * i, growth**i) for i in range(count)]


def frames(matches):
    return [found.frame for found in matches]


def worst(matches, poses):
    return max(error(found.matrix, poses[found.frame], TEMPLATE) for found in matches)


def test_errors_do_not_pile_up_as_it_turns_grows_and_bleaches():
    poses = drifting(60)
    matches = track(movie(TEMPLATE, poses, gains=0.98 ** np.arange(60), noise=0.02), TEMPLATE)
    assert list(matches.table.frame) == list(range(60))
    assert worst(matches, poses) < 0.1


def test_a_repeated_fit_is_as_exact_as_a_full_one_and_as_honest(monkeypatch):
    poses = drifting(40, turn=2, growth=1.002)
    stack, calls, near = movie(TEMPLATE, poses, gains=0.99 ** np.arange(40)), [], target.refine_near
    monkeypatch.setattr(target, "refine_near", lambda *given: calls.append(1) or near(*given))
    repeated = track(stack, TEMPLATE)
    assert len(calls) < 6
    monkeypatch.setattr(target.Target, "chord", lambda *_: None)
    full = track(stack, TEMPLATE)
    errors = [
        np.mean([error(each.matrix, poses[each.frame], TEMPLATE) for each in way]) for way in (repeated, full)
    ]
    assert errors[0] < min(1.15 * errors[1], 0.03)
    bars = ["row_std", "col_std", "rotation_std", "scale_row_std"]
    assert np.allclose(repeated.table[bars].mean(), full.table[bars].mean(), rtol=0.2)


def test_a_cover_that_comes_and_goes_is_reported_in_its_frames():
    poses = drifting(12, step=(0, 1), turn=0, growth=1)
    stack = movie(TEMPLATE, poses)
    stack[5:8, 40:62] = 3
    matches = track(stack, TEMPLATE)
    assert list(np.flatnonzero(matches.table.visible_fraction < 0.85)) == [5, 6, 7]
    assert len(matches) == 12
    assert worst(matches, poses) < 0.15


def test_only_the_first_frame_is_searched_whole(monkeypatch):
    calls, select = [], target.select
    monkeypatch.setattr(target, "select", lambda *given: calls.append(1) or select(*given))
    assert len(track(movie(TEMPLATE, drifting(12, step=(7, 10), turn=12)), TEMPLATE, start=5)) == 12
    assert len(calls) == 1


def test_follow_goes_forward_from_the_start_and_then_back():
    stack = movie(TEMPLATE, drifting(5))
    assert frames(follow(stack, TEMPLATE, 2)) == [2, 3, 4, 1, 0]
    assert frames(track(stack, TEMPLATE, -1)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("start", [0, 8, 19])
def test_exactly_the_frames_without_it_are_missing(start):
    poses = [*drifting(5), *[None] * 10, *drifting(5, (190, 170))]
    matches = track(movie(TEMPLATE, poses), TEMPLATE, start)
    assert frames(matches) == [0, 1, 2, 3, 4, 15, 16, 17, 18, 19]
    assert worst(matches, poses) < 0.1
    assert not matches.failures


@pytest.mark.parametrize("unlike", [0, 0.15, 0.4])
def test_it_does_not_jump_to_a_moving_look_alike(unlike):
    poses = [*drifting(4), *[None] * 8, *drifting(4, (60, 190))]
    twin = TEMPLATE + unlike * texture((48, 48), 2, [1])
    path = [None, *drifting(15, (190, 50), (0, 9), growth=1)]
    stack = movie(TEMPLATE, poses, others=[(twin, path)])
    assert match(stack[6], TEMPLATE) is not None
    matches = track(stack, TEMPLATE)
    assert frames(matches) == [0, 1, 2, 3, 12, 13, 14, 15]
    assert worst(matches, poses) < 0.1


@pytest.mark.parametrize("jump", [0, 30])
def test_it_takes_no_other_coin_for_its_own(jump):
    coins = data.coins().astype(float)
    without = coins.copy()
    without[95:155, 175:235] = 70
    shifts = [(1.3 * i + jump * (i > 4), -0.9 * i) for i in range(7)]
    stack = np.array([ndimage.shift(without if i in (3, 4) else coins, shifts[i]) for i in range(7)])
    stack += np.random.default_rng(0).normal(0, 3, stack.shape)
    table = track(stack, stack[0, 97:153, 177:233]).table
    assert list(table.frame) == [0, 1, 2, 5, 6]
    assert np.allclose(table[["row", "col"]], np.add(shifts, (124.5, 204.5))[table.frame], atol=0.1)


def test_it_keeps_to_its_own_among_sharper_twins():
    poses = drifting(10, (128, 110), (0, 4), growth=1)
    twins = [(TEMPLATE, [None, *drifting(9, (row, 110), (0, 4), growth=1)]) for row in (62, 194)]
    matches = track(movie(TEMPLATE + 0.1 * texture((48, 48), 2, [1]), poses, others=twins), TEMPLATE)
    assert len(matches) == 10
    assert worst(matches, poses) < 0.3


def test_it_is_found_again_when_it_comes_back_much_fainter():
    poses = [*drifting(3), None, *drifting(3, (190, 170))]
    assert frames(track(movie(TEMPLATE, poses, gains=[1] * 4 + [0.1] * 3), TEMPLATE)) == [0, 1, 2, 4, 5, 6]


def test_a_jump_of_the_stage_loses_no_frame():
    poses = [*drifting(3), *drifting(3, (190, 170), turn=-20)]
    matches = track(movie(TEMPLATE, poses), TEMPLATE)
    assert len(matches) == 6
    assert worst(matches, poses) < 0.1


def test_a_symmetric_object_does_not_flip():
    both = TEMPLATE + TEMPLATE[::-1, ::-1]
    poses = [matrix(both, (100, 100), 20 * i) for i in range(7)] + [None, matrix(both, (180, 170), 130)]
    table = track(movie(both, poses), both).table
    assert np.allclose(np.diff(table.rotation) % 360, [20] * 6 + [10], atol=0.3)
    assert not table.ambiguous.any()


@pytest.mark.parametrize("model", ["translation", "rigid", "similarity", "perspective"])
def test_every_model(model):
    poses = drifting(4, turn=0 if model == "translation" else 5, growth=1)
    matches = track(movie(TEMPLATE, poses), TEMPLATE, model=model)
    assert len(matches) == 4
    assert worst(matches, poses) < 0.15


def test_pixel_sizes_mirror_and_inverted_contrast_carry_over():
    poses = drifting(4)
    stack = -movie(TEMPLATE, poses)[:, ::2, ::-1]
    spacings = {"image_spacing": (2, 1), "template_spacing": (1, 1)}
    table = track(stack, TEMPLATE, allow_mirror=True, allow_inverted=True, **spacings).table
    assert np.allclose(table.row, (70 + 1.3 * np.arange(4)) / 2, atol=0.1)
    assert table.mirrored.all()
    assert table.inverted.all()


@pytest.mark.parametrize("kind", [list, lambda s: da.from_array(s, (2, 100, 100)), zarr.array])
def test_lazy_stacks_and_lists_give_the_same_table(kind):
    stack = movie(TEMPLATE, drifting(5))
    assert track(kind(stack), TEMPLATE, 2).table.equals(track(stack, TEMPLATE, 2).table)


def test_frames_may_differ_in_size_and_channels():
    poses = drifting(4)
    stack = list(np.stack([movie(TEMPLATE, poses)] * 3, -1))
    stack[1], stack[2] = stack[1][:200, :130], stack[2][..., 0]
    matches = track(stack, TEMPLATE)
    assert frames(matches) == [0, 1, 2, 3]
    assert worst(matches, poses) < 0.1


def test_a_chunk_of_several_frames_is_decoded_once():
    reads = []
    stack = da.from_array(movie(TEMPLATE, drifting(8)), (4, -1, -1))
    track(stack.map_blocks(lambda block: reads.append(1) or block, meta=stack._meta), TEMPLATE)
    assert len(reads) == 2


def test_an_unreadable_frame_costs_only_its_row(tmp_path):
    paths = [tmp_path / f"{index}.tif" for index in range(4)]
    for path, frame in zip(paths, movie(TEMPLATE, drifting(4)), strict=True):
        io.imsave(path, frame)
    paths[2].unlink()
    matches = track(paths, TEMPLATE)
    assert frames(matches) == [0, 1, 3]
    assert list(matches.failures) == [2]
    assert "2.tif" in matches.failures[2]


def test_cancelling_keeps_the_frames_already_done():
    def cancel(done):
        if done >= 0.5:
            raise InterruptedError

    kept = []
    with pytest.raises(InterruptedError):
        kept.extend(follow(movie(TEMPLATE, drifting(6)), TEMPLATE, progress=cancel))
    assert frames(kept) == [0, 1, 2]


@pytest.mark.parametrize(
    ("stack", "start", "message"),
    [
        (np.zeros((64, 64)), 0, "For one image, use match"),
        (np.zeros((3, 64, 64)), 3, "from 0 to 2"),
        (np.zeros((3, 64, 64)), 0.5, "start is 0.5"),
        (np.zeros((0, 64, 64)), 0, "no frames"),
        (np.zeros((3, 10, 10)), 0, "swapped"),
        ("movie.tif", 0, "list of arrays or of paths"),
    ],
)
def test_bad_input_is_refused_before_any_frame(stack, start, message):
    with pytest.raises(ValueError, match=message):
        follow(stack, TEMPLATE, start)


@pytest.fixture(scope="module")
def tracked():
    poses = [matrix(TEMPLATE, (99.5, 79.5), 30), matrix(TEMPLATE, (103.5, 83.5)), None, *drifting(4)[3:]]
    stack = movie(TEMPLATE, poses, noise=0.01)
    return stack, track(stack, TEMPLATE)


def test_stabilize_holds_the_object_where_it_is_in_the_reference(tracked):
    stack, matches = tracked
    still = stabilize(stack, matches, reference=1)
    assert isinstance(still, da.Array)
    assert still.shape == stack.shape
    assert np.allclose(still[1], stack[1], atol=1e-4)
    assert np.isnan(still[2]).all()
    assert np.abs(still[[0, 3], 82:126, 62:106] - TEMPLATE[2:-2, 2:-2]).mean().compute() < 0.02


def test_stabilize_reads_only_the_frame_that_is_asked_for(tracked):
    stack, matches = tracked
    reads, lazy = [], da.from_array(stack, (1, -1, -1))
    still = stabilize(lazy.map_blocks(lambda block: reads.append(1) or block, meta=lazy._meta), matches)
    assert not reads
    still[3].compute()
    assert len(reads) == 1


def test_stabilize_keeps_channels_and_labels_and_has_no_seams(tracked, monkeypatch):
    stack, matches = tracked
    whole = stabilize(stack, matches, order=1).compute()
    monkeypatch.setattr("napari_affine_match.tracking.stabilizing._CHUNK", 100)
    for axis in (1, 3):
        still = stabilize(np.stack([stack, -stack], axis), matches, order=1).compute()
        assert np.allclose(still.take(1, axis), -whole, atol=1e-3, equal_nan=True)
    labels = stabilize(np.where(stack > 0, 7, 3).astype(np.uint16), matches, order=0).compute()
    assert labels.dtype == np.uint16
    assert set(np.unique(labels)) == {0, 3, 7}


def test_stabilize_refuses_matches_of_another_stack(tracked):
    stack, matches = tracked
    for other, found, message in [
        (stack, Matches(), "no match with a frame"),
        (stack[:2], matches, "has 2 frames"),
        (stack[:, :100], matches, "rows and columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            stabilize(other, found)
