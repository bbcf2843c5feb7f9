"""The results that one viewer holds, shared by the widgets and the console."""

from __future__ import annotations

import weakref
from typing import Any

from psygnal import Signal

from .outcome import Outcome
from .result import Result

_STORES: weakref.WeakKeyDictionary[Any, ResultStore] = weakref.WeakKeyDictionary()


def unwrapped(viewer: Any) -> Any:
    """Return the viewer behind napari's proxy, which would wrap this package's objects too."""
    return getattr(viewer, "__wrapped__", viewer)


class ResultStore:
    """A viewer's results.

    Attributes
    ----------
    current
        The latest result, or the one whose layer was last selected, or None.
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
        viewer.layers.events.removed.connect(self._layer_removed)
        viewer.layers.selection.events.active.connect(self._layer_selected)

    @classmethod
    def of(cls, viewer: Any) -> ResultStore:
        """Return a viewer's one store."""
        if viewer not in _STORES:
            _STORES[viewer] = cls(viewer)
        return _STORES[viewer]

    def show(self, outcome: Outcome) -> Result:
        """Draw outcome, in place of the last for the same two layers unless that has been renamed."""
        result = self.take(outcome)
        for _ in result.appearing():
            pass
        return result

    def take(self, outcome: Outcome) -> Result:
        """Like ``show``, but leave any new layers to the result's ``appearing``."""
        same = (each for each in self._results if each.outcome.key == outcome.key and not each.layers.renamed)
        old = next(same, None)
        if old is not None:
            self._results.remove(old)
        result = Result(self._viewer(), outcome, old)
        self._results.append(result)
        self._make_current(result)
        return result

    def _make_current(self, result: Result | None) -> None:
        if result is self.current:
            return
        if self.current is not None:
            self.current.changed.disconnect(self.changed)
            self.current.selection_changed.disconnect(self.selection_changed)
        self.current = result
        if result is not None:
            result.changed.connect(self.changed)
            result.selection_changed.connect(self.selection_changed)
        self.changed.emit()

    def _layer_removed(self, event: Any) -> None:
        for result in list(self._results):
            searched = event.value.unique_id == result.outcome.key[0]
            if result.layers.forget(event.value) or (searched and not result.shown):
                result.release()
                self._results.remove(result)
                if result is self.current:
                    self._make_current(self._results[-1] if self._results else None)

    def _layer_selected(self, event: Any) -> None:
        for result in self._results:
            if event.value in result.layers:
                self._make_current(result)
