"""Measuring the drift of a whole time-lapse."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..execution import Series, shown
from ..image import Plane, single_threaded_blas
from ..model import Progress
from ..results import Match, Matches
from ..tracking import Detail, Registration, register_all, working_plane
from .job import Job, keeping
from .matching import blank_match, located
from .tracking import frame_number

_MODELS = ("translation", "rigid", "similarity", "affine")
_UNBOUNDED = {"scale_range": (0.1, 10), "max_stretch": 8, "appearance": "intensity"}
_BURSTS, _BURST = 4, 8  # runs of frames, and their length, from which the camera's pattern is learned
_TRIED = 16  # frames, nearest the reference, among which one must have a picture
_UNKNOWN = 1e6  # a standard deviation


def find_drift(
    stack: Any,
    reference: int = 0,
    *,
    model: str = "translation",
    image_mask: Any = None,
    channel_axis: int | None = None,
    channel: int | str | None = None,
    image_spacing: Any = None,
    progress: Progress | None = None,
) -> Matches:
    """Measure how the whole field of view moves, in every frame. ``stabilize(stack, drift)`` undoes it.

    Cells may move, divide and bleach meanwhile, and whatever is fixed to the camera is ignored.

    Parameters
    ----------
    stack
        As for `track`. Lazy data is read a frame at a time.
    reference
        The frame that counts as unmoved.
    model
        "translation", "rigid", "similarity" or "affine".
    channel
        Measure on this channel alone, by index or name. None uses all.
    image_mask, channel_axis, image_spacing, progress
        As for `match`. They describe one frame.

    Returns
    -------
    Matches
        One for each frame, whose ``matrix`` takes the reference frame's pixels to that frame's.
        A frame that is blank, unreadable or unlike its neighbors is ``interpolated``, with probability 0.
    """
    if model not in _MODELS:
        raise ValueError(f"model is {model!r}, but must be one of {', '.join(map(repr, _MODELS))}.")
    series = Series("stack", stack)
    count, reference = len(series), frame_number("reference", reference, series)
    options = {"model": model, "channel": channel, **_UNBOUNDED}
    job, like = _job(series, reference, image_mask, channel_axis, image_spacing, options)
    failures: dict[int, str] = {}
    searched: dict[int | None, Any] = {}
    measured: dict[int, Registration] = {}

    def read(frames: Any, kept: dict[int, Plane], begin: float, share: float) -> Iterator[tuple[int, Plane]]:
        for done, frame in enumerate(frames):
            report(begin + share * done / len(frames))
            if frame in kept:
                yield frame, kept[frame]
            elif frame not in failures:
                try:
                    source = job.open(series.image(frame))[0]
                    if source.shape != like.image_shape:
                        raise ValueError(f"It has shape {source.shape}, but the others {like.image_shape}.")
                    plane, searched[frame] = working_plane(source), source.info
                    if not np.ptp(plane.pixels, axis=(1, 2)).any():
                        raise ValueError("image is blank.")
                except Exception as error:
                    failures[frame] = series.reason(frame, error)
                else:
                    yield frame, plane

    def results(frames: int) -> Matches:
        rows = _rows(like, measured, reference, frames)
        placed = (replace(row, **located(row.pose, searched.get(row.frame, like.searched))) for row in rows)
        return job.results(placed, failures)

    starts = np.linspace(0, max(count - _BURST, 0), _BURSTS).astype(int)
    sampled = np.unique(np.minimum(starts[:, None] + np.arange(_BURST), count - 1)).tolist()
    share = len(sampled) / (len(sampled) + 3 * count)
    with (
        keeping(lambda: results(max(measured, default=-1) + 1)),
        shown(progress, "Measuring drift") as report,
        single_threaded_blas(),
    ):
        if samples := dict(read(sampled, {}, 0, share)):
            detail, first = Detail.learn(list(samples.values())), [samples[k] for k in samples if k < _BURST]
            frames = read(range(count), samples, share, 1 - share)
            motion, spacing = like.options.motion, like.geometry.image_spacing
            measured.update(register_all(frames, first, detail, motion, spacing))
        report(1.0)
    return results(count)


def _job(
    series: Series, reference: int, mask: Any, channel_axis: int | None, spacing: Any, options: dict[str, Any]
) -> tuple[Job, Match]:
    """Take the reference frame as the template, or if it has no picture, the nearest frame that has."""
    problems = []
    for frame in sorted(range(len(series)), key=lambda frame: abs(frame - reference))[:_TRIED]:
        try:
            picture = series.image(frame)
            job = Job(series, picture, None, mask, channel_axis, (spacing, spacing), options)
            source, searcher = job.open(picture)
        except (ValueError, OSError) as error:
            problems.append(error)
        else:
            return job, replace(blank_match(searcher, searched=source.info), find="drift")
    raise ValueError(f"The reference frame cannot serve as a template: {problems[0]}") from problems[0]


def _rows(like: Match, measured: dict[int, Registration], reference: int, count: int) -> Iterator[Match]:
    """Yield a match for each frame, with those that were not measured in line between their neighbors."""
    frames = sorted(measured) or [0]
    known = np.array([measured[frame].matrix if measured else np.eye(3) for frame in frames]).reshape(-1, 9)
    wanted = [*range(count), reference]
    matrices = np.transpose([np.interp(wanted, frames, entry) for entry in known.T]).reshape(-1, 3, 3)
    motion, own = like.options.motion, measured.get(reference)
    unknown = np.diag(motion.basis[:6].any(1) * _UNKNOWN**2)
    for frame, matrix in enumerate(matrices[:-1] @ np.linalg.inv(matrices[-1])):
        pose = like.geometry.pose(matrix[:2, :2], matrix[:2] @ [*like.geometry.middle, 1])
        row = replace(like, frame=frame, pose=motion.nearest(pose))
        if (found := measured.get(frame)) is None:
            yield replace(row, covariance=unknown, ambiguous=True, interpolated=True)
            continue
        shared = np.maximum(1 - np.abs(row.pose.center - like.geometry.middle) / like.image_shape, 0)
        yield replace(
            row,
            covariance=(found.covariance + (own or found).covariance) * (frame != reference),
            probability=(1 + math.tanh(found.odds / 2)) / 2,
            score=found.score,
            visible_fraction=float(shared.prod()),
            interpolated=False,
        )
