"""Counting the objects of a kind."""

from itertools import product

import numpy as np
import pytest
from made_crowds import field
from scipy import ndimage
from skimage import data

from napari_affine_match import Matches, Template, learn_template, match, match_all

CELLS, OTHER, MIXED = field(), field(seed=1), field(("cell", "ring"))


@pytest.mark.parametrize(("index", "shift"), [(0, (0, 0)), (9, (2, -2)), (22, (-2, 1))])
def test_any_one_example_finds_each_once(index, shift):
    matches = match_all(CELLS.image, CELLS.crop(index, shift=shift))
    assert len(matches) == 36
    assert matches.table.look_alike.tolist() == [False] + [True] * 35
    assert matches.table.probability.is_monotonic_decreasing
    distances = np.linalg.norm(
        matches.measure(CELLS.image)[["row", "col"]].to_numpy()[:, None] - CELLS.centers, axis=2
    )
    assert distances.min(0).max() < 5


def test_places_and_sizes_are_measured_within_their_error_bars():
    matches = match_all(OTHER.image, CELLS.crop(7, shift=(0, 0)))
    table, objects = matches.table, OTHER.nearest(matches)
    errors = table[["row", "col"]].to_numpy() - OTHER.centers[objects]
    assert len(matches) == 36
    assert errors.std() < 0.5
    assert 0.3 < (errors / table[["row_std", "col_std"]].to_numpy()).std() < 2
    sizes = np.log(table.scale_row * table.scale_col * CELLS.areas[7] / OTHER.areas[objects]) / 2
    assert np.abs(sizes).max() < 0.08


def test_rods_that_touch_are_told_apart_and_have_their_angles():
    rods = field(("rod",), pitch=30, seed=2)
    matches = match_all(rods.image, rods.crop(14))
    assert len(rods.nearest(matches)) == 36


def test_a_raft_of_beads_is_counted_exactly():
    centers = np.array([(30 + 19.9 * i, 30 + 23 * (j + i % 2 / 2)) for i in range(7) for j in range(7)])
    points = np.moveaxis(np.indices((180, 210)), 0, -1)
    raft = (np.linalg.norm(points[:, :, None] - centers, axis=3) < 11).any(2)
    bead = np.hypot(*(np.indices((32, 32)) - 15.5)) < 11
    raft, bead = (ndimage.gaussian_filter(each * 1.0, 0.8) for each in (raft, bead))
    found = match_all(raft + np.random.default_rng(0).normal(0, 0.03, raft.shape), bead).table[["row", "col"]]
    assert len(found) == 49
    assert np.linalg.norm(found.to_numpy()[:, None] - centers, axis=2).min(0).max() < 0.5


@pytest.mark.parametrize("shift", [(-7, 7), (7, 7), (8, -6)])
def test_a_box_that_cuts_its_coin_finds_the_24(shift):
    top, left = np.add((170, 77), shift)
    assert len(match_all(data.coins(), data.coins()[top : top + 50, left : left + 50])) == 24


@pytest.mark.parametrize(("gain", "offset"), [(1e4, 300), (1e-3, -5)])
def test_the_units_of_the_image_do_not_matter(gain, offset):
    for image in (CELLS, OTHER):
        assert len(image.nearest(match_all(gain * image.image + offset, CELLS.crop(7)))) == 36


def test_another_magnification_and_oblong_pixels():
    assert len(match_all(ndimage.zoom(OTHER.image, 1.7, order=1), CELLS.crop(7))) == 36
    squeezed = match_all(OTHER.image[::2], CELLS.crop(7), image_spacing=(2, 1), template_spacing=1)
    assert len(squeezed) == 36
    assert squeezed.table[["scale_row", "scale_col"]].median().tolist() == pytest.approx([1, 1], abs=0.2)


def test_the_options_hold_for_members():
    table = match_all(CELLS.image, CELLS.crop(7), model="similarity", rotation_range=(-20, 40)).table
    assert len(table) == 36
    assert table.rotation.between(-20.001, 40.001).all()
    assert (table.shear == 0).all()
    assert table.scale_row.equals(table.scale_col)
    dark = match_all(-OTHER.image, CELLS.crop(7), allow_inverted=True)
    assert len(OTHER.nearest(dark)) == 36
    assert dark.table.inverted.all()


def test_nothing_is_found_where_pixels_do_not_count():
    holed = np.where(np.arange(294) < 147, CELLS.image, np.nan)
    assert sorted(CELLS.nearest(match_all(holed, CELLS.crop(7))) % 6) == sorted([0, 1, 2] * 6)


@pytest.mark.parametrize("noise", [0, 0.03, 0.5])
def test_an_empty_field_gives_an_empty_table(noise):
    empty = np.random.default_rng(0).normal(0, noise, (300, 300))
    assert not match_all(empty, CELLS.crop(7))
    assert not match_all(empty, learn_template([CELLS.crop(index) for index in range(3)]))


def test_a_counterexample_takes_its_like_with_it_in_any_image():
    taught = learn_template([MIXED.crop(0), MIXED.crop(8)], counterexamples=[MIXED.crop(1)])
    for each in (MIXED, field(("cell", "ring"), seed=3)):
        assert sorted(each.nearest(match_all(each.image, taught))) == list(range(0, 36, 2))


def test_what_the_user_marked_is_obeyed_even_against_the_evidence():
    image = CELLS.image.copy()
    image[25:60, 25:60] = 0.03 + 0.25 * (image[25:60, 25:60] - 0.03)
    faint = CELLS._replace(image=image)
    taught = learn_template([faint.crop(7), faint.crop(0)], counterexamples=[faint.crop(20)])
    assert sorted(faint.nearest(match_all(image, taught))) == [index for index in range(36) if index != 20]


def test_a_learned_template_finds_the_best_of_its_kind():
    one = field(side=1, seed=5, pitch=60)
    found = match(one.image, learn_template([CELLS.crop(index) for index in range(6)]))
    assert found.pose.center == pytest.approx(one.centers[0], abs=1)


def test_a_saved_template_keeps_its_examples(tmp_path):
    learn_template([MIXED.crop(0)], counterexamples=[MIXED.crop(1)]).save(tmp_path / "cell.json")
    loaded = Template.load(tmp_path / "cell.json")
    np.testing.assert_array_equal(loaded.counterexamples, [MIXED.crop(1)])
    assert len(match_all(MIXED.image, loaded)) == 18


def test_objects_that_the_border_cuts_are_counted_apart(tmp_path):
    beads = field(side=4, seed=4)
    image = beads.image.copy()
    for row in (42, 105, 168):
        image[np.hypot(*(np.indices(image.shape) - np.reshape([row, -3], (2, 1, 1)))) < 10] += 1
    matches = match_all(image, beads.crop(5))
    assert (len(matches), matches.left_out) == (16, 3)
    assert "3 left out at the border" in repr(matches)
    matches.save(tmp_path / "beads.json")
    assert Matches.load(tmp_path / "beads.json").left_out == 3


@pytest.mark.parametrize(("seed", "sigma"), list(product(range(4), (1, 2, 3, 5))))
def test_a_cut_of_plain_texture_lists_only_itself(seed, sigma):
    image = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(200, 200)), sigma)
    centers = [found.pose.center for found in match_all(image, image[60:108, 70:118])]
    assert centers == [pytest.approx((83.5, 93.5), abs=0.05)]


def test_faint_objects_head_the_list_in_noise_that_alone_lists_nothing():
    rng, sites = np.random.default_rng(0), 20 + 40 * np.indices((10, 10)).reshape(2, -1).T
    sites, spots = sites + rng.integers(-6, 7, sites.shape), np.zeros((400, 400))
    spots[*sites.T] = 1
    spots, noise = ndimage.gaussian_filter(spots, 5), ndimage.gaussian_filter(rng.normal(size=(400, 400)), 2)
    noise /= noise.std()
    for row, col in sites[[23, 45, 67]]:
        box = np.s_[row - 14 : row + 15, col - 14 : col + 15]
        image = noise + 4 * spots / spots.max()
        found = match_all(image, image[box]).table[["row", "col"]].to_numpy()[:100]
        assert (np.linalg.norm(found[:, None] - sites, axis=2).min(0) < 8).sum() > 75
        assert len(match_all(noise, noise[box])) == 1


def test_look_alikes_true_says_that_the_cut_is_an_object():
    image = ndimage.gaussian_filter(np.random.default_rng(2).normal(size=(200, 200)), 5)
    assert len(match_all(image, image[60:108, 70:118], look_alikes=True)) > 1


def test_the_border_cut_lies_near_six_tenths():
    image, points = field(side=6, seed=4).image.copy(), np.indices((294, 294))
    for row, col in product((63, 147, 231), (-0.5, 288)):  # half of a disc shows, and over eight tenths
        image[np.hypot(points[0] - row, points[1] - col) < 10] += 1
    matches = match_all(image, image[108:143, 108:143])
    assert ((matches.table.col < 15).sum(), (matches.table.col > 280).sum(), matches.left_out) == (0, 3, 3)
