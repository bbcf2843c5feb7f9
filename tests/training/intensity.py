"""The weights of "copy", "covered", "changed", "look_alike" and "camera", from searches by intensity."""

from dataclasses import replace
from typing import NamedTuple

from napari_affine_match import Options
from napari_affine_match.api.inputs import pair, prepare, read_image, read_template
from napari_affine_match.verdict import select_best
from napari_affine_match.verdict.hypotheses import ITSELF, Verdict, features

from .intensity_scenes import MAKERS
from .regression import Choice, fit_weights

__all__ = ["MAKERS", "answers", "fit", "observe"]

# These searches are all of about one size, so they cannot show what a larger one costs: the prior is held up.
LEAST = dict.fromkeys(("texture", "score", "whole_score", "lead", "objectness"), 0) | {"prior": 0.25}
FALLING = ("out_of_view", "stroke", "strokes", "covered", "unexplained")


class Observation(NamedTuple):
    """What a search of one scene found, and which of it is right."""

    verdict: Verdict
    shape: tuple
    findings: list
    right: list
    present: bool
    look_alike: bool
    frames: bool


def observe(scene):
    source = read_image(scene.image)
    searcher = prepare(read_template(scene.template), source, Options(**scene.options))
    findings = searcher.search(pair(source, searcher), source.whole, lambda _: None)
    findings = [found for found in findings if not found.out_of_range]
    right = [scene.is_right(searcher.geometry.matrix(found.pose)) for found in findings]
    return Observation(
        searcher.verdict, source.shape, findings, right, bool(scene.truths), scene.look_alike, scene.frames
    )


def fit(observations, start):
    itself, alike, camera = [], [], []
    for seen in observations:
        verdict = seen.verdict
        rows = [
            features(found, verdict.figure.objectness, verdict.log_prior(found.pose, seen.shape))
            for found in seen.findings
        ]
        for best in select_best(
            verdict, [replace(found, suspicion=None) for found in seen.findings], seen.shape
        ):
            index = [found.pose for found in seen.findings].index(best.pose)
            if (
                (suspicion := seen.findings[index].suspicion)
                and best.odds > 0
                and (seen.frames or seen.right[index])
            ):
                camera.append(
                    Choice([{"camera": {"constant": 1, **suspicion._asdict()}}], [not seen.right[index]])
                )
        if seen.frames:
            continue
        itself.append(_choice(seen, rows, [right and not seen.look_alike for right in seen.right]))
        if seen.look_alike or not seen.present:
            alike.append(_choice(seen, rows, seen.right))
    return (
        fit_weights(itself, {name: start[name] for name in ITSELF}, LEAST, FALLING)
        | fit_weights(alike, {"look_alike": start["look_alike"]}, LEAST, FALLING)
        | fit_weights(camera, {"camera": start["camera"]})
    )


def _choice(seen, rows, right):
    """Keep only the best screened of the right findings, or they would share one probability."""
    best = max(range(len(rows)), key=lambda index: seen.findings[index].screening * right[index], default=0)
    kept = [index for index in range(len(rows)) if index == best or not right[index]]
    return Choice([rows[index] for index in kept], [right[index] for index in kept])


def answers(seen):
    """Return the probability of the best finding under the current weights, and whether it is right."""
    poses = [found.pose for found in seen.findings]
    best = select_best(seen.verdict, seen.findings, seen.shape)
    return [(found.probability, seen.right[poses.index(found.pose)]) for found in best]
