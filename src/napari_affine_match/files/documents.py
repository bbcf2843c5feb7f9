"""Versioned JSON documents that hold arrays, written so that a failure leaves the old file whole."""

from __future__ import annotations

import base64
import json
import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

VERSION = 1
MAX_FILE_BYTES = 10**9
"""The largest file that is written or read."""

Location = str | os.PathLike[str]
Content = TypeVar("Content")


def write_atomically(path: Location, text: str) -> None:
    """Replace the file in one step, keeping its permissions and any link to it."""
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_document(path: Location, kind: str, content: dict[str, Any]) -> None:
    """Write ``content`` as a document of the given kind."""
    text = json.dumps({"format": _format(kind), "version": VERSION, **content}, allow_nan=False)
    _check_size(path, len(text))
    write_atomically(path, text)


def read_document(path: Location, kind: str, build: Callable[[dict[str, Any]], Content]) -> Content:
    """Return what ``build`` makes of a document, or say why the file is not one."""
    file = Path(path).expanduser()
    _check_size(path, file.stat().st_size)
    try:
        document = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{file.name} is damaged or is not JSON. Open a saved .json {kind} file.") from error
    if not isinstance(document, dict) or document.get("format") != _format(kind):
        raise ValueError(f"{file.name} is not a {kind} file of Affine Match. Open a saved .json {kind} file.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{file.name} has format version {version}, newer than the {VERSION} that this installation "
            "reads. Upgrade napari-affine-match."
        )
    try:
        if version != VERSION:
            raise ValueError(f"its version is {version!r}")
        return build(document)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{file.name} is damaged: {reason}.") from error


def encode_array(array: NDArray[Any]) -> dict[str, Any]:
    """Return an array's type, shape and bytes as JSON values."""
    data = base64.b64encode(array.tobytes()).decode("ascii")
    return {"dtype": array.dtype.str, "shape": list(array.shape), "base64": data}


def decode_array(values: dict[str, Any]) -> NDArray[Any]:
    """Undo ``encode_array``."""
    dtype = np.dtype(values["dtype"])
    if dtype.kind not in "biuf":
        raise ValueError(f"an array holds {dtype}, not real numbers")
    data = base64.b64decode(values["base64"], validate=True)
    return np.frombuffer(data, dtype).reshape(values["shape"]).copy()


def _format(kind: str) -> str:
    return f"napari-affine-match {kind}"


def _check_size(path: Location, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(
            f"{Path(path).name} takes {size / 1e6:.0f} MB, but the limit is {MAX_FILE_BYTES / 1e6:.0f} MB. "
            "Save fewer matches in each file, or save the table as .csv."
        )
