"""Checking what users pass, once, and turning it into what the search reads."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from ..files import RGB, ImageFile, ImageInfo, is_path, open_image
from ..image import (
    Multiscale,
    Piece,
    Source,
    TemplatePlanes,
    chunk_shape,
    has_alpha,
    is_dask,
    readable,
    sliceable,
    split_alpha,
    stored_levels,
    with_data,
)
from ..model import Array, Geometry, Options, Pair, Template, float_type
from ..search import Searcher

MIN_SIDE = 8
"""The smallest side of a template or an image, in pixels."""
MAX_TEMPLATE_SIDE = 8192
"""The largest side of a template, in pixels."""

_SMALL = 512**2  # pixels in a lazy image that is read whole
_FEWEST_PIXELS = 32  # that count, under a mask
_SMALLEST_OBJECT = 4  # image pixels across. Less is a mistake of units, and very slow to rule out
_OVERHANG = 1.1  # a template may be this much larger than the image at its smallest scale
_LUMINANCE = (0.2125, 0.7154, 0.0721)  # as skimage.color.rgb2gray


@dataclass(frozen=True, eq=False)
class InputImage(Source):
    """A checked image, with what its file and the arguments have ``declared`` of it."""

    declared: ImageInfo = field(default_factory=ImageInfo)

    @property
    def info(self) -> ImageInfo:
        """What a match remembers of it. This reads the pixels round its center."""
        if self.declared.fingerprint:
            return self.declared
        return self.declared.measured(readable(self.levels[0]), self.channel_axis)

    def with_one_channel(self, channel: int) -> InputImage:
        """Return one channel, with any alpha. Its ``info`` still describes the whole image."""
        index = (slice(None),) * (self.channel_axis or 0) + ([channel, -1] if self.alpha else channel,)
        levels = [sliceable(level)[index] for level in self.levels]
        axis = self.channel_axis if self.alpha else None
        return replace(self, levels=levels, channel_axis=axis, declared=self.info)

    def loaded(self) -> InputImage:
        """Return the image in memory, if its search and its fingerprint would each read most of it."""
        full = self.levels[0]
        if len(self.levels) == 1 and (
            math.prod(self.shape) <= _SMALL or (is_dask(full) and chunk_shape(full) == full.shape)
        ):
            return replace(self, levels=[Piece(full, np.s_[:, :]).read()])
        return self


def read_image(
    image: Any, mask: Any = None, channel_axis: int | None = None, spacing: Any = None
) -> InputImage:
    """Check an image's shape and type. The pixels of a lazy array or a big file are not read."""
    levels, alpha, info = _opened("image", image, channel_axis, spacing)
    source = InputImage([_unmasked(level) for level in levels], info.channel_axis, alpha=alpha, declared=info)
    if mask is None:
        return source
    mask = read_mask("image_mask", mask, source.shape)
    if isinstance(mask, np.ndarray) and not mask.any():
        raise ValueError("image_mask leaves no pixel to search. It must be true where pixels count.")
    return replace(source, mask=mask)


def read_template(
    template: Any, mask: Any = None, channel_axis: int | None = None, spacing: Any = None
) -> Template:
    """Check a template, and return a private copy: channels last, with a mask, and NaN outside it."""
    if isinstance(template, Mapping):
        raise ValueError("template is a mapping, which match_all, match_each and track take. Pass one.")
    if is_path(template) and str(template).lower().endswith(".json"):
        template = Template.load(template)
    given = template if isinstance(template, Template) else Template(template)
    channel_axis = -1 if given is template else channel_axis
    (raw, *_), alpha, info = _opened("template", given.mean, channel_axis, spacing)
    axis = info.channel_axis
    if given.info is not None:
        info = replace(given.info, pixel_size=info.pixel_size or given.info.pixel_size)
    shape = tuple(n for i, n in enumerate(raw.shape) if i != axis)
    if max(shape) > MAX_TEMPLATE_SIDE:
        raise ValueError(
            f"template is {_size(shape)}, over the limit of {MAX_TEMPLATE_SIDE} pixels a side. "
            "Crop or downsample it, or check that image and template were not swapped."
        )
    pixels = np.asarray(_unmasked(raw))
    pixels = pixels[..., None] if axis is None else np.moveaxis(pixels, axis, -1)
    counts = np.ones(shape, bool)
    if given is not template and alpha:
        colors, counts = split_alpha(np.moveaxis(pixels, -1, 0))
        pixels = np.moveaxis(colors, 0, -1)
    if not np.isfinite(pixels).all():
        counts &= with_data(np.moveaxis(pixels, -1, 0))[1]
    if not counts.any():
        raise ValueError(
            "template has no usable pixel: all are NaN, infinite or transparent. Choose another."
        )
    for extra in (given.mask, mask):
        if extra is not None:
            counts &= np.asarray(read_mask("mask", extra, shape)).astype(bool)
    if (count := np.count_nonzero(counts)) < _FEWEST_PIXELS:
        raise ValueError(
            f"template is too small: only {count} pixels count. Use a mask of at least {_FEWEST_PIXELS}."
        )
    mean = pixels.astype(float_type(pixels.dtype), order="C")
    inside = mean.reshape(count, -1) if count == counts.size else mean[counts]
    if ((inside == inside[0]) | np.isnan(inside[0])).all():
        raise ValueError("template is flat: every pixel has the same value. Choose a region with detail.")
    if count < counts.size:
        mean[~counts] = np.nan
    mean = mean if axis is not None else mean[..., 0]
    std, modes = _variation("std", given.std, mean), _variation("modes", given.modes, mean)
    return replace(given, mean=mean, mask=counts, std=std, modes=modes, info=info)


def _opened(
    name: str, picture: Any, channel_axis: int | None, spacing: Any
) -> tuple[list[Any], bool, ImageInfo]:
    """Return the levels of an array or a file, whether its last channel is alpha, and what else is known."""
    picture = open_image(picture) if is_path(picture) else picture
    if isinstance(picture, ImageFile):
        picture = picture.one_image(channel_axis)
        levels, axis = _levels(name, Multiscale(picture.levels)), 2 if "C" in picture.axes else None
        alpha, info = picture.alpha, picture.info
    else:
        levels = _levels(name, picture)
        axis = _channel_axis(name, levels[0].shape, channel_axis)
        alpha = has_alpha(levels[0], channel_axis)
        rgb = axis == 2 and levels[0].dtype == np.uint8 and levels[0].shape[2] - alpha == 3
        info = ImageInfo(rgb=rgb, channel_names=RGB if rgb else ())
    shape = tuple(n for at, n in enumerate(levels[0].shape) if at != axis)
    if min(shape) < MIN_SIDE:
        raise ValueError(f"{name} is too small: {_size(shape)}. Use at least {MIN_SIDE} pixels on each side.")
    size = info.pixel_size if spacing is None else read_spacing(f"{name}_spacing", spacing)
    return levels, alpha, replace(info, channel_axis=axis, dtype=levels[0].dtype.name, pixel_size=size)


def _variation(name: str, values: Any, mean: Array) -> Array | None:
    if values is None:
        return None
    values, many = np.array(values, float), name == "modes"
    if values.shape[many:] != mean.shape:
        need = f"{'be one picture for each mode, of' if many else 'have'} its mean's shape, {mean.shape}"
        raise ValueError(f"template.{name} has shape {values.shape}, but must {need}.")
    return values


def read_geometry(template: Template, image_spacing: Any, template_spacing: Any) -> Geometry:
    """Check both pixel sizes. The template's is by default the one that it declares."""
    if template_spacing is None and template.info is not None:
        template_spacing = template.info.pixel_size
    image, own = (
        None if value is None else read_spacing(name, value)
        for name, value in (("image_spacing", image_spacing), ("template_spacing", template_spacing))
    )
    either = image or own or (1.0, 1.0)  # with one alone, the pixels are taken to be equal
    return Geometry((template.mean.shape[0], template.mean.shape[1]), either, own or either)


def prepare(
    template: Template,
    source: InputImage,
    options: Options,
    image_spacing: Any = None,
    template_spacing: Any = None,
) -> Searcher:
    """Prepare a checked template for images with the same channels and pixel size as ``source``."""
    if (channel := template_channel(template, source, options.channel)) is not None:
        template = read_template(template.with_one_channel(channel))
    image_spacing = source.declared.pixel_size if image_spacing is None else image_spacing
    geometry = read_geometry(template, image_spacing, template_spacing)
    shape = geometry.template_shape
    high = options.motion.scale_range[1]
    across = high * math.sqrt(math.prod(shape) * math.prod(np.diagonal(geometry.pixel_ratio)))
    if across < _SMALLEST_OBJECT:
        raise ValueError(
            f"template ({_size(shape)}) would be only {across:.2g} image pixels across even at scale "
            f"{high:g}. Check that both pixel sizes are right and in the same unit, or allow a larger scale."
        )
    mixing = _to_grey(_template_channels(template)) if needs_grey(template, source, options) else None
    return Searcher(template, TemplatePlanes.of(template, geometry, mixing), options)


def template_channel(template: Template, source: InputImage, channel: int | str | None) -> int | None:
    """Return which of a template's channels the ``channel`` option picks, or None if it picks none."""
    if channel is None or template.mean.ndim == 2:
        return None
    count = template.mean.shape[2]
    return _channel("template", channel, count, _names(template), source.declared.channel_names)


def _names(template: Template) -> tuple[str, ...]:
    return () if template.info is None else template.info.channel_names


def _channel(name: str, channel: int | str, count: int, own: tuple[str, ...], other: tuple[str, ...]) -> int:
    """A picture that does not name its channels takes the other's names, if it has as many."""
    names = [each.casefold() for each in (own or (other if len(other) == count else ()))[:count]]
    if isinstance(channel, str) and names.count(channel.casefold()) == 1:
        return names.index(channel.casefold())
    if not isinstance(channel, str) and -count <= channel < count:
        return channel % count
    named = f", named {', '.join(map(repr, own))}" if own else ", with no names"
    raise ValueError(
        f"channel is {channel!r}, but {name} has {count} channel{'s' * (count > 1)}{named}. "
        f"Give a name, or an index from 0 to {count - 1}."
    )


def needs_grey(template: Template, source: Source, options: Options) -> bool:
    """Tell whether intensities are compared in grey: the image is grey, or has other channels."""
    channels = _channels(source)
    return channels == 1 or (channels != _template_channels(template) and options.appearance != "intensity")


def can_fit(searcher: Searcher, shape: tuple[int, int]) -> bool:
    """Tell whether a template, at its smallest scale, has room in an image."""
    room = sorted(n * pixel for n, pixel in zip(shape, searcher.geometry.image_spacing, strict=True))
    short, long = sorted(searcher.options.motion.scale_range[0] * length for length in searcher.planes.extent)
    return short <= _OVERHANG * room[0] and long <= _OVERHANG * max(room[1], math.hypot(*room) - short)


def pair(source: InputImage, searcher: Searcher) -> InputImage:
    """Check that a template could be in an image, and return the image in the template's colors."""
    if not can_fit(searcher, source.shape):
        geometry, low = searcher.geometry, searcher.options.motion.scale_range[0]
        ratio = math.sqrt(math.prod(geometry.template_spacing) / math.prod(geometry.image_spacing))
        size = _size(geometry.template_shape) + f", each {ratio:.3g} image pixels wide" * (ratio != 1)
        raise ValueError(
            f"template ({size}) cannot fit in the image ({_size(source.shape)}) "
            f"even at scale {low:g}. Were the two swapped? If not, allow a smaller scale."
        )
    channel, template = searcher.options.channel, searcher.template
    if channel is not None and (_channels(source) > 1 or template.original is None):
        index = _channel("image", channel, _channels(source), source.declared.channel_names, _names(template))
        source = source if source.channel_axis is None else source.with_one_channel(index)
    channels = _channels(source)
    if searcher.planes.mixing is None:
        return replace(source, mixing=_to_grey(channels))
    if channels != searcher.planes.mixing.shape[1]:
        raise ValueError(
            f"image has {channels} channels and template has {searcher.planes.mixing.shape[1]}. "
            "Give both the same channels, make one of them grey, or leave appearance at 'auto'."
        )
    return replace(source, mixing=searcher.planes.mixing)


def _levels(name: str, picture: Any) -> list[Any]:
    """Return a picture's stored resolutions, finest first."""
    levels = [_array_like(name, level) for level in stored_levels(picture)]
    shapes = [tuple(level.shape) for level in levels]
    if not shapes or any(
        len(coarse) != len(fine) or np.greater(coarse, fine).any() for fine, coarse in pairwise(shapes)
    ):
        raise ValueError(f"{name} has levels of shapes {shapes}, but must have one or more, largest first.")
    return levels


def _unmasked(array: Any) -> Any:
    """Turn what a NumPy or Dask masked array hides into NaN."""
    if isinstance(getattr(array, "_meta", None), np.ma.MaskedArray):
        return array.map_blocks(_unmasked, meta=_unmasked(array._meta))
    if isinstance(array, np.ma.MaskedArray):
        return np.ma.filled(array.astype(float_type(array.dtype)), np.nan)
    return array


def _array_like(name: str, value: Any) -> Any:
    """Return something with a shape and a NumPy dtype that slices lazily where the input does."""
    lazy = hasattr(value, "shape") and isinstance(getattr(value, "dtype", None), np.dtype)
    try:
        array = value if lazy and not isinstance(value, np.matrix) else np.asarray(value)
    except ValueError:
        raise ValueError(
            f"{name} is a list of parts that differ in size, but must be one array. "
            "Wrap the levels of one image in Multiscale, or pass several images to match_each."
        ) from None
    if array.dtype.kind not in "biuf":
        got = f"dtype {array.dtype}" if array.shape else f"type {type(value).__name__}"
        raise ValueError(f"{name} must be an array of real numbers, but it has {got}. Pass its pixel values.")
    if math.isnan(math.prod(array.shape)):
        raise ValueError(f"{name} is a Dask array of unknown size. Call its compute_chunk_sizes() first.")
    if not math.prod(array.shape):
        raise ValueError(f"{name} is empty: its shape is {tuple(array.shape)}. Check the slice that made it.")
    return array


def _channel_axis(name: str, shape: tuple[int, ...], channel_axis: int | None) -> int | None:
    if not (channel_axis is None or (isinstance(channel_axis, Integral) and -3 <= channel_axis < 3)):
        raise ValueError(
            f"channel_axis is {channel_axis!r}, but must be None or an axis of one image, -3 to 2."
        )
    if len(shape) == 2:
        return None
    if len(shape) == 3 and (channel_axis is not None or shape[-1] in (3, 4)):
        return 2 if channel_axis is None else channel_axis % 3
    raise ValueError(
        f"{name} has {len(shape)} dimensions, shape {tuple(shape)}, but must be 2D, or 2D with channels. "
        "Pick one plane, or set channel_axis if an axis holds channels."
    )


def _channels(source: Source) -> int:
    axis = source.channel_axis
    return 1 if axis is None else int(source.levels[0].shape[axis]) - source.alpha


def _template_channels(template: Template) -> int:
    return 1 if template.mean.ndim == 2 else template.mean.shape[2]


def _to_grey(channels: int) -> Array | None:
    if channels == 1:
        return None
    return np.array([_LUMINANCE if channels == 3 else [1 / channels] * channels], np.float32)


def read_mask(name: str, mask: Any, shape: tuple[int, ...] | None = None) -> Any:
    """Check a mask, which is an array or a path, against its picture's shape if that is known."""
    mask = open_image(mask) if is_path(mask) else mask
    if isinstance(mask, ImageFile):
        pixels = mask.one_image().levels[0]
        if pixels.ndim == 3:  # a paint program saves black and white as color, perhaps with alpha
            pixels = pixels[..., :-1].any(2) & (pixels[..., -1] > 0) if mask.alpha else pixels.any(2)
        mask = pixels
    mask = _array_like(name, mask)
    if shape is not None and tuple(mask.shape) != shape:
        raise ValueError(f"{name} has shape {tuple(mask.shape)}, but must have its picture's shape, {shape}.")
    if isinstance(mask, np.ndarray) and mask.dtype.kind == "f":
        return np.abs(np.asarray(mask)) > 0  # NaN does not count, though it is true
    return mask


def read_spacing(name: str, value: Any) -> Pair:
    """Check a pixel size, which is one number or (row, col)."""
    try:
        down, across = np.broadcast_to(np.asarray(value, float), 2).tolist()
    except (TypeError, ValueError):
        down = across = math.nan
    if not (0 < down < math.inf and 0 < across < math.inf):
        raise ValueError(f"{name} is {value!r}, but must be two positive pixel sizes, (row, col).")
    return down, across


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[0]} x {shape[1]} pixels"
