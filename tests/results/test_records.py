import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_matches import elastic, made_match, poses, seeded, texture

from napari_affine_match import Matches, Options, Pose, Prior, Template, Wave
from napari_affine_match.files import ImageInfo, documents
from napari_affine_match.model.geometry import Geometry

RELEASED = Path(__file__).with_name("released")
RESULTS = ["all", "color", "each", "elastic", "learned", "perspective", "wave"]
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
    "searched": ImageInfo(name="a.tif", channel_names=("a", "b", "c"), pixel_size=(0.5, 0.6)).measured(
        MEAN, 2
    ),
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
        ('"version": 2', '"version": 3', "newer"),
        ("}]", "", "damaged"),
        ('"pose"', '"post"', "matches.0.pose is missing"),
        ('"rotation": 0.0', '"rotation": NaN', "pose.rotation: .* finite"),
        ('"scale": [1.0', '"scale": [0.0', "pose.scale.0: .* greater"),
        ('"scale": [1.0', '"scale": [1e9', "make a template pixel 1 by 1e.09 image pixels"),
        ('"image_spacing": [1.0', '"image_spacing": [1e9', "make a template pixel 1e-09 by 1"),
        ('"ambiguous": false', '"ambiguous": "no"', "ambiguous: .* boolean"),
        ('"template": 0', '"template": 1', "templates has no entry 1"),
        ("[40, 56]", "[4000000, 5600000]", "templates.0.mean"),
        ('"<f8"', '"O"', "mean.dtype"),
        ('"<f8"', '"f4,,"', "mean.dtype"),
        ('"affine"', '"bendy"', "model is 'bendy'"),
        ('"max_overlap"', '"overlap"', "options.0.overlap is unknown"),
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


def test_csv_holds_the_table(saved):
    matches = Matches.load(saved)
    matches.save(saved.with_suffix(".CSV"))
    pd.testing.assert_frame_equal(
        pd.read_csv(saved.with_suffix(".CSV"))[matches.table.columns], matches.table
    )
    with pytest.raises(ValueError, match=r"must end in \.json"):
        matches.save(saved.with_suffix(".xlsx"))


def test_a_template_does_not_overwrite_an_image(tmp_path):
    (tmp_path / "image.tif").write_bytes(b"pixels")
    with pytest.raises(ValueError, match=r"must end in \.json"):
        TEMPLATE.save(tmp_path / "image.tif")
    assert (tmp_path / "image.tif").read_bytes() == b"pixels"


@pytest.mark.parametrize("name", RESULTS)
def test_results_of_version_1_open_whole(name, tmp_path):
    """Beside each file lie the table that its release gave, and where that mapped two points."""
    loaded = Matches.load(RELEASED / f"{name}.json")
    loaded.save(tmp_path / "again.json")
    table = pd.read_csv(RELEASED / f"{name}.csv")
    document = json.loads((RELEASED / f"{name}.json").read_text())
    for matches in loaded, Matches.load(tmp_path / "again.json"):
        pd.testing.assert_frame_equal(matches.table[table.columns], table, rtol=1e-12, atol=1e-15)
        mapped = [found.map([(3, 5), (40, 30)]) for found in matches]
        np.testing.assert_allclose(mapped, np.load(RELEASED / f"{name}.npy"), rtol=0, atol=1e-9)
        assert matches.failures == {each["frame"]: each["reason"] for each in document["failures"]}
    assert holds(json.loads((tmp_path / "again.json").read_text()), document | {"version": 2})


def test_a_template_of_version_1_opens_whole(tmp_path):
    Template.load(RELEASED / "template.json").save(tmp_path / "again.json")
    document = json.loads((RELEASED / "template.json").read_text())
    assert holds(json.loads((tmp_path / "again.json").read_text()), document | {"version": 2})


def holds(new, old):
    """Tell whether a document has every value of an older one."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


EDITS = 200
ODD = [None, True, "", "f4,,", "<U9", [], {}, [[]], -1, 0, 3, 2**31, 10**30, float("nan"), float("inf")]
ODD += [sign * 10.0**power for sign in (1, -1) for power in (-300, -9, -3, 2, 3, 5, 9, 300)]


def mutated(document, random):
    """Replace, repeat or delete one part of a document, at any depth."""
    places, waiting = [], [document]
    while waiting:
        holder = waiting.pop()
        for key in holder if isinstance(holder, dict) else range(min(len(holder), 2)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                waiting.append(holder[key])
    holder, key = places[random.integers(len(places))]
    if random.random() < 0.85:
        holder[key] = ODD[random.integers(len(ODD))]
    elif isinstance(holder, list) and random.random() < 0.5:
        holder.append(holder[key])
    else:
        del holder[key]
    return document


@pytest.mark.parametrize("name", ["color", "each", "elastic", "perspective", "wave", "template"])
def test_an_edited_file_loads_and_works_or_is_refused(name, tmp_path):
    kind, path = Template if name == "template" else Matches, tmp_path / "edited.json"
    loaded = kind.load(RELEASED / f"{name}.json")
    if kind is Matches:
        loaded = Matches([replace(each, searched=FIELDS["searched"]) for each in loaded], loaded.failures)
    loaded.save(path)
    text, random, outcomes = path.read_text(), np.random.default_rng(list(name.encode())), []
    for _ in range(EDITS):
        path.write_text(json.dumps(mutated(json.loads(text), random)))
        try:
            edited = kind.load(path)
        except ValueError as error:
            outcomes.append(str(error))
            continue
        outcomes.append(None)
        edited.save(tmp_path / "again.json")
        for found in edited if kind is Matches else []:
            assert len(edited.table) == len(edited)
            assert np.isfinite(found.outline()).all()
            edited.render((0, 0), (40, 40), 8)
            if max(found.image_shape) < 1000:
                assert found.warp(order=1).shape[:2] == found.image_shape
                assert found.rectify(np.ones(found.image_shape)).shape == found.template.mean.shape[:2]
    assert None in outcomes
    assert all(outcome.startswith("edited.json") for outcome in outcomes if outcome)
