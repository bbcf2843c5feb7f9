"""Images whose channels do not show the template as it is given.

A grey template may show one stain of a composite. A template with channels may have been taken at
other exposures than the image. Both are described by *gains*: how strongly each of the image's
channels shows the template. No gains, ``()``, means that it is there as given.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..image import Box, Grid, Source, TemplatePlanes, gradient, sample_under
from ..model import CANDIDATE, Array, Pose, Progress
from ..search import Searcher, is_settled
from ..verdict import Finding

Gains = tuple[float, ...]

_SIDE = 20  # pixels across an object, at which channels are compared: coarse enough to average noise away
_ALIKE = 0.75  # detail that correlates better than this shows the same things
_TIE = 0.002  # a channel that correlates within this of the blend explains the object as well
_SAME_PLACE = 0.1  # of an object's size
_SHOWN = 0.4  # a channel that correlates less with the template's does not show it
_UNLIKE = 1.5  # gains within this ratio are no reason to search again
_OWN_DETAIL = 0.05  # in Fisher z: how much better channels must match their own than one another
_MOST_PROBES = 3  # channels that are searched alone, to find where to measure gains


def with_gains(source: Source, searcher: Searcher, gains: Gains) -> tuple[Source, Searcher]:
    """Return an image and a template as they are compared under these gains, if it has that many channels."""
    if source.mixing is None or len(gains) != source.mixing.shape[1]:
        return source, searcher
    if searcher.planes.mixing is None:
        return replace(source, mixing=np.array([gains], np.float32)), searcher
    planes = TemplatePlanes.of(searcher.template, searcher.geometry, gains=np.array(gains, np.float32))
    # Colors are much of what tells a kind, so under other gains only copies are counted.
    options = replace(searcher.options, look_alikes=False) if searcher.find == "all" else searcher.options
    return replace(source, mixing=planes.mixing), replace(searcher, planes=planes, options=options)


def possible_gains(source: Source, template: TemplatePlanes) -> list[Gains]:
    """Return the ways in which an image could show a template: a grey one may be in any one channel."""
    if template.mixing is not None or source.mixing is None:
        return [()]
    return [(), *_alone(source.mixing.shape[1])]


def search_channels(
    searcher: Searcher, source: Source, box: Box, progress: Progress, hasty: bool = False
) -> list[Finding]:
    """Do ``Searcher.search``. A grey template is sought in a composite's blend and in each channel."""
    template, best = searcher.planes, searcher.find == "best"
    if template.mixing is not None or source.mixing is None:
        return searcher.search(source, box, progress, hasty)

    def settled(findings: list[Finding]) -> bool:
        return best and is_settled(searcher.verdict, findings, source.shape)

    blended = searcher.search(source, box, part_of(progress, 0, 0.4), hasty)
    if settled(blended) and (sure := _settled_in_blend(searcher, source, blended)):
        return sure
    channels = _stains(source, template, box)
    # Most channels lack the object, and would search hardest of all. So run one cheap round on each first.
    rounds = (True,) if hasty else (True, False) if best else (False,)
    for number, cheap in enumerate(rounds):
        found: list[Finding] = []
        share = 0.6 / len(rounds) / max(len(channels), 1)
        for done, gains in enumerate(channels, number * len(channels)):
            report = part_of(progress, 0.4 + done * share, share)
            each = searcher.search(with_gains(source, searcher, gains)[0], box, report, cheap)
            found += [replace(one, channel_gains=gains) for one in each]
        if settled(found + blended):
            break
    return found + _unexplained(template, blended, found)


def part_of(progress: Progress, begin: float, share: float) -> Progress:
    """Return the progress of one part of a job."""
    return lambda done: progress(min(begin + share * done, 1.0))


def _score(found: Finding) -> float:
    return found.likeness.score


def _alone(count: int) -> list[Gains]:
    return [tuple(row) for row in np.eye(count).tolist()]


def _settled_in_blend(searcher: Searcher, source: Source, findings: list[Finding]) -> list[Finding] | None:
    """Return the blend's sure findings, or None if the best of them shows one stain of a composite.

    Where the channels are alike, as in a photograph, none needs a search of its own. But if one fits
    the template better than the blend does, the findings are fitted again in that one.
    """
    assert source.mixing is not None
    ours, theirs = _detail_at(source, searcher.planes, max(findings, key=_score).pose)
    blend = source.mixing @ theirs
    of_channels, of_blend = _correlations(theirs, ours)[:, 0], _correlations(blend, ours)[0, 0]
    if _correlations(theirs, blend).min() < _ALIKE:
        return findings if of_blend > of_channels.max() + _TIE else None
    if of_blend > of_channels.max() - _TIE:
        return findings
    gains = _alone(len(theirs))[of_channels.argmax()]
    examine = partial(searcher.stages.examiner.examine, with_gains(source, searcher, gains)[0])
    fits = [examine(replace(found.pose, deformation=None), -1 if found.inverted else 1) for found in findings]
    return [
        replace(old, pose=new.pose, covariance=new.covariance, likeness=new.likeness, channel_gains=gains)
        for old, new in zip(findings, fits, strict=True)
    ]


def _stains(source: Source, template: TemplatePlanes, box: Box) -> list[Gains]:
    """Return each channel that has content in a region, or none if the blend shows what they all do.

    It does not if a channel is unlike it overall, or in any block of the object's size where that
    channel has more than its average detail.
    """
    assert source.mixing is not None
    alone, details = _alone(source.mixing.shape[1]), []
    octave = max(round(math.log2(template.side_at(Pose()) / _SIDE)), 1)
    for gains in alone:
        level = replace(source, mixing=np.array([gains], np.float32)).pyramid(box).level(2 * octave)
        details.append(gradient(level.pixels[0]) * np.float64(level.unit))
    blend = np.tensordot(source.mixing[0], details, 1)

    def by_block(products: Array) -> Array:
        rows, cols = (np.arange(0, max(size - _SIDE // 2, 1), _SIDE) for size in products.shape[1:])
        blocks = np.add.reduceat(np.add.reduceat(products.sum(0), rows, 0), cols, 1)
        return np.append(blocks, blocks.mean())  # and the whole region, as one more

    own, shared = (np.array([by_block(a * (blend if cross else a)) for a in details]) for cross in (0, 1))
    unlike = shared <= _ALIKE * np.sqrt(own * by_block(blend * blend))
    if not (unlike & (own >= own[:, -1:])).any():
        return []
    return [gains for gains, energy in zip(alone, own[:, -1], strict=True) if energy > 0]


def _unexplained(template: TemplatePlanes, blended: list[Finding], found: list[Finding]) -> list[Finding]:
    """Return the findings in the blend that no channel's finding matches as well."""
    from scipy.spatial import cKDTree

    tree = cKDTree(np.reshape([each.pose.center for each in found], (-1, 2)))

    def is_explained(one: Finding) -> bool:
        near = tree.query_ball_point(one.pose.center, _SAME_PLACE * template.side_at(one.pose))
        return any(_score(found[index]) > _score(one) - _TIE for index in near)

    return [one for one in blended if not is_explained(one)]


def probes(template: TemplatePlanes) -> list[Gains]:
    """Return the channels in which to seek a template alone, in case other gains hide its leading color.

    There are none if its channels are alike, as a photograph's are: any mixture then shows the same.
    """
    detail = _own_detail(template, _grid(template))
    energy = np.square(detail).sum(1)
    strongest = [index for index in np.argsort(-energy)[:_MOST_PROBES] if energy[index] > 1e-9 * energy.max()]
    if _correlations(detail[strongest], detail[strongest]).min() > _ALIKE:
        return []
    return [_alone(len(detail))[index] for index in strongest]


def measured_gains(source: Source, template: TemplatePlanes, poses: Sequence[Pose]) -> Gains:
    """Return the gains at the pose where channels match the template's best, if they are clearly unequal.

    An object of one hue differs from one of another only by gains. So gains count only where the
    channels are known by their detail: each matches its own channel of the template better than the others.
    """
    best: tuple[float, Gains] = 0.0, ()  # with how well the channels agree
    for pose in poses:
        ours, theirs = _detail_at(source, template, pose)
        correlations, energy = _correlations(theirs, ours), np.square(ours).sum(1)
        z = np.arctanh(correlations.clip(-0.999, 0.999))
        own, other = z.diagonal(), np.where(np.eye(len(z)), 0, z).max(1)
        shown, related = correlations.diagonal() > _SHOWN, correlations.max(1) > _SHOWN
        if shown.any() and (own - other)[related].mean() > _OWN_DETAIL:
            gains = shown * (ours * theirs).sum(1) / (energy + 1e-300)
            unequal = gains.max() > _UNLIKE * gains[energy > 1e-9 * energy.max()].min()
            best = max(best, (own[shown].sum(), tuple((gains / gains.max()).tolist()) * bool(unequal)))
    return best[1]


def _grid(template: TemplatePlanes) -> Grid:
    length = max(math.sqrt(template.area) / _SIDE, *template.geometry.template_spacing)
    return template.on_grid(template.step(length))


def _detail(planes: Array, weight: Array) -> Array:
    """Return each plane's weighted gradients as one row."""
    return (gradient(planes) * weight).swapaxes(0, 1).reshape(len(planes), -1).astype(float)


def _own_detail(template: TemplatePlanes, grid: Grid, seen: Array | float = 1.0) -> Array:
    """Return the detail of the template's channels, as they were before they were mixed into colors."""
    detail = _detail(grid.pixels, grid.support * seen)
    return detail if template.mixing is None else template.mixing.T @ detail


def _detail_at(source: Source, template: TemplatePlanes, pose: Pose) -> tuple[Array, Array]:
    """Return the detail of each channel of the template, and of the image under a pose."""
    grid, geometry, placed = _grid(template), template.geometry, np.zeros(1, CANDIDATE)
    placed["linear"], placed["center"], placed["sign"] = geometry.linear(pose), pose.center, 1
    box = Box.around(*geometry.bounds(pose), 2, source.shape)
    assert source.mixing is not None
    unmixed = replace(source, mixing=None).pyramid(box, None)
    patches, seen = sample_under(unmixed, grid, placed, source.mixing.shape[1])
    return _own_detail(template, grid, seen[0]), _detail(patches[:, 0], grid.support * seen[0])


def _correlations(some: Array, others: Array) -> Array:
    """Return the absolute correlation of each row with each of the others. Contrast may be reversed."""
    lengths = np.outer(np.linalg.norm(some, axis=1), np.linalg.norm(others, axis=1))
    return np.abs(some @ others.T) / (lengths + 1e-300)
