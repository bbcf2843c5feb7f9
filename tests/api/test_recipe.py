import json

import numpy as np
import pytest
from made_files import OVERVIEW, write_imagej, write_plate
from pandas.testing import assert_frame_equal

from napari_affine_match import Prior, Recipe, match, match_each

CROP = OVERVIEW[0, 40:88, 60:108]


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    return write_plate(tmp_path_factory.mktemp("plate"))


def test_a_saved_recipe_needs_no_other_file_and_gives_what_match_each_gives(plate, tmp_path):
    paths, field = plate
    settings = {
        "channel": "GFP",
        "model": "similarity",
        "prior": Prior(shear_width=5),
        "image_mask": OVERVIEW[0] > 500,
    }
    expected = match_each(paths, field, **settings).table
    copy = tmp_path / "field.tif"
    copy.write_bytes(field.read_bytes())
    Recipe(copy, **settings).save(tmp_path / "recipe.json")
    copy.unlink()
    recipe = Recipe.load(tmp_path / "recipe.json")
    assert_frame_equal(recipe.run(paths[0].parent).table, expected, check_exact=True)
    assert list(expected.file) == ["0.ome.tif", "1.ome.tif", "2.ome.tif", "3.ome.tif"]
    assert recipe.search(paths[1])[0].pose == match(paths[1], field, **settings).pose
    assert "model='similarity'" in repr(recipe)
    assert "max_stretch" not in repr(recipe)


@pytest.mark.parametrize("job", [{"find": "track"}, {"all_planes": True}])
def test_each_file_can_be_a_stack(job, plate, tmp_path):
    movie = np.stack([np.roll(OVERVIEW[0], 3 * frame, 1) for frame in range(3)])
    paths = [write_imagej(tmp_path / f"{step}.tif", movie[::step], 0.5, "TYX") for step in (1, -1)]
    matches = Recipe(CROP, **job).run([paths[0], plate[0][0], paths[1]])
    assert list(matches.table.frame) == [0, 1, 2] * 2
    np.testing.assert_allclose(matches.table.col, 83.5 + np.r_[0, 3, 6, 6, 3, 0], atol=0.02)
    assert [name[-6:] for name in matches.table.file[3:]] == ["-1.tif"] * 3
    assert list(matches.failures) == [1]
    assert "holds one image, but must be one stack" in matches.failures[1]


def test_drift_needs_no_template(tmp_path):
    movie = np.stack([OVERVIEW[0, 10:150, 20 - 3 * frame :][:, :160] for frame in range(4)])
    Recipe(find="drift", start=1).save(tmp_path / "drift.json")
    drift = Recipe.load(tmp_path / "drift.json").run(write_imagej(tmp_path / "a.tif", movie, 0.5, "TYX"))
    np.testing.assert_allclose([found.matrix[1, 2] for found in drift], [-3, 0, 3, 6], atol=0.05)
    assert (drift[0].options.model, drift[0].find) == ("translation", "drift")


def test_a_cancelled_run_goes_on_from_its_finished_files(plate):
    paths, finished, recipe = plate[0], {}, Recipe(plate[1])

    def stop_after_two(index, matches):
        finished[index] = matches
        if len(finished) == 2:
            raise InterruptedError

    with pytest.raises(InterruptedError) as caught:
        recipe.run(paths, on_file=stop_after_two)
    assert list(caught.value.matches.table.frame) == sorted(finished)
    searched = []
    rest = recipe.run(paths, finished=finished, on_file=lambda index, _: searched.append(index))
    assert sorted([*searched, *finished]) == [0, 1, 2, 3]
    assert_frame_equal(rest.table, recipe.run(paths).table)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"find": "every"}, "find is 'every'"),
        ({"options": {"modle": "rigid"}}, "options.modle is unknown"),
        ({"options": {"min_score": "0,5"}}, "options.min_score: .* number"),
        ({"image_spacing": [0, 1]}, "positive pixel sizes"),
        ({"templates": []}, "takes a template"),
        ({"format": "napari-affine-match results"}, "not a recipe file"),
    ],
)
def test_a_slip_in_an_edited_recipe_is_named(edit, message, tmp_path):
    path = tmp_path / "recipe.json"
    Recipe(CROP).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    with pytest.raises(ValueError, match=message):
        Recipe.load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_survives_a_windows_editor(encoding, tmp_path):
    path = tmp_path / "recipe.json"
    Recipe(CROP, channel="µ").save(path)
    edited = json.loads(path.read_text()) | {
        "start": 0.0,
        "options": {"channel": "e\u0301 ", "scale_range": [1, 3]},
    }
    path.write_text(json.dumps(edited, indent=2, ensure_ascii=False), encoding, newline="\r\n")
    options = Recipe.load(path).options
    assert (options.channel, options.scale_range) == ("é", (1, 3))
