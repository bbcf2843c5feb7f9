"""A second look, where the best pose may show only what is fixed to the camera.

Dust, hot pixels, a field stop, a caption and the sensor's own pattern lie in both pictures at one
whole-pixel shift. They are taken out of both, and the scene that is left is searched.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..image import Box, Drift, Scenes, Source, sharpest_shift, without_camera
from ..model import SAME_POSE, Array, Pose, Progress
from ..verdict import DECISIVE, Finding, Suspicion, drift_features, is_one_modality, select_best, weighed
from .find_best import find_best
from .region import Region, Stages

_ONLY_NOISE = 0.4  # a likeness's excess. Below it the pose explains the scene too, and no other can be right
_BETTER = 1.0  # log odds, with no lead, by which another pose must explain the cleaned pictures better
_DRAWN = 0.7  # a template of flatter ink is a word or a sign that is sought, and no caption over a scene
_ONE_OBJECT = 0.25  # of the area. If less has changed, one object may have moved while the scene stood still
_SAME_ANSWER = 0.5  # image pixels. Within this, the fit to the pictures as they are is the more precise


class _Cleaned(NamedTuple):
    """Both pictures without the camera, the region to search, its origin, and where in it a still pose is."""

    scenes: Scenes
    region: Region
    origin: Array
    still: Array


def past_the_camera(region: Region, findings: list[Finding], progress: Progress) -> list[Finding]:
    """Return the findings, with any suspicion that they show the camera, or else a sure pose of the scene."""
    verdict, shape = region.verdict, region.source.shape
    best = next(iter(select_best(verdict, findings, shape)), None)
    if best is None or (cleaned := _cleaned(region, best)) is None:
        return findings
    drift = cleaned.scenes.drift()
    found = _searched_again(region, cleaned, findings, best, drift, progress)
    found = _with_drift(cleaned, found, select_best(verdict, found, shape)[0], drift)
    moved = _apart(region, best.pose, select_best(verdict, found, shape)[0].pose) > 2 * _SAME_ANSWER
    doubt = moved and best.odds_itself > DECISIVE and drift.before < _ONE_OBJECT
    return [replace(each, ambiguous=doubt) for each in found]


def _with_drift(cleaned: _Cleaned, findings: list[Finding], best: Finding, drift: Drift) -> list[Finding]:
    """Let a likely drift vouch for the best finding, or replace them all if it explains the change better."""
    (scenes, behind, origin, still), odds = cleaned, weighed("drift", drift_features(drift))
    shift = best.pose.center - origin - still
    if odds > 0 and math.dist(shift, drift.shift) < _SAME_ANSWER:
        return [replace(each, drifted=odds) if each.pose is best.pose else each for each in findings]
    if odds <= 0 or drift.after > min(scenes.changed(shift), _ONE_OBJECT * drift.before):
        return findings
    # It is not fitted, since what is left of the pattern would pull it back.
    moved = behind.template.geometry.pose(np.eye(2), still + drift.shift)
    found = behind.examiner.examine(behind.source, moved, steps=0)
    return [replace(found, pose=found.pose.shifted(origin), drifted=odds)]


def _searched_again(
    region: Region,
    cleaned: _Cleaned,
    findings: list[Finding],
    best: Finding,
    drift: Drift,
    progress: Progress,
) -> list[Finding]:
    """Search the cleaned pictures, and weigh what they show against the findings."""
    behind, origin, shape = cleaned.region, cleaned.origin, region.source.shape
    first = behind.examiner.examine(
        behind.source, replace(best.pose, deformation=None).shifted(-origin), steps=0
    )
    # A sure pose that is not the camera's own has at most been pulled aside, and one round will show that.
    nearest = region.template.geometry.pose(np.eye(2), best.pose.center)
    hasty = best.odds_itself > DECISIVE and _apart(region, best.pose, nearest) > _SAME_ANSWER
    others, scene_odds = find_best(behind, lambda _: progress(0.95), hasty), first.odds_itself
    for other in select_best(region.verdict, others, behind.shape):
        apart = _apart(region, first.pose, other.pose)
        alone = behind.verdict.weigh(replace(other, screening=other.background), behind.shape).odds_itself
        if apart > _SAME_ANSWER and alone - scene_odds > _BETTER and other.odds_itself > DECISIVE / 2:
            return [replace(found, pose=found.pose.shifted(origin)) for found in others]
        if apart < _reach(region):
            scene_odds = max(scene_odds, other.odds_itself)
    explained = max(drift.before - drift.after, 0)
    if scene_odds > DECISIVE and (hasty or explained < _ONE_OBJECT):
        return findings
    suspicion = Suspicion(
        shape == region.template.geometry.template_shape,
        drift.before,
        explained,
        min(max(scene_odds, -DECISIVE), 2 * DECISIVE),
        first.likeness.whole_score,
    )
    return [replace(found, suspicion=suspicion) for found in findings]


def _cleaned(region: Region, best: Finding) -> _Cleaned | None:
    """Return both pictures without the camera, if that could have made this pose."""
    source, geometry, template = region.source, region.template.geometry, region.template.plane
    corner, size = np.rint(best.pose.center - geometry.middle).astype(int), max(geometry.template_shape)
    reach, same_frame = _reach(region), source.shape == geometry.template_shape
    # Two frames of one size have no shift, so their camera is sought there wherever the best pose lies.
    is_elsewhere = same_frame and np.abs(corner).max() > reach
    if best.inverted or (best.likeness.excess < _ONLY_NOISE and not is_elsewhere):
        return None
    aside, likeness = _apart(region, best.pose, geometry.pose(np.eye(2), best.pose.center)), best.likeness
    # Where the finest detail agrees at a pose that no camera gives, none has pulled on the fit.
    is_free = aside > reach or (aside > _SAME_ANSWER and is_one_modality(likeness))
    if not same_frame and (is_free or best.odds < -DECISIVE or likeness.flat_ink > _DRAWN):
        return None
    corner *= not same_frame
    box = Box.around(corner, corner + template.shape, size / 2, source.shape)
    image, origin = source.read(box), np.array(box[:2])
    corner = corner if same_frame else sharpest_shift(image, template, corner - origin, reach)
    if (scenes := without_camera(image, template, corner)) is None:
        return None
    stages = Stages.of(replace(region.template, plane=scenes.template), region.verdict.options)
    image = scenes.image
    mask = None if image.valid is None else image.valid[0] > 0
    behind = Source([image.pixels * image.unit], 0, np.eye(len(image.pixels), dtype=np.float32), mask)
    return _Cleaned(scenes, Region(behind, behind.whole, stages), origin, corner + geometry.middle)


def _reach(region: Region) -> int:
    """Return by how many pixels a fit may be off, when the scene and the camera both pull on it."""
    return round(2 * SAME_POSE * max(region.template.geometry.template_shape))


def _apart(region: Region, one: Pose, other: Pose) -> float:
    """Return the mean distance between where two poses put the template's corners."""
    geometry = region.template.geometry
    corners = geometry.middle[:, None] * [[-1, -1, 1, 1], [-1, 1, -1, 1]]
    return float(np.hypot(*(geometry.place(one, corners) - geometry.place(other, corners))).mean())
