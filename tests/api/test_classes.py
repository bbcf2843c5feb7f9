"""Mappings of templates."""

import numpy as np
import pytest
from made_crowds import field
from skimage import data

from napari_affine_match import Matches, match, match_all, match_each

FIELD, OTHER = (field(("cell", "ring", "rod"), seed=seed) for seed in (0, 1))
CLASSES = {str(FIELD.kinds[index]): FIELD.crop(index) for index in (6, 7, 8)}


@pytest.mark.parametrize("each", [FIELD, OTHER], ids=["same image", "another"])
def test_each_object_goes_to_its_class(each):
    matches = match_all(each.image, CLASSES)
    assert len(matches) == 36
    assert matches.table.label.tolist() == each.kinds[each.nearest(matches)].tolist()


def test_a_class_that_is_absent_takes_nothing():
    assert match_all(field(seed=2).image, CLASSES).table.label.tolist() == ["cell"] * 36


def test_a_batch_has_one_table_that_can_be_saved(tmp_path):
    matches = match_each([OTHER.image, np.zeros((99, 99)), FIELD.image], CLASSES, "all", max_matches=30)
    assert matches.table.groupby("frame").size().to_dict() == {0: 30, 2: 30}
    assert list(matches.failures) == [1]
    matches.save(tmp_path / "plate.json")
    loaded = Matches.load(tmp_path / "plate.json")
    assert loaded.table.equals(matches.table)
    for found in loaded:
        np.testing.assert_array_equal(found.template.mean, CLASSES[found.label])


def test_the_best_of_each_label_is_given_even_where_they_overlap():
    image = data.camera()
    fields = {
        1: image[100:180, 200:280],
        "two": image[110:190, 210:290],
        "absent": data.coins()[100:170, 20:90],
    }
    table = match_each([image], fields).table
    assert table.label.tolist() == ["1", "two"]
    assert table[["row", "col"]].to_numpy() == pytest.approx(
        np.array([[139.5, 239.5], [149.5, 249.5]]), abs=0.05
    )


def test_an_empty_table_has_the_label_column():
    assert "label" in match_all(np.zeros((99, 99)), CLASSES).table


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: match_all(FIELD.image, {}), "template has 0 keys"),
        (lambda: match_all(FIELD.image, {1: FIELD.crop(0), "1": FIELD.crop(1)}), "differ as text"),
        (
            lambda: match_all(FIELD.image, {**CLASSES, "blank": np.ones((20, 20))}),
            "For 'blank': template is flat",
        ),
        (lambda: match_all(FIELD.image, CLASSES, mask={"cel": None}), "mask has the key 'cel'"),
        (lambda: match(FIELD.image, CLASSES), "template is a mapping"),
    ],
)
def test_a_bad_mapping_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
