"""Fitting weights by maximum likelihood, and checking what they say against what is so."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize

BINS = (0, 0.01, 0.1, 0.26, 0.42, 0.58, 0.74, 0.9, 0.99, 1)  # with the five fifths of 0.1 to 0.9
RIDGE = 0.02  # on weights in standard deviations of their features


class Choice(NamedTuple):
    """One scene's candidates, each as {hypothesis: features}, and which of them are right. None may be."""

    candidates: list
    right: list


def fit_weights(choices, start, least=(), falling=(), freaks=0.0):
    """Return the weights under which the right candidates, or else none, are likeliest.

    A scene shows one candidate under one hypothesis, in proportion to its odds, or nothing at odds of one.
    `start` names the hypotheses. `least` has lower bounds, and weights in `falling` are never positive.
    `freaks` is the share of scenes whose outcome no feature could tell, which would flatten all the weights.
    """
    rows = [each for choice in choices for each in choice.candidates]
    scene = np.repeat(np.arange(len(choices)), [len(choice.right) for choice in choices])
    right = np.concatenate([choice.right for choice in choices]).astype(bool)
    tables = {name: pd.DataFrame([row[name] for row in rows], dtype=float) for name in start}
    names = [(name, feature) for name, table in tables.items() for feature in table]
    spread = np.array([tables[name][feature].std() or 1 for name, feature in names])
    designs = [table.to_numpy() for table in tables.values()]
    splits = np.cumsum([design.shape[1] for design in designs])[:-1]
    empty = np.bincount(scene, right, len(choices)) == 0

    def loss(scaled):
        parts = np.split(scaled / spread, splits)
        odds = np.exp(
            np.clip([design @ part for design, part in zip(designs, parts, strict=True)], -300, 300)
        )
        anything = 1 + np.bincount(scene, odds.sum(0), len(choices))
        observed = empty + np.bincount(scene, odds.sum(0) * right, len(choices))
        likelihood = observed / anything
        pulls = (
            odds
            * (1 / anything[scene] - right / observed[scene])
            * (likelihood / (likelihood + freaks))[scene]
        )
        slope = np.concatenate([pull @ design for pull, design in zip(pulls, designs, strict=True)]) / spread
        return -np.log(likelihood + freaks).sum() + RIDGE * scaled @ scaled / 2, slope + RIDGE * scaled

    first = np.array([start[name].get(feature, 0) for name, feature in names]) * spread
    bounds = [
        (dict(least).get(feature, -np.inf) * unit, 0 if feature in falling else None)
        for (_, feature), unit in zip(names, spread, strict=True)
    ]
    best = (
        minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxcor": 40}).x / spread
    )
    weights = {name: {} for name in start}
    for (name, feature), value in zip(names, best, strict=True):
        weights[name][feature] = float(f"{value:.4g}")
    return weights


def reliability(probability, right):
    """Return, for each range of probability, how many answers fell in it, their mean, and the share right."""
    rows = pd.DataFrame({"said": probability, "right": right})
    groups = rows.groupby(pd.cut(rows.said, BINS, include_lowest=True), observed=False)
    table = groups.agg(answers=("right", "size"), said=("said", "mean"), right=("right", "mean"))
    return table.set_axis([f"{low:g} to {high:g}" for low, high in pairwise(BINS)]).round(3)
