"""The weights of the search for a kind: whether an image holds it, and which peaks are its members."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from napari_affine_match import Options, Template
from napari_affine_match.api.inputs import pair, prepare, read_image, read_template
from napari_affine_match.search.kind import find_origins
from napari_affine_match.search.kind.findings import searched
from napari_affine_match.verdict import CrowdFeatures, weakest

from .crowd_scenes import MAKERS, SIDE
from .regression import Choice, fit_weights

__all__ = ["MAKERS", "answers", "fit", "observe"]

MANY = 8  # objects, from which the best peaks show how well a member can do
SURE = 0.75  # a search with fewer members among its best peaks teaches nothing of what a crowd looks like
COST = {"salient": 8, "object": 3, "kind": 3}  # of a count where there is nothing, in counts that are missed
RISING = ("outline", "evenness", "centered", "distinct", "typical", "structure", "best", "lead", "ahead")
RISING += ("examples", "above_an_example")
FALLING = ("sliding", "peaks_sliding", "below_a_counterexample")


class Observation(NamedTuple):
    """What a search measured; what its template `shows`; the share of its best peaks that are `right`.

    `peaks` has a row for each peak clear of the border, and a column for each (question, feature).
    """

    features: CrowdFeatures
    shows: str
    right: float
    count: int
    peaks: pd.DataFrame
    members: np.ndarray


def observe(scene):
    """Search, and search again if the scene's user corrects the first answer."""
    crowd, points, objects = _searched(scene, scene.template)
    if scene.corrected:
        first = np.argsort(-crowd.odds)[: len(scene.centers) + 5]
        slip = first[len(first) // 3 :][: len(scene.centers) % 2]  # half of users strike out a member too
        false = points[[*slip, *first[objects[first] < 0][::2]]]
        missed = np.setdiff1d(np.arange(len(scene.centers)), objects[first])
        examples = scene.template.examples + scene.crops(scene.centers[missed], scene.boxes[missed])[:3]
        wrong = scene.crops(false, np.median(scene.boxes, 0))[:3]
        crowd, points, objects = _searched(
            scene, Template(examples[0], examples=examples, counterexamples=wrong)
        )
    unmarked = np.isfinite(crowd.odds)
    columns = {(name, key): value for name, each in crowd.questions.items() for key, value in each.items()}
    clear = np.minimum(points, SIDE - 1 - points).min(1)[unmarked] > scene.radius
    members = objects[unmarked] >= 0
    first = members[: np.clip(len(scene.centers) // 2, 1, MANY)]
    right = first.mean() if len(first) else 0
    peaks = pd.DataFrame(columns, range(len(members)))[clear]
    return Observation(crowd.features, scene.shows, right, len(scene.centers), peaks, members[clear])


def _searched(scene, template):
    """Return the crowd, its centers, and the object that each is the first to lie on, or -1."""
    source = read_image(scene.image)
    searcher = prepare(read_template(template), source, Options())
    source, kind = pair(source, searcher), searcher.kind
    origins = find_origins(source, source.whole, kind)
    seen, crowd = searched(source.pyramid(source.whole, kind.colors), kind, origins, 1.0, lambda: None)
    points, objects = seen.table.to_pixels(crowd.placed[:, :2]), []
    for point in points:
        away = np.hypot(*(np.reshape(scene.centers, (-1, 2)) - point).T)
        away[[each for each in objects if each >= 0]] = np.inf
        objects.append(away.argmin() if away.min(initial=np.inf) < scene.radius else -1)
    return crowd, points, np.array(objects, int)


def _fitted(name, rows, right, start):
    choices = [
        Choice([{name: {key: row[key] for key in start[name]}}], [own])
        for row, own in zip(rows, right, strict=True)
    ]
    return fit_weights(choices, {name: start[name]}, dict.fromkeys(RISING, 0), FALLING)[name]


def fit(observations, start):
    here = [seen for seen in observations if seen.features.cut_from_here]
    away = [seen for seen in observations if not seen.features.cut_from_here]
    cases = {"kind": [(seen, seen.right > 0.5) for seen in away if seen.count]}
    cases["kind"] += [(seen, False) for seen in away if not seen.count and seen.shows == "object"] * COST[
        "kind"
    ]
    cases["kind"] += [(seen, False) for seen in away if seen.shows != "object"]
    for name, own, other in (
        ("salient", here, "texture"),
        ("crowd", here, "photograph"),
        ("object", away, "photograph"),
    ):
        cases[name] = [(seen, True) for seen in own if seen.right >= SURE and seen.count > 1]
        cases[name] += [(seen, False) for seen in own if seen.shows == other] * COST.get(name, 1)
    weights = {
        name: _fitted(name, [s.features.questions()[name] for s, _ in own], [so for _, so in own], start)
        for name, own in cases.items()
    }
    # Each later question is asked only of the peaks that pass the earlier ones.
    found = [seen for seen in observations if seen.right >= SURE and seen.members.sum() >= MANY]
    peaks, members = _stacked([_thinned(seen) for seen in found])
    weights["member"] = _fitted("member", peaks["member"].to_dict("records"), members, start)
    peaks, members = _stacked(found + [seen for seen in observations if 0 < seen.count < MANY])
    passing = (peaks["member"] @ pd.Series(weights["member"]) > 0).to_numpy()
    for name in ("kin", "unrivalled"):
        asked = passing & peaks[name]["constant"].notna().to_numpy()
        weights[name] = _fitted(name, peaks[name][asked].to_dict("records"), members[asked], start)
    return weights


def _thinned(seen):
    """Keep about as many members in each scene, or the densest would set the cut for all."""
    draws = np.random.default_rng(len(seen.members)).random(len(seen.members))
    kept = draws < 2 * MANY / (seen.members.sum() + MANY)
    return seen._replace(peaks=seen.peaks[kept], members=seen.members[kept])


def _stacked(observations):
    return pd.concat([seen.peaks for seen in observations]), np.concatenate([s.members for s in observations])


def answers(seen):
    odds = weakest({name: seen.peaks[name] for name in seen.peaks.columns.unique(0)})
    return list(zip(expit(np.minimum(odds, weakest(seen.features.questions()))), seen.members, strict=True))
