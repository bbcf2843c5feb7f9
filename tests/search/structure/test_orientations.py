import numpy as np
import pytest
from made_modalities import FIELD
from scipy import ndimage

from napari_affine_match import Options
from napari_affine_match.api.inputs import prepare, read_image, read_template
from napari_affine_match.search.structure.propose import _peaks
from napari_affine_match.search.structure.views import Look, Views


def test_the_transforms_give_the_plain_correlation_with_each_view_and_its_half_turn():
    searcher = prepare(read_template(FIELD), read_image(FIELD), Options())
    views = Views.of(searcher.structure.template, Options().motion, (False,), Look(10, 1, 1, (1, 1, 0.5)))
    field = np.random.default_rng(0).normal(size=(3, 24, 40)).astype(np.float32)
    best, which, _ = views.correlate(field, 0)

    sums, differences = np.moveaxis(views.fields, 2, 0)
    above, below = (sums - differences)[..., :0:-1, :] / 2, (sums + differences)[..., 1:, :] / 2
    whole = np.concatenate([above, sums[..., :1, :], below], 2)
    turned = np.concatenate([whole, whole[..., ::-1, ::-1]])
    plain = np.array(
        [sum(ndimage.correlate(field[k], view[k], mode="wrap") for k in range(3)) for view in turned]
    )
    assert best == pytest.approx(plain.max(0), abs=1e-4)
    assert np.array_equal(np.abs(which) - 1 + len(whole) * (which < 0), plain.argmax(0))


def test_a_peak_is_the_top_of_a_parabola():
    rows, cols = np.indices((12, 12))
    found = np.empty((9, 3))
    assert _peaks(np.float32(50 - (rows - 4.3) ** 2 - 2 * (cols - 6.8) ** 2), 1, 12, 12, found) == 1
    assert found[0] == pytest.approx([50, 4.3, 6.8], abs=1e-4)
