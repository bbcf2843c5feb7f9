"""The finished files of a run, written down one line at a time, so that a killed run can be resumed."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..files import absolute, plain, replacing
from .matches import Matches
from .records import Records, read_records


class Journal:
    """A first line that identifies the job, then for each file its path, its stamp and its new records."""

    def __init__(self, path: Path, job: Any, files: Sequence[Path]) -> None:
        self.path, self._files = path, files
        self._job = hashlib.sha256(json.dumps(job, default=plain).encode()).hexdigest()

    def read(self) -> dict[int, Matches]:
        """Return the results, by index, of those of the files that were finished and have not changed."""
        with self.path.open("rb") as file:
            if file.readline().strip() != self._job.encode():
                raise ValueError(
                    f"{self.path.name} is from a run with other templates or settings. "
                    "Give the same ones, or start again with --overwrite."
                )
            lines: list[Any] = []
            with suppress(ValueError):  # a kill may have cut the last line short
                lines.extend(map(json.loads, file))
        indices = {json.dumps(self._stamp(index)): index for index in range(len(self._files))}
        try:
            return {
                indices[stamp]: Matches(found, like=like, left_out=int(line["left_out"]))
                for line, (found, like) in zip(lines, read_records(lines), strict=True)
                if (stamp := json.dumps(line["file"])) in indices
            }
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"{self.path.name} is damaged: {error}. Start again with --overwrite."
            ) from error

    @contextmanager
    def writing(self, finished: dict[int, Matches]) -> Iterator[Any]:
        """Start again from these results, and yield the function that adds a file's index and result."""
        records = Records()

        def line(index: int, matches: Matches) -> bytes:
            own = {"file": self._stamp(index), "left_out": matches.left_out}
            return json.dumps(records.of(matches, matches.like) | own, default=plain).encode() + b"\n"

        with replacing(self.path) as file:
            file.writelines([f"{self._job}\n".encode(), *(line(*each) for each in finished.items())])
        with self.path.open("ab") as file:

            def add(index: int, matches: Matches) -> None:
                file.write(line(index, matches))
                file.flush()

            empty = None if finished else file.tell()
            try:
                yield add
            finally:
                if file.tell() == empty:  # there is nothing to resume
                    file.close()
                    self.path.unlink()

    def _stamp(self, index: int) -> list[Any]:
        path = absolute(self._files[index])
        with suppress(OSError):
            return [str(path), path.stat().st_size, path.stat().st_mtime_ns]
        return [str(path)]
