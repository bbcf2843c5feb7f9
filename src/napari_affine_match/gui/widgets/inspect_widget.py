"""The "Inspect match" widget."""

from __future__ import annotations

from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, SpinBox
from qtpy.QtCore import QEvent, QTimer
from qtpy.QtWidgets import QWidget

from ...api import Inspection, Surfaces, inspect_match
from ...model import PARAMETERS
from ..inputs import whole_image
from ..running import Job
from .controls import Form, Plot, draw_inspection, fill_scrolling, row
from .panel import Panel

_HEIGHT = 200  # pixels, for one row of pictures


class InspectWidget(Panel):
    """Shows what the selected match rests on, or the first if none is selected."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, _HEIGHT)
        self.inspection: Inspection | None = None
        self._put_off = False
        self._wanted: tuple[Any, ...] | None = None
        self.number = SpinBox(min=1, max=1, label="Match", tooltip="Which one, by its number in the table.")
        axis = partial(ComboBox, choices=PARAMETERS, tooltip="The parameter on this axis of the surfaces.")
        self.first, self.second = axis(value="scale_row", label="Up"), axis(value="scale_col", label="Across")
        self.wide = CheckBox(text="Whole basin", tooltip="Span far more than a few error bars.")
        self.plot = Plot(
            self.viewer,
            "A good match leaves a residual like noise. The surfaces are negative log probabilities, "
            "brightest where most probable, with the estimate (+) and its 95% ellipse.",
        )
        self.plot.setMinimumSize(500, 80)
        controls = Form(self.number, self.first, self.second, self.wide)
        row(fill_scrolling(QWidget(), controls, self.runner, width=30), self.plot, stretch=1, into=self)
        self.number.changed.connect(self._number_chosen)
        for each in (self.first, self.second, self.wide, self.store):
            each.changed.connect(self.refresh)
        self.store.selection_changed.connect(self.refresh)
        self.refresh()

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
        number, entry = next(iter(result.chosen.items()))
        names, wide = (self.first.value, self.second.value), self.wide.value
        with self.number.changed.blocked():
            self.number.max, self.number.value = len(result.shown), list(result.shown).index(number) + 1
        if self._wanted == (entry, names, wide):
            return
        self._clear("Choose two different parameters.")
        if names[0] == names[1]:
            return
        self._wanted = entry, names, wide
        plane, known = result.image.at(entry.match.frame), self.inspection

        def work(job: Job) -> tuple[Inspection, Surfaces]:
            inspection = known
            if inspection is None or inspection.match is not entry.match:
                inspection = inspect_match(entry.match, whole_image(plane), channel_axis=-1)
            return inspection, inspection.surfaces(*names, wide=wide, progress=job)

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
            self.store.look_at(list(result.shown)[value - 1])
