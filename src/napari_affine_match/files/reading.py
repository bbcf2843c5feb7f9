"""Opening any image file: TIFF with tifffile, ordinary pictures with Pillow, and the rest with BioIO."""

from __future__ import annotations

import logging
import os
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from .image_file import MICROMETER, ImageFile, calibration, chosen_scene, converted
from .info import RGB, ImageInfo
from .saving import Location
from .tiff import read_tiff

_TIFF = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk", ".svs", ".ndpi", ".qptiff", ".scn")
PICTURES = (".png", ".jpg", ".jpeg", ".jp2", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".pbm", ".tga")
"""The endings of ordinary pictures, which have no calibration."""
_PLUGINS = {".zarr": "ome-zarr", ".ozx": "ome-zarr", ".czi": "czi", ".nd2": "nd2", ".lif": "lif", ".dv": "dv"}
SUFFIXES = (*_TIFF, *PICTURES, *_PLUGINS)
"""The endings by which the images in a folder are known."""

LARGEST_READ = 2**27
"""Bytes. A file with more pixels is read a region at a time."""


def is_path(value: Any) -> TypeGuard[Location]:
    """Tell a path from an array."""
    return isinstance(value, str | os.PathLike)


def absolute(path: Location) -> Path:
    """Return a full path, in which a link keeps its own name."""
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def list_images(given: Any) -> list[Any]:
    """Return one image or several as a list, with each folder replaced by its image files, by name."""
    images = []
    for image in [given] if is_path(given) else given:
        if not is_path(image):
            images.append(image)
        elif not (path := Path(image).expanduser()).is_dir() or path.suffix.lower() in _PLUGINS:
            images.append(path)
        else:
            images += sorted(each for each in path.glob("[!.]*") if each.suffix.lower() in SUFFIXES)
    return images


def open_image(path: Location, *, scene: int | None = None, lazy: bool = False) -> ImageFile:
    """Open an image file, with the axes, channel names and calibration that it declares.

    A damaged file raises a ``ValueError``, and so does a format whose plugin is missing.

    Parameters
    ----------
    path
        TIFF, OME-TIFF, OME-Zarr, an ordinary picture, or any format that an installed BioIO plugin reads.
    scene
        Which image to open, of a file that holds several, such as stage positions. It counts from 0.
    lazy
        Read no pixels of a microscopy file until they are needed. A big file is always opened so.
    """
    file = absolute(path)
    file.stat()  # a missing file is an OSError, and no fault of a format
    suffix, most = file.suffix.lower(), 0 if lazy else LARGEST_READ
    try:
        if suffix in PICTURES:
            opened = _read_picture(file)
        else:
            opened = (read_tiff if suffix in _TIFF else _read_with_bioio)(file, scene, most)
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # each decoder has errors of its own
        raise ValueError(f"{file.name} cannot be read: {str(error).rstrip('.') or repr(error)}.") from error
    return replace(opened, info=replace(opened.info, name=file.name, path=str(file)))


def _read_picture(path: Path) -> ImageFile:
    import imagecodecs
    from PIL import ExifTags, Image, ImageSequence

    def pixels(frame: Any) -> Any:
        if frame.format == "PNG" and ";16" in str(frame.tile) and not frame.is_animated:
            return np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))  # Pillow would keep only 8 bits
        if frame.mode in ("I", "F", "I;16", "I;16B"):
            return np.atleast_3d(frame)
        return np.atleast_3d(frame.convert(mode))

    with Image.open(path) as picture:
        mode = "L" if Image.getmodebase(picture.mode) == "L" else "RGB"
        mode += "A" * picture.has_transparency_data
        # The other frames of a camera's JPEG are previews.
        frames = [picture] if picture.format == "MPO" else ImageSequence.Iterator(picture)
        stack = np.array([pixels(frame) for frame in frames])
        turn = picture.getexif().get(ExifTags.Base.Orientation)
    stack = stack.swapaxes(1, 2) if turn in (5, 6, 7, 8) else stack
    stack = stack[:, :: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]
    info = ImageInfo(channel_names=RGB, rgb=True) if stack.shape[3] > 2 else ImageInfo()
    return ImageFile.arranged([stack], "TYXS", info=info, alpha=stack.shape[3] in (2, 4))


def _read_with_bioio(path: Path, scene: int | None, most: int) -> ImageFile:
    plugin = _PLUGINS.get(path.suffix.lower())
    if plugin is not None and find_spec(f"bioio_{plugin.replace('-', '_')}") is None:
        raise ValueError(f"{path.suffix} files need a plugin. Install it with: pip install bioio-{plugin}")
    from bioio import BioImage

    for name in "bioio", "bioio_base", f"bioio_{plugin}":  # they log a traceback for each absent field
        if not logging.getLogger(name).handlers:
            logging.getLogger(name).addHandler(logging.NullHandler())
    image = BioImage(path)
    image.set_scene(chosen_scene(scene, len(image.scenes), len(image.scenes)))
    sizes, declared, axes = image.physical_pixel_sizes, image.dimension_properties, image.dims.order
    # Of BioIO's readers, only OME-Zarr's gives a unit. The others convert to micrometers.
    units = {at: getattr(declared, at).unit or (None if plugin == "ome-zarr" else MICROMETER) for at in "ZYX"}
    depth, *size = (converted(getattr(sizes, at, None), units[at]) for at in "ZYX")
    if plugin == "ome-zarr":
        place = _zarr_translation(image.metadata.attributes, image.current_scene_index)
        position = [converted(place.get(at), units[at]) for at in "YX"]
        interval = converted(image.time_interval, declared.T.unit, "s")
    else:
        standard = image.standard_metadata
        position = [standard.stage_position_y, standard.stage_position_x]
        interval = standard.timelapse_interval and standard.timelapse_interval.total_seconds()
    rgb = "S" in axes and image.dims.C == 1
    names = RGB if rgb else tuple(str(name) for name in image.channel_names if "S" not in axes)
    levels = [image.dask_data]
    if levels[0].nbytes <= most:
        levels = [levels[0].compute(scheduler="synchronous")]
    else:
        for level in image.resolution_levels[1:]:
            image.set_resolution_level(level)
            levels.append(image.dask_data)
        # A level that also has fewer slices has no plane for each of the full image's.
        planes = axes.index("Y")
        levels = [level for level in levels if level.shape[:planes] == levels[0].shape[:planes]]
    info = ImageInfo(channel_names=names, rgb=rgb, **calibration(size, position))
    steps = {letter: step for letter, step in (("T", interval), ("Z", depth)) if step}
    return ImageFile.arranged(levels, axes, info=info, alpha=rgb and image.dims.S == 4, steps=steps)


def _zarr_translation(attributes: dict[str, Any], scene: int) -> dict[str, float]:
    """Return where an OME-Zarr's first pixel lies along each axis, which BioIO does not report."""
    scales = attributes.get("ome", attributes)["multiscales"][scene]
    names = [axis["name"].upper() for axis in scales.get("axes", [])]
    place = np.zeros(len(names))
    for holder in (scales["datasets"][0], scales):
        for step in holder.get("coordinateTransformations", []):
            place = place * step.get("scale", 1) + step.get("translation", 0)
    return dict(zip(names, place.tolist(), strict=True))
