"""Finding a template in one image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..execution import part_of, select
from ..files import ImageInfo
from ..model import Geometry, Options, Pose, Progress, Template
from ..results import Match, Matches
from ..search import Searcher
from ..verdict import Finding, check_count, compete, passes
from .classes import by_label, naming
from .inputs import InputImage, pair, prepare, read_image, read_template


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

    The result is None when the template is not there: the best candidate is below ``min_probability``.
    Input that cannot be searched raises a ``ValueError`` that names the cause and the fix.

    Parameters
    ----------
    image
        A 2D array of any real dtype, with or without channels. Dask, Zarr and xarray arrays, and a
        `Multiscale`, are read a region at a time. NaN and infinite pixels do not count. Or the path of
        an image file, which gives its own axes, channel names, pixel size and stage position.
    template
        An array or a path like the image, or a `Template` or its ``.json`` file.
    mask, image_mask
        True for the template pixels that count, and for the image pixels that count.
    channel_axis
        The axis that holds channels; a 2D partner is grey. With None, a last axis of 3 or 4 is
        channels, and a fourth channel of uint8 data is alpha, which acts as a mask.
    image_spacing, template_spacing
        Pixel sizes (row, col), in the same unit. Given both, ranges, priors and the reported
        rotation, scale and shear are physical. Each overrides its file's, which is in micrometers.
    progress
        Called with the fraction done, perhaps from another thread. Raising from it cancels the work.
    **options
        Any attribute of `Options`, such as ``model="rigid"``.
    """
    source = read_image(image, image_mask, channel_axis, image_spacing)
    settings = Options.from_dict(options)
    checked = read_template(template, mask, channel_axis, template_spacing)
    found = find(source, prepare(checked, source, settings), progress)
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

    These are the template's copies, where there are some and the rest lie clearly apart, and else all
    objects of its kind. With no instance, the result is empty.

    The parameters are those of `match`, but ``template`` may be a mapping, ``{label: template}``. Each
    object then gets the ``label`` that explains it best, and ``mask`` and ``template_spacing`` may be
    mappings too.
    """
    source = read_image(image, image_mask, channel_axis, image_spacing)
    settings, pairs = Options.from_dict(options), {}
    for label, given in by_label(template, mask, template_spacing).items():
        with naming(label):
            checked = read_template(given.template, given.mask, channel_axis, given.spacing)
            searcher = prepare(checked, source, settings).for_all
            pairs[label] = pair(source, searcher).loaded(), searcher
    return find_labelled(pairs, progress)


def find_labelled(
    pairs: Mapping[str | None, tuple[InputImage, Searcher]], progress: Progress | None
) -> Matches:
    """Search one image, as paired with each label's template. In a search for all, the labels compete."""
    selected, sources, searchers = [], *zip(*pairs.values(), strict=True)
    for number, (source, searcher) in enumerate(pairs.values()):
        report = progress and part_of(progress, number / len(pairs), 1 / len(pairs))
        selected.append(select(source, searcher, report))
    options, source, rivals = searchers[0].options, sources[0], len(pairs) > 1 and searchers[0].find == "all"
    if rivals:
        likely = (
            [found for found in own if found.probability >= options.min_probability] for own in selected
        )
        selected = compete([(searcher.verdict, own) for searcher, own in zip(searchers, likely, strict=True)])
    info, matches = source.info, []
    for label, searcher, own in zip(pairs, searchers, selected, strict=True):
        matches += as_matches(searcher, own, source.shape, info, label)
    if rivals:
        matches = sorted(matches, key=lambda found: -found.probability)[: options.max_matches]
        check_count(len(matches))
    cut_off = [replace(f, cut_off=False) for own in selected for f in own if f.cut_off and f.odds > 0]
    like = replace(blank_match(searchers[0], None, source.declared), image_shape=source.shape)
    left_out = sum(passes(options, each) for each in cut_off)
    return Matches(matches, like=replace(like, label=next(iter(pairs))), left_out=left_out)


def find(source: InputImage, searcher: Searcher, progress: Progress | None = None) -> list[Match]:
    """Search one checked image for a prepared template."""
    source = pair(source, searcher).loaded()
    return as_matches(searcher, select(source, searcher, progress), source.shape, source.info)


def as_matches(
    searcher: Searcher,
    findings: Sequence[Finding],
    shape: tuple[int, int],
    searched: ImageInfo | None = None,
    label: str | None = None,
) -> list[Match]:
    """Turn the selected findings that pass the options' cuts into matches."""
    options = searcher.options
    kept = [found for found in findings if passes(options, found)][: options.max_matches]
    check_count(len(kept))
    return [
        Match(
            pose=found.pose,
            geometry=searcher.geometry,
            template=searcher.template,
            options=options,
            image_shape=shape,
            covariance=found.covariance,
            probability=found.probability,
            score=found.likeness.score,
            visible_fraction=found.likeness.visible,
            ambiguous=found.ambiguous,
            inverted=found.inverted,
            look_alike=found.look_alike,
            appearance=found.appearance,
            modes=found.modes,
            label=label,
            channel_gains=found.channel_gains,
            **located(found.pose, searched),
        )
        for found in kept
    ]


def blank_match(searcher: Searcher, frame: int | None = None, searched: ImageInfo | None = None) -> Match:
    """Return a match of nothing, which has the columns that this search's matches have."""
    blank = unjudged(searcher.template, searcher.geometry, searcher.options)
    return replace(blank, frame=frame, **located(Pose(), searched))


def unjudged(template: Template, geometry: Geometry, options: Options) -> Match:
    """Return a match of a template that no pixel has been compared with."""
    return Match(
        pose=Pose(),
        geometry=geometry,
        template=template,
        options=options,
        image_shape=geometry.template_shape,
        covariance=np.zeros((6, 6)),
        probability=0.0,
        score=0.0,
        visible_fraction=0.0,
        ambiguous=False,
        modes=() if template.modes is None else (0.0,) * len(template.modes),
    )


def located(pose: Pose, searched: ImageInfo | None) -> dict[str, Any]:
    """Return the fields of a match that say in which image it lies, and where on the stage."""
    world = searched and searched.world(pose.center)
    return {"searched": searched, "world": world, "world_units": searched and world and (searched.unit,) * 2}


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache, by running a tiny match."""
    image = np.random.default_rng(0).random((48, 48))
    for appearance in ("intensity", "structure"):
        match(image, image[8:40, 8:40], appearance=appearance)
    match_all(image, image[8:28, 8:28])
