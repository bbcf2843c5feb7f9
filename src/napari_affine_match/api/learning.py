"""Learning a template from examples: aligning them to each other, again and again, without drift."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from ..files import is_path
from ..image import Outline, Source, find_outline, parallel_map, single_threaded_blas
from ..model import (
    Array,
    Geometry,
    Options,
    Pose,
    Prior,
    Progress,
    Template,
    Tick,
    rotation_matrix,
    summarize,
)
from ..results import Match
from ..search import Searcher
from ..verdict import Finding
from .inputs import MIN_SIDE, can_fit, prepare, read_image, read_template
from .matching import as_matches, find

MAX_EXAMPLE_VALUES = 10**8
"""The most pixels, times channels, that all examples together may have."""
MAX_KEPT = 100
"""The most examples, and counterexamples, that a template keeps for the search for its kind."""
MAX_MODES = 32
"""The most modes of variation."""

# Examples of one kind differ little in shape, and a loose prior would pass their differences off as pose.
_PRIOR = Prior(scale_precision=200, shear_width=4)
_ROUNDS = 3
_TRIED_FIRST, _JURY = 3, 8  # examples tried as the first reference, and examples that judge each
_STAY = 0.15  # how much likelier another pose must look for an example to jump there, in Fisher's z
_STRAY = 0.4  # an example is left out if it is this share as alike as the median one
_ASTRAY = 0.4  # of an outline's radius: a fit that misses it by more is not on the object
_SAME_WAY_UP = 0.8  # the length of the examples' mean direction above which it sets the template's


def learn_template(
    examples: Any,
    *,
    counterexamples: Any = (),
    mask: Any = None,
    masks: Sequence[Any] | None = None,
    channel_axis: int | None = None,
    aligned: bool = False,
    modes: int = 8,
    progress: Progress | None = None,
    **options: Any,
) -> Template:
    """Learn a template, and how its instances vary, from examples of one kind of object.

    The template has the examples' typical size and center. It has their mean angle, or the first
    one's if they point every way. An example unlike the others is left out.

    Parameters
    ----------
    examples
        Crops of any sizes, each about centered on one object: a sequence of arrays, or a stack along
        the first axis. Each may be a path or a `Template`. NaN pixels do not count. One is enough.
    counterexamples
        Crops of what was found but is not wanted. `match_all` leaves them out, and others like them.
    mask, masks
        The pixels that count: one mask for all examples, or one (or None) for each.
    channel_axis
        As in `match`, counted on one example.
    aligned
        Whether the examples are nearly aligned already, as those of ``Match.rectify`` are. Then they are
        only adjusted, and never turned round.
    modes
        The most modes of variation to keep. Those that do not stand above the noise are dropped.
    progress
        Called with the fraction done. Raising from it cancels the work.
    **options
        Any attribute of `Options`. They govern the alignment.
    """
    if not (isinstance(modes, Integral) and 0 <= modes <= MAX_MODES):
        raise ValueError(f"modes is {modes!r}, but must be a whole number from 0 to {MAX_MODES}.")
    report, settings = (
        progress or (lambda _: None),
        Options.from_dict({"prior": _PRIOR, "appearance": "intensity", **options}),
    )
    given = _read("examples", examples, mask, masks, channel_axis)
    wrong = _read("counterexamples", counterexamples, None, None, channel_axis)
    if not given:
        raise ValueError("examples is empty, but must hold one or more pictures.")
    if len(channels := {np.atleast_3d(each.mean).shape[2] for each in given + wrong}) > 1:
        raise ValueError(f"examples have {sorted(channels)} channels, but must all have the same.")
    crops = [np.atleast_3d(each.mean).astype(float) for each in given]
    template = Template(crops[0], given[0].mask)
    if len(crops) > 1:
        template = _averaged(crops, settings, aligned, modes, report)
    report(1.0)

    def as_given(array: Array) -> Array:
        return array if channels != {1} else array[..., 0]

    def stored(pictures: list[Template]) -> tuple[Array, ...]:
        """The latest are kept, because they are the user's corrections."""
        return tuple(as_given(np.atleast_3d(each.mean)) for each in pictures[-MAX_KEPT:])

    return Template(
        as_given(template.mean),
        template.mask,
        *(None if part is None else as_given(part) for part in (template.std, template.modes)),
        info=given[0].info,
        examples=stored(given),
        counterexamples=stored(wrong),
    )


def _averaged(crops: list[Array], settings: Options, aligned: bool, modes: int, report: Progress) -> Template:
    """Align examples to their own mean, again and again, and return it with their variation."""
    outlines = {id(crop): _outline(crop) for crop in crops if not aligned}
    if 2 * sum(each.is_clear for each in outlines.values()) <= len(crops):
        outlines = {}
    aligner = _Aligner(
        replace(settings, min_probability=0, min_score=None), not aligned, outlines, lambda: report(0)
    )
    with single_threaded_blas():
        template = aligner.first_reference(crops)
        starts: Sequence[Match | None] = [None] * len(crops)
        for number in range(_ROUNDS):
            aligner = replace(
                aligner,
                searches=aligner.searches and number < 2,
                tick=partial(report, (number + 1) / (_ROUNDS + 1)),
            )
            placed = aligner.all(template, crops, starts)
            kept = _without_strays(placed)
            if number < _ROUNDS - 1:
                placed = _centered(placed, kept)
            stack = np.array([placed[index].picture() for index in kept])
            template = summarize(stack, modes if number == _ROUNDS - 1 else 0, aligner.tick)
            starts = [each.found for each in placed]
    return template


def _read(
    name: str, pictures: Any, mask: Any, masks: Sequence[Any] | None, channel_axis: int | None
) -> list[Template]:
    """Check some pictures. A blank one among good ones is only a stray, and is left out."""
    pictures = list(pictures) if np.iterable(pictures) and not is_path(pictures) else [None]
    arrays = [each for each in pictures if not (is_path(each) or isinstance(each, Template))]
    if any(isinstance(each, Match) or np.ndim(each) < 2 for each in arrays):
        raise ValueError(
            f"{name} must be pictures, in a sequence or a stack: [crop] for one. "
            "For matches, pass [found.rectify(image) for found in matches] and aligned=True."
        )
    if (size := sum(math.prod(np.shape(each)) for each in arrays)) > MAX_EXAMPLE_VALUES:
        raise ValueError(f"{name} hold {size:,} values, over the limit of {MAX_EXAMPLE_VALUES:,}. Use fewer.")
    masks = [mask] * len(pictures) if masks is None else masks
    if len(masks) != len(pictures):
        raise ValueError(
            f"masks has {len(masks)} entries, but must have one for each of the {len(pictures)} {name}."
        )
    checked, problems = [], []
    for number, (picture, own) in enumerate(zip(pictures, masks, strict=True)):
        try:
            checked.append(read_template(picture, own, channel_axis))
        except ValueError as error:
            if is_path(picture):
                raise
            problems.append(f"{name}[{number}] cannot be used: {error}")
    if len(checked) <= len(problems) > 0:
        raise ValueError(problems[0])
    return checked


def _outline(picture: Array) -> Outline:
    source = Source([picture], 2)
    return find_outline(source.read(source.whole))


@dataclass(frozen=True, eq=False)
class _Placed:
    """An example, and where the template lies in it."""

    crop: Array
    found: Match

    @property
    def likeness(self) -> float:
        """Fisher's z of the score, for the share that template and example have in common."""
        found = self.found
        share = (
            abs(np.linalg.det(found.matrix))
            * math.prod(found.geometry.template_shape)
            / math.prod(found.image_shape)
        )
        off_center = math.dist(found.pose.center, (np.array(found.image_shape) - 1) / 2) / min(
            found.image_shape
        )
        return math.atanh(min(found.score, 0.99)) * min(share, 1 / share) ** 0.5 * max(1 - off_center, 0)

    def picture(self) -> Array:
        rectified = self.found.rectify(self.crop)
        return 2 * np.nanmean(self.crop) - rectified if self.found.inverted else rectified


@dataclass(frozen=True)
class _Aligner:
    """``outlines`` are the examples', by their ``id``, if they are clear."""

    options: Options
    searches: bool
    outlines: dict[int, Outline]
    tick: Tick

    def first_reference(self, crops: list[Array]) -> Template:
        """Return the best outlined example, or else the likest of their mean and the first few."""
        if self.outlines:
            return Template(max(crops, key=lambda crop: self.outlines[id(crop)].strength))
        shape = sorted((crop.shape for crop in crops), key=math.prod)[len(crops) // 2]
        upright = summarize(np.array([_middle(crop, shape) for crop in crops]), 0, self.tick)
        if not self.searches:
            return upright
        jury = crops[:: max(len(crops) // _JURY, 1)]
        references = [upright, *map(Template, crops[:_TRIED_FIRST])]

        def support(reference: Template) -> float:
            others = [crop for crop in jury if crop is not reference.mean]
            return float(
                np.median([each.likeness for each in self.all(reference, others, [None] * len(others))])
            )

        return max(references, key=support)

    def all(self, template: Template, crops: list[Array], starts: Sequence[Match | None]) -> list[_Placed]:
        """Place the template in each example, starting from its pose, or else upright in its middle."""
        plain = read_template(Template(template.mean, template.mask))
        searcher = prepare(plain, read_image(crops[0], None, -1), self.options)
        own = _outline(plain.mean) if self.outlines else None
        return parallel_map(lambda job: self._one(searcher, own, *job), list(zip(crops, starts, strict=True)))

    def _one(self, searcher: Searcher, own: Outline | None, crop: Array, start: Match | None) -> _Placed:
        stored, (rows, cols) = read_image(crop, None, -1), crop.shape[:2]
        source, examiner = replace(stored, mixing=searcher.planes.mixing), searcher.stages.examiner
        outlined = own and _laid_on(searcher.geometry, own, self.outlines[id(crop)])

        def placed(found: Finding) -> _Placed:
            return _Placed(crop, as_matches(searcher, [found], source.shape)[0])

        def is_on_object(found: Match) -> bool:
            """A fit among touching objects may follow a neighbor."""
            if own is None:
                return True
            theirs, axis = (
                self.outlines[id(crop)],
                own.length * np.array([math.cos(own.angle), math.sin(own.angle)]),
            )
            tips = found.map([own.center - axis, own.center + axis]).T
            return bool(
                np.abs(theirs.distance(tips)).max()
                < _ASTRAY * theirs.radius
                > math.dist(tips.mean(1), theirs.center)
            )

        pose = start.pose if start else outlined or Pose(((rows - 1) / 2, (cols - 1) / 2))
        best = placed(examiner.examine(source, pose, -1.0 if start and start.inverted else 1.0, self.tick))
        if outlined and not is_on_object(best.found):
            best = placed(examiner.examine(source, outlined, steps=0))
        if self.searches and can_fit(searcher, stored.shape):
            for found in find(stored, searcher, lambda _: self.tick()):
                if (far := _Placed(crop, found)).likeness > best.likeness + _STAY and is_on_object(found):
                    best = far
        return best


def _laid_on(geometry: Geometry, ours: Outline, theirs: Outline) -> Pose:
    """Return the pose that lays a template's outline on an example's, with the lesser turn."""
    turn = (math.degrees(theirs.angle - ours.angle) + 90) % 180 - 90
    frame, stretch = (
        rotation_matrix(math.degrees(ours.angle)),
        (theirs.length / ours.length, theirs.radius / ours.radius),
    )
    linear = rotation_matrix(turn) @ (frame * stretch) @ frame.T
    return Pose.from_linear(linear, theirs.center + linear @ (geometry.middle - ours.center))


def _middle(crop: Array, shape: tuple[int, ...]) -> Array:
    """Return the middle of a crop, padded with NaN to a shape."""
    missing = np.maximum(np.subtract(shape[:2], crop.shape[:2]), 0)
    padded = np.pad(crop, [*((size, size) for size in missing), (0, 0)], constant_values=np.nan)
    top, left = ((padded.shape[axis] - shape[axis]) // 2 for axis in (0, 1))
    return padded[top : top + shape[0], left : left + shape[1]]


def _without_strays(placed: list[_Placed]) -> list[int]:
    likeness = np.array([each.likeness for each in placed])
    return np.flatnonzero(likeness >= _STRAY * np.median(likeness)).tolist()


def _centered(placed: list[_Placed], kept: list[int]) -> list[_Placed]:
    """Change the template's frame so that the kept examples' typical pose in it is no change at all."""
    matches = [placed[index].found for index in kept]
    linear = np.array([found.pose.linear for found in matches])
    left, scales, right = np.linalg.svd(linear)
    stretch = np.median(right.swapaxes(1, 2) * scales[:, None] @ right, 0)
    turns = (left @ right)[:, :, 0] @ [1, 1j]
    direction = turns.mean() if abs(turns.mean()) > _SAME_WAY_UP else turns[0]
    change = np.linalg.inv(stretch) @ rotation_matrix(-np.angle(direction, deg=True))
    sizes = np.array([found.image_shape for found in matches])
    middles = (sizes - 1) / 2 - [found.pose.center for found in matches]
    shift = np.median(np.linalg.solve(linear, middles[..., None])[..., 0], 0)
    area = np.median(sizes.prod(1))
    rows, cols = (
        np.median(sizes, 0)
        if abs(turns.mean()) > _SAME_WAY_UP
        else sizes[0] * math.sqrt(area / sizes[0].prod())
    )
    geometry = Geometry((max(round(rows), MIN_SIDE), max(round(cols), MIN_SIDE)))

    def moved(found: Match) -> Match:
        pose = Pose.from_linear(found.pose.linear @ change, found.pose.center + found.pose.linear @ shift)
        return replace(found, pose=pose, geometry=geometry)

    return [_Placed(each.crop, moved(each.found)) for each in placed]
