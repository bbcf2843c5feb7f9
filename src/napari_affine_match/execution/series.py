"""A series of images, read one at a time: the frames of a stack, or a list of arrays or paths."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..files import ImageFile, Location, absolute, is_path, list_images, open_image
from ..image import Piece, chunk_shape, is_multiscale, sliceable, stored_levels

_LARGEST_READ = 2**28  # bytes. A larger frame stays lazy, and a larger chunk of frames is not kept


class Series:
    """The first axis of an array or a file, or a sequence of arrays or paths, each read when asked for."""

    def __init__(self, name: str, images: Any) -> None:
        images = _opened(name, images) if is_path(images) else stored_levels(images)[0]
        if isinstance(images, ImageFile):
            _check_is_stack(images)
        self.is_stack = hasattr(images, "dtype") and getattr(images.dtype, "kind", "") not in ("O", "U")
        if isinstance(images, bytes | Mapping) or not (self.is_stack or isinstance(images, Iterable)):
            raise ValueError(
                f"{name} is a {type(images).__name__}, but must be a stack, or a list of arrays or of paths."
            )
        if self.is_stack and len(images.shape) not in (3, 4):
            raise ValueError(
                f"{name} has shape {tuple(images.shape)}, but must be (frames, rows, cols), with or without "
                "channels. For one image, use match."
            )
        self.images: Any = images if self.is_stack else list(images)
        self._chunk: tuple[int, Any] = (-1, None)

    def __len__(self) -> int:
        return int(self.images.shape[0]) if self.is_stack else len(self.images)

    def stand_in(self) -> Any:
        """Return an array with the shape and type of a stack's frames, which takes no memory."""
        dtype = self.images.dtype if isinstance(self.images.dtype, np.dtype) else float
        blank = np.broadcast_to(np.zeros((), dtype), tuple(self.images.shape[1:]))
        return replace(self.images[0], levels=[blank]) if isinstance(self.images, ImageFile) else blank

    @cached_property
    def paths(self) -> list[Path]:
        """The files in a sequence."""
        return [] if self.is_stack else [absolute(each) for each in self.images if is_path(each)]

    @cached_property
    def folder(self) -> str:
        """The deepest folder that holds all of ``paths``, from which the table names them."""
        if len({path.anchor for path in self.paths}) != 1:
            return ""
        return os.path.commonpath([path.parent for path in self.paths]).rstrip(os.sep) + os.sep

    def piece(self, frame: int) -> Piece:
        """Return one image, unread."""
        return Piece(self.images, frame) if self.is_stack else Piece(self.images[frame])

    def is_big(self, frame: int) -> bool:
        """Tell whether an image is better read a region at a time."""
        image = self.stand_in() if self.is_stack else self.images[frame]
        return is_multiscale(image) or _bytes(image) > _LARGEST_READ

    def image(self, frame: int) -> Any:
        """Return one image: in memory, unless it is big."""
        if self.is_big(frame):
            return Piece(self._sliceable, frame).lazy() if self.is_stack else self.images[frame]
        if self._depth == 1:
            return self.piece(frame).read()
        first, (kept, pixels) = frame - frame % self._depth, self._chunk
        if kept != first:
            pixels = Piece(self.images, slice(first, first + self._depth)).read()
            self._chunk = first, pixels
        return pixels[frame - first]

    def reason(self, frame: int, error: BaseException) -> str:
        """Say why an image could not be searched, with its path if it has one."""
        text = (str(error).strip() or type(error).__name__).splitlines()[0]
        image = None if self.is_stack else self.images[frame]
        if not is_path(image):
            return text
        name = Path(image).name
        return os.fspath(image) + (text.removeprefix(name) if text.startswith(f"{name} ") else f": {text}")

    @cached_property
    def _depth(self) -> int:
        """How many frames to read at once, so that a chunk that holds several is decoded once."""
        chunks = chunk_shape(self.images) if self.is_stack else None
        return max(min(chunks[0], _LARGEST_READ // max(_bytes(self.stand_in()), 1)), 1) if chunks else 1

    @cached_property
    def _sliceable(self) -> Any:
        """The stack, as a kind of array of which a frame can be taken without reading it."""
        return self.images if isinstance(self.images, ImageFile) else sliceable(self.images)


def _opened(name: str, path: Location) -> ImageFile | list[Path]:
    file = absolute(path)
    if not file.exists():
        raise ValueError(
            f"{name} is {str(path)!r}, but there is no such file. Pass a stack's file, a folder, or a "
            "list of arrays or of paths."
        )
    return open_image(file) if (files := list_images(file)) == [file] else files


def _check_is_stack(file: ImageFile) -> None:
    if file.frame_axes not in ("T", "Z", "Q", "QQ"):  # of two undeclared axes, one may be channels
        fix = "Take one with open_image(path)[index]" if file.frame_axes else "For one image, use match"
        raise ValueError(
            f"{file.info.name} holds {file.contents or 'one image'}, but must be one stack. {fix}."
        )


def _bytes(image: Any) -> int:
    return math.prod(getattr(image, "shape", ())) * getattr(getattr(image, "dtype", None), "itemsize", 1)
