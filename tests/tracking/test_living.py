"""Objects that change, that have neighbors like them, and that are tracked several at once."""

import itertools

import numpy as np
import pytest
from made_movies import matrix, movie, texture
from scipy import ndimage

from napari_affine_match import Matches, match_all, track
from napari_affine_match.tracking.assignment import Claim, assign

GRID = np.indices((160, 160))


def cells(paths, radius=10, lasting=0.7, noise=0.03):
    """Discs on these (frames, 2) paths, NaN where absent, whose textures and outlines are slowly renewed."""
    stack = np.random.default_rng(0).normal(0, noise, (len(paths[0]), *GRID.shape[1:]))
    for number, path in enumerate(paths):
        inner = texture(GRID.shape[1:], 100 * number, (1.5, 4))
        for frame, place in enumerate(path):
            inner = lasting * inner + np.sqrt(1 - lasting**2) * texture(
                inner.shape, 100 * number + frame + 1, (1.5, 4)
            )
            if np.isfinite(place).all():
                own = ndimage.shift(inner, np.subtract(place, 80), order=1, mode="wrap")
                inside = np.clip(radius + own - np.hypot(*(GRID - np.reshape(place, (2, 1, 1)))), 0, 1)
                stack[frame] += inside * (1 + 0.25 * own)
    return stack


def line(start, step, count=16):
    return np.add(start, np.outer(np.arange(count), step))


def box(stack, place, half=13):
    row, col = np.int_(place)
    return stack[0, row - half : row + half + 1, col - half : col + half + 1]


def misses(matches, path):
    return np.array([np.hypot(*(found.pose.center - path[found.frame])) for found in matches])


@pytest.mark.parametrize(
    "look",
    [lambda s: s, lambda s: np.gradient(ndimage.gaussian_filter(s, (0, 1, 1)), axis=2)],
    ids=["bright", "relief"],
)
def test_a_cell_is_followed_after_all_of_its_texture_is_renewed(look):
    path = (
        line((40, 30), (2, 3), 30)
        + np.random.default_rng(1).normal(0, 1, (30, 2)) * (np.arange(30) > 0)[:, None]
    )
    stack = look(cells([path, line((110, 40), (0, 1), 30)]))
    matches = track(stack, box(stack, path[0]))
    assert len(matches) == 30
    assert misses(matches, path).max() < 2.5
    assert not matches.table.ambiguous.any()


def test_a_neighbor_does_not_inherit_the_track_of_a_cell_that_has_died():
    own, neighbor = line((80, 60), (0, 1.0)), line((80, 86), (0, -1.5))
    own[4:] = np.nan
    stack = cells([own, neighbor])
    assert [found.frame for found in track(stack, box(stack, own[0]))] == [0, 1, 2, 3]


def test_a_neighbors_daughter_does_not_take_the_track():
    own, mother = line((80, 50), (0, 0)), line((80, 86), (0, 0.0))
    daughters = [
        np.where(np.arange(16)[:, None] < 5, np.nan, np.add(mother, (0, side))) for side in (-13, 13)
    ]
    mother[5:] = np.nan
    stack = cells([own, mother, *daughters])
    matches = track(stack, box(stack, own[0]))
    assert len(matches) == 16
    assert misses(matches, own).max() < 3


def test_a_cell_that_leaves_the_view_has_no_more_rows():
    paths = [line((80, 30), (0, -6)), line((84, 62), (0, -6)), line((70, 175), (0, -6))]
    stack = cells(paths)
    matches = track(stack, box(stack, paths[0][0]))
    assert 5 <= len(matches) <= 6
    assert misses(matches, paths[0]).max() < 4


def test_a_crowd_keeps_its_order_when_the_stage_jumps_by_their_spacing():
    jump = np.where(np.arange(8)[:, None] < 4, 0, (2, 27))
    places = [(50, 40), (52, 66), (48, 93), (90, 55), (110, 100), (80, 110)]
    stack = cells([place + jump for place in places])
    matches = track(stack, box(stack, places[1]))
    assert len(matches) == 8
    assert misses(matches, places[1] + jump).max() < 2.5


def test_only_the_frame_of_a_division_is_in_doubt():
    mother = line((80, 80), (0, 0.0), 9)
    apart = np.array([np.nan] * 4 + [11, 15, 17, 18, 18])[:, None] * (0, 1)
    paths = [mother + apart, mother - apart]
    stack = cells([paths[0], np.where(np.isnan(apart), mother, np.nan)])
    stack = np.maximum(stack, np.roll(stack[..., ::-1], 1, 2)) + 0.1 * texture(GRID.shape[1:], 9, (1.5,))
    matches = track(stack, box(stack, mother[0]))
    assert len(matches) == 9
    assert list(np.flatnonzero(matches.table.ambiguous)) == [4]
    assert min(misses(matches[4:], path).max() for path in paths) < 3


def test_a_small_round_spot_is_kept_and_is_not_ambiguous():
    rng = np.random.default_rng(2)
    path = 80 + np.cumsum([[0, 0], *rng.normal(0, 1.5, (14, 2))], 0)
    stack = [
        sum(np.exp(-np.square(GRID - np.reshape(p, (2, 1, 1))).sum(0) / 8) for p in (place, (20, 30)))
        for place in path
    ]
    stack += rng.normal(0, 0.05, np.shape(stack))
    matches = track(stack, box(stack, path[0], 7))
    assert len(matches) == 15
    assert misses(matches, path).max() < 0.4
    assert not matches.table.ambiguous.any()


def test_it_does_not_slip_along_a_lattice():
    rng, sites = np.random.default_rng(3), np.zeros((240, 240))
    sites[::12, ::12] = rng.random((20, 20)) > 0.06
    scene = 20 + 2500 * ndimage.gaussian_filter(sites, 2)
    stack = np.array([rng.poisson(scene[7 * k : 7 * k + 160, 4 * k : 4 * k + 160]) for k in range(7)])
    matches = track(stack, box(stack, (100, 90), 24))
    assert len(matches) == 7
    assert misses(matches, line((100, 90), (-7, -4))).max() < 0.3


def test_cells_that_pass_each_other_keep_their_labels(tmp_path):
    paths = {"a": line((68, 30), (0, 6)), "b": line((89, 130), (0, -6)), "=c": line((125, 80), (0, 0))}
    stack = cells(list(paths.values()))
    track(stack, {label: box(stack, path[0]) for label, path in paths.items()}).save(tmp_path / "all.json")
    matches = Matches.load(tmp_path / "all.json")
    assert [(found.frame, found.label) for found in matches] == list(itertools.product(range(16), paths))
    for label, path in paths.items():
        assert misses(matches[matches.table.label == label], path).max() < 3


def test_two_equal_templates_take_two_objects():
    picture = texture((40, 40), 1)
    paths = [[matrix(picture, place) for place in line(start, (1, 2), 4)] for start in [(60, 60), (170, 150)]]
    table = track(movie(picture, paths[0], others=[(picture, paths[1])]), {"a": picture, "b": picture}).table
    rows = table.pivot(index="frame", columns="label", values="row").to_numpy()
    assert np.allclose(np.sort(rows - np.arange(4)[:, None]), [60, 170], atol=0.1)
    assert np.allclose(np.diff(rows, axis=0), 1, atol=0.1)


def test_the_rows_of_find_all_are_tracked_both_ways():
    picture = texture((40, 40), 1)
    paths = [
        [matrix(picture, place, 40 * k) for place in line((50 + 70 * k, 60), (1, 5 * k), 6)] for k in range(3)
    ]
    stack = movie(picture, paths[0], others=[(picture, path) for path in paths[1:]])
    matches = track(stack, match_all(stack[2], picture), start=2)
    assert sorted(matches.table.label) == sorted("123" * 6)
    for _, table in matches.table.groupby("label"):
        path = paths[round((table.row.iloc[0] - 50) / 70)]
        assert np.allclose([each.matrix for each in matches[list(table.index)]], path, atol=0.1)


@pytest.mark.parametrize("template", [{}, Matches(), {1: GRID[0], "1": GRID[0]}])
def test_objects_need_labels_of_their_own(template):
    with pytest.raises(ValueError, match="each with its own"):
        track(np.zeros((2, 160, 160)), template)


@pytest.mark.parametrize("seed", range(20))
def test_the_assignment_is_the_best_of_all_that_share_no_place(seed):
    rng = np.random.default_rng(seed)
    odds = rng.random((4, 4)) * (rng.random((4, 4)) < 0.6)
    claims = [Claim(int(n), (50.0 * k + rng.random(), 0.0), odds[n, k], 8, 20) for n, k in np.argwhere(odds)]
    chosen = [claims[index] for index in assign(claims).values()]
    assert len({round(each.center[0] / 50) for each in chosen}) == len(chosen)
    best = max(odds[range(4), order].sum() for order in itertools.permutations(range(4)))
    assert sum(each.odds for each in chosen) == pytest.approx(best)


@pytest.mark.parametrize("relief", [False, True])
def test_a_track_stays_on_the_middle_of_a_cell_whose_contents_stream(relief):
    inside, inner = np.hypot(*(GRID - 80)) < 26, texture((160, 220), 0, (1.5,))
    stack = np.array([inside * (0.3 + inner[:, 2 * k : 2 * k + 160]) for k in range(30)])
    if relief:
        stack = stack + inside * (GRID[1] - 80) / 15 - 0.3 * inside
    stack += np.random.default_rng(0).normal(0, 0.1, stack.shape)
    matches = track(stack, box(stack, (80, 80), 31))
    assert len(matches) == 30
    assert misses(matches, np.full((30, 2), 80)).max() < 0.4 * 52  # of its width; the contents stream by 58
