"""The docked table of the current result, with its score slider and buttons."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from napari.layers import Image, Labels, Points, Shapes
from qtpy.QtCore import QEvent, QItemSelection, QItemSelectionModel, QSize, Qt, QTimer
from qtpy.QtGui import QKeyEvent, QKeySequence
from qtpy.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QComboBox,
    QLabel,
    QMenu,
    QSlider,
    QTableView,
    QVBoxLayout,
)

from ..display import (
    BLINK_KEY,
    VIEWS,
    Entry,
    Plan,
    ResultStore,
    View,
    by_label,
    count,
    measured,
    rectified,
    resampled,
    warped,
)
from ..inputs import is_result
from ..running import Job, explain
from .controls import button, keeping_view, open_widget, row
from .files import ask_for_aligned, ask_for_matches
from .hand_tools import HandTools
from .panel import Panel
from .table import MatchTable

DOCK_NAME = "Matches"

_STEPS = 1000  # of the score slider
_HEIGHT = 180  # pixels: room for four rows
_SLOW = 300  # milliseconds of work after which its progress is shown, which costs a repaint
_NEWS_TIME = 4000  # milliseconds for which good news is shown


def show_table(viewer: Any, *, even_empty: bool = False) -> ResultsPanel | None:
    """Dock the table under the canvas, unless there is no window or nothing to put in it. Return it."""
    if not hasattr(viewer, "window"):
        return None
    result, panel = ResultStore.of(viewer).current, viewer.window.dock_widgets.get(DOCK_NAME)
    if panel is None and result is not None and (even_empty or result.outcome.entries):
        with keeping_view(viewer):
            panel = ResultsPanel(viewer)
            viewer.window.add_dock_widget(panel, name=DOCK_NAME, area="bottom", tabify=True)
    elif panel is not None:
        panel.parent().show()
    return panel


class _View(QTableView):
    """A table view that leaves its keys to its panel, and keeps them from napari's layer list."""

    def __init__(self, panel: ResultsPanel) -> None:
        super().__init__(panel)
        self.setToolTip("Click a row to go to its match, or a heading to sort.")
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setWordWrap(False)
        self.setCornerButtonEnabled(False)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setResizeContentsPrecision(20)
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.parent().delete()
        elif event.matches(QKeySequence.StandardKey.Copy):
            self.parent().copy_table()
        elif event.matches(QKeySequence.StandardKey.Undo):
            self.parent().hand.undo()
        elif event.matches(QKeySequence.StandardKey.Redo):
            self.parent().hand.redo()
        elif event.text().upper() == BLINK_KEY:
            self.parent().store.blink()
        else:
            super().keyPressEvent(event)


class ResultsPanel(Panel):
    """Shows the store's current result."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(_HEIGHT)
        self.viewer, self.store = viewer, ResultStore.of(viewer)
        self._syncing = False
        self._listed: Any = None
        self.model = MatchTable()
        self.view = _View(self)
        self.view.setModel(self.model)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, _STEPS)
        self.slider.setSingleStep(_STEPS // 100)
        self.slider.setMinimumWidth(80)
        self.slider.setToolTip(
            "Show the matches with at least this score. Further left, doubtful ones appear in red."
        )
        self._score, self._count = QLabel(), QLabel()
        self.views = QComboBox()
        self.views.addItems(list(VIEWS))
        self.views.setCurrentText(self.store.view.kind)
        self.views.setToolTip("How the overlay is drawn.")
        self.swipe = QSlider(Qt.Orientation.Horizontal)
        self.swipe.setRange(0, 100)
        self.swipe.setValue(round(100 * self.store.view.swipe))
        self.swipe.setFixedWidth(90)
        self.swipe.setToolTip("How much of each object the template covers.")
        self._legend = QLabel()
        self._legend.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._legend.setMinimumWidth(1)
        self.hand = HandTools(viewer, self._run, self._tell)
        self._warp_menu = QMenu(self)
        self._warp_menu.aboutToShow.connect(self._list_layers)
        actions = [
            ("Delete", "Delete the selected matches.", self.delete),
            ("Inspect", "Look closely at the selected match.", self.inspect),
            (
                "Measure",
                "Add each object's size and intensities to the table, and a Labels layer.",
                self.measure,
            ),
            ("Learn", "Learn a better template from these matches.", self.learn),
            ("Warp layer", "Put another layer through the selected matches, or through all.", None),
            ("Resample overlay", "Add the overlay as a layer with the image's own pixels.", self.resample),
            (
                "Rectify objects",
                "Add the objects, upright and at the template's size, as a stack.",
                self.rectify,
            ),
            ("Copy", "Copy the selected rows, or all, for a spreadsheet.", self.copy_table),
            ("Copy as Python", "Copy the console line that repeats this search.", self.copy_python),
            (
                "Save…",
                "Save the matches on show: everything, the table, or outlines for QuPath or ImageJ.",
                self.save,
            ),
            (
                "Save aligned…",
                "Save the template as it lies on the image, or a track's still movie, as OME-TIFF.",
                self.save_aligned,
            ),
        ]
        self.buttons = {text: button(text, tooltip, action) for text, tooltip, action in actions}
        self.buttons["Warp layer"].setMenu(self._warp_menu)
        self.runner.inline()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 2, 4, 2)
        layout.setSpacing(3)
        delete, *others = self.buttons.values()
        judge = [self._score, self.slider, self._count, self.views, self.swipe, self.hand, delete]
        layout.addWidget(row(*judge, stretch=1))
        layout.addWidget(row(*others, self._legend, stretch=len(others)))
        layout.addWidget(self.view, 1)
        layout.addWidget(self.runner)
        self.runner.hide()
        self._news = QTimer(self)
        self._news.setSingleShot(True)
        self._news.timeout.connect(self.runner.hide)
        self._slow = QTimer(self)
        self._slow.setSingleShot(True)
        self._slow.timeout.connect(self.runner.show)

        self._filtering = QTimer(self)  # gathers the slider's steps, so that drawing never falls behind
        self._filtering.setSingleShot(True)
        self._filtering.timeout.connect(self._filter)
        self.views.currentTextChanged.connect(self._view_chosen)
        self.swipe.valueChanged.connect(self._view_chosen)
        self.hand.landmarks_button.toggled.connect(self._landmarks_toggled)
        self._view_before = self.store.view.kind
        self._view_chosen()
        self.slider.valueChanged.connect(self._slider_moved)
        self.view.selectionModel().selectionChanged.connect(self._rows_selected)
        self.view.clicked.connect(self._look)
        self.view.selectionModel().currentRowChanged.connect(self._look)
        self.model.modelReset.connect(self._select_rows)
        self.store.changed.connect(self._show_result)
        self.store.selection_changed.connect(self._select_rows)
        self._show_result()

    def sizeHint(self) -> QSize:
        """Ask for a few rows, and leave the rest to the canvas."""
        return QSize(super().sizeHint().width(), _HEIGHT)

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
        result = self.result
        outcome, entries = result.outcome, result.entries

        def done(returned: tuple[dict[Entry, Any], Callable[[], Any]]) -> None:
            layer = self.viewer.add_layer(returned[1]())
            result.set_measured(returned[0])
            result.layers.to_front()
            self.view.horizontalScrollBar().setValue(self.view.horizontalScrollBar().maximum())
            self._tell(f"Measured {count(len(entries), 'object')}, and added {layer.name!r}.")

        self._run(lambda _: measured(outcome, entries), done, "Measuring…")

    def resample(self) -> None:
        """Add the overlay on the image's grid."""
        self._add(partial(resampled, self.result.outcome), by_label(self.result.entries))

    def rectify(self) -> None:
        """Add the objects as a stack."""
        self._add(
            partial(rectified, self.viewer, self.result.outcome), by_label(self.result.entries), beside=True
        )

    def copy_table(self) -> None:
        """Copy rows as tab-separated text."""
        if self.result is not None:
            self._copy(
                self.model.text(self.result.selected or self.result.shown, self.result.added_cells),
                "the table",
            )

    def copy_python(self) -> None:
        """Copy the line that repeats the search."""
        self._copy(self.result.outcome.query.python, "a line for the napari console")

    def save(self) -> None:
        """Ask for a path, and save the matches on show."""
        added = list(self.result.added_cells.values())
        self._save(ask_for_matches(self, self.result.matches, added))

    def save_aligned(self) -> None:
        """Ask for a path, and save the aligned template or the still movie."""
        self._save(ask_for_aligned(self, self.result))

    def _save(self, saving: Any) -> None:
        if saving is not None:
            path, save = saving
            self._run(lambda job: save(job.progress), lambda _: self._tell(f"Saved {path}."), "Saving…")

    def hideEvent(self, event: QEvent) -> None:
        """Leave no tool taking clicks when the dock is closed."""
        if not event.spontaneous():
            self.hand.put_down()
        super().hideEvent(event)

    def _landmarks_toggled(self) -> None:
        """Show only edges meanwhile, so that the overlay does not hide what is to be clicked."""
        if self.hand.landmarks_button.isChecked():
            self._view_before = self.views.currentText()
            self.views.setCurrentText("edges")
        elif self.views.currentText() == "edges":
            self.views.setCurrentText(self._view_before)
            self.runner.hide()

    def _view_chosen(self) -> None:
        self.swipe.setVisible(self.views.currentText() == "swipe")
        self._legend.setText(f"{VIEWS[self.views.currentText()]} {BLINK_KEY} blinks it.")
        self.store.set_view(View(self.views.currentText(), self.swipe.value() / 100))

    def _copy(self, text: str, what: str) -> None:
        QApplication.clipboard().setText(text)
        self._tell(f"Copied {what}.")

    def _tell(self, news: str, *, stay: bool = False) -> None:
        self._show_runner()
        self.runner.say(news)
        if not (stay or self.runner.busy):
            self._news.start(_NEWS_TIME)

    def _show_runner(self) -> None:
        self._news.stop()
        self._slow.stop()
        self.runner.show()

    def _run(self, work: Callable[[Job], Any], done: Callable[[Any], None], message: str) -> None:
        self._news.stop()
        self._slow.start(_SLOW)
        self.runner.start(work, done, message, on_refusal=self._refused)

    def _refused(self, error: ValueError) -> None:
        self._tell(explain(error), stay=True)

    def _warp(self, plan: Callable[..., Plan], layer: Any) -> None:
        result = self.result
        groups = by_label(result.chosen) if plan is rectified else [result.chosen]
        self._add(partial(plan, self.viewer, result.outcome, layer=layer), groups, beside=plan is rectified)

    def _add(
        self, make_plan: Callable[..., Plan], groups: list[list[Entry]], *, beside: bool = False
    ) -> None:
        def add(makers: list[Callable[[], Any]]) -> None:
            layers = [self.viewer.add_layer(make()) for make in makers]
            news = f"Added {', '.join(repr(layer.name) for layer in layers)}."
            if left_out := layers[0].metadata.get("left_out"):
                news += f" Left out: {count(left_out, 'mark')} on no match."
            self._tell(news)
            if beside:
                self.viewer.reset_view()

        try:
            plans = [make_plan(entries) for entries in groups]
        except ValueError as error:
            self._refused(error)
        else:
            self._run(lambda job: [make for plan in plans for make in plan(job.progress)], add, "Resampling…")

    def _list_layers(self) -> None:
        self._warp_menu.clear()
        kinds = Image | Labels | Points | Shapes
        layers = [layer for layer in self.viewer.layers if isinstance(layer, kinds) and not is_result(layer)]
        for title, plan in (
            ("From the template onto the image", warped),
            ("From the image onto the template", rectified),
        ):
            menu = self._warp_menu.addMenu(f"{title}   ")  # napari's style leaves no room for the arrow
            for layer in reversed(layers):
                menu.addAction(layer.name.replace("&", "&&"), partial(self._warp, plan, layer))

    def _show_result(self) -> None:
        result, columns = self.result, self.model.columns
        shown = {} if result is None else dict(zip(result.shown, result.entries, strict=True))
        is_new, self._listed = result is not self._listed or not self.model.numbers, result
        self.model.show(shown)
        if is_new:
            self.view.scrollToTop()
        if is_new or columns != self.model.columns or len(shown) < 100:
            self.view.resizeColumnsToContents()
        for each in self.buttons.values():
            each.setEnabled(bool(shown))
        self.buttons["Copy as Python"].setEnabled(result is not None and result.outcome.query is not None)
        self.buttons["Delete"].setEnabled(bool(shown and result.selected))
        self._count.setText(count(len(shown), "match", "matches") + " ")
        self.slider.setEnabled(result is not None)
        if result is not None and not self._filtering.isActive():
            self.slider.blockSignals(True)
            cut = result.default_score if result.min_score is None else result.min_score
            self.slider.setValue(math.floor(cut * _STEPS + 1e-6))
            self.slider.blockSignals(False)
        self._label_score()

    def _label_score(self) -> None:
        self._score.setText(f"Score ≥ {self.slider.value() / _STEPS:.3f}")

    def _slider_moved(self) -> None:
        self._label_score()
        if not self._filtering.isActive():
            self._filtering.start(0)

    def _filter(self) -> None:
        if (result := self.result) is not None:
            at_default = self.slider.value() == math.floor(result.default_score * _STEPS + 1e-6)
            result.filter(None if at_default else self.slider.value() / _STEPS)

    def _rows_selected(self) -> None:
        if self.result is not None and not self._syncing:
            rows = self.view.selectionModel().selectedRows()
            self.result.select([self.model.numbers[index.row()] for index in rows])

    def _look(self, index: Any) -> None:
        if self.result is not None and index.isValid() and not self._syncing:
            self.result.look_at(self.model.numbers[index.row()])

    def _select_rows(self) -> None:
        selected = set(() if self.result is None else self.result.selected)
        rows = [
            self.model.index(place, 0)
            for place, number in enumerate(self.model.numbers)
            if number in selected
        ]
        self.buttons["Delete"].setEnabled(bool(rows))
        if {index.row() for index in rows} == {
            index.row() for index in self.view.selectionModel().selectedRows()
        }:
            return
        selection = QItemSelection()
        for index in rows:
            selection.select(index, index)
        flags = QItemSelectionModel.SelectionFlag.ClearAndSelect | QItemSelectionModel.SelectionFlag.Rows
        self._syncing = True
        try:
            self.view.selectionModel().select(selection, flags)
        finally:
            self._syncing = False
        if rows:
            self.view.scrollTo(rows[0])
