import json
from dataclasses import dataclass

import numpy as np
import pytest

from napari_affine_match.files import ImageInfo, checked, plain
from napari_affine_match.model import Array


@dataclass(frozen=True)
class Grown:
    """A dataclass that has gained fields since its first files were written."""

    size: float
    label: str | None = None
    channel: int | str | None = None
    crops: tuple[Array, ...] = ()
    info: ImageInfo | None = None


def test_every_field_is_saved_and_an_old_file_gets_the_defaults():
    crop = np.arange(6, dtype=">u2").reshape(2, 3)
    text = json.dumps(Grown(np.float32(2), "a", "1", (crop,), ImageInfo("b")), default=plain)
    loaded = checked(Grown, json.loads(text))
    assert (loaded.size, loaded.label, loaded.channel, loaded.info) == (2.0, "a", "1", ImageInfo("b"))
    np.testing.assert_array_equal(loaded.crops[0], crop, strict=True)
    assert checked(Grown, {"size": 3}) == Grown(3.0)


@pytest.mark.parametrize(
    ("values", "message"),
    [({}, "size is missing"), ({"size": "2"}, "size: "), ({"size": 2, "info": {"name": 1}}, "info.name: ")],
)
def test_a_bad_value_is_named(values, message):
    with pytest.raises(ValueError, match=message):
        checked(Grown, values)
