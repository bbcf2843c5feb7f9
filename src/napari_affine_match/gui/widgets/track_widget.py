"""The "Track template" widget."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from magicgui.widgets import ComboBox
from qtpy.QtCore import QTimer

from ..display import Entry, Result, stabilized, summary
from ..inputs import Query, is_area, is_result
from ..running import Job
from .controls import Choice, Form, Plot, button, column, draw_series, fill_scrolling
from .search_panel import SearchPanel

# Milliseconds between plots while frames arrive, and more for each frame done: a new one then shows less,
# and every plot leaves much for the garbage collector.
_PLOT_DELAY, _PER_FRAME = 300, 2


class TrackWidget(SearchPanel):
    """Follows objects through a stack, both ways from the frame on screen, or corrects its drift."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, "Track", "Follow the template, or each shape, from this frame.")
        self.form.add(self.axis)
        models = ["translation", "rigid", "affine"]
        self.drift_model = ComboBox(choices=models, label="Drift", tooltip="How the whole field may move.")
        tooltip = "Add the stack with its whole field held still. No template is needed."
        self.drift_button = button("Correct drift", tooltip, self.correct_drift)
        self.column = Choice("Plot", "The column of the table to plot against the frame, with its 95% band.")
        self.plot = Plot(self.viewer, "Click to go to a frame. In a gap, the object was not found.")
        self.plot.setFixedHeight(170)
        self.plot.mpl_connect("button_press_event", self._plot_clicked)
        tooltip = "Add the stack, turned and moved so that the object stays still."
        self.stabilize_button = button("Stabilize", tooltip, self.stabilize)
        self._plotted = column(Form((self.column, self.stabilize_button)), self.plot)
        ways = self.form, self.run_button, Form((self.drift_model, self.drift_button))
        fill_scrolling(self, *ways, self.runner, self.no_match, self._plotted, *self.sections)
        self._plotting = QTimer(self, singleShot=True, timeout=self._draw_plot)
        self.column.changed.connect(self._draw_plot)
        self.store.changed.connect(self._plot_soon)
        self.runner.busy_changed.connect(self._plot_soon)
        self.refresh()
        self._draw_plot()

    def arguments(self) -> dict[str, Any]:
        """Return what makes a search a track."""
        return {"find": "track"}

    def missing(self) -> str:
        """Also ask for a stack."""
        if not self.axis.choices:
            return "Choose a stack as the image, or try File > Open Sample > Affine Match > Time-lapse."
        ask = "Press Correct drift. Or to track objects, open a template, or press Draw and box each one."
        return ask if self.template.value is None else ""

    def preferred_image(self, images: list[Any]) -> Any:
        """Prefer a stack."""
        return super().preferred_image([layer for layer in images if layer.ndim > 2] or images)

    def further_templates(self) -> list[Any]:
        """Offer the outlines of what was found in single planes, to track each of them."""
        outlines = [layer for layer in self.viewer.layers if is_result(layer) and is_area(layer)]
        return [each for each in outlines if len({m.frame for m in each.metadata.get("matches", ())}) == 1]

    def enable(self) -> None:
        """Also enable this widget's own buttons."""
        super().enable()
        self.stabilize_button.setEnabled(not self.runner.busy)
        self.drift_button.setEnabled(bool(self.axis.choices) and not self.runner.busy)

    def start(self, query: Query, message: str) -> None:
        """Track in a worker, and show the frames as they come."""
        result = Result.of(query)

        def track(job: Job) -> dict[int, str]:
            return query.run(job, lambda found: job.hand_over(result.entry(found))).failures

        def take(entries: list[Entry]) -> None:
            is_first = not result.entries
            result.extend(entries)
            self.show_result(result) if is_first else self.runner.say(summary(result))

        def finish(failures: dict[int, str]) -> None:
            result.failures = failures
            if failures or not result.entries:
                take([])
            if result.found_any:
                self.store.complete(result)

        self.runner.start(track, finish, message, take, partial(self.refused, query))

    def correct_drift(self) -> None:
        """Measure the drift in a worker, show its table, and add the stabilized stack."""

        def measure(job: Job) -> Iterator[None]:
            return show(Result.of(query).filled(query.run(job), self.store.view))

        def show(result: Result) -> Iterator[None]:
            yield from self.presenting(result)
            self.stabilize()
            self.runner.say(f"{summary(result)} {self.runner.status.text()}")

        with self.runner.explaining():
            query = self.query(find="drift", model=self.drift_model.value)
            self.image.keep()
            self.runner.start(measure, self.runner.spread, "Measuring drift…")

    def stabilize(self) -> None:
        """Add the stabilized stack."""
        if (result := self._series()) is None:
            return
        with self.runner.explaining():
            layers = stabilized(self.viewer, result, result.one_object())
            self.store.layers.hide()  # they show where the object was before
            names = ", ".join(repr(self.viewer.add_layer(layer).name) for layer in layers)
            self.runner.say(f"Added {names}. Frames are computed as they are shown.")

    def _series(self) -> Result | None:
        """Return the current result, if it has each object at most once in each of several frames."""
        result = self.store.current
        rows = {(found.frame, found.label) for found in result.matches} if result else set()
        return result if len(dict(rows)) > 1 and len(rows) == len(result.shown) else None

    def _plot_soon(self) -> None:
        if self.runner.spreading:
            self._plotting.stop()
        elif not (self.runner.busy and self._plotting.isActive()):
            done = len(self.store.current.shown) if self.store.current else 0
            self._plotting.start(_PLOT_DELAY + _PER_FRAME * done if self.runner.busy else 0)

    def _draw_plot(self) -> None:
        self._plotted.setVisible((result := self._series()) is not None)
        if result is not None:
            entries = list(result.shown.values())
            numeric = [name for name, value in entries[0].row.items() if isinstance(value, float)]
            turns = not (result.is_drift or any("rotation" in entry.undetermined for entry in entries))
            likely = "rotation" if turns else "row"
            self.column.offer(((name, name) for name in numeric if not name.endswith("_std")), likely)
            self.plot.show_figure(partial(draw_series, result, self.column.value))

    def _plot_clicked(self, event: Any) -> None:
        if (result := self._series()) is not None and event.xdata is not None:
            shown = result.shown
            self.store.look_at(min(shown, key=lambda number: abs(shown[number].match.frame - event.xdata)))
