"""Running work in a napari worker, with a progress bar, Cancel and a status line."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from napari.qt.threading import create_worker
from napari.utils.notifications import notification_manager
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QProgressBar, QPushButton, QWidget

from .responsiveness import preparation, responsive

_POLL = 100  # milliseconds between looks at a running job
_PAUSE = 2  # milliseconds between the steps of drawing a result, in which the window repaints
_DRAWING_SHARE = 0.25  # of the time that may go to drawing a job's early parts


class CancelledError(Exception):
    """Unwinds a job that is no longer wanted."""


@dataclass(eq=False)
class Job:
    """Running work, with the handlers of ``Runner.start``. It is the work's ``progress`` callback."""

    done: Callable[[Any], Any]
    on_parts: Callable[[list[Any]], None] | None
    on_refusal: Callable[[ValueError], None] | None
    fraction: float = 0.0
    cancelled: bool = False
    parts: list[Any] = field(default_factory=list)
    drawing: Any = field(default_factory=threading.RLock)

    def __call__(self, fraction: float) -> None:
        """Note how much is done, or stop if the job is cancelled."""
        if self.cancelled:
            raise CancelledError
        self.fraction = fraction

    def hand_over(self, part: Any) -> None:
        """Send part of the result to the main thread ahead of the rest."""
        self(self.fraction)
        with self.drawing:  # waits, rather than compete with the main thread
            self.parts.append(part)


@responsive
def _attempt(work: Callable[[Job], Any], job: Job, kernels: bool) -> tuple[Job, Any]:
    try:
        while kernels and not wait([preparation()], _POLL / 1000).done:
            job(0.0)
        return job, work(job)
    except Exception as error:  # handed to the main thread, since napari's workers swallow some kinds
        return job, error


def explain(error: Exception) -> str:
    """Return an error as a sentence. One that bad input does not explain also goes to napari, in full."""
    text = str(error)
    if isinstance(error, ValueError | OSError):
        return text[0].upper() + text[1:] if text.startswith(("image ", "template ")) else text
    if isinstance(error, MemoryError):
        return "There is not enough memory: use a smaller template or region."
    notification_manager.receive_error(type(error), error, error.__traceback__)
    return f"Unexpected error: {type(error).__name__}: {error}"


class Runner(QWidget):
    """Runs one job at a time. A cancelled job frees the widget at once, and its result is dropped.

    An ``inline`` runner is one line high, and shows its bar only for work that takes a while.
    """

    busy_changed = Signal()

    def __init__(self, *, inline: bool = False) -> None:
        super().__init__()
        self._inline = inline
        self._job: Job | None = None
        self._steps: Iterator[None] | None = None
        self._responsive = ExitStack()  # held while busy
        self.destroyed.connect(self._responsive.close)
        self._polling = QTimer(self, timeout=self._poll)
        self._stepping = QTimer(self, singleShot=True, timeout=self._step)
        # It is never animated: that repaints the canvas too, and takes the processor from the search.
        self.bar = QProgressBar(toolTip="How much of the work is done.")
        self.cancel_button = QPushButton("Cancel", toolTip="Stop the work.", clicked=self._cancel_clicked)
        self.status = QLabel(objectName="status", toolTip="What happened last.", wordWrap=True)
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        self.status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.status.setMinimumWidth(1)
        layout = QGridLayout(self)
        layout.setContentsMargins(8 * inline, 0, 0, 0)
        layout.addWidget(self.status, *((0, 0) if inline else (1, 0, 1, 2)))
        layout.addWidget(self.bar, 0, int(inline))
        layout.addWidget(self.cancel_button, 0, 1 + inline)
        layout.setColumnStretch(0, 1)
        self._set_job(None)

    @property
    def busy(self) -> bool:
        """Whether a job is running, or its result is still being drawn."""
        return self._job is not None or self.spreading

    @property
    def spreading(self) -> bool:
        """Whether ``spread`` has steps left to take."""
        return self._steps is not None

    def say(self, text: str) -> None:
        """Set the status line."""
        self.status.setText(text)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """End a block that meets bad input, and put the cause in the status line."""
        try:
            yield
        except (OSError, ValueError) as error:
            self.say(explain(error))

    def start(
        self,
        work: Callable[[Job], Any],
        done: Callable[[Any], Any],
        message: str,
        on_parts: Callable[[list[Any]], None] | None = None,
        on_refusal: Callable[[ValueError], None] | None = None,
        kernels: bool = True,
    ) -> None:
        """Run ``work`` in a worker, in place of any running job, once any ``kernels`` are compiled.

        On the main thread, ``done`` gets what it returns, ``on_parts`` what it hands over meanwhile, and
        ``on_refusal`` any ValueError. Other errors go to the status line.
        """
        self.stop()
        self._set_job(job := Job(done, on_parts, on_refusal))
        self.say(message)
        create_worker(_attempt, work, job, kernels, _connect={"returned": self._finish})

    def cancel(self, message: str = "Cancelled.") -> None:
        """Stop any running job. Parts that it has handed over are kept."""
        if self._job is not None:
            self._job.cancelled = True
            self._poll()
            self._set_job(None)
            self.say(message)

    def spread(self, steps: Iterator[None] | None) -> None:
        """Run a generator on the main thread, and let the window handle its events at each ``yield``."""
        while self.spreading:  # the one before is finished at once
            self._step()
        self._steps = steps
        self._announce()
        self._step()

    def stop(self) -> None:
        """Cancel, and finish at once whatever is half drawn."""
        self.cancel()
        if self.spreading:
            self.spread(None)

    def _step(self) -> None:
        if self._steps is None:
            return
        try:
            with nullcontext() if self._job is None else self._job.drawing:
                next(self._steps)
            self._stepping.start(_PAUSE)
        except Exception as ending:
            self._steps = None
            self._announce()
            if not isinstance(ending, StopIteration):
                self.cancel()
                self.say(explain(ending))

    def _cancel_clicked(self) -> None:
        self.cancel()

    def _poll(self) -> None:
        if (job := self._job) is None:
            return
        self.bar.setValue(round(100 * job.fraction))
        self._show_bar(True)
        if job.parts and job.on_parts is not None:
            began = time.perf_counter()
            with job.drawing:
                parts, job.parts = job.parts, []
                job.on_parts(parts)
            self._polling.setInterval(max(_POLL, int(1000 * (time.perf_counter() - began) / _DRAWING_SHARE)))

    @responsive
    def _finish(self, returned: tuple[Job, Any]) -> None:
        job, value = returned
        if job is not self._job:
            return
        try:
            if job.parts:
                self._poll()
            self._set_job(None)
            if isinstance(value, ValueError) and job.on_refusal is not None:
                job.on_refusal(value)
            elif isinstance(value, Exception):
                raise value
            else:
                job.done(value)
        except Exception as error:
            self._set_job(None)
            self.say(explain(error))

    def _show_bar(self, visible: bool) -> None:
        for each in (self.bar, self.cancel_button) if self._inline else ():
            each.setVisible(visible)

    def _set_job(self, job: Job | None) -> None:
        self._job = job
        self.cancel_button.setEnabled(job is not None)
        self.bar.reset() if job is None else self.bar.setValue(0)
        self._show_bar(False)
        self._announce()

    def _announce(self) -> None:
        if self._job is None or self.spreading:
            self._polling.stop()
        else:
            self._polling.start(_POLL)
        with self._responsive.pop_all():
            if self.busy:
                self._responsive.enter_context(responsive)
        self.busy_changed.emit()
