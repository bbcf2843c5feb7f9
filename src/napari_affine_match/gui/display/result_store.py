"""The results that one viewer holds, shared by the widgets and the console."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from psygnal import Signal

from ..inputs import Query
from .camera import bring_into_view
from .overlay import View
from .result import Result
from .result_layers import BLINK_KEY, ResultLayers

_STORES: weakref.WeakKeyDictionary[Any, ResultStore] = weakref.WeakKeyDictionary()


def unwrapped(viewer: Any) -> Any:
    """Return the viewer behind napari's proxy, which would wrap this package's objects too."""
    return getattr(viewer, "__wrapped__", viewer)


class ResultStore:
    """A viewer's results. The signals of each are passed on.

    A new result replaces an old one only if it is complete, is of the same template in the same planes, and
    the user has not touched the old one. Otherwise both stay.
    """

    changed = Signal()  # also when ``current`` is another result
    selection_changed = Signal()
    dragged = Signal(object)
    learned = Signal(object)  # with the layer of a template that has just been learned or opened

    def __init__(self, viewer: Any) -> None:
        self._viewer = weakref.ref(viewer)
        self._all: list[ResultLayers] = []
        self.layers: Any = None  # those of the latest result, or of the one whose layer was last selected
        self.view = View()  # how overlays are drawn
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

    @property
    def current(self) -> Any:
        """The ``Result`` that the table and the widgets show, or None."""
        return self.layers and self.layers.result

    def show(self, result: Result) -> Result:
        """Draw a result, and make it the current one."""
        for _ in self.take(result):
            pass
        return result

    def take(self, result: Result) -> Iterator[None]:
        """Like ``show``, but return the steps that add any new layers to the viewer."""
        layers = self._replaced_by(result) or ResultLayers(self._viewer())
        layers.follow(result, self.view)
        self._all = [*(each for each in self._all if each is not layers and each.layers), layers]
        self._note_kept(result)
        for name in ("changed", "selection_changed", "dragged"):
            getattr(result, name).connect(getattr(self, name))
        self.layers = layers
        self.changed.emit()
        return layers.appearing()

    def complete(self, result: Result) -> None:
        """Note that a track has stopped growing, so that it may now replace an older one."""
        result.complete = True
        for layers in [each for each in self._all if each.result is result]:
            if (old := self._replaced_by(result)) is not None:
                self._all.remove(old)
                layers.take_place_of(old)
        self._note_kept(result)
        self.changed.emit()

    def taught(self, query: Query) -> Query:
        """Return a search with the user's corrections of the last such search, if it asks for them."""
        earlier = [each for each in self._all if query.teach and query.continues(each.result.query)]
        teacher = self.layers if self.layers in earlier else next(reversed(earlier), None)
        return query if teacher is None else replace(query, templates=teacher.taught(query.templates))

    def make_current(self, layers: ResultLayers | None) -> None:
        """Choose the result that the table and the widgets show."""
        if layers is not self.layers:
            self.layers = layers
            self.set_view(self.view)
            self.changed.emit()

    def set_view(self, view: View) -> None:
        """Draw the current overlay, and those to come, in another way."""
        self.view = view
        if self.layers is not None:
            self.layers.set_view(view)

    def blink(self) -> None:
        """Hide the current overlay, or show it again."""
        if self.layers is not None:
            self.layers.blink()

    def look_at(self, number: int, *, select: bool = True) -> None:
        """Center the view on a match of the current result, at a size at which it can be judged."""
        if select:
            self.current.select([number])
        bring_into_view(self._viewer(), self.current.image, [self.current.entries[number]], center=True)

    def _others(self, result: Result) -> list[ResultLayers]:
        """Return the layers of earlier results of the same job, the latest first."""
        drawn = (each for each in reversed(self._all) if each.layers and each.result is not result)
        return [each for each in drawn if each.result.key == result.key]

    def _replaced_by(self, result: Result) -> ResultLayers | None:
        for old in self._others(result) if result.complete and result.found_any else ():
            no_worse = result.failures.keys() <= old.result.failures.keys()
            if no_worse and result.repeats(old.result) and not old.touched:
                return old
        return None

    def _note_kept(self, result: Result) -> None:
        """Say that earlier results of the same job stay, and hide those that the new one would lie on."""
        query, others = result.query, self._others(result)
        under = [
            old
            for old in others
            if result.repeats(old.result) or (query and query.continues(old.result.query))
        ]
        if result.complete and result.found_any and under:
            for old in under:
                old.hide()
            result.news.append("The earlier result is kept, in hidden layers.")
        elif others and not result.found_any:
            result.news.append("The earlier result is kept.")

    def _layer_removed(self, event: Any) -> None:
        """Drop a result with its last layer, or if it has none, with its image."""
        for each in list(self._all):
            concerned = event.value in each.layers.values() or event.value.unique_id == each.result.key[0]
            each.layers = {role: layer for role, layer in each.layers.items() if layer is not event.value}
            if concerned and not each.layers:
                self._all.remove(each)
                if each is self.layers:
                    self.make_current(next(reversed(self._all), None))

    def _layer_selected(self, event: Any) -> None:
        for each in self._all:
            if event.value in each.layers.values():
                self.make_current(each)
