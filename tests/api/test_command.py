import json
import os
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_files import CENTER, OVERVIEW, write_ome, write_plate
from pandas.testing import assert_frame_equal

from napari_affine_match import Matches, Options, Prior, Recipe, open_image
from napari_affine_match.api import batch
from napari_affine_match.api.command import main

RUN = ["--template", "field.tif", "plate", "--out", "table.csv"]


@pytest.fixture(autouse=True)
def plate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_plate(tmp_path)[0]


@pytest.fixture
def searched(monkeypatch):
    """The names of the files that are searched."""
    names, search = [], batch._search
    monkeypatch.setattr(batch, "_search", lambda *given: names.append(given[2].info.name) or search(*given))
    return names


def test_flags_a_recipe_and_python_give_the_same_table(plate):
    flags = ["--model", "rigid", "--rotation-range", "-30", "30", "--channel", "GFP", "--shear-width", "3"]
    assert main([*RUN, *flags, "--save-recipe", "recipe.json"]) == 0
    assert main(["--recipe", "recipe.json", "plate/*.tif", "--out", "again.csv", "--out", "all.json"]) == 0
    recipe = Recipe.load("recipe.json")
    assert recipe.options == Options(
        "rigid", rotation_range=(-30, 30), channel="GFP", prior=Prior(shear_width=3)
    )
    recipe.run(plate).save("python.csv")
    assert Path("table.csv").read_text() == Path("again.csv").read_text() == Path("python.csv").read_text()
    assert list(Matches.load("all.json").table.col) == pytest.approx(
        [CENTER[1] + 5 * at for at in range(4)], abs=0.02
    )
    assert not list(Path().glob("*.progress"))
    assert (
        main(["--recipe", "recipe.json", "--channel", "none", "--allow-mirror", "--save-recipe", "b.json"])
        == 0
    )
    assert Recipe.load("b.json").options == recipe.changed(channel=None, allow_mirror=True).options


def test_help_has_examples_and_a_described_flag_for_every_option(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    text = capsys.readouterr().out
    names = {part.name for part in (*fields(Options), *fields(Prior))} - {"prior"}
    assert all(f"--{name.replace('_', '-')}" in text for name in names)
    assert "affine-match --recipe count.json" in text
    assert "Largest ratio between the principal scales" in text


def test_each_image_gets_its_outlines_and_its_aligned_picture(capsys):
    assert main([*RUN, "--out", "{name}.geojson", "--out", "{name}_aligned.ome.tif"]) == 0
    assert len(json.loads(Path("3.geojson").read_text())["features"]) == 1
    assert open_image("3_aligned.ome.tif").shape == (640, 800, 2)
    assert "4/4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*RUN, "--out", "old.csv"], "old.csv exists"),
        ([*RUN, "--out", "old.csv", "--resume"], "old.csv exists"),
        ([*RUN, "--out", "nowhere/a.csv"], "nowhere"),
        ([*RUN, "--out", "a.xlsx"], "must end in .csv"),
        ([*RUN, "--out", "a.geojson"], "a file for each image"),
        ([*RUN, "--out", "plate/{name}.ome.tif", "--overwrite"], "is one of the images"),
        ([*RUN[:2], "plate/0.ome.tif", "--out", "field.tif", "--overwrite"], "is one of the images"),
        ([*RUN, "--model", "bendy"], "model is 'bendy'"),
        ([*RUN, "--channel", "2"], "has 2 channels"),
        (["--template", "missing.tif", *RUN[2:]], "missing.tif"),
        (RUN[2:], "--template or --recipe"),
    ],
)
def test_a_mistake_is_named_before_any_search(arguments, message, searched, capsys):
    Path("old.csv").write_text("old")
    before = sorted(Path().iterdir())
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert (searched, Path("old.csv").read_text(), sorted(Path().iterdir())) == ([], "old", before)


def test_a_bad_file_is_named_and_can_be_done_once_it_is_mended(plate, searched, capsys):
    whole = plate[1].read_bytes()
    plate[1].write_bytes(b"not yet copied")
    assert main(RUN) == 1
    assert "1.ome.tif cannot be read" in capsys.readouterr().err
    assert list(pd.read_csv("table.csv").frame) == [0, 2, 3]
    plate[1].write_bytes(whole)
    plate[3].write_bytes(whole)
    searched.clear()
    assert main([*RUN, "--resume", "--model", "rigid"]) == 2
    assert main([*RUN, "--resume"]) == 0
    assert sorted(searched) == ["1.ome.tif", "3.ome.tif"]
    assert list(pd.read_csv("table.csv").col) == pytest.approx(
        [CENTER[1] + at for at in (0, 5, 10, 5)], abs=0.02
    )


def test_a_run_in_which_every_file_fails_leaves_nothing_in_the_way_of_the_next(capsys):
    before = sorted(Path().iterdir())
    assert main([*RUN, "--channel", "Cy5"]) == 1
    assert "channel is 'Cy5'" in capsys.readouterr().err
    assert sorted(Path().iterdir()) == before
    assert main([*RUN, "--channel", "GFP"]) == 0


def test_files_without_a_match_are_named(plate, capsys):
    write_ome(plate[2], np.random.default_rng(0).integers(0, 999, OVERVIEW.shape, np.uint16), 0.8)
    assert main(RUN) == 0
    assert "Nothing was found in 1 of 4 files: 2.ome.tif." in capsys.readouterr().err


STOPPED = """
import os, sys, time
from napari_affine_match.api import batch, command
search = batch._search
def slow(shared, progress, image):
    while image.info.name > "2" and open("table.csv.progress").read().count("\\n") < 3:
        time.sleep(0.01)
    if image.info.name == "2.ome.tif":
        assert not {"napari", "qtpy"} & set(sys.modules)
        time.sleep(0.3)  # Python misses a signal that comes just as its main thread begins to wait
        os.kill(os.getpid(), int(sys.argv[1]))
    while image.info.name > "2":
        progress(0)
        time.sleep(0.01)
    return search(shared, progress, image)
batch._search = slow
sys.exit(command.main(sys.argv[2:]))
"""


@pytest.mark.skipif(os.name != "posix", reason="signals are POSIX's")
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 130), ("SIGKILL", -9)])
def test_a_stopped_run_keeps_its_rows_and_resumes(name, status, searched):
    stop = str(int(getattr(signal, name)))
    assert (
        subprocess.run([sys.executable, "-c", STOPPED, stop, *RUN], check=False, timeout=100).returncode
        == status
    )
    if name == "SIGKILL":
        with Path("table.csv.progress").open("a") as journal:
            journal.write('{"matches": [{"po')
    else:
        assert list(pd.read_csv("table.csv").frame) == [0, 1]
    assert main(RUN) == 2
    assert main([*RUN, "--resume"]) == 0
    assert sorted(searched) == ["2.ome.tif", "3.ome.tif"]
    assert main([*RUN[:-1], "whole.csv"]) == 0
    assert_frame_equal(pd.read_csv("table.csv"), pd.read_csv("whole.csv"), atol=1e-5)


def test_classes_are_labelled_and_measured_in_every_output(plate):
    for name, crop in ("left", OVERVIEW[:, 20:60, 20:60]), ("right", OVERVIEW[:, 90:130, 120:160]):
        write_ome(f"{name}.tif", crop, 0.8)
    job = [
        "--template",
        "left.tif",
        "--template",
        "b=right.tif",
        "--find",
        "all",
        "--no-look-alikes",
        "--measure",
    ]
    assert main([*job, "--save-recipe", "count.json"]) == 0
    outputs = ["--out", "all.json", "--out", "{name}.geojson"]
    assert main(["--recipe", "count.json", *map(str, plate[:2]), *outputs]) == 0
    table = Matches.load("all.json").table
    assert sorted(zip(table.frame, table.label, table.col.round(1), strict=True)) == [
        (0, "b", 139.5),
        (0, "left", 39.5),
        (1, "b", 144.5),
        (1, "left", 44.5),
    ]
    assert_frame_equal(
        table, Recipe.load("count.json").changed(measure=False).run(plate[:2]).measure(plate[:2])
    )
    features = [each["properties"] for each in json.loads(Path("0.geojson").read_text())["features"]]
    assert [each["classification"]["name"] for each in features] == list(table.label[:2])
    assert [each["measurements"]["intensity_mean_GFP"] for each in features] == list(
        table.intensity_mean_GFP[:2]
    )
