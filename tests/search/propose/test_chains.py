"""The chaining kernel against a plain reference: all pairs, and a Gaussian process for the Kalman filter."""

import numpy as np
import pytest

from napari_affine_match.model import CANDIDATE, Geometry, Options, rotation_matrix
from napari_affine_match.search.propose.chains import chained

ANCHORS = np.array([[-80.0, -70], [-60, 75], [90, 10], [5, 0]])
LINEAR, CENTER, RADIUS = rotation_matrix(50) @ np.diag([1.2, 0.9]), np.array([250.0, 230]), 8.0


def made_peaks(count=150):
    """Each disc has one true peak, with a rough view, at rank 3. The last disc's is missing."""
    rng, peaks = np.random.default_rng(0), np.zeros(4 * count, CANDIDATE)
    discs, points = np.arange(4 * count) % 4, rng.uniform(0, 500, (4 * count, 2))
    peaks["linear"] = [rotation_matrix(angle) for angle in rng.choice([40, 60, 200], 4 * count)]
    peaks["linear"][8:11] = LINEAR + rng.normal(0, 0.06, (3, 2, 2))
    points[8:11] = ANCHORS[:3] @ LINEAR.T + CENTER
    peaks["anchor"], peaks["reach"], peaks["sign"] = ANCHORS[discs], RADIUS, 1
    peaks["center"] = points - (peaks["linear"] @ peaks["anchor"][:, :, None])[..., 0]
    return peaks, discs, points


def plain_chain(seed, peaks, discs, points):
    """Return a seed's score, and where it finally puts each anchor."""
    linear, ranks = peaks["linear"][seed], np.arange(len(peaks)) // 4 + 1
    squared_scale, levers = (linear**2).sum() / 2, (ANCHORS - ANCHORS[discs[seed]]) @ linear.T
    noise = (0.113 * RADIUS) ** 2 * squared_scale
    prior, linked, misses = noise + 2 * 0.12**2 * levers @ levers.T, [], np.zeros((0, 2))
    area = (np.ptp(points[:, 0]) // 16 + 1) * 16 * (np.ptp(points[:, 1]) + RADIUS)

    def posterior():
        gain = prior[:, linked] @ np.linalg.inv(prior[np.ix_(linked, linked)] + noise * np.eye(len(linked)))
        return points[seed] + levers + gain @ misses, np.diagonal(prior - gain @ prior[linked]) + noise

    score = -np.log(ranks[seed])
    for disc in np.argsort(np.hypot(*(ANCHORS - ANCHORS[discs[seed]]).T))[1:]:
        expected, variance = (each[disc] for each in posterior())
        cost = ((points - expected) ** 2).sum(1) / variance
        cost += ((peaks["linear"] - linear) ** 2).sum((1, 2)) / 2 / (0.25**2 * squared_scale)
        gains = np.where(discs == disc, -np.log(ranks * 0.16 * np.pi * variance / area) - cost, 0)
        if gains.max() > 0:
            score, linked = score + gains.max(), [*linked, disc]
            misses = np.vstack([misses, points[gains.argmax()] - points[seed] - levers[disc]])
    return score, posterior()[0]


def test_chains_are_those_of_the_plain_reference():
    peaks, discs, points = made_peaks()
    found = chained(peaks, discs, ANCHORS, 60, Geometry((200, 200)), Options().motion)
    plain = sorted((plain_chain(seed, peaks, discs, points) for seed in range(60)), key=lambda each: -each[0])
    placed = ANCHORS @ found["linear"].swapaxes(1, 2) + found["center"][:, None]
    assert placed[:20] == pytest.approx(np.array([each[1] for each in plain[:20]]), abs=1e-6)
    assert placed[0] == pytest.approx(ANCHORS @ LINEAR.T + CENTER, abs=0.3)


@pytest.mark.parametrize("model", ["translation", "similarity"])
def test_a_chain_stays_in_the_motion_model(model):
    peaks, discs, _ = made_peaks()
    peaks["linear"] = np.eye(2)
    found = chained(peaks, discs, ANCHORS, 60, Geometry((200, 200)), Options(model=model).motion)
    (a, b), (c, d) = found["linear"].transpose(1, 2, 0)
    assert np.array([a, b]) == pytest.approx(np.array([d, -c]))
    assert b.any() == (model == "similarity")
