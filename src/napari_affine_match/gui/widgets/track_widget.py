"""The "Track template" widget."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from qtpy.QtCore import QTimer

from ..display import Entry, Outcome, Result, stabilized
from ..inputs import Query, is_area, is_result
from ..running import Job, explain
from .controls import Choice, Form, button, fill_scrolling
from .plots import Plot, draw_series
from .search_panel import SearchPanel

# Milliseconds between plots while frames arrive, and more for each frame done: a new one then shows less,
# and every plot leaves much for the garbage collector.
_PLOT_DELAY, _PER_FRAME = 300, 2


class TrackWidget(SearchPanel):
    """Follows objects through a stack, both ways from the frame on screen, or corrects its drift."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(
            napari_viewer, "Track", "Follow the template, or each drawn shape, from the frame on screen."
        )
        self._growing: Result | None = None
        self.form.add(self.axis)
        self.drift_model = Choice("Drift", "How the whole field may move.")
        self.drift_model.offer((name, name) for name in ("translation", "rigid", "affine"))
        self.drift_button = button(
            "Correct drift",
            "Add the stack with its whole field held still. No template is needed.",
            self.correct_drift,
        )
        drift = Form([])
        drift.add(self.drift_model, self.drift_button)
        self.column = Choice("Plot", "The column of the table to plot against the frame, with its 95% band.")
        self.plot = Plot(
            self.viewer, "Click to go to a frame. Gaps are frames in which the object was not found."
        )
        self.plot.setFixedHeight(170)
        self.plot.mpl_connect("button_press_event", self._plot_clicked)
        self.stabilize_button = button(
            "Stabilize", "Add the stack, turned and moved so that the object stays still.", self.stabilize
        )
        self._plotted = Form([])
        self._plotted.add(self.column, self.stabilize_button)
        fill_scrolling(
            self,
            [
                self.form,
                self.run_button,
                drift,
                self.runner,
                self.no_match,
                self._plotted,
                self.plot,
                *self.sections,
            ],
        )
        self._plotting = QTimer(self)
        self._plotting.setSingleShot(True)
        self._plotting.timeout.connect(self._draw_plot)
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
        return super().missing()

    def preferred_image(self, images: list[Any]) -> Any:
        """Prefer a stack."""
        return super().preferred_image([layer for layer in images if layer.ndim > 2] or images)

    def further_templates(self) -> list[Any]:
        """Offer the outlines of what was found in single planes, to track each of them."""
        outlines = [layer for layer in self.viewer.layers if is_result(layer) and is_area(layer)]
        return [
            layer
            for layer in outlines
            if len({each.frame for each in layer.metadata.get("matches", ())}) == 1
        ]

    def refresh(self, _event: Any = None) -> None:
        """Also offer the axis, if the stack has several."""
        super().refresh()
        self.form.show_row(self.axis, len(self.axis.choices) > 1)
        self.drift_button.setEnabled(bool(self.axis.choices) and not self.runner.busy)

    def start(self, query: Query, message: str) -> None:
        """Track in a worker, and show the frames as they come."""
        outcome, self._growing = Outcome.of(query), None

        def track(job: Job) -> dict[int, str]:
            job.wait_for_kernels()
            return query.run(job.progress, lambda found: job.hand_over(outcome.entry(found))).failures

        def take(entries: list[Entry]) -> None:
            if self._growing is None:
                outcome.entries = entries
                self.show_outcome(outcome)
                self._growing = self.store.current
            else:
                self._growing.extend(entries)
                self.runner.say(self._growing.summary)

        def finish(failures: dict[int, str]) -> None:
            outcome.failures = failures
            if self._growing is None or failures:
                take([])
            if self._growing is not None and outcome.found_any:
                self.store.complete(self._growing)

        self.runner.start(track, finish, message, take, partial(self.refused, query))

    def correct_drift(self) -> None:
        """Measure the drift in a worker, show its table, and add the stabilized stack."""
        try:
            query = self.query(find="drift", model=self.drift_model.value)
        except ValueError as error:
            self.runner.say(explain(error))
            return

        def measure(job: Job) -> Outcome:
            job.wait_for_kernels()
            return Outcome.of(query).filled(query.run(job.progress), self.store.view)

        def show(outcome: Outcome) -> Iterator[None]:
            yield from self._presenting(outcome)
            measured = self.runner.status.text()
            self.stabilize()
            self.runner.say(f"{measured} {self.runner.status.text()}")

        self.runner.start(measure, lambda outcome: self.runner.spread(show(outcome)), "Measuring drift…")

    def stabilize(self) -> None:
        """Add the stabilized stack."""
        if (result := self._series()) is None:
            return
        matches, labels = result.matches, {entry.match.label for entry in result.chosen}
        try:
            if len(labels) > 1:
                raise ValueError("Select a row or the outline of the one object to hold still.")
            layers = stabilized(
                self.viewer, result.outcome, matches[[each.label in labels for each in matches]]
            )
        except ValueError as error:
            self.runner.say(explain(error))
        else:
            names = ", ".join(repr(self.viewer.add_layer(layer).name) for layer in layers)
            self.runner.say(f"Added {names}. Frames are computed as they are shown.")

    def _series(self) -> Result | None:
        """Return the current result, if it has each object at most once in each of several frames."""
        result = self.store.current
        rows = {(entry.match.frame, entry.match.label) for entry in result.entries} if result else set()
        return result if result and len(rows) == len(result.shown) and len(dict(rows)) > 1 else None

    def _plot_soon(self) -> None:
        self.stabilize_button.setEnabled(not self.runner.busy)
        self.drift_button.setEnabled(bool(self.axis.choices) and not self.runner.busy)
        if self.runner.spreading:
            self._plotting.stop()
        elif not (self.runner.busy and self._plotting.isActive()):
            done = 0 if self._growing is None else len(self._growing.shown)
            self._plotting.start(_PLOT_DELAY + _PER_FRAME * done if self.runner.busy else 0)

    def _draw_plot(self) -> None:
        result = self._series()
        self._plotted.setVisible(result is not None)
        self.plot.setVisible(result is not None)
        if result is None:
            self.plot.show_figure(None)
            return
        entries = result.entries
        numeric = [name for name, value in entries[0].row.items() if isinstance(value, float)]
        likely = "row" if result.outcome.is_drift else "rotation"
        self.column.offer(((name, name) for name in numeric if not name.endswith("_std")), likely)
        self.plot.show_figure(partial(draw_series, entries, self.column.value, result.outcome.image.frames))

    def _plot_clicked(self, event: Any) -> None:
        if (result := self._series()) is not None and event.xdata is not None:
            distance = [abs((entry.match.frame or 0) - event.xdata) for entry in result.entries]
            number = result.shown[distance.index(min(distance))]
            result.select([number])
            result.look_at(number)
