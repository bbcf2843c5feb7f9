"""Replacing a file in one step, so that a failure leaves the old one whole."""

from __future__ import annotations

import errno
import os
import platform
import re
import shutil
import stat
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

Location = str | os.PathLike[str]

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_DRAFT = re.compile(r"\.affine-match-(?P<host>\w{8})-(?P<process>\d{1,9})-\w{32}\.part")
_ABANDONED = 24 * 3600  # seconds without a write, after which a draft is dead whoever made it


def check_suffix(path: Location, *suffixes: str) -> str:
    """Return which of the suffixes a path ends in, so that no file gets another format's content."""
    for suffix in suffixes:
        if Path(path).name.lower().endswith(suffix):
            return suffix
    raise ValueError(f"path is {str(path)!r}, but must end in {' or '.join(suffixes)}.")


@contextmanager
def replacing(path: Location) -> Iterator[BinaryIO]:
    """Yield a draft to write, which then takes the file's place with its permissions, owner and group.

    A link to the file still leads to it. A write-protected file raises ``PermissionError``.
    """
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".affine-match-{_HOST}-{os.getpid()}-{uuid.uuid4().hex}.part")
    try:
        check_writable(target)
        _remove_dead_drafts(target.parent)
        with draft.open("x+b") as file:
            if target.exists():
                _copy_access(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft), str(target)):
            raise  # about some other file, which was being read
        raise type(error)(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_writable(path: Path) -> None:
    """Raise the error that saving here would, before any work is spent."""
    if not path.exists():
        path.parent.resolve(strict=True)
    elif not path.is_file():
        raise OSError(errno.EINVAL, "Not an ordinary file", str(path))
    elif not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):  # root has access to anything
        raise PermissionError(errno.EACCES, "The file is write-protected", str(path))


def _copy_access(old: Path, new: Path) -> None:
    status = old.stat()
    if hasattr(os, "chown"):
        for owner in (-1, status.st_uid):  # only root may give a file away
            with suppress(OSError):
                os.chown(new, owner, status.st_gid)
    with suppress(OSError):  # some network drives have no modes
        new.chmod(stat.S_IMODE(status.st_mode))
        shutil.copystat(old, new)  # for the access control list


def _remove_dead_drafts(folder: Path) -> None:
    """Delete the drafts that killed saves left in a folder."""
    for path in folder.glob(".affine-match-*.part"):
        if draft := _DRAFT.fullmatch(path.name):
            from psutil import pid_exists

            killed = draft["host"] == _HOST and not pid_exists(int(draft["process"]))
            with suppress(OSError):
                if killed or time.time() - path.stat().st_mtime > _ABANDONED:
                    path.unlink()
