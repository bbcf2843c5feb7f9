"""The "Inspect match" widget."""

from __future__ import annotations

from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, SpinBox
from qtpy.QtCore import QEvent, QSize, QTimer
from qtpy.QtWidgets import QHBoxLayout, QWidget

from ...api import Inspection, Surfaces, inspect_match
from ...model import PARAMETERS
from ..display import ResultStore, unwrapped
from ..inputs import whole_image
from ..running import Job
from .controls import Form, fill_scrolling
from .panel import Panel
from .plots import Plot, draw_inspection

_HEIGHT = 200  # pixels, for one row of pictures


class InspectWidget(Panel):
    """Shows what the selected match rests on, or the first if none is selected."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(_HEIGHT)
        self.viewer = unwrapped(napari_viewer)
        self.store = ResultStore.of(self.viewer)
        self.inspection: Inspection | None = None
        self._put_off = False
        self._wanted: tuple[Any, ...] | None = None
        self.number = SpinBox(
            min=1, max=1, label="Match", tooltip="Which match to inspect, by its number in the table."
        )
        self.first = ComboBox(
            choices=PARAMETERS, value="scale_row", label="Up", tooltip="The parameter up the surfaces."
        )
        self.second = ComboBox(
            choices=PARAMETERS,
            value="scale_col",
            label="Across",
            tooltip="The parameter across the surfaces.",
        )
        self.wide = CheckBox(
            text="Whole basin", tooltip="Span far from the estimate, rather than a few error bars."
        )
        self.plot = Plot(
            self.viewer,
            "A good match leaves a residual like noise. The surfaces are negative log probabilities, "
            "brightest where most probable, with the estimate (+) and its 95% ellipse.",
        )
        self.plot.setMinimumSize(500, 80)
        side = QWidget()
        fill_scrolling(side, [Form([self.number, self.first, self.second, self.wide]), self.runner], width=30)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(side)
        layout.addWidget(self.plot, 1)
        self.number.changed.connect(self._number_chosen)
        for signal in (self.first.changed, self.second.changed, self.wide.changed):
            signal.connect(self.refresh)
        self.store.changed.connect(self.refresh)
        self.store.selection_changed.connect(self.refresh)
        self.refresh()

    def sizeHint(self) -> QSize:
        """Ask for one row of pictures."""
        return QSize(1100, _HEIGHT)

    def paintEvent(self, event: QEvent) -> None:
        """Catch up on coming to the front."""
        if self._put_off:
            QTimer.singleShot(0, self.refresh)
        super().paintEvent(event)

    def refresh(self) -> None:
        """Inspect the match that is selected now, unless that is done already."""
        self._put_off = self.isVisible() and self.visibleRegion().isEmpty()  # behind another tab
        if self._put_off:
            return
        result = self.store.current
        self.number.enabled = result is not None and len(result.shown) > 1
        if result is None or not result.shown:
            self._clear("Find a match first.")
            return
        number = (result.selected or result.shown)[0]
        entry, names, wide = (
            result.outcome.entries[number],
            (self.first.value, self.second.value),
            self.wide.value,
        )
        with self.number.changed.blocked():
            self.number.max, self.number.value = len(result.shown), result.shown.index(number) + 1
        if self._wanted == (entry, names, wide):
            return
        self._clear("Choose two different parameters.")
        if names[0] == names[1]:
            return
        self._wanted = entry, names, wide
        plane, known = result.outcome.image.at(entry.match.frame), self.inspection

        def work(job: Job) -> tuple[Inspection, Surfaces]:
            job.wait_for_kernels()
            inspection = known
            if inspection is None or inspection.match is not entry.match:
                inspection = inspect_match(entry.match, whole_image(plane), channel_axis=-1)
            return inspection, inspection.surfaces(*names, wide=wide, progress=job.progress)

        self.runner.start(work, self._show, "Inspecting…")

    def _show(self, returned: tuple[Inspection, Surfaces]) -> None:
        self.inspection = returned[0]
        self.plot.show_figure(partial(draw_inspection, *returned))
        self.runner.say(f"Score {returned[0].match.score:.3f}.")

    def _clear(self, message: str) -> None:
        self._wanted = None
        self.runner.cancel()
        self.runner.say(message)
        self.plot.show_figure(None)

    def _number_chosen(self, value: int) -> None:
        if (result := self.store.current) is not None and value <= len(result.shown):
            result.select([result.shown[value - 1]])
            result.look_at(result.shown[value - 1])
