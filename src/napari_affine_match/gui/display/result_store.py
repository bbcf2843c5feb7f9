"""The results that one viewer holds, shared by the widgets and the console."""

from __future__ import annotations

import weakref
from contextlib import suppress
from typing import Any

from psygnal import Signal

from ..inputs import Query
from .outcome import Outcome
from .overlay import View
from .result import Result
from .result_layers import BLINK_KEY

_STORES: weakref.WeakKeyDictionary[Any, ResultStore] = weakref.WeakKeyDictionary()


def unwrapped(viewer: Any) -> Any:
    """Return the viewer behind napari's proxy, which would wrap this package's objects too."""
    return getattr(viewer, "__wrapped__", viewer)


class ResultStore:
    """A viewer's results.

    A new result replaces an old one only if it is complete, is of the same template in the same planes, and
    the user has not touched the old one. Otherwise both stay.

    Attributes
    ----------
    current
        The latest result, or the one whose layer was last selected, or None.
    view
        How overlays are drawn.
    changed
        Emitted when ``current`` is another result, or shows other matches.
    selection_changed
        Emitted when other matches of ``current`` are selected.
    learned
        Emitted with the layer of a template that has just been learned or opened.
    """

    changed = Signal()
    selection_changed = Signal()
    learned = Signal(object)

    def __init__(self, viewer: Any) -> None:
        self._viewer = weakref.ref(viewer)
        self._results: list[Result] = []
        self.current: Result | None = None
        self.view = View()
        with suppress(ValueError):  # the key is someone else's
            viewer.bind_key(BLINK_KEY, lambda _: self.blink())
        viewer.layers.events.removed.connect(self._layer_removed)
        viewer.layers.selection.events.active.connect(self._layer_selected)

    @classmethod
    def of(cls, viewer: Any) -> ResultStore:
        """Return a viewer's one store."""
        if viewer not in _STORES:
            _STORES[viewer] = cls(viewer)
        return _STORES[viewer]

    def show(self, outcome: Outcome) -> Result:
        """Draw an outcome, and make it the current result."""
        result = self.take(outcome)
        for _ in result.appearing():
            pass
        return result

    def take(self, outcome: Outcome) -> Result:
        """Like ``show``, but leave any new layers to the result's ``appearing``."""
        old = self._replaced_by(outcome)
        self._results = [each for each in self._results if each is not old and list(each.layers)]
        result = Result(self._viewer(), outcome, self.view, old)
        self._note_kept(result)
        self._results.append(result)
        self.make_current(result)
        return result

    def complete(self, result: Result) -> None:
        """Note that a track has stopped growing, so that it may now replace an older one."""
        result.outcome.complete = True
        if result in self._results and (old := self._replaced_by(result.outcome)) is not None:
            self._results.remove(old)
            result.layers.take_names(old.release())
        self._note_kept(result)
        result.changed.emit()

    def taught(self, query: Query) -> Query:
        """Return a search for all objects, with the user's corrections of the last such search."""
        earlier = [each for each in self._results if Outcome.of(query).continues(each.outcome)]
        if not earlier:
            return query
        return query.taught((self.current if self.current in earlier else earlier[-1]).lessons())

    def set_view(self, view: View) -> None:
        """Draw the current overlay, and those to come, in another way."""
        self.view = view
        if self.current is not None:
            self.current.set_view(view)

    def blink(self) -> None:
        """Hide the current overlay, or show it again."""
        if self.current is not None:
            self.current.layers.blink()

    def _replaced_by(self, outcome: Outcome) -> Result | None:
        for old in reversed(self._results) if outcome.complete and outcome.found_any else ():
            same = old.outcome is not outcome and list(old.layers) and outcome.repeats(old.outcome)
            if same and outcome.failures.keys() <= old.outcome.failures.keys() and not old.touched:
                return old
        return None

    def _note_kept(self, result: Result) -> None:
        """Say that earlier results of the same job stay, and hide those that the new one would lie on."""
        outcome = result.outcome
        others = (each for each in self._results if each is not result and list(each.layers))
        earlier = [
            each for each in others if outcome.repeats(each.outcome) or outcome.continues(each.outcome)
        ]
        if outcome.complete and outcome.found_any and earlier:
            for each in earlier:
                each.layers.hide()
            outcome.news.append("The earlier result is kept, in hidden layers.")
        elif not outcome.found_any and any(each.outcome.key == outcome.key for each in self._results):
            outcome.news.append("The earlier result is kept.")

    def make_current(self, result: Result | None) -> None:
        """Choose the result that the table and the widgets show."""
        if result is self.current:
            return
        if self.current is not None:
            self.current.changed.disconnect(self.changed)
            self.current.selection_changed.disconnect(self.selection_changed)
        self.current = result
        if result is not None:
            result.set_view(self.view)
            result.changed.connect(self.changed)
            result.selection_changed.connect(self.selection_changed)
        self.changed.emit()

    def _layer_removed(self, event: Any) -> None:
        for result in list(self._results):
            searched = event.value.unique_id == result.outcome.key[0]
            if result.layers.forget(event.value) or (searched and not list(result.layers)):
                result.release()
                self._results.remove(result)
                if result is self.current:
                    self.make_current(self._results[-1] if self._results else None)

    def _layer_selected(self, event: Any) -> None:
        for result in self._results:
            if event.value in result.layers:
                self.make_current(result)
