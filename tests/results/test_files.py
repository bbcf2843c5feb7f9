import json
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_matches import elastic, made_match, poses, seeded, texture

from napari_affine_match import Matches, Options, Pose, Prior, Template, Wave
from napari_affine_match.files import documents
from napari_affine_match.model.geometry import Geometry
from napari_affine_match.results.records import write_csv

MASK = texture((40, 56), 1) > 0.3
MEAN = np.where(MASK[..., None], texture((40, 56, 3)), np.nan).astype(np.float32)
TEMPLATE = Template(MEAN, MASK, MEAN / 7, np.stack([MEAN, -MEAN]))
FIELDS = {
    "geometry": Geometry((40, 56), (0.5, 0.6), (1.0, 2.0)),
    "options": Options(model="perspective", rotation_range=(170, 190), prior=Prior(stiffness=3)),
    "modes": (0.25, -1.0),
    "world": (1.5, 2.5),
    "world_units": ("µm", "nm"),
    "inverted": True,
    "frame": 4,
}
DEFORMATIONS = st.sampled_from([None, Wave((2.0, 1.0), (0.03, 0.02), (1.0, 5.0)), elastic()])


@pytest.fixture
def saved(tmp_path):
    Matches([made_match(Pose((80, 90)))]).save(tmp_path / "run.json")
    return tmp_path / "run.json"


def assert_same_template(first, second):
    for name in "mean", "mask", "std", "modes":
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), strict=True)


@seeded
@given(st.lists(poses(deformation=DEFORMATIONS, perspective=st.just((1e-3, 0.0))), max_size=3), st.text())
def test_loading_gives_back_exactly_what_was_saved(tmp_path_factory, some_poses, reason):
    path = tmp_path_factory.getbasetemp() / "round_trip.json"
    matches = Matches([made_match(pose, TEMPLATE, **FIELDS) for pose in some_poses], {2: reason})
    matches.save(path)
    loaded = Matches.load(path)
    assert loaded.failures == {2: reason}
    pd.testing.assert_frame_equal(loaded.table, matches.table, check_exact=True)
    for before, after in zip(matches, loaded, strict=True):
        np.testing.assert_array_equal(after.map([[3, 50]]), before.map([[3, 50]]))
        assert {name: getattr(after, name) for name in FIELDS} == FIELDS
        assert_same_template(after.template, TEMPLATE)


def test_copies_of_a_template_are_stored_once(tmp_path):
    templates = [TEMPLATE, replace(TEMPLATE), Template(texture((9, 9)))]
    Matches([made_match(Pose(), template) for template in templates]).save(tmp_path / "run.json")
    assert len(json.loads((tmp_path / "run.json").read_text())["templates"]) == 2
    assert [found.template.mean.ndim for found in Matches.load(tmp_path / "run.json")] == [3, 3, 2]


def test_a_template_has_a_file_of_its_own(tmp_path):
    TEMPLATE.save(tmp_path / "cell.json")
    assert_same_template(Template.load(tmp_path / "cell.json"), TEMPLATE)
    with pytest.raises(ValueError, match="not a results file"):
        Matches.load(tmp_path / "cell.json")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "newer"),
        ("}]}", "", "damaged"),
        ('"pose"', '"post"', "'pose' is missing"),
        ('"rotation": 0.0', '"rotation": NaN', "'rotation' has an impossible value"),
        ('"scale": [1.0', '"scale": [0.0', "'scale' has an impossible value"),
        ('"ambiguous": false', '"ambiguous": "no"', "neither true nor false"),
        ('"template": 0', '"template": 1', "damaged"),
        ("[40, 56]", "[4000000, 5600000]", "damaged"),
        ('"<f8"', '"O"', "not real numbers"),
        ('"affine"', '"bendy"', "damaged: model is 'bendy'"),
    ],
)
def test_a_bad_file_is_refused(saved, old, new, message):
    saved.write_text(saved.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        Matches.load(saved)


def test_an_oversized_file_is_neither_read_nor_written(saved, monkeypatch):
    matches = Matches.load(saved)
    monkeypatch.setattr(documents, "MAX_FILE_BYTES", 1000)
    for action in Matches.load, matches.save:
        with pytest.raises(ValueError, match="the limit is"):
            action(saved)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch, failure):
    def fail(_):
        raise failure

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        Matches().save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


def test_csv_holds_the_table(saved):
    matches = Matches.load(saved)
    matches.save(saved.with_suffix(".CSV"))
    pd.testing.assert_frame_equal(pd.read_csv(saved.with_suffix(".CSV")), matches.table)
    with pytest.raises(ValueError, match=r"must end in \.json"):
        matches.save(saved.with_suffix(".xlsx"))


def test_text_stays_text_in_csv(tmp_path):
    write_csv(pd.DataFrame({"=name": ["=1+1", 'a,"b"'], "shear": [-1.5, 2]}), tmp_path / "table.csv")
    assert pd.read_csv(tmp_path / "table.csv").to_dict("list") == {
        "'=name": ["'=1+1", 'a,"b"'],
        "shear": [-1.5, 2],
    }
