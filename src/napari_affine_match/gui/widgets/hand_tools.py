"""The buttons that correct a result by hand."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QHBoxLayout, QWidget

from ...model import Array
from ...results import Match
from ..display import Landmarks, Result, ResultStore, count, is_click
from ..inputs import LayerPlane, clicked, refined
from ..running import Job, explain
from .controls import button, row

_SAME = 0.25  # share of an object's size within which two centers are of one object


class HandTools(QWidget):
    """Refine, Landmarks, Add, Undo and Redo, for the current result.

    ``run`` starts work as ``Runner.start`` does, and ``tell`` shows a sentence.
    """

    def __init__(self, viewer: Any, run: Callable[..., None], tell: Callable[..., None]) -> None:
        super().__init__()
        self._viewer, self._store = viewer, ResultStore.of(viewer)
        self._run, self._tell = run, tell
        self._result: Result | None = None
        self._landmarks: Landmarks | None = None
        self._clicks: list[tuple[LayerPlane, Match, Array]] = []  # those not yet fitted
        self.refine_button = button(
            "Refine", "Snap the selected matches, or all, to the nearest good fit.", self.refine
        )
        self.landmarks_button = button(
            "Landmarks", "Set the selected match, or a new one, by clicking pairs of points."
        )
        self.add_button = button("Add", "While this is down, click a missed object to add it.")
        self.undo_button = button("Undo", "Take back the last change (Ctrl+Z).", self.undo)
        self.redo_button = button("Redo", "Make that change again (Ctrl+Shift+Z).", self.redo)
        self.buttons = [
            self.refine_button,
            self.landmarks_button,
            self.add_button,
            self.undo_button,
            self.redo_button,
        ]
        for each, toggled in (
            (self.landmarks_button, self._landmarks_toggled),
            (self.add_button, self._add_toggled),
        ):
            each.setCheckable(True)
            each.toggled.connect(toggled)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(row(*self.buttons))
        self._ending = QTimer(self)
        self._ending.setSingleShot(True)
        self._ending.timeout.connect(self.put_down)
        self._store.changed.connect(self._refresh)
        viewer.layers.events.removed.connect(self._layer_removed)
        self._refresh()

    def refine(self) -> None:
        """Fit the chosen matches again from where they are, in a worker."""
        if (result := self._result) is None:
            return
        image = result.outcome.image
        before = {number: result.outcome.entries[number] for number in result.selected or result.shown}

        def work(job: Job) -> dict[int, Match]:
            job.wait_for_kernels()
            after: dict[int, Match] = {}
            for number, entry in before.items():
                after[number] = refined(image, entry.match, lambda _: job.progress(len(after) / len(before)))
            return after

        def done(after: dict[int, Match]) -> None:
            # A match that the user has changed or deleted meanwhile stays so.
            now = {number: result.outcome.entries[number] for number in result.shown}
            after = {number: found for number, found in after.items() if now.get(number) is before[number]}
            result.put({number: found for number, found in after.items() if found is not now[number].match})
            stayed = sum(found.pose is now[number].match.pose for number, found in after.items())
            if not stayed:
                self.landmarks_button.setChecked(False)
            self._tell(_refined_news(len(after), stayed))

        self._run(work, done, "Refining…")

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
        result = self._store.current
        if result is not self._result:
            self.put_down()
            self._result, self._clicks = result, []
        shown, (undos, redos) = (False, (0, 0)) if result is None else (bool(result.shown), result.history)
        for each, enabled in zip(self.buttons, (shown, result is not None, shown, undos, redos), strict=True):
            each.setEnabled(bool(enabled) or each.isChecked())

    def _landmarks_toggled(self, down: bool) -> None:
        result, marks = self._result, self._landmarks
        if not down and marks is not None:
            marks.stop()
        if not down or result is None:
            return
        self.add_button.setChecked(False)
        try:
            if (
                marks is None
                or marks.result is not result
                or [marks.number] != (result.selected or result.shown)
            ):
                marks = self._landmarks = Landmarks(result)
                marks.changed.connect(self._advise)
            marks.start()
        except ValueError as error:
            self.landmarks_button.setChecked(False)
            self._advise(explain(error))

    def _advise(self, advice: str) -> None:
        self._tell(advice, stay=True)

    def _layer_removed(self, event: Any) -> None:
        marks = self._landmarks
        if marks and self.landmarks_button.isChecked() and event.value in (marks.points, marks.picture):
            self._ending.start(0)  # not at once, since napari may be removing more

    def _add_toggled(self, down: bool) -> None:
        if not down:
            self._viewer.mouse_drag_callbacks.remove(self._canvas_pressed)
            return
        self.landmarks_button.setChecked(False)
        self._viewer.mouse_drag_callbacks.append(self._canvas_pressed)
        if self._result is not None and (outlines := self._result.layers.outlines) is not None:
            self._viewer.layers.selection.active, outlines.layer.mode = outlines.layer, "pan_zoom"
        self._advise("Click the middle of each missed object.")

    def _canvas_pressed(self, viewer: Any, event: Any) -> Iterator[None]:
        result, active = self._result, viewer.layers.selection.active
        if result is None or not result.shown or (active is not None and active.mode != "pan_zoom"):
            return
        plane, chosen = result.outcome.image.on_screen(viewer), result.chosen
        point = plane.pixel_at(event.position)[list(plane.axes)]
        if (
            (yield from is_click(event))
            and event.button == 1
            and ((point > -0.5) & (point < plane.shape)).all()
        ):
            self._clicks.append((plane, _typical(result, chosen[0].match.label), point))
            self._fit_clicks(result)

    def _fit_clicks(self, result: Result) -> None:
        """Fit every waiting click, since a new one cancels the work on the last."""
        clicks = list(self._clicks)

        def work(job: Job) -> list[Match]:
            job.wait_for_kernels()
            return [clicked(*click, job.progress) for click in clicks]

        def done(matches: list[Match]) -> None:
            self._clicks.clear()
            for found in matches:
                number = _number_at(result, found)
                self._advise(
                    "Added it. Click the next." if number is None else "That object is listed already."
                )
                if number is None:
                    number = len(result.outcome.entries)
                    result.put({number: found})
                result.select([number])

        self._run(work, done, "Fitting…")


def _typical(result: Result, label: str | None) -> Match:
    """Return the match of median size among those of a label."""
    matches = [entry.match for entry in result.entries if entry.match.label == label]
    return sorted(matches, key=lambda found: math.prod(found.pose.scale))[len(matches) // 2]


def _number_at(result: Result, found: Match) -> int | None:
    """Return the number of the match on show that is of the same object, if any."""
    for number, entry in zip(result.shown, result.entries, strict=True):
        apart = math.dist(entry.match.pose.center, found.pose.center)
        if entry.accepted and entry.match.frame == found.frame and apart < _SAME * entry.size:
            return number
    return None


def _refined_news(tried: int, stayed: int) -> str:
    if tried == stayed == 1:
        return "The pixels support no better fit nearby, so the pose stays as it was set."
    news = f"Refined {count(tried - stayed, 'match', 'matches')}."
    return f"{news} For {stayed}, the pixels support no better fit nearby." if stayed else news
