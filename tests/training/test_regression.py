import numpy as np
import pytest
from training.regression import Choice, fit_weights, reliability


def drawn(rng, count):
    """Scenes with one candidate, which is right at log odds of 2 x - 1."""
    x = rng.normal(size=count)
    return x, rng.random(count) < 1 / (1 + np.exp(1 - 2 * x))


def test_known_weights_are_recovered_within_their_bounds():
    x, right = drawn(np.random.default_rng(0), 4000)
    choices = [Choice([{"it": {"constant": 1, "x": a}}], [b]) for a, b in zip(x, right, strict=True)]
    assert fit_weights(choices, {"it": {}})["it"] == pytest.approx({"constant": -1, "x": 2}, abs=0.12)
    assert fit_weights(choices, {"it": {}}, {"x": 3})["it"]["x"] == 3


def test_a_few_freaks_do_not_flatten_the_weights():
    x, right = drawn(np.random.default_rng(0), 4000)
    x[:40], right[:40] = 8, False
    choices = [Choice([{"it": {"constant": 1, "x": a}}], [b]) for a, b in zip(x, right, strict=True)]
    assert fit_weights(choices, {"it": {}})["it"]["x"] < 1.2
    assert fit_weights(choices, {"it": {}}, freaks=0.01)["it"]["x"] == pytest.approx(2, abs=0.2)


def test_the_table_shows_overconfidence():
    table = reliability([0.8, 0.8, 0.8, 0.8, 0.05], [True, False, False, False, False])
    assert table.loc["0.74 to 0.9"].tolist() == [4, 0.8, 0.25]
