"""The buttons that correct a result by hand."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from ...model import Array
from ...results import Match
from ..display import Entry, Landmarks, Result, count, is_click
from ..inputs import LayerPlane, clicked, refined
from ..running import Job
from .controls import button, row, toggle
from .panel import Panel

_SAME = 0.2  # share of an object's size within which a point is its center


class HandTools(QWidget):
    """Refine, Landmarks, Add, Undo and Redo, for the current result. They use a panel's runner."""

    def __init__(self, panel: Panel) -> None:
        super().__init__()
        self._viewer, self._store, self._runner = panel.viewer, panel.store, panel.runner
        self._result: Any = None
        self._landmarks: Landmarks | None = None
        self._clicks: list[tuple[LayerPlane, Match, Array]] = []  # those not yet fitted
        self.refine_button = button("Refine", "Snap the selected matches, or all, to a fit.", self.refine)
        tooltip = "Set the selected match, or a new one, by clicking pairs of points."
        self.landmarks_button = toggle("Landmarks", tooltip, self._toggle_landmarks)
        self.add_button = toggle("Add", "While this is down, click a missed object.", self._toggle_add)
        self.undo_button = button("Undo", "Take back the last change (Ctrl+Z).", self.undo)
        self.redo_button = button("Redo", "Make that change again (Ctrl+Shift+Z).", self.redo)
        self._buttons = [self.refine_button, self.landmarks_button, self.add_button]
        self._buttons += [self.undo_button, self.redo_button]
        row(*self._buttons, into=self)
        self._ending = QTimer(self, singleShot=True, timeout=self.put_down)
        self._store.changed.connect(self._refresh)
        self._viewer.layers.events.removed.connect(self._layer_removed)
        self._refresh()

    @property
    def is_taking_clicks(self) -> bool:
        """Whether Landmarks or Add is down."""
        return self.landmarks_button.isChecked() or self.add_button.isChecked()

    def refine(self) -> None:
        """Fit the chosen matches again from where they are, in a worker."""
        result, before = self._result, self._result.chosen

        def work(job: Job) -> dict[int, Match]:
            after: dict[int, Match] = {}
            for number, entry in before.items():
                after[number] = refined(result.image, entry.match, lambda _: job(len(after) / len(before)))
            return after

        def done(after: dict[int, Match]) -> None:
            # A match that the user has changed or deleted meanwhile stays so.
            after = {n: found for n, found in after.items() if result.shown.get(n) is before[n]}
            stayed = sum(found.pose is before[n].match.pose for n, found in after.items())
            result.put({n: found for n, found in after.items() if found is not before[n].match})
            news = f"Refined {count(len(after) - stayed, 'match', 'matches')}."
            if not stayed:
                self.landmarks_button.setChecked(False)
            elif len(after) == 1:
                news = "The pixels support no better fit nearby, so the pose stays as it was set."
            else:
                news += f" For {stayed}, the pixels support no better fit nearby."
            self._runner.say(news)

        self._runner.start(work, done, "Refining…")

    def undo(self) -> None:
        """Take back the last change."""
        if self._result is not None:
            self._result.undo()

    def redo(self) -> None:
        """Make that change again."""
        if self._result is not None:
            self._result.redo()

    def put_down(self) -> None:
        """Stop taking clicks."""
        for each in (self.landmarks_button, self.add_button):
            each.setChecked(False)

    def _refresh(self) -> None:
        if (result := self._store.current) is not self._result:
            self.put_down()
            self._result, self._clicks = result, []
        usable = (result.shown, True, result.shown, *result.history) if result else [False] * 5
        for each, enabled in zip(self._buttons, usable, strict=True):
            each.setEnabled(bool(enabled) or each.isChecked())

    def _toggle_landmarks(self, down: bool) -> None:
        result, marks = self._result, self._landmarks
        if not down and marks is not None:
            marks.stop(go_back=marks.result is self._store.current)
        elif down and result is not None:
            self.add_button.setChecked(False)
            with self._runner.explaining():
                if not (marks and marks.result is result and [marks.number] == list(result.chosen)):
                    marks = self._landmarks = Landmarks(self._store.layers)
                    marks.changed.connect(self._runner.say)
                marks.start()

    def _layer_removed(self, event: Any) -> None:
        marks = self._landmarks
        if marks and self.landmarks_button.isChecked() and event.value in (marks.points, marks.picture):
            self._ending.start(0)  # not at once, since napari may be removing more

    def _toggle_add(self, down: bool) -> None:
        if not down:
            self._viewer.mouse_drag_callbacks.remove(self._canvas_pressed)
            return
        self.landmarks_button.setChecked(False)
        self._viewer.mouse_drag_callbacks.append(self._canvas_pressed)
        if (outlines := self._store.layers.outlines) is not None:
            self._viewer.layers.selection.active, outlines.layer.mode = outlines.layer, "pan_zoom"
        self._runner.say("Click the middle of each missed object.")

    def _canvas_pressed(self, viewer: Any, event: Any) -> Iterator[None]:
        result, active = self._result, viewer.layers.selection.active
        if not result.shown or event.button != 1 or (active is not None and active.mode != "pan_zoom"):
            return
        plane, label = result.image.on_screen(viewer), next(iter(result.chosen.values())).match.label
        point = plane.pixel_at(event.position)[list(plane.axes)]
        if (yield from is_click(event)) and ((point > -0.5) & (point < plane.shape)).all():
            kind = [found for found in result.matches if found.label == label]
            typical = sorted(kind, key=lambda found: math.prod(found.pose.scale))[len(kind) // 2]
            self._clicks.append((plane, typical, point))
            self._fit_clicks(result)

    def _fit_clicks(self, result: Result) -> None:
        """Fit every waiting click, since a new one cancels the work on the last."""
        clicks, shown = list(self._clicks), result.shown

        def fit(job: Job, plane: LayerPlane, like: Match, point: Array) -> Match:
            return clicked(plane, like, point, lambda center: _listed(shown, plane.frame, center), job)

        def done(matches: list[Match]) -> None:
            self._clicks.clear()
            for found in matches:
                if not (listed := _listed(result.shown, found.frame, found.pose.center)):
                    result.put({len(result.entries): found})
                result.select(listed[:1] or [len(result.entries) - 1])
                news = "Added it." if found.probability >= 0.5 else "Added it, but it hardly fits there."
                self._runner.say("That object is listed already." if listed else f"{news} Click the next.")

        self._runner.start(lambda job: [fit(job, *click) for click in clicks], done, "Fitting…")


def _listed(shown: dict[int, Entry], frame: int | None, center: Any) -> list[int]:
    """Return the numbers of the matches that are of the object at a point."""
    here = ((n, each) for n, each in shown.items() if each.accepted and each.match.frame == frame)
    return [n for n, each in here if math.dist(each.match.pose.center, center) < _SAME * each.size]
