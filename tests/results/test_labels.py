import dask.array as da
import numpy as np
import pytest
from made_crowds import field
from scipy import ndimage

from napari_affine_match import Matches, match_all, match_each
from napari_affine_match.results import labels as module

CELLS = field(side=4)
NUMBERS = np.arange(1, 17)


@pytest.fixture(scope="module")
def matches():
    return match_all(CELLS.image, CELLS.crop(5, 20))


def test_each_row_has_a_label_of_its_objects_area_and_not_its_margins(matches):
    labels, objects = matches.labels(), CELLS.nearest(matches)
    assert (labels.shape, labels.dtype) == (CELLS.image.shape, np.int32)
    assert labels[*np.rint(CELLS.centers[objects]).astype(int).T].tolist() == NUMBERS.tolist()
    assert np.bincount(labels.ravel())[1:] == pytest.approx(CELLS.areas[objects], rel=0.15)
    np.testing.assert_array_equal(matches.labels((30, 41), (50, 40), 2), labels[30:130:2, 41:121:2])


def test_objects_that_overlap_meet_in_the_middle(matches):
    labels = Matches([matches[0], matches[0].shifted((0, 10), CELLS.image.shape)]).labels()
    first, second = np.bincount(labels.ravel())[1:]
    assert first == pytest.approx(second, rel=0.1)


@pytest.mark.parametrize("lazy", [False, True])
def test_each_channel_is_measured_under_the_labels_block_by_block(matches, lazy, monkeypatch):
    monkeypatch.setattr(module, "_BLOCK", 64)
    other = np.random.default_rng(0).integers(0, 255, CELLS.image.shape)
    image, labels = np.array([CELLS.image, other]), matches.labels()
    table = matches.measure(da.from_array(image, 100) if lazy else image)
    assert table.iloc[:, : matches.table.shape[1]].equals(matches.table)
    assert table.area.tolist() == np.bincount(labels.ravel())[1:].tolist()
    for name, statistic in {"mean": ndimage.mean, "total": ndimage.sum, "max": ndimage.maximum}.items():
        for channel in (0, 1):
            expected = statistic(image[channel], labels, NUMBERS)
            assert table[f"intensity_{name}_{channel}"].to_numpy() == pytest.approx(expected)


def test_sizes_are_physical_and_nan_does_not_count():
    matches = match_all(CELLS.image, CELLS.crop(5), image_spacing=0.5)
    table = matches.measure(np.where(np.indices(CELLS.image.shape)[0] % 2, np.nan, 3.0))
    assert table.area.tolist() == (np.bincount(matches.labels().ravel())[1:] / 4).tolist()
    assert (table.intensity_mean == 3).all()


def test_several_images_give_a_stack_and_one_table():
    stack = np.array([CELLS.image, CELLS.image[::-1] + 10])
    matches = match_each(stack, CELLS.crop(5), "all")
    labels = matches.labels()
    assert np.unique(labels[1]).tolist() == [0, *range(17, 33)]
    np.testing.assert_array_equal(matches.labels(frame=1), labels[1])
    assert matches.measure(stack).intensity_mean.to_numpy() == pytest.approx(
        ndimage.mean(stack, labels, range(1, 33))
    )
    with pytest.raises(ValueError, match="image holds 1 images"):
        matches.measure(stack[:1])


def test_no_match_gives_blank_labels_and_the_same_columns(matches):
    none = match_all(np.zeros((90, 70)), CELLS.crop(5))
    np.testing.assert_array_equal(none.labels(), np.zeros((90, 70)))
    assert list(none.measure(np.zeros((90, 70))))[-5:] == list(matches.measure(CELLS.image))[-5:]


def test_what_cannot_be_drawn_or_measured_is_refused(matches):
    with pytest.raises(ValueError, match="over the limit"):
        matches.labels(shape=(10**5, 10**5))
    with pytest.raises(ValueError, match="must have the rows and columns"):
        matches.measure(CELLS.image[1:])
