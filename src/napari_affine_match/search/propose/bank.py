"""What proposing compares the image with: discs of the template, under each rotation and stretch."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ...image import Plane, TemplatePlanes, blur, fill_missing, gradient, sample
from ...model import Array, Motion, Options, Pose, rotation_matrix, stretch_matrix
from .disc import Disc, whitened_disc

_SAMPLING = 0.72  # the template's step in disc pixels, at which the spline's blur makes up a level's
_MASK_SLACK = 1.1  # a disc may overhang a mask, which is filled smoothly, rather than be small and costly
_LEAST_DIAMETER = 0.5  # of the root of the mask's area, however thin the mask is
_LONGEST_LEVER = 4.6  # disc diameters. One disc's pose is too rough for a longer template
_THICKNESSES = 2.5  # the most that its discs are across. A larger one is mostly filler
_LINKS = (4, 8)  # discs of such a template: where a compact one would have a single disc, and otherwise
_EVENING = (2.0, 1.5, 9.0)  # variances of the local mean, the local contrast, and its surroundings
_FAINT = 0.1  # of the surrounding contrast: detail below this is not raised, since it may be noise
_FINEST_STEP = 0.8  # image pixels; finer levels hold nothing new


@dataclass(frozen=True)
class Look:
    """The discs and views that one round of proposing uses.

    Attributes
    ----------
    diameter
        Of the discs, as a share of the largest that fits in the template.
    discs
        How many, for a square template. Each is a separate chance that part of the object is clear.
    radius, components
        Of a disc, in level pixels. Larger ones tell more apart and cost their fourth power.
    even
        Whether local contrast is evened out, so that one bright spot or edge does not decide a disc.
    rim
        Whether the discs lie along the template's border, for one that is mostly off the image.
    angles, stretches, levels
        Views in a whole turn, directions of stretch, and levels in an octave.
    """

    diameter: float
    discs: int
    radius: float
    components: int
    angles: int
    stretches: int
    levels: float
    even: bool = False
    rim: bool = False


@dataclass(frozen=True, eq=False)
class Bank:
    """The template's discs, each described under every view.

    Attributes
    ----------
    length
        The physical size of a disc's pixel on the template.
    anchors
        (discs, 2) offsets of their centers from the template's, in its pixels.
    views, signs
        (views, 2, 2) physical maps of unit area, and their contrast.
    turned
        Whether each view also stands for itself after a half turn.
    chained
        Whether the discs lie so far apart that their peaks must be joined to give a pose.
    even, odd
        (discs, views, components).
    """

    disc: Disc
    length: float
    anchors: Array
    views: Array
    signs: Array
    turned: bool
    chained: bool
    even: Array
    odd: Array


def make_bank(template: TemplatePlanes, options: Options, look: Look) -> Bank:
    """Describe the template's most distinctive discs under all the views that the options allow."""
    disc = whitened_disc(look.radius, look.components)
    largest, is_spread = _largest_disc(template)
    # The parts of a thin mask need be no smaller than it is thick.
    is_thin, width = largest > _MASK_SLACK * template.thickness, 2 * look.radius + 1
    finest = _FINEST_STEP * min(template.geometry.image_spacing) / template.scales(options.motion)[0]
    length = max(look.diameter * largest / width, is_thin * template.thickness / width, finest)
    length = length if is_spread else min(length, largest / width)
    plane = template.pyramid.at(template.step(_SAMPLING * length))
    plane = _padded(plane, disc.reach + 2) if is_spread else plane
    plane = evened(plane, 1 / _SAMPLING) if look.even else plane

    if is_spread or look.rim:
        count = _LINKS[0] if look.discs == 1 else max(look.discs, _LINKS[1])
        apart = 2 * max(template.extent) / (_SAMPLING * length) / count
    else:
        room = round(template.area / largest**2 - 0.25) or 1  # for so many of the largest discs
        count, apart = look.discs * min(room, 3 if look.discs == 1 else 2), 0.0
    centers = _disc_centers(plane, width / 2 / _SAMPLING, count, apart, look.rim)

    views, inverses = _views(options.motion, look.angles, look.stretches, options.allow_mirror)
    offsets = (inverses @ disc.taps).swapaxes(0, 1)[:, None] / _SAMPLING
    ahead, behind = (
        sample(plane.pixels, (centers.T[:, :, None, None] + side * offsets).reshape(2, -1))
        for side in (1, -1)
    )
    shape = (len(centers), len(views), -1)
    even, odd = disc.describe(ahead.reshape(shape), behind.reshape(shape))
    signs = np.ones(len(views))
    if options.allow_inverted:
        even, odd = np.concatenate([even, -even], 1), np.concatenate([odd, -odd], 1)
        views, signs = np.concatenate([views, views]), np.concatenate([signs, -signs])
    anchors = centers * plane.step + plane.origin - template.geometry.middle
    return Bank(
        disc,
        length,
        anchors,
        views,
        signs,
        options.motion.turns_freely,
        apart > 0 and len(centers) > 1,
        even,
        odd,
    )


def _largest_disc(template: TemplatePlanes) -> tuple[float, bool]:
    """Return the diameter of a template's largest disc, and whether the template reaches far beyond it."""
    diameter = max(_MASK_SLACK * template.thickness, _LEAST_DIAMETER * math.sqrt(template.area))
    inside = min(diameter, *template.size)
    if max(template.extent) > _LONGEST_LEVER * inside:
        return min(diameter, _THICKNESSES * template.thickness), True
    return inside, False


def _padded(plane: Plane, margin: int) -> Plane:
    """Return a plane with a margin of missing pixels, into which it fades as into a mask's holes."""
    valid = np.ones_like(plane.pixels) if plane.valid is None else plane.valid
    pixels, valid = (
        np.pad(each, ((0, 0), (margin, margin), (margin, margin))) for each in (plane.pixels, valid)
    )
    origin = plane.origin[0] - margin * plane.step[0], plane.origin[1] - margin * plane.step[1]
    return replace(plane, pixels=fill_missing(pixels, valid), valid=valid, origin=origin)


def evened(plane: Plane, pixel: float = 1.0) -> Plane:
    """Give faint and strong detail about the same contrast. ``pixel`` is a disc's, in the plane's own."""
    mean, near, far = (variance * pixel**2 for variance in _EVENING)
    detail = plane.pixels - blur(plane.pixels, mean, mean)
    energy = blur(detail * detail, near, near)
    return replace(
        plane, pixels=detail / np.sqrt(energy + _FAINT * blur(energy, far, far) + np.float32(1e-10))
    )


def _disc_centers(plane: Plane, radius: float, count: int, apart: float, rim: bool) -> Array:
    """Choose disc centers that are under the mask, spread out, and have detail in both directions.

    The discs of a chain are kept about ``apart``, and may be fainter, since the others vouch for them.
    """
    valid = np.ones(plane.pixels.shape, np.float32) if plane.valid is None else plane.valid
    down, across = gradient(plane.pixels) * valid
    sums = blur(np.concatenate([down * down, across * across, down * across, valid]), *[radius**2 / 5] * 2)
    determinant, under_mask = sums[0] * sums[1] - sums[2] ** 2, sums[3]  # the first, of the structure tensor
    quality = np.maximum(determinant, 1e-30) ** 0.25 * under_mask**4
    rows, cols = (
        np.linspace(min(radius, n / 2) - 0.5, max(n - radius, n / 2) - 0.5, max(round(n - 2 * radius), 0) + 1)
        for n in plane.shape
    )
    places = np.array([np.repeat(rows, len(cols)), np.tile(cols, len(rows))])
    if rim:
        places = places[:, np.isin(places[0], rows[[0, -1]]) | np.isin(places[1], cols[[0, -1]])]
    quality = sample(quality[None], places)[0]
    chosen: list[Array] = []
    least = (0.003 if apart else 0.05) * quality.max()
    while len(chosen) < count and quality.max() >= least:
        chosen.append(places[:, quality.argmax()])
        squared_distance = ((places - chosen[-1][:, None]) ** 2).sum(0)
        quality = quality * np.minimum(squared_distance / max(1.5 * radius, apart) ** 2, 1)
        if apart:
            quality *= squared_distance > (1.2 * radius) ** 2
    return np.array(chosen)


@lru_cache(32)
def _views(motion: Motion, angles: int, directions: int, mirror: bool) -> tuple[Array, Array]:
    """Return the maps that a bank tries, and their inverses. A free rotation needs only half a turn."""
    low, high = motion.rotation_range
    if motion.turns_freely:
        turns = np.arange(angles // 2) * 360 / angles
    else:
        count = max(math.ceil((high - low) * angles / 360), 1)
        turns = low + (np.arange(count) + 0.5) * (high - low) / count
    stretches = [np.eye(2)] if motion.max_stretch < 1.2 or directions > 4 else []
    if motion.max_stretch >= 1.2:
        # Rings of stretches, as far apart as the directions within the first of them.
        first = min(motion.max_stretch, 2) ** (0.6 if stretches else 0.43)
        rings = 1 + math.ceil(math.log(max(motion.max_stretch / 2, 1)) / math.log(1.6))
        for ring in range(rings):
            count = directions * (2 * ring + 1)
            stretches += [stretch_matrix(first * 1.6**ring, 180 * i / count) for i in range(count)]
    upright = [rotation_matrix(-Pose.from_linear(stretch).rotation) @ stretch for stretch in stretches]
    upright = upright if not motion.turns_freely else stretches
    flips = (np.eye(2), np.diag([1, -1]))[: 1 + mirror]
    views = np.array(
        [rotation_matrix(turn) @ shape @ flip for flip in flips for turn in turns for shape in upright]
    )
    return views, np.linalg.inv(views)
