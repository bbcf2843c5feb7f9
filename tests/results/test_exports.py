import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import roifile
from made_matches import made_match

from napari_affine_match import Matches, Pose
from napari_affine_match.files import ImageInfo
from napari_affine_match.results import export

INFO = ImageInfo("=a.tif", path="/=a.tif", pixel_size=(0.5, 0.25), unit="µm", frame_axis="Z")
# The template, of 40 x 56 pixels, covers rows 10 to 49 and columns 100 to 155.
FOUND = made_match(Pose((29.5, 127.5)), searched=INFO, frame=4)
CORNERS = [[100, 10], [156, 10], [156, 50], [100, 50]]
MATCHES = Matches([FOUND, replace(FOUND, pose=Pose((70_000.25, 9), 30, mirrored=True))])
TABLE = MATCHES.table.assign(label=["../red\ncell", None], **{"mean GFP": [7.5, np.nan]})


def test_csv_has_the_file_the_matrix_and_the_units(tmp_path):
    MATCHES.save(tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    assert table.loc[0, ["file", "pixel_size_row", "pixel_size_col", "unit"]].tolist() == [
        "'=a.tif",
        0.5,
        0.25,
        "µm",
    ]
    np.testing.assert_allclose(table.filter(like="matrix_").to_numpy().reshape(2, 3, 3)[1], MATCHES[1].matrix)
    MATCHES[:0].save(tmp_path / "none.csv")
    assert {"file", "matrix_02", "unit"} < set(pd.read_csv(tmp_path / "none.csv"))


def test_geojson_counts_x_and_y_from_the_image_s_corner(tmp_path):
    export(tmp_path / "a.geojson", MATCHES, TABLE)
    first, second = json.loads((tmp_path / "a.geojson").read_text())["features"]
    assert first["geometry"] == {
        "type": "Polygon",
        "coordinates": [[*CORNERS, CORNERS[0]]],
        "plane": {"c": -1, "z": 4, "t": 0},
    }
    assert first["properties"]["classification"] == {"name": "../red\ncell"}
    assert first["properties"]["measurements"]["mean GFP"] == 7.5
    assert "classification" not in second["properties"]
    x, y = np.transpose(second["geometry"]["coordinates"][0])
    assert (x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2 == pytest.approx(40 * 56, abs=0.1)


def test_an_roi_set_does_too(tmp_path):
    export(tmp_path / "a.zip", MATCHES, TABLE)
    first, second = roifile.roiread(tmp_path / "a.zip")
    np.testing.assert_array_equal(first.coordinates(), CORNERS)
    np.testing.assert_allclose(second.coordinates(), MATCHES[1].outline()[:, ::-1] + 0.5, atol=0.01)
    assert (first.roitype, first.z_position, first.group, second.group) == (roifile.ROI_TYPE.POLYGON, 5, 1, 0)
    assert (first.properties["label"], first.properties["mean_GFP"]) == ("../red cell", 7.5)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert archive.namelist() == ["1 ___red_cell.roi", "2.roi"]


def test_outlines_of_several_files_are_not_mixed(tmp_path):
    with pytest.raises(ValueError, match="lie in 2 files"):
        Matches([FOUND, replace(FOUND, searched=replace(INFO, path="/b.tif"))]).save(tmp_path / "a.geojson")
