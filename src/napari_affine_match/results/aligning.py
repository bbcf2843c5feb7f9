"""Aligned pictures, drawn a tile at a time: a template on its image, or a stack that holds still."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..execution import Series, shown
from ..files import ImageFile, ImageInfo, Location, Tile, absolute, is_path, open_image, write_ome_tiff
from ..image import sliceable, stored_levels
from ..model import Array, Progress, Template
from .axes import plane_axes
from .drawing import bounding_box, template_blur
from .resampling import antialiasing, resampled

_NOMINAL = 1.25  # a measured pixel size within this factor of the declared one is saved at the declared one


def warped(picture: ImageFile, found: Any, resolution: str, crop: bool, order: int) -> tuple[ImageFile, Tile]:
    """Return the file, and its tiles, that show a picture on the template's grid where a match lies."""
    geometry, pose, onto = found.geometry, found.pose, found.searched or ImageInfo()
    if resolution not in ("template", "image"):
        raise ValueError(f"resolution is {resolution!r}, but must be 'template' or 'image'.")
    # The size of a template pixel, in image pixels along the image's axes.
    nominal = math.sqrt(math.prod(geometry.template_spacing)) / np.array(geometry.image_spacing)
    scale = math.sqrt(math.prod(pose.scale))
    own = nominal if 1 / _NOMINAL < scale < _NOMINAL else nominal * scale
    step = own if resolution == "template" else np.ones(2)
    origin, shape = (step - 1) / 2, np.maximum(np.rint(found.image_shape / step), 1).astype(int)
    box = bounding_box(geometry, pose, origin, shape, step)
    if crop:
        origin, shape = origin + step * [span.start for span in box], [span.stop - span.start for span in box]
        if not all(shape):
            raise ValueError("The match lies wholly outside the image, so there is nothing to crop to.")
        box = bounding_box(geometry, pose, origin, shape, step)
    how = order, template_blur(geometry, pose, step), pose.deformation is not None

    def source(points: Array) -> Array:
        return geometry.unplace(pose, points) + geometry.middle[:, None]

    def tile(frame: tuple[int, ...], rows: slice, cols: slice, channels: slice) -> Array | None:
        down = np.arange(max(rows.start, box[0].start), min(rows.stop, box[0].stop))
        across = np.arange(max(cols.start, box[1].start), min(cols.stop, box[1].stop))
        if not (down.size and across.size):
            return None
        planes = _planes(picture.levels[0][frame], channels)
        part = resampled(planes, origin[0] + step[0] * down, origin[1] + step[1] * across, source, *how)
        if part is None:
            return None
        before = (down[0] - rows.start, 0), (across[0] - cols.start, 0), (0, 0)
        return np.pad(part, before, constant_values=np.nan if part.dtype.kind == "f" else 0)

    size, unit, position = onto.pixel_size, onto.unit, onto.position
    if size is None and picture.info.pixel_size is not None:  # then the match has measured the image's
        size, unit = math.sqrt(math.prod(picture.info.pixel_size)) / (nominal * scale), picture.info.unit
    info = replace(picture.info, pixel_size=None, position=None, unit=unit)
    if size is not None:
        position = tuple((np.add(position or 0.0, origin * size)).tolist())
        info = replace(info, pixel_size=tuple((step * size).tolist()), position=position)
    count = len(picture.frame_axes)
    blank = _unread((*picture.shape[:count], *shape, *picture.shape[count + 2 :]), picture.info.dtype)
    return replace(picture, levels=[blank], info=info), tile


def moving_picture(template: Template, given: Any, channel_axis: int | None) -> ImageFile:
    """Return what ``save_aligned`` moves: a file or an array on the template's grid, or else the template."""
    shape, info = template.mean.shape[:2], template.info or ImageInfo()
    if given is None:
        pixels = template.mean if template.original is None else template.original
        if template.mask is not None and not template.mask.all():
            pixels = pixels.astype(np.result_type(pixels, np.float32))
            pixels[~template.mask.astype(bool)] = np.nan
        return ImageFile([pixels], "YXC"[: pixels.ndim], replace(info, dtype=info.dtype or pixels.dtype.name))
    given = open_image(given) if is_path(given) else given
    if not isinstance(given, ImageFile):
        array = stored_levels(given)[0]
        array = array if hasattr(array, "dtype") else np.asarray(array)
        axes = plane_axes("picture", tuple(array.shape), shape, channel_axis, info.channel_axis)
        others = iter("Q" * (len(array.shape) - 3) + "C")
        letters = ("YX"[axes.index(at)] if at in axes else next(others) for at in range(len(array.shape)))
        given = ImageFile.arranged([sliceable(array)], "".join(letters))
    count = len(given.frame_axes)
    if given.shape[count : count + 2] != shape:
        raise ValueError(
            f"picture has shape {given.shape}, but must have the template's rows and columns, {shape}."
        )
    known = {"pixel_size": info.pixel_size, "unit": info.unit} if given.info.pixel_size is None else {}
    return replace(given, info=replace(given.info, dtype=given.dtype.name, **known))


@dataclass(frozen=True, eq=False)
class Steadied:
    """A stack as it is seen from one frame's pose."""

    series: Series
    maps: dict[int, Array]  # from the pixels of the frame that does not move, to each frame's
    like: Any  # a frame, or an array with its shape and type
    axes: tuple[int, int]  # those of a frame that are its rows and columns

    @classmethod
    def of(
        cls, stack: Any, matches: Sequence[Any], reference: int | None, channel_axis: int | None
    ) -> Steadied:
        """Check a stack against its matches. Of several in one frame, the first counts."""
        series = Series("stack", stack)
        by_frame = {found.frame: found for found in reversed(matches) if found.frame is not None}
        if not by_frame:
            raise ValueError("matches has no match with a frame. Pass a result of track that is not empty.")
        if max(by_frame) >= len(series):
            raise ValueError(
                f"matches reach frame {max(by_frame)}, but stack has {len(series)} frames. "
                "Pass the one tracked."
            )
        wanted = reference + len(series) * (reference < 0) if reference else 0
        still = by_frame[min(by_frame, key=lambda frame: abs(frame - wanted))]
        like = series.stand_in() if series.is_stack else series.image(still.frame)
        channel_axis = 2 if isinstance(like, ImageFile) and "C" in like.axes else channel_axis
        sizes = tuple(like.shape)
        axes = plane_axes("A frame of stack", sizes, still.image_shape, channel_axis, still.channel_axis)
        back = np.linalg.inv(still.homography)
        return cls(series, {frame: found.homography @ back for frame, found in by_frame.items()}, like, axes)

    def draw(
        self, frame: int, image: Any, rows: slice, cols: slice, channels: slice, order: int
    ) -> Array | None:
        """Return (rows, cols, channels) of a frame's ``image`` as it is moved, or None if that is blank."""
        if tuple(image.shape) != tuple(self.like.shape):
            raise ValueError(f"Frame {frame} has shape {image.shape}, but the others have {self.like.shape}.")
        matrix = self.maps[frame]
        planes = _planes(np.moveaxis(sliceable(stored_levels(image)[0]), self.axes, (0, 1)), channels)
        blur, mapping = antialiasing(matrix[:2, :2] / matrix[2, 2]), partial(_projected, matrix)
        return resampled(planes, np.r_[rows] * 1.0, np.r_[cols] * 1.0, mapping, order, blur)

    def save(self, path: Location, searched: ImageInfo, order: int, progress: Progress | None) -> None:
        """Write the movie. A stack that is no file has the calibration of the one that was ``searched``."""
        shape, last = self.like.shape, dict[int, Any]()
        sizes = [shape[axis] for axis in self.axes] + [n for at, n in enumerate(shape) if at not in self.axes]
        declared = self.like if isinstance(self.like, ImageFile) else ImageFile([], "", searched)
        if declared is not self.like and len(searched.channel_names) != math.prod(sizes[2:]):
            declared = replace(declared, info=replace(searched, channel_names=(), rgb=False))

        def tile(index: tuple[int, ...], rows: slice, cols: slice, channels: slice) -> Array | None:
            (frame,) = index
            if frame not in self.maps:
                return None
            if frame not in last:  # read once, for all its tiles and channels
                last.clear()
                last[frame] = self.series.image(frame)
            return self.draw(frame, last[frame], rows, cols, channels, order)

        blank = _unread((len(self.series), *sizes), self.like.dtype)
        axes = (declared.info.frame_axis or "T") + "YXC"[: len(sizes)]
        files = [ImageInfo(path=str(each)) for each in self.series.paths]
        write_aligned(path, replace(declared, levels=[blank], axes=axes), tile, progress, *files)


def searched_stack(matches: Sequence[Any]) -> Any:
    """Open the file or the files in which matches were found, and check that they have not changed."""
    infos = {found.frame: found.searched for found in matches}
    if not infos or not all(info and info.path for info in infos.values()):
        raise ValueError("The matches were not found in a file. Pass the stack as picture.")
    frame, info = min(infos.items())
    # A frame that has no match is saved blank, so any file stands in for it.
    stack: Any = info.path if info.frame_axis else [infos.get(at, info).path for at in range(max(infos) + 1)]
    now = Series("stack", stack).image(frame)
    if info.measured(now, 2 if len(now.shape) == 3 else None).fingerprint != info.fingerprint:
        raise ValueError(
            f"{info.name} does not hold the pixels that were searched. Pass the stack as picture."
        )
    return stack


def _projected(matrix: Array, points: Array) -> Array:
    points = matrix[:, :2] @ points + matrix[:, 2:]
    return points[:2] / np.where(points[2] > 0, points[2], np.nan)


def _planes(pixels: Any, channels: slice) -> Any:
    return (pixels[..., None] if pixels.ndim == 2 else pixels)[..., channels]


def _unread(shape: tuple[int, ...], dtype: Any) -> Array:
    return np.broadcast_to(np.zeros((), dtype), shape)


def write_aligned(
    path: Location, like: ImageFile, tile: Tile, progress: Progress | None, *others: ImageInfo | None
) -> None:
    """Write an aligned picture, but not over its own file or one of the ``others``."""
    target = absolute(path).resolve()
    if any(each and each.path and absolute(each.path).resolve() == target for each in (like.info, *others)):
        raise ValueError(f"{target.name} is one of the pictures being aligned. Save under another name.")
    with shown(progress, "Saving") as report:
        write_ome_tiff(path, like, tile, report)
