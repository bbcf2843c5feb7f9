"""Matches as an image of labels, and what another image holds under each label."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..execution import Series
from ..files import ImageFile, is_path, open_image
from ..image import TemplatePlanes, silhouette, stored_levels
from ..model import Array, Geometry, Pair, Template
from .axes import read_planes
from .drawing import bounding_box
from .match import Match

if TYPE_CHECKING:
    import pandas as pd

MAX_LABEL_PIXELS = 2**30
"""The most pixels of labels that are drawn at once."""
_BLOCK = 1024  # pixels a side: the objects whose centers lie in one block are measured together
_ROWS = 256  # of one object that are drawn at a time, which bounds memory
_STATISTICS: dict[str, Any] = {"intensity_mean": np.mean, "intensity_total": np.sum, "intensity_max": np.max}


@lru_cache(maxsize=64)
def _depths(template: Template, geometry: Geometry, is_object: bool) -> Array:
    """Return how deep each template pixel lies in its object, up to 1, with one more pixel all round."""
    from scipy.ndimage import distance_transform_edt

    plane = TemplatePlanes.of(template, geometry).plane
    body = np.pad(silhouette(plane, geometry.template_spacing, is_object), 1)
    depths = np.where(body, distance_transform_edt(body) - 0.5, -0.5)
    return depths / depths.max()


def label_image(
    matches: Sequence[Match],
    like: Match | None,
    origin: Pair,
    shape: tuple[int, int] | None,
    step: float,
    frame: int | None,
) -> Array:
    """Return the labels of one image, or a stack of them. `Matches.labels` has the parameters."""
    if not step > 0:
        raise ValueError(f"step is {step!r}, but must be a positive number of image pixels.")
    frames = _by_frame(matches)
    if shape is None:
        shown = matches if frame not in frames else [matches[frames[frame][0]]]
        sizes = np.max([found.image_shape for found in shown] or [like.image_shape if like else (0, 0)], 0)
        shape = tuple(np.ceil((sizes - origin) / step).clip(0).astype(int).tolist())
    count = 0 if frame is not None else max((each + 1 for each in frames if each is not None), default=0)
    if (pixels := max(count, 1) * math.prod(shape)) > MAX_LABEL_PIXELS:
        raise ValueError(
            f"The labels would have {pixels:,} pixels, over the limit of {MAX_LABEL_PIXELS:,}. "
            "Ask for one frame, a smaller shape or a larger step. measure has no such limit."
        )
    kinds = _kinds(matches)
    labels = np.zeros((max(count, 1), *shape), np.int32)
    for canvas, each in zip(labels, range(count) or [frame], strict=True):
        _draw(canvas, {index + 1: matches[index] for index in frames.get(each, ())}, kinds, origin, step)
    return labels if count else labels[0]


def _kinds(matches: Sequence[Match]) -> set[Template]:
    """Return the templates that are known to show an object, because others of their kind were found."""
    return {found.template for found in matches if found.look_alike}


def _by_frame(matches: Sequence[Match]) -> dict[int | None, list[int]]:
    frames: dict[int | None, list[int]] = {}
    for index, found in enumerate(matches):
        frames.setdefault(found.frame, []).append(index)
    return frames


def _draw(
    labels: Array, numbered: dict[int, Match], kinds: set[Template], origin: Pair, step: float = 1.0
) -> None:
    """Draw each match's object as its number. A pixel of several goes to the one that it lies deepest in."""
    from scipy.ndimage import map_coordinates

    shape, deepest = labels.shape, np.zeros(labels.shape, np.float32)
    for number, found in numbered.items():
        geometry = found.geometry
        down, across = bounding_box(geometry, found.pose, origin, shape, step)
        for top in range(down.start, down.stop if across.stop > across.start else 0, _ROWS):
            box = np.s_[top : min(top + _ROWS, down.stop), across]
            points = np.mgrid[box].reshape(2, -1) * step + np.array(origin, float)[:, None]
            points = (
                np.nan_to_num(geometry.unplace(found.pose, points), nan=np.inf) + geometry.middle[:, None]
            )
            depths = _depths(found.template, geometry, found.template in kinds)
            depth = map_coordinates(depths, points + 1, order=1).reshape(labels[box].shape)
            mine = depth > deepest[box]
            labels[box][mine], deepest[box][mine] = number, depth[mine]


def measurements(
    matches: Sequence[Match], like: Match | None, image: Any, channel_axis: int | None
) -> pd.DataFrame:
    """Return one row for each match: its object's size, and the intensities of an image under it."""
    import pandas as pd

    frames = _by_frame(matches)
    series = None if set(frames) <= {None} else Series("image", image)
    parts = []
    for frame, indices in frames.items():
        if series is not None and not (frame is not None and frame < len(series)):
            raise ValueError(f"image holds {len(series)} images, but the matches include frame {frame}.")
        one = image if series is None or frame is None else series.image(frame)
        parts += _of_one_image(
            matches, indices, open_image(one) if is_path(one) else stored_levels(one)[0], channel_axis
        )
    if not parts:
        names = () if like is None or like.searched is None else like.searched.channel_names
        return pd.DataFrame(
            columns=["area", "diameter", *_intensity_columns(names, len(names) or 1)], dtype=float
        )
    # An object that others hide wholly has no pixels.
    return pd.concat(parts).reindex(range(len(matches))).fillna({"area": 0.0, "diameter": 0.0})


def _of_one_image(
    matches: Sequence[Match], indices: list[int], image: Any, channel_axis: int | None
) -> list[pd.DataFrame]:
    import pandas as pd
    from skimage.measure import regionprops_table

    first, kinds = matches[indices[0]], _kinds([matches[index] for index in indices])
    boxes = np.array(
        [
            [
                (each.start, each.stop)
                for each in bounding_box(matches[i].geometry, matches[i].pose, (0, 0), first.image_shape)
            ]
            for i in indices
        ]
    )
    blocks = defaultdict(list)
    for at, corner in enumerate((boxes[:, :, 0] // _BLOCK).tolist()):
        blocks[tuple(corner)].append(at)
    own = image.info.channel_names if isinstance(image, ImageFile) else ()
    names, parts = own or (first.searched.channel_names if first.searched else ()), []
    for mine in blocks.values():
        low, high = boxes[mine, :, 0].min(0), boxes[mine, :, 1].max(0)
        near = np.flatnonzero(((boxes[..., 0] < high) & (boxes[..., 1] > low)).all(1))
        labels = np.zeros(high - low, np.int32)
        _draw(labels, {at + 1: matches[indices[at]] for at in near.tolist()}, kinds, tuple(low))
        labels[~np.isin(labels, np.add(mine, 1))] = 0
        box = np.s_[low[0] : high[0], low[1] : high[1]]
        pixels = read_planes("image", image, first.image_shape, box, channel_axis, first.channel_axis)[0]
        table = (
            regionprops_table(
                labels,
                pixels,
                ("label", "area"),
                extra_properties=[_statistics],
                spacing=first.geometry.image_spacing,
            )
            if labels.any()
            else {}
        )
        if table:
            rows, area = np.take(indices, table.pop("label") - 1), table.pop("area")
            columns = dict(zip(_intensity_columns(names, pixels.shape[2]), table.values(), strict=True))
            parts.append(pd.DataFrame({"area": area, "diameter": 2 * np.sqrt(area / np.pi), **columns}, rows))
    return parts


def _statistics(inside: Array, pixels: Array) -> Array:
    values = pixels[inside].astype(float)
    values = values[np.isfinite(values)]
    return np.array([each(values) if len(values) else np.nan for each in _STATISTICS.values()])


def _intensity_columns(names: tuple[str, ...], channels: int) -> list[str]:
    """Channels go by their names, if each has its own, and else by their indices."""
    endings = [
        f"_{each}" for each in (names if len(set(names)) == len(names) == channels else range(channels))
    ]
    return [name + ending for name in _STATISTICS for ending in (endings if channels > 1 else [""])]
