"""The odds and the choice among findings, against the formula written out."""

from dataclasses import replace

import numpy as np
import pytest
from made_movies import texture
from scipy import stats

from napari_affine_match import Options, Pose, Prior, Template
from napari_affine_match.image import TemplatePlanes
from napari_affine_match.model import Geometry
from napari_affine_match.verdict import Finding, Verdict, select_best
from napari_affine_match.verdict.likeness import Likeness
from napari_affine_match.verdict.weights import WEIGHTS

SHAPE = (400, 500)
PLANES = TemplatePlanes.of(Template(texture((60, 60), 0)), Geometry((60, 60)))
VERDICT = Verdict(PLANES, Options(look_alikes=False))


def finding(pose, texture=60.0, score=0.95, fine_score=0.7):
    likeness = Likeness(score=score, whole_score=score, fine_score=fine_score, texture=texture, excess=1.5)
    return Finding(pose, False, (), np.eye(6), likeness, screening=3.0, background=1.2)


def test_the_odds_are_the_documented_formula():
    found = finding(Pose((100, 100), 30))
    found = replace(
        found,
        likeness=replace(
            found.likeness, in_view=0.8, covered=0.1, worst=0.3, swapped=0.01, flat_ink=0.5, whole_score=0.9
        ),
    )
    prior = VERDICT.log_prior(found.pose, SHAPE)
    features = {
        "constant": 1,
        "prior": prior,
        "out_of_view": -np.log(0.81),
        "stroke": 0.075,
        "strokes": 0.05,
        "texture": np.log(61),
        "score": np.arctanh(0.999 * 0.95),
        "uncovering": np.arctanh(0.999 * 0.95) - np.arctanh(0.999 * 0.9),
        "lead": np.tanh(-prior / 5 * np.log(2.5)),
        "covered": 0.1,
        "unexplained": 0,
        "excess": 1.5,
    }
    each = [sum(w * features[name] for name, w in WEIGHTS[h].items()) for h in ("copy", "covered", "changed")]
    assert VERDICT.weigh(found, SHAPE).odds == pytest.approx(np.log(np.exp(each).sum()))


def test_the_prior_mass_is_the_density_times_a_peaks_width():
    shifts = Verdict(PLANES, Options(model="translation"))
    assert shifts.log_prior(Pose(), SHAPE) == pytest.approx(np.log(4.8 / 400 * 4.8 / 500))
    mirrored = Verdict(PLANES, Options(model="translation", allow_mirror=True))
    assert mirrored.log_prior(Pose(), SHAPE) == pytest.approx(np.log(4.8 / 400 * 4.8 / 500 / 2))

    def mass(precision):
        verdict = Verdict(PLANES, Options(model="similarity", prior=Prior(scale_precision=precision)))
        return verdict.log_prior(Pose(scale=(1.5, 1.5)), SHAPE)

    density = [0.9 * stats.invgauss.pdf(1.5, 1 / p, scale=p) + 0.1 / (1.5 * np.log(4)) for p in (10, 200)]
    assert mass(10) - mass(200) == pytest.approx(np.log(density[0] / density[1]))


def test_the_best_is_the_one_with_the_highest_odds():
    rng = np.random.default_rng(0)
    findings = [finding(Pose(tuple(rng.uniform(50, 350, 2))), each) for each in rng.uniform(10, 90, 12)]
    odds = [VERDICT.weigh(found, SHAPE).odds for found in findings]
    (best,) = select_best(VERDICT, findings, SHAPE)
    assert (best.pose, best.odds) == (findings[np.argmax(odds)].pose, max(odds))


@pytest.mark.parametrize(
    ("other", "ambiguous"),
    [
        (finding(Pose((300, 300))), True),
        (finding(Pose((100, 100), 180)), True),
        (finding(Pose((100.5, 100))), False),  # the same pose again
        (finding(Pose((300, 300)), fine_score=0.5), False),
        (finding(Pose((300, 300)), score=0.8), False),
        (replace(finding(Pose((300, 300))), out_of_range=True), False),
    ],
)
def test_only_an_equally_good_other_pose_makes_it_ambiguous(other, ambiguous):
    (best,) = select_best(VERDICT, [other, finding(Pose((100, 100)), 62)], SHAPE)
    assert best.pose == Pose((100, 100))
    assert best.ambiguous == ambiguous
