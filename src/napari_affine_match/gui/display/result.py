"""One search's matches in the viewer: which are shown and selected, and the layers that show them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from psygnal import Signal

from ...model import Array
from ...results import Match, Matches
from ..inputs import Drawn, TemplateSource, box_round, in_world, lesson, moved
from .camera import bring_into_view, uncover
from .entry import Entry
from .outcome import Outcome
from .overlay import View
from .result_layers import ResultLayers
from .status import summary

_Edit = Mapping[int, Entry | None]  # the new entry for each number, or None to delete it


class Result:
    """An outcome on show. Matches are known by their number, which is their place in ``outcome.entries``.

    Attributes
    ----------
    shown
        The numbers of the matches that pass ``min_score`` and are not deleted.
    selected
        The numbers of the selected matches.
    """

    changed = Signal()
    selection_changed = Signal()

    def __init__(self, viewer: Any, outcome: Outcome, view: View, replaces: Result | None = None) -> None:
        self.outcome, self._view = outcome, view
        self.layers = (
            ResultLayers(viewer, outcome) if replaces is None else replaces.release().for_outcome(outcome)
        )
        self.min_score: float | None = None
        self.shown: list[int] = []
        self.selected: list[int] = []
        self._measured: dict[Entry, dict[str, float]] = {}
        self._deleted: set[int] = set()
        self._undo: list[_Edit] = []
        self._redo: list[_Edit] = []
        for signal, slot in self._connections():
            signal.connect(slot)
        self._draw()

    @property
    def viewer(self) -> Any:
        """The viewer that shows this result."""
        return self.layers.viewer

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
        return Matches(
            (entry.match for entry in self.entries),
            self.outcome.failures,
            like=like,
            left_out=self.outcome.left_out,
        )

    @property
    def summary(self) -> str:
        """What the status line says of this result."""
        shown = set(self.shown)
        hidden = [entry for number, entry in self._remaining() if number not in shown]
        return summary(self.outcome, self.entries, hidden)

    @property
    def default_score(self) -> float:
        """The score at which exactly the probable matches are shown."""
        found = (entry.match for entry in self.outcome.entries if entry.accepted)
        return min((each.score for each in found if not each.by_hand), default=1.0)

    @property
    def best_doubtful(self) -> Entry | None:
        """The most probable candidate, if nothing is on show."""
        entries = [] if self.shown else [entry for _, entry in self._remaining() if not entry.accepted]
        return max(entries, key=lambda entry: entry.match.probability, default=None)

    @property
    def touched(self) -> bool:
        """Whether it holds any work of the user's, down to a cut on the score."""
        filtered = self.min_score is not None and self.outcome.found_any
        return bool(self._undo or self._redo or filtered or self.layers.touched)

    @property
    def added_cells(self) -> dict[int, dict[Any, Any]]:
        """For each match on show, what was measured and what the user has put in ``features``."""
        own = {} if self.layers.outlines is None else self.layers.outlines.annotations
        entries = self.outcome.entries
        return {
            number: self._measured.get(entries[number], {}) | own.get(number, {}) for number in self.shown
        }

    def lessons(self) -> dict[Any, list[tuple[TemplateSource, bool]]]:
        """Return, by label, the objects that the user has added or deleted, here and in the runs before."""
        outcome, image = self.outcome, self.outcome.image
        lessons = {label: list(source.lessons) for label, source in outcome.sources.items()}
        for number, entry in enumerate(outcome.entries):
            found, deleted = entry.match, number in self._deleted
            if found.by_hand != deleted:
                new = lesson(image, found.frame, box_round(found))
                earlier = [each for each in lessons[found.label] if not _is_at(each[0], found)]
                lessons[found.label] = [*earlier, (new, found.by_hand)]
        if None in lessons and self.layers.outlines is not None:  # among classes, a drawing has no label
            lessons[None] += [(lesson(image, *drawing), True) for drawing in self.layers.outlines.drawings]
        return lessons

    def set_measured(self, measured: Mapping[Entry, dict[str, float]]) -> None:
        """Add columns to the rows of some entries. A match that is moved afterwards has none."""
        _ = self.added_cells  # read first, so that a changed value is not taken for the user's
        self._measured.update(measured)
        for entry, cells in measured.items():
            entry.row.update(cells)
        self._redraw()

    @property
    def history(self) -> tuple[int, int]:
        """How many edits can be undone, and how many redone."""
        return len(self._undo), len(self._redo)

    def appearing(self) -> Iterator[None]:
        """Add the new layers, pausing before each, and make them what the user sees."""
        while self.layers.waiting:
            yield
            self.layers.add_next()
        if self.shown:
            self._reveal()

    def _reveal(self) -> None:
        outcome = self.outcome
        self.layers.to_front()
        hidden = [
            name for each in outcome.sources.values() for name in uncover(self.viewer, outcome.image, each)
        ]
        if hidden:
            which = repr(hidden[0]) if len(hidden) == 1 else f"{len(hidden)} template layers"
            outcome.news.append(f"Hid {which}, which lay over the image.")
        frames = {entry.match.frame for entry in self.entries}
        frame = (
            outcome.image.frame
            if len(frames) > 1 and outcome.image.frame in frames
            else self.entries[0].match.frame
        )
        here = [entry for entry in self.entries if entry.match.frame == frame]
        bring_into_view(self.viewer, outcome.image, here, center=False)

    def set_view(self, view: View) -> None:
        """Draw the overlay in another way."""
        if view != self._view:
            self._view = view
            self.layers.draw_overlay(view)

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
        """Drop matches."""
        self._edit(dict.fromkeys(numbers))

    def put(self, matches: Mapping[int, Match], *, amend: bool = False) -> None:
        """Replace matches, or add one under the next free number. With ``amend``, join the last edit."""
        image = self.outcome.image
        self._edit(
            {
                number: Entry(in_world(replace(found, measurements=()), image))
                for number, found in matches.items()
            },
            amend=amend,
        )

    def undo(self) -> None:
        """Take back the last deletion, addition or move."""
        if self._undo:
            self._redo.append(self._apply(self._undo.pop()))
            self._redraw()

    def redo(self) -> None:
        """Make the last undone edit again."""
        if self._redo:
            self._undo.append(self._apply(self._redo.pop()))
            self._redraw()

    def select(self, numbers: Sequence[int]) -> None:
        """Select matches, in the outlines too."""
        if sorted(numbers) != self.selected:
            self.selected = sorted(numbers)
            self._mark_selection()
            self.selection_changed.emit()

    def look_at(self, number: int) -> None:
        """Center the view on a match, on its plane, at a size at which it can be judged."""
        bring_into_view(self.viewer, self.outcome.image, [self.outcome.entries[number]], center=True)

    def release(self) -> ResultLayers:
        """Stop following the layers, and give them up."""
        for signal, slot in self._connections():
            signal.disconnect(slot)
        return self.layers

    def _connections(self) -> list[tuple[Any, Callable[..., None]]]:
        layers = self.layers
        return [
            (layers.picked, self.select),
            (layers.deleted, self.delete),
            (layers.moved, self._moved),
            (layers.undone, self.undo),
            (layers.redone, self.redo),
        ]

    def _edit(self, edit: _Edit, *, amend: bool = False) -> None:
        if edit:
            self._undo.append({**self._apply(edit), **(self._undo.pop() if amend and self._undo else {})})
            self._redo.clear()
            self.outcome.news.clear()
            self._redraw()

    def _apply(self, edit: _Edit) -> _Edit:
        """Make an edit, and return the one that takes it back."""
        entries = self.outcome.entries
        back = {n: None if n in self._deleted or n >= len(entries) else entries[n] for n in edit}
        for number, entry in edit.items():
            if entry is None:
                self._deleted.add(number)
            else:
                self._deleted.discard(number)
                entries[number : number + 1] = [entry]
        return back

    def _moved(self, matrices: Mapping[int, Array]) -> None:
        entries = self.outcome.entries
        try:
            self.put({number: moved(entries[number].match, matrix) for number, matrix in matrices.items()})
        except ValueError:  # squashed flat, so it goes back
            self._edit({number: replace(entries[number]) for number in matrices})

    def _remaining(self) -> Iterator[tuple[int, Entry]]:
        return ((n, entry) for n, entry in enumerate(self.outcome.entries) if n not in self._deleted)

    def _passing(self) -> list[int]:
        cut = -math.inf if self.min_score is None else self.min_score
        doubtful = self.min_score is not None and self.min_score < self.default_score
        passing = [
            (entry.match.frame or 0, number)
            for number, entry in self._remaining()
            if entry.match.by_hand or (entry.match.score >= cut and (entry.accepted or doubtful))
        ]
        return [number for _, number in sorted(passing)]

    def _redraw(self) -> None:
        adding = self.layers.waiting  # someone is adding them, one at a time
        self._draw()
        if self.layers.waiting and not adding:
            for _ in self.appearing():
                pass

    def _draw(self) -> None:
        self.shown = self._passing()
        self.selected = sorted(set(self.selected) & set(self.shown))
        self.layers.draw(dict(zip(self.shown, self.entries, strict=True)), self.matches, self._view)
        self._mark_selection()
        self.changed.emit()

    def _mark_selection(self) -> None:
        if self.layers.outlines is not None:
            self.layers.outlines.mark(set(self.selected))


def _is_at(source: TemplateSource, found: Match) -> bool:
    """Tell whether an earlier lesson is of a match's object."""
    assert isinstance(source.drawn, Drawn)
    points = source.drawn.polygons[0][:, source.plane.axes]
    near = np.abs(points.mean(0) - found.pose.center) < np.ptp(points, axis=0) / 4
    return source.plane.frame == found.frame and bool(near.all())
