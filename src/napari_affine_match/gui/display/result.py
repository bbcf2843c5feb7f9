"""One search's matches in the viewer: which are shown and selected, and the layers that show them."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from psygnal import Signal

from ...results import Matches
from ..inputs import data_to_screen, transform
from .entry import Entry
from .outcome import Outcome
from .outlines import Outlines
from .result_layers import ResultLayers
from .status import summary

_TINY, _COMFORTABLE = 16, 120  # screen pixels across: an object too small to judge, and how it is then shown


class Result:
    """Outcome on show. Matches are known by their number, which is their place in ``outcome.entries``.

    Attributes
    ----------
    shown
        The numbers of the matches that pass ``min_score`` and are not deleted.
    selected
        The numbers of the selected matches.
    """

    changed = Signal()
    selection_changed = Signal()

    def __init__(self, viewer: Any, outcome: Outcome, replaces: Result | None = None) -> None:
        self._viewer = weakref.ref(viewer)
        self.outcome = outcome
        self.layers = ResultLayers(outcome) if replaces is None else replaces.release().for_outcome(outcome)
        self.min_score: float | None = None
        self.shown: list[int] = []
        self.selected: list[int] = []
        self._deleted: set[int] = set()
        self._outlines: Outlines | None = None
        if not any(entry.accepted for entry in outcome.entries):
            self.layers.remove(viewer)
        self._draw()

    @property
    def viewer(self) -> Any:
        """The viewer that shows this result."""
        return self._viewer()

    @property
    def entries(self) -> list[Entry]:
        """The entries on show."""
        return [self.outcome.entries[number] for number in self.shown]

    @property
    def chosen(self) -> list[Entry]:
        """The selected entries, or all on show if none is selected."""
        return [self.outcome.entries[number] for number in self.selected] or self.entries

    @property
    def matches(self) -> Matches:
        """The matches on show."""
        like = next((entry.match for entry in self.outcome.entries), None)
        return Matches((entry.match for entry in self.entries), self.outcome.failures, like=like)

    @property
    def summary(self) -> str:
        """What the status line says of this result."""
        shown = set(self.shown)
        hidden = [entry for number, entry in self._remaining() if number not in shown]
        return summary(self.outcome, self.entries, hidden)

    @property
    def default_score(self) -> float:
        """The score at which exactly the probable matches are shown."""
        return min((entry.match.score for entry in self.outcome.entries if entry.accepted), default=1.0)

    @property
    def best_doubtful(self) -> Entry | None:
        """The most probable candidate, if nothing is on show."""
        entries = [] if self.shown else [entry for _, entry in self._remaining() if not entry.accepted]
        return max(entries, key=lambda entry: entry.match.probability, default=None)

    def appearing(self) -> Iterator[None]:
        """Add the new layers, pausing before each, and bring a lone match into view."""
        while self.layers.waiting:
            yield
            self.layers.add_next(self.viewer)
        if len(self.shown) == 1:
            self.look_at(self.shown[0], if_unseen=True)

    def filter(self, min_score: float | None) -> None:
        """Show what scores at least this. Below ``default_score``, that takes in doubtful candidates."""
        self.min_score = min_score
        if self._passing() != self.shown:
            self._redraw()

    def extend(self, entries: Iterable[Entry]) -> None:
        """Add matches, as tracking finds them."""
        self.outcome.entries.extend(entries)
        self._redraw()

    def delete(self, numbers: Iterable[int]) -> None:
        """Drop matches for good."""
        self._deleted.update(numbers)
        self._redraw()

    def select(self, numbers: Sequence[int]) -> None:
        """Select matches, in the outlines too."""
        if sorted(numbers) != self.selected:
            self.selected = sorted(numbers)
            self._mark_selection()
            self.selection_changed.emit()

    def look_at(self, number: int, *, if_unseen: bool = False) -> None:
        """Center the view on a match, on its plane, and zoom in if it is too small to judge.

        With ``if_unseen``, a view in which the match can be seen already is left alone.
        """
        entry, viewer = self.outcome.entries[number], self.viewer
        plane, camera = self.outcome.image.at(entry.match.frame), viewer.scene.camera
        to_screen = (
            plane.to_screen if self._outlines is None else data_to_screen(viewer, self._outlines.layer)
        )
        points = plane.lift(np.vstack([entry.match.pose.center, entry.outline]))
        world = np.tile(np.array(viewer.dims.point, float), (len(points), 1))
        world[:, -points.shape[1] :] = transform(to_screen, points)
        hidden, shown = list(viewer.dims.not_displayed), list(viewer.dims.displayed)
        viewer.dims.set_point(hidden, world[0, hidden].tolist())
        size = np.ptp(world[:, shown], axis=0).max()
        off_center = np.abs(world[0, shown] - camera.center[-len(shown) :])[-2:] * camera.zoom
        if size * camera.zoom < _TINY:
            camera.zoom = _COMFORTABLE / size
        elif if_unseen and (off_center < np.array(viewer.canvas.size) / 2).all():
            return
        camera.center = tuple(world[0, shown])

    def release(self) -> ResultLayers:
        """Stop following the outlines, and give up the layers."""
        self._follow(None)
        return self.layers

    def _remaining(self) -> Iterator[tuple[int, Entry]]:
        return ((n, entry) for n, entry in enumerate(self.outcome.entries) if n not in self._deleted)

    def _passing(self) -> list[int]:
        cut = -math.inf if self.min_score is None else self.min_score
        doubtful = self.min_score is not None and self.min_score < self.default_score
        passing = [
            (entry.match.frame or 0, number)
            for number, entry in self._remaining()
            if entry.match.score >= cut and (entry.accepted or doubtful)
        ]
        return [number for _, number in sorted(passing)]

    def _redraw(self) -> None:
        adding = self.layers.waiting  # someone is adding them, one at a time
        self._draw()
        while self.layers.waiting and not adding:
            self.layers.add_next(self.viewer)

    def _draw(self) -> None:
        self.shown = self._passing()
        self.selected = sorted(set(self.selected) & set(self.shown))
        self.layers.draw(self.viewer, self.entries, self.matches)
        self._follow(self.layers.outlines)
        self._mark_selection()
        self.changed.emit()

    def _mark_selection(self) -> None:
        if self.layers.outlines is not None:
            self.layers.outlines.mark({self.outcome.entries[number] for number in self.selected})

    def _follow(self, outlines: Outlines | None) -> None:
        if outlines is self._outlines:
            return
        if self._outlines is not None:
            self._outlines.picked.disconnect(self._picked)
            self._outlines.deleted.disconnect(self._removed)
        self._outlines = outlines
        if outlines is not None:
            outlines.picked.connect(self._picked)
            outlines.deleted.connect(self._removed)

    def _numbers(self, entries: Sequence[Entry]) -> list[int]:
        wanted = set(entries)
        return [number for number in self.shown if self.outcome.entries[number] in wanted]

    def _picked(self, entries: list[Entry]) -> None:
        self.select(self._numbers(entries))

    def _removed(self, entries: list[Entry]) -> None:
        self.delete(self._numbers(entries))
