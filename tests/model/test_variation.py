import numpy as np
import pytest

from napari_affine_match.model.variation import summarize


@pytest.mark.parametrize("count", [60, 600])  # fewer examples than pixels, and more
def test_a_mode_has_the_size_and_shape_of_the_variation(count):
    rng, (rows, cols) = np.random.default_rng(0), np.indices((12, 12))
    mean, mode = np.cos(np.pi * rows / 3), 0.1 * np.cos(np.pi * cols / 2)
    amounts = rng.standard_normal(count)
    examples = mean + amounts[:, None, None] * mode + rng.normal(0, 0.005, (count, 12, 12))
    examples[::7, :6, :4] = np.nan
    learned = summarize(examples[..., None], 1)
    found = learned.modes[0, ..., 0]
    np.testing.assert_allclose(learned.mean[..., 0], mean, atol=0.03)
    np.testing.assert_allclose(found * np.sign(found[0, 0]), amounts.std() * mode, atol=0.025)
