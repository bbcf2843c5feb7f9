"""Many found objects, as a sequence, a table, one picture or a file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from ..files import ImageInfo, Location, check_suffix
from ..model import Array, Pair, Progress
from .aligning import Steadied, searched_stack
from .drawing import bounding_box, draw_warped, template_blur, template_picture
from .exports import export
from .labels import label_image, measurements
from .match import MEASURES, Match
from .records import read_results, write_results

if TYPE_CHECKING:
    import pandas as pd

_FLAGS = ["mirrored", "inverted", "look_alike", "by_hand"]  # false where a row lacks them
_LISTED = 5  # matches shown by repr


class Matches(Sequence[Match]):
    """A sequence of ``Match``: best first within an image, and images in order.

    Index it with a number, a slice, a list of numbers, or one boolean for each match, as in
    ``matches[matches.table.score > 0.8]``.

    Attributes
    ----------
    failures
        ``{frame: reason}`` for the images that could not be searched.
    left_out
        How many more objects were seen but not listed, because under 60% of each is in view.
    like
        A match such as the search gives, or None. An empty table takes its columns from it.
    """

    def __init__(
        self,
        found: Iterable[Match] = (),
        failures: Mapping[int, str] | None = None,
        *,
        like: Match | None = None,
        left_out: int = 0,
    ) -> None:
        self._found, self.left_out = tuple(found), left_out
        self.failures = dict(failures or {})
        self.like = self._found[0] if self._found else like

    def __len__(self) -> int:
        return len(self._found)

    def __iter__(self) -> Iterator[Match]:
        return iter(self._found)

    @overload
    def __getitem__(self, index: int) -> Match: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | Array) -> Matches: ...
    def __getitem__(self, index: int | slice | Sequence[int] | Array) -> Match | Matches:
        if isinstance(index, int | np.integer):
            return self._found[index]
        numbers = np.arange(len(self))[list(index) if isinstance(index, tuple) else index]
        return self._with([self._found[number] for number in numbers], self.like)

    def _with(self, found: Iterable[Match], like: Match | None) -> Matches:
        return Matches(found, self.failures, like=like, left_out=self.left_out)

    @classmethod
    def joined(cls, parts: Iterable[Matches]) -> Matches:
        """Return several results as one."""
        parts = list(parts)
        failures = {frame: reason for part in parts for frame, reason in part.failures.items()}
        like = next((part.like for part in parts if part.like is not None), None)
        return cls(chain(*parts), failures, like=like, left_out=sum(part.left_out for part in parts))

    def mapped(self, change: Callable[[Match], Match], failures: Mapping[int, str] | None = None) -> Matches:
        """Return this result with each match changed, and with other ``failures`` if they are given."""
        changed = self._with(map(change, self), self.like and change(self.like))
        changed.failures = changed.failures if failures is None else dict(failures)
        return changed

    @property
    def table(self) -> pd.DataFrame:
        """A new DataFrame with one row for each match."""
        import pandas as pd

        if self.like is None:
            return pd.DataFrame(columns=[*MEASURES, "ambiguous"], dtype=float).astype({"ambiguous": bool})
        table = pd.DataFrame([found.to_dict() for found in self or [self.like]])
        if "appearance" in table:
            table["appearance"] = [found.appearance for found in self or [self.like]]
        for flag in table.columns.intersection(_FLAGS):
            table[flag] = table[flag].eq(True)
        if "channel" in table:
            table["channel"] = table["channel"].astype("Int64")
        return table if self else table.iloc[:0].copy()

    def render(self, origin: Pair, shape: tuple[int, int], step: float = 1.0) -> Array:
        """Draw every warped template into one region of the image's grid, the best on top.

        The result has ``shape``, and its pixel ``i`` shows the image point ``origin + step * i``. It is
        float32, with any channels last, and NaN where there is no object.
        """
        if not step > 0:
            raise ValueError(f"step is {step!r}, but must be a positive number of image pixels.")
        channels = max((found.template.mean.shape[2:] for found in self), default=())
        canvas = np.full((*shape, *channels), np.nan, np.float32)
        # The best match's blur serves all, so that each template is prepared once.
        best = {found.template: found for found in reversed(self._found)}
        blurs = {key: template_blur(found.geometry, found.pose, step) for key, found in best.items()}
        planes = np.atleast_3d(canvas)
        for found in reversed(self._found):
            box = bounding_box(found.geometry, found.pose, origin, shape, step)
            if planes[box].size:
                corner = origin[0] + step * box[0].start, origin[1] + step * box[1].start
                picture = template_picture(found.template, 1, blurs[found.template])
                draw_warped(planes[box], picture, found.geometry, found.pose, corner, step)
        return canvas

    def labels(
        self, origin: Pair = (0, 0), shape: Any = None, step: float = 1.0, *, frame: int | None = None
    ) -> Array:
        """Return an int32 image in which row ``i`` of the table has the label ``i + 1``, and the ground 0.

        Each label is the template's object, without its margin, at the match's pose. Where two overlap,
        they meet in the middle. Matches of several images give a stack, unless ``frame`` picks one.
        ``origin``, ``shape`` and ``step`` choose a part of the image's grid, as in `render`.
        """
        return label_image(self, self.like, origin, shape, step, frame)

    def measure(self, image: Any, *, channel_axis: int | None = None) -> pd.DataFrame:
        """Return the table, with each object's size and intensities under `labels`.

        The new columns are ``area`` and ``diameter``, in the units of the pixel size if the search knew
        it, and ``intensity_mean``, ``intensity_total`` and ``intensity_max``. With several channels, each
        of these ends in a channel's name or index. NaN pixels do not count.

        ``image`` is the searched one, or another on its grid; for matches of several images, what
        `match_each` takes. Of a lazy array, only the parts round the objects are read. ``channel_axis`` is
        as in `Match.warp`.
        """
        return self.table.assign(**dict(measurements(self, self.like, image, channel_axis)))

    def measured(self, image: Any, *, channel_axis: int | None = None) -> Matches:
        """Return these matches with the columns of `measure` in their table, and so in every saved file."""
        table = measurements(self, self.like, image, channel_axis)
        rows = iter([*table.to_numpy(float).tolist(), [np.nan] * table.shape[1]])  # the last is for `like`

        def with_row(found: Match) -> Match:
            values = (value if np.isfinite(value) else None for value in next(rows))
            return replace(found, measurements=tuple(zip(table.columns, values, strict=True)))

        return self._with([with_row(each) for each in self], self.like and with_row(self.like))

    def save(self, path: Location) -> None:
        """Write a file of the kind that the path ends in. A failed save leaves any old file whole.

        ``.json`` keeps everything, for `load`. ``.csv`` is the table, with each match's file, matrix and
        units. ``.geojson`` (for QuPath) and ``.zip`` (ImageJ's ROI set) are one image's outlines, with their
        labels and measurements.
        """
        if check_suffix(path, ".json", ".csv", ".geojson", ".zip") == ".json":
            write_results(path, self, self.failures, self.like, self.left_out)
        else:
            export(path, self, self.table)

    def save_aligned(
        self,
        path: Location,
        *,
        picture: Any = None,
        reference: int | None = None,
        order: int = 3,
        channel_axis: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Write the movie that `stabilize` gives to a calibrated OME-TIFF, in the stack's own type.

        ``picture`` is the stack, as a path or an array. Without it, the files that were searched are read
        again. The other parameters are those of `stabilize` and `Match.save_aligned`.
        """
        searched = self[0].searched if self else None
        if self and all(found.frame is None for found in self):
            raise ValueError("These matches are of one image. Save one: matches[0].save_aligned(path).")
        stack = searched_stack(self) if picture is None else picture
        Steadied.of(stack, self, reference, channel_axis).save(path, searched or ImageInfo(), order, progress)

    @classmethod
    def load(cls, path: Location) -> Matches:
        """Read a ``.json`` file that ``save`` wrote."""
        found, failures, like, left_out = read_results(path)
        return cls(found, failures, like=like, left_out=left_out)

    def __repr__(self) -> str:
        lines = [f"Matches: {len(self)} found" + (f", {len(self.failures)} failed" if self.failures else "")]
        lines[0] += f", {self.left_out} left out at the border" if self.left_out else ""
        lines += [f"  {found!r}" for found in self._found[:_LISTED]]
        if len(self) > _LISTED:
            lines.append(f"  and {len(self) - _LISTED} more: see .table")
        return "\n".join(lines)
