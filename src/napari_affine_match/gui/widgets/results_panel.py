"""The docked table of the current result, with its score slider and buttons."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from napari.layers import Image, Labels, Points, Shapes
from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QApplication, QComboBox, QLabel, QMenu, QSlider
from superqt.utils import signals_blocked

from .. import display
from ..display import BLINK_KEY, VIEWS, Plan, ResultStore, View, by_label, count, rectified
from ..inputs import is_result
from .controls import MatchView, button, column, row
from .hand_tools import HandTools
from .panel import Panel, dock, open_widget
from .saving import save_aligned, save_matches

_STEPS = 1000  # of the score slider
_HEIGHT = 180  # pixels: room for four rows
_WARPS = {"From the template onto the image": display.warped, "From the image onto the template": rectified}


def show_table(viewer: Any, *, even_empty: bool = False) -> Any:
    """Dock the table under the canvas, unless there is no window or nothing to put in it. Return it."""
    result = ResultStore.of(viewer).current
    wanted = hasattr(viewer, "window") and result is not None and (even_empty or result.entries)
    return dock(viewer, "Matches", ResultsPanel, front=even_empty) if wanted else None


class ResultsPanel(Panel):
    """Shows the store's current result."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(viewer, _HEIGHT, inline=True)
        self._listed: Any = None
        self._view_before = self.store.view.kind
        self.hand, self.view = HandTools(self), MatchView("Click a row to go to its match")
        self.model, self._score, self._count = self.view.model(), QLabel(), QLabel()
        tooltip = "Show the matches with at least this score. Further left, doubtful ones appear in red."
        self.slider = QSlider(Qt.Orientation.Horizontal, maximum=_STEPS, singleStep=10, toolTip=tooltip)
        self.slider.setMinimumWidth(80)
        self.views = QComboBox(toolTip=f"How the overlay is drawn. The {BLINK_KEY} key hides and shows it.")
        self.views.addItems(list(VIEWS))
        self.views.setCurrentText(self.store.view.kind)
        self.swipe = QSlider(Qt.Orientation.Horizontal, maximum=100, value=round(100 * self.store.view.swipe))
        self.swipe.setToolTip("How much of each object the template covers.")
        self.swipe.setFixedWidth(160)
        actions = [
            ("Delete", "Delete the selected matches.", self.delete),
            ("Inspect", "Look closely at the selected match.", self.inspect),
            ("Measure", "Add sizes and intensities to the table, and a Labels layer.", self.measure),
            ("Learn", "Learn a better template from these matches.", self.learn),
            ("Warp layer", "Put another layer through the selected matches, or all.", self._list_layers),
            ("Resample overlay", "Add the overlay as a layer with the image's own pixels.", self.resample),
            ("Rectify objects", "Add a stack of the objects, each as the template lies.", self.rectify),
            ("Copy", "Copy the selected rows, or all, for a spreadsheet.", self.copy_table),
            ("Copy as Python", "Copy the console line that repeats this search.", self.copy_python),
            ("Save…", "Save the matches on show: whole, as a table, or for QuPath or ImageJ.", self.save),
            ("Save aligned…", "Save the aligned template or movie as OME-TIFF.", self.save_aligned),
        ]
        self.buttons = {each[0]: button(*each) for each in actions}
        self.buttons["Warp layer"].setMenu(QMenu(self, aboutToShow=self._list_layers))
        delete, *others = self.buttons.values()
        judge = self._score, self.slider, self._count, self.views, self.swipe, self.hand, delete
        rows = row(*judge, stretch=1), row(*others, self.runner, stretch=len(others))
        column(*rows, self.view, stretch=2, into=self, margin=4)
        keys = QKeySequence.StandardKey
        self.view.keys = {keys.Copy: self.copy_table, keys.Undo: self.hand.undo, keys.Redo: self.hand.redo}
        self.view.keys |= {"Del": self.delete, "Backspace": self.delete, BLINK_KEY: self.store.blink}

        # The timer gathers the slider's steps, so that drawing never falls behind.
        self._filtering = QTimer(self, singleShot=True, timeout=self._filter)
        self.slider.valueChanged.connect(self._slider_moved)
        self.views.currentTextChanged.connect(self._view_chosen)
        self.views.activated.connect(self._take_keys)
        self.swipe.valueChanged.connect(self._view_chosen)
        self.hand.landmarks_button.toggled.connect(self._landmarks_toggled)
        self.view.picked.connect(self._picked)
        self.view.visited.connect(self._visited)
        self.store.changed.connect(self._show_result)
        self.store.dragged.connect(self.model.follow)
        self.store.selection_changed.connect(self._show_selection)
        self._view_chosen()
        self._show_result()

    @property
    def result(self) -> Any:
        """The result on show. The buttons are disabled without one."""
        return self.store.current

    def delete(self) -> None:
        """Delete the selected matches."""
        if self.result is not None:
            self.result.delete(self.result.selected)

    def inspect(self) -> None:
        """Open the Inspect widget."""
        open_widget(self.viewer, "Inspect match")

    def learn(self) -> None:
        """Open the Learn widget, and learn from the matches on show."""
        open_widget(self.viewer, "Learn template").learn_from_matches()

    def measure(self) -> None:
        """Add the objects' sizes and intensities to the table, and their labels as a layer."""
        layers, result, entries = self.store.layers, self.result, list(self.result.shown.values())

        def done(returned: tuple[list[Any], Callable[[], Any]]) -> None:
            layer = self.viewer.add_layer(returned[1]())
            for entry, cells in zip(entries, returned[0], strict=True):
                entry.measure(cells)
            result.changed.emit()
            layers.to_front()
            self.view.scroll_right()
            self.runner.say(f"Measured {count(len(entries), 'object')}, and added {layer.name!r}.")

        self.runner.start(lambda _: display.measured(result, entries), done, "Measuring…")

    def resample(self) -> None:
        """Add the overlay on the image's grid."""
        groups = by_label(self.result.shown.values())
        self._add([display.resampled(self.result, entries) for entries in groups])

    def rectify(self) -> None:
        """Add the objects as a stack."""
        self._warp(rectified, None)

    def copy_table(self) -> None:
        """Copy rows as tab-separated text."""
        if self.result is not None:
            text = self.model.text(self.result.chosen, self.store.layers.added_cells)
            QApplication.clipboard().setText(text)
            self.runner.say("Copied the table.")

    def copy_python(self) -> None:
        """Copy the line that repeats the search."""
        QApplication.clipboard().setText(self.result.query.python)
        self.runner.say("Copied a line for the napari console.")

    def save(self) -> None:
        """Ask for a path, and save the matches on show."""
        save_matches(self, self.result.matches, list(self.store.layers.added_cells.values()))

    def save_aligned(self) -> None:
        """Ask for a path, and save the aligned template or the still movie."""
        with self.runner.explaining():
            save_aligned(self, self.result)

    def hideEvent(self, event: QEvent) -> None:
        """Leave no tool taking clicks when the dock is closed."""
        if not event.spontaneous():
            self.hand.put_down()
        super().hideEvent(event)

    def _list_layers(self) -> None:
        menu, kinds = self.buttons["Warp layer"].menu(), Image | Labels | Points | Shapes
        menu.clear()
        for title, plan in _WARPS.items():
            listed = menu.addMenu(f"{title}   ")  # napari's style leaves no room for the arrow
            for layer in reversed(self.viewer.layers):
                if isinstance(layer, kinds) and not is_result(layer):
                    listed.addAction(layer.name.replace("&", "&&"), partial(self._warp, plan, layer))

    def _warp(self, plan: Callable[..., Plan], layer: Any) -> None:
        entries = list((self.result.shown if layer is None else self.result.chosen).values())
        groups = by_label(entries) if plan is rectified else [entries]
        with self.runner.explaining():
            self._add([plan(self.viewer, self.result, each, layer) for each in groups], plan is rectified)

    def _add(self, plans: list[Plan], beside: bool = False) -> None:
        def add(makers: list[Callable[[], Any]]) -> None:
            layers = [self.viewer.add_layer(make()) for make in makers]
            news = f"Added {', '.join(repr(layer.name) for layer in layers)}."
            if left_out := layers[0].metadata.get("left_out"):
                news += f" Left out: {count(left_out, 'mark')} on no match."
            self.runner.say(news)
            if beside:
                self.viewer.reset_view()

        self.runner.start(lambda job: [each for plan in plans for each in plan(job)], add, "Resampling…")

    def _landmarks_toggled(self, down: bool) -> None:
        """Show only edges meanwhile, so that the overlay does not hide what is to be clicked."""
        if down:
            self._view_before = self.views.currentText()
        if down or self.views.currentText() == "edges":
            self.views.setCurrentText("edges" if down else self._view_before)

    def _view_chosen(self) -> None:
        self.swipe.setVisible(self.views.currentText() == "swipe")
        self.store.set_view(View(self.views.currentText(), self.swipe.value() / 100))
        self._say_legend()

    def _take_keys(self) -> None:
        """Move the focus to the table, since the list of views would keep the blink key to itself."""
        self.view.setFocus()

    def _say_legend(self) -> None:
        if not (self.runner.busy or self.hand.is_taking_clicks):
            legend = f"{VIEWS[self.views.currentText()]} {BLINK_KEY} blinks it."
            self.runner.say(legend if self.result and self.result.shown and not self.result.is_drift else "")

    def _show_result(self) -> None:
        result, is_new = self.result, self.result is not self._listed
        shown, self._listed = result.shown if result else {}, result
        self.view.show_rows(shown, anew=is_new)
        for each in self.buttons.values():
            each.setEnabled(bool(shown))
        self.buttons["Copy as Python"].setEnabled(bool(result and result.query))
        self._count.setText(count(len(shown), "match", "matches") + " ")
        self.slider.setEnabled(result is not None)
        if result is not None and not self._filtering.isActive():
            with signals_blocked(self.slider):
                cut = result.default_score if result.min_score is None else result.min_score
                self.slider.setValue(_step(cut))
        self._score.setText(f"Score ≥ {self.slider.value() / _STEPS:.3f}")
        self._show_selection()
        self._say_legend()

    def _show_selection(self) -> None:
        self.view.select(selected := self.result.selected if self.result else [])
        self.buttons["Delete"].setEnabled(bool(selected))

    def _slider_moved(self, value: int) -> None:
        self._score.setText(f"Score ≥ {value / _STEPS:.3f}")
        if not self._filtering.isActive():
            self._filtering.start(0)

    def _filter(self) -> None:
        if (result := self.result) is not None:
            value = self.slider.value()
            result.filter(None if value == _step(result.default_score) else value / _STEPS)

    def _picked(self, numbers: list[int]) -> None:
        self.result.select(numbers)

    def _visited(self, number: int) -> None:
        self.store.look_at(number, select=False)


def _step(score: float) -> int:
    return math.floor(score * _STEPS + 1e-6)
