"""Finding a template in one image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .binning import opened
from .channels import is_blended, lone_channels
from .cuts import check_count, passes
from .inputs import pair, prepare, read_image, read_template
from .model.pose import Pose
from .options import Options
from .progress import Progress
from .results import Match, Matches
from .search.driver import DECISIVE
from .search.finding import Finding
from .search.prepared import Prepared
from .search.selection import select_all, select_best
from .search.simplex import simplex
from .search.source import Source
from .tiles import search_image

_ONE_CHANNEL = 1.0  # log odds against a grey template's showing one channel rather than their blend


def match(
    image: Any,
    template: Any,
    *,
    mask: Any = None,
    image_mask: Any = None,
    channel_axis: int | None = None,
    image_spacing: Any = None,
    template_spacing: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Match | None:
    """Find a template in an image, at any position, rotation, scale and shear.

    Parameters
    ----------
    image
        A 2D array of any real dtype, with or without channels. Dask, Zarr and xarray arrays, and a
        `Multiscale`, are read a region at a time. NaN and infinite pixels do not count.
    template
        An array like the image, or a `Template`.
    mask, image_mask
        True for the template pixels that count, and for the image pixels that count.
    channel_axis
        The axis that holds channels; a 2D partner is grey. With None, a last axis of 3 or 4 is
        channels. A fourth and last channel of uint8 data is alpha, and acts as a mask.
    image_spacing, template_spacing
        Pixel sizes (row, col), in the same unit. Given both, ranges, priors and the reported
        rotation, scale and shear are physical.
    progress
        Called with the fraction done, perhaps from another thread. Raising from it cancels the work.
    **options
        Any attribute of `Options`, such as ``model="rigid"``.

    Returns
    -------
    Match or None
        None when the template is not there: the best candidate is below ``min_probability``.

    Raises
    ------
    ValueError
        For input that cannot be searched. The message names the cause and the fix.
    """
    source = read_image(image, image_mask, channel_axis)
    settings, checked = Options.from_dict(options), read_template(template, mask, channel_axis)
    found = find(source, prepare(checked, source, settings, image_spacing, template_spacing), False, progress)
    return found[0] if found else None


def match_all(
    image: Any,
    template: Any,
    *,
    mask: Any = None,
    image_mask: Any = None,
    channel_axis: int | None = None,
    image_spacing: Any = None,
    template_spacing: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Matches:
    """Find every instance of a template in an image, each once, best first.

    The parameters are those of `match`. With no instance, the result is empty.
    """
    source = read_image(image, image_mask, channel_axis)
    settings, checked = Options.from_dict(options), read_template(template, mask, channel_axis)
    prepared = prepare(checked, source, settings, image_spacing, template_spacing)
    return Matches(find(source, prepared, True, progress), like=blank_match(prepared))


def find(source: Source, prepared: Prepared, every: bool, progress: Progress | None = None) -> list[Match]:
    """Search one checked image for a prepared template."""
    return as_matches(prepared, select(source, prepared, every, progress), source.shape)


def select(source: Source, prepared: Prepared, every: bool, progress: Progress | None) -> list[Finding]:
    """Return the findings that ``find`` makes its matches of: with their odds, and before any cut."""
    source, report = opened(pair(source, prepared)), progress or (lambda _: None)
    if prepared.options.method == "simplex":
        findings = simplex(source, prepared, every, report)
        selected = _chosen(prepared, findings, source.shape, every)
    elif is_blended(source, prepared):
        selected = _in_any_channel(source, prepared, every, progress)
    else:
        selected = _chosen(prepared, search_image(source, prepared, every, progress), source.shape, every)
    report(1.0)
    return selected


def _chosen(
    prepared: Prepared, findings: list[Finding], shape: tuple[int, int], every: bool
) -> list[Finding]:
    return (select_all if every else select_best)(prepared, findings, shape)


def _in_any_channel(
    source: Source, prepared: Prepared, every: bool, progress: Progress | None
) -> list[Finding]:
    """Search an image in grey, and unless that settles it, each of its channels alone."""

    def searched(image: Source, begin: float, share: float, charge: float) -> list[Finding]:
        report = progress and (lambda done: progress(min(begin + share * done, 1.0)))
        chosen = _chosen(prepared, search_image(image, prepared, every, report), source.shape, every)
        return [replace(found, odds=found.odds - charge) for found in chosen]

    def odds(selected: list[Finding]) -> float:
        return max((found.odds for found in selected), default=-math.inf)

    best = searched(source, 0.0, 0.5, 0.0)
    if odds(best) < DECISIVE:
        channels = lone_channels(source)
        for number, channel in enumerate(channels):
            share = 0.5 / len(channels)
            other = searched(channel, 0.5 + number * share, share, math.log(len(channels)) + _ONE_CHANNEL)
            best = max(best, other, key=odds)
    return best


def as_matches(prepared: Prepared, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Match]:
    """Turn the selected findings that pass the options' cuts into matches."""
    options = prepared.options
    kept = [found for found in findings if passes(options, found)][: options.max_matches]
    check_count(len(kept))
    return [
        Match(
            pose=found.pose,
            geometry=prepared.geometry,
            template=prepared.template,
            options=options,
            image_shape=shape,
            covariance=found.covariance,
            probability=found.probability,
            score=found.likeness.score,
            visible_fraction=found.likeness.visible,
            ambiguous=found.ambiguous,
            inverted=found.inverted,
            modes=found.modes,
        )
        for found in kept
    ]


def blank_match(prepared: Prepared, frame: int | None = None) -> Match:
    """Return a match of nothing, which has the columns that this search's matches have."""
    template = prepared.template
    return Match(
        pose=Pose(),
        geometry=prepared.geometry,
        template=template,
        options=prepared.options,
        image_shape=prepared.geometry.template_shape,
        covariance=np.zeros((6, 6)),
        probability=0.0,
        score=0.0,
        visible_fraction=0.0,
        ambiguous=False,
        modes=() if template.modes is None else (0.0,) * len(template.modes),
        frame=frame,
    )


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache, by running a tiny match."""
    image = np.random.default_rng(0).random((48, 48))
    match(image, image[8:40, 8:40])
