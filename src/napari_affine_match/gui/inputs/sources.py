"""Layers and their files: what a layer's file declares, and a file as calibrated layers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ...files import PICTURES, SUFFIXES, ImageFile, ImageInfo, absolute, open_image

_DECLARED = "affine_match_file"  # the metadata key of layers that this module has made
_AXIS_NAMES = {"C": "channel", "T": "time", "Z": "z"}
_COLORS = ("green", "magenta", "cyan", "yellow", "red", "blue")
_PURE = ("red", "green", "blue")


class Declared(NamedTuple):
    """A layer's file, with a letter of ``ImageFile.axes`` for each of the layer's axes, or Q if unknown."""

    info: ImageInfo
    axes: str
    steps: Mapping[str, float]

    def axis(self, letter: str) -> int | None:
        """Return the layer's axis that the file gives this letter, if any."""
        return self.axes.index(letter) if letter in self.axes else None


def declared(layer: Any) -> Declared:
    """Return what a layer's source file says of it. napari's own reader drops all that."""
    shape = tuple(layer.data.shape)
    if _DECLARED in layer.metadata:
        info, steps, layouts = layer.metadata[_DECLARED]
    else:
        path = Path(layer.source.path or "")
        known = path.suffix.lower() in SUFFIXES and path.exists()
        info, steps, layouts = _header(path, path.stat().st_mtime_ns) if known else (ImageInfo(), {}, {})
    for letters, sizes in layouts.items():
        axes = [axis for axis, size in enumerate(shape) if size > 1][-len(sizes) :]  # files may be stacked
        if tuple(shape[axis] for axis in axes) == sizes:
            named = dict(zip(axes, letters, strict=True))
            return Declared(info, "".join(named.get(axis, "Q") for axis in range(layer.ndim)), steps)
    return Declared(ImageInfo() if layouts else info, "Q" * layer.ndim, {})


def axis_name(viewer: Any, layer: Any, axis: int) -> str:
    """Return what the file calls an axis, or else what the viewer does."""
    return _AXIS_NAMES.get(declared(layer).axes[axis], f"axis {viewer.dims.axis_labels[axis - layer.ndim]}")


def declared_plane(
    layers: Sequence[Any], axes: tuple[int, int], frame_axis: int | None, channel_axis: int | None
) -> ImageInfo:
    """Return what holds of the plane that has these axes of a layer. Further layers are its channels."""
    file, layer = declared(layers[0]), layers[0]
    info = replace(file.info, frame_axis=None if frame_axis is None else file.axes[frame_axis])
    is_whole = channel_axis is not None and file.axes[channel_axis] == "C"
    if len(layers) > 1:
        names = [declared(each).info.channel_names[0] if is_split(each) else each.name for each in layers]
        info = replace(info, channel_names=tuple(names) if channel_axis is None else ())
    elif not (is_whole or is_split(layer) or getattr(layer, "rgb", False)):
        info = replace(info, channel_names=())
    is_upright = (file.axis("Y"), file.axis("X")) == axes
    return info if is_upright else replace(info, pixel_size=None, position=None, unit=None)


def common_name(layers: Sequence[Any]) -> str:
    """Return the name of a layer, or the words with which those of its channels all start."""
    places = zip(*(layer.name.split(" ") for layer in layers), strict=False)
    shared = takewhile(lambda words: len(set(words)) == 1, places)
    return " ".join(words[0] for words in shared) or layers[0].name


def is_split(layer: Any) -> bool:
    """Tell whether a layer is one of several channels that `file_layers` made of a file."""
    return _DECLARED in layer.metadata and len(layer.metadata[_DECLARED][0].channel_names) == 1


@lru_cache(maxsize=256)
def _header(path: Path, _modified: int) -> tuple[ImageInfo, Mapping[str, float], dict[str, tuple[int, ...]]]:
    """Return a file's description, its steps, and the shapes that a reader may give it, by their axes."""
    if path.suffix.lower() not in PICTURES:
        with suppress(OSError, ValueError):  # another reader opened it, and it is searched as that left it
            file = open_image(path, lazy=True)
            return file.info, file.steps, dict([file.stored, _one_channel(file)])
    return ImageInfo(path.name, path=str(absolute(path))), {}, {}


def _one_channel(file: ImageFile) -> tuple[str, tuple[int, ...]]:
    axes = file.axes.removesuffix("C")
    return axes, file.shape[: len(axes)]


def file_layers(file: ImageFile, *, scaled: bool = True) -> list[tuple[Any, dict[str, Any], str]]:
    """Return napari's data for a file, with a layer for each channel. ``scaled`` puts it on the stage."""
    info, frames = file.info, file.frame_axes
    name = Path(info.name).stem.removesuffix(".ome")
    shared: dict[str, Any] = {"multiscale": len(file.levels) > 1, "rgb": False}
    shared["axis_labels"] = [_AXIS_NAMES.get(letter, letter.lower()) for letter in file.axes.replace("C", "")]
    if scaled and info.pixel_size is not None:
        shared["scale"] = (1,) * len(frames) + info.pixel_size
        shared["translate"] = (0,) * len(frames) + (info.position or (0, 0))
        shared["units"] = ("pixel",) * len(frames) + (info.unit,) * 2

    def layer(levels: Any, own: ImageInfo, layout: Any, **style: Any) -> tuple[Any, dict[str, Any], str]:
        metadata = {_DECLARED: (own, file.steps, dict([layout]))}
        data = list(levels) if shared["multiscale"] else levels[0]
        return data, shared | style | {"metadata": metadata}, "image"

    if "C" not in file.axes:
        return [layer(file.levels, replace(info, channel_names=()), _one_channel(file), name=name)]
    if file.alpha or (info.rgb and file.dtype == "uint8"):
        colors = [0, 0, 0, 1] if file.shape[-1] == 2 else slice(None)
        levels = [level[..., colors] for level in file.levels]
        return [layer(levels, info, (file.axes, levels[0].shape), name=name, rgb=True)]
    names = [*info.channel_names, *[""] * file.shape[-1]]
    return [
        layer(
            [level[..., channel] for level in file.levels],
            replace(info, channel_names=(names[channel],), rgb=False),
            _one_channel(file),
            name=f"{name} {names[channel] or channel}",
            colormap=(_PURE if info.rgb else _COLORS)[channel % len(_COLORS)],
            blending="additive",
        )
        for channel in range(file.shape[-1])
    ]
