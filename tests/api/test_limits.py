"""Past a limit, the refusal comes before any pixel is read, and gives the limit and the fix."""

from pathlib import Path

import numpy as np
import pytest
from made_movies import matrix, movie, texture

from napari_affine_match import Matches, match, match_all, match_each, track
from napari_affine_match.api import inputs
from napari_affine_match.execution import tiling
from napari_affine_match.files import documents
from napari_affine_match.model import options
from napari_affine_match.verdict import cuts

TEMPLATE = texture((48, 48), 1)


class Unreadable:
    dtype = np.dtype(np.uint16)

    def __init__(self, *shape):
        self.shape = shape

    def __getitem__(self, index):
        pytest.fail("pixels were read")


@pytest.mark.parametrize("function", [match, match_all, track, match_each])
@pytest.mark.parametrize(
    ("template", "chosen", "message"),
    [
        (Unreadable(8193, 100), {}, "limit of 8192 pixels a side. Crop or downsample"),
        (TEMPLATE, {"scale_range": (0.01, 10.1)}, "narrowed to a ratio of at most 1000"),
        (TEMPLATE, {"max_stretch": 8.5}, "from 1 to 8"),
        (TEMPLATE, {"max_matches": 100_001}, "from 1 to 100000"),
        (TEMPLATE, {"scale_range": (0.5, 200)}, "limit of 24000. Narrow scale_range"),
    ],
)
def test_refusals(function, template, chosen, message):
    frames = (2,) if function in (track, match_each) else ()
    with pytest.raises(ValueError, match=message):
        function(Unreadable(*frames, 100_000, 100_000), template, **chosen)


def test_the_widest_scale_range_works():
    pose = matrix(TEMPLATE, (130, 120), 20, 3)
    found = match(movie(TEMPLATE, [pose])[0], TEMPLATE, scale_range=(0.05, 50))
    assert np.allclose(found.pose.scale, 3, atol=0.01)


@pytest.mark.parametrize("tile", [4096, 200])
def test_too_many_matches(tile, monkeypatch):
    others = [(TEMPLATE, [matrix(TEMPLATE, (60, col))]) for col in (60, 300, 600)]
    image = movie(TEMPLATE, [None], (120, 900), others)[0]
    monkeypatch.setattr(tiling, "TILE", tile)
    monkeypatch.setattr(cuts, "MAX_MATCHES", 3)
    assert len(match_all(image, TEMPLATE)) == 3
    monkeypatch.setattr(cuts, "MAX_MATCHES", 2)
    with pytest.raises(ValueError, match=r"limit of 2 matches\. Set max_matches"):
        match_all(image, TEMPLATE)
    assert len(match_all(image, TEMPLATE, max_matches=2)) == 2
    assert "limit of 2 matches" in match_each([image], TEMPLATE, "all").failures[0]


def test_too_large_a_file_is_not_opened(tmp_path):
    with (tmp_path / "run.json").open("wb") as file:
        file.truncate(documents.MAX_FILE_BYTES + 10**6)
    with pytest.raises(ValueError, match=r"limit is 1000 MB\. Save fewer"):
        Matches.load(tmp_path / "run.json")


def test_the_docs_state_each_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    for limit in (
        f"{inputs.MAX_TEMPLATE_SIDE} px",
        f"{options.MAX_SCALE_RATIO:g} times",
        f"{options.MAX_MATCHES:,}",
        f"{tiling.MAX_TILE_SIDE:,}",
        f"{documents.MAX_FILE_BYTES / 1e6:g} MB",
    ):
        assert limit in page
