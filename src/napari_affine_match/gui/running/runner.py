"""Running work in a napari worker, with a progress bar, Cancel and a status line."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import ExitStack, nullcontext
from typing import Any, NamedTuple

from napari.qt.threading import create_worker
from napari.utils.notifications import notification_manager
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import (
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from .responsiveness import preparation, responsive

PREPARING = "Preparing the search. The first time after installation, compiling takes a few seconds."

_POLL = 100  # milliseconds between looks at a running job
_PAUSE = 2  # milliseconds between the steps of drawing a result, in which the window repaints
_DRAWING_SHARE = 0.25  # of the time that may go to drawing a job's early parts


class CancelledError(Exception):
    """Unwinds a job that is no longer wanted."""


class Job:
    """What running work shares with its widget."""

    def __init__(self) -> None:
        self.fraction = 0.0
        self.cancelled = threading.Event()
        self.parts: list[Any] = []
        self.drawing = threading.RLock()

    def progress(self, fraction: float) -> None:
        """Note how much is done, or stop if the job is cancelled."""
        if self.cancelled.is_set():
            raise CancelledError
        self.fraction = fraction

    def hand_over(self, part: Any) -> None:
        """Send part of the result to the main thread ahead of the rest."""
        self.progress(self.fraction)
        with self.drawing:  # waits, rather than compete with the main thread
            self.parts.append(part)

    def wait_for_kernels(self) -> None:
        """Wait for ``preparation``, in a way that can be cancelled."""
        while not wait([preparation()], _POLL / 1000).done:
            self.progress(0.0)


@responsive
def _attempt(work: Callable[[Job], Any], job: Job) -> tuple[Job, Any, Exception | None]:
    try:
        return job, work(job), None
    except Exception as error:  # handed to the main thread, since napari's workers swallow some kinds
        return job, None, error


def status_label() -> QLabel:
    """Return a label that wraps, and never takes its text for markup."""
    label = QLabel()
    label.setObjectName("status")
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    label.setToolTip("What happened last.")
    return label


def explain(error: Exception) -> str:
    """Return an error as a sentence. One that bad input does not explain also goes to napari, in full."""
    if isinstance(error, ValueError | OSError):
        return (
            str(error)[:1].upper() + str(error)[1:]
            if str(error).startswith(("image ", "template "))
            else str(error)
        )
    if isinstance(error, MemoryError):
        return "There is not enough memory: use a smaller template or region."
    notification_manager.receive_error(type(error), error, error.__traceback__)
    return f"Unexpected error: {type(error).__name__}: {error}"


class _Handlers(NamedTuple):
    done: Callable[[Any], Any]
    on_parts: Callable[[list[Any]], None] | None
    on_refusal: Callable[[ValueError], None] | None


class Runner(QWidget):
    """Runs one job at a time. A cancelled job frees the widget at once, and its result is dropped."""

    busy_changed = Signal(bool)

    def __init__(self) -> None:
        super().__init__()
        self._job: Job | None = None
        self._handlers: _Handlers | None = None
        self.bar = QProgressBar()
        self.bar.setToolTip("How much of the work is done.")
        self.cancel_button = QPushButton("Cancel")
        self.cancel_button.setToolTip("Stop the work.")
        self.cancel_button.clicked.connect(self._cancel_clicked)
        self.status = status_label()
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self._steps: Iterator[None] | None = None
        self._responsive = ExitStack()  # held while busy
        self.destroyed.connect(self._responsive.close)
        self._stepping = QTimer(self)
        self._stepping.setSingleShot(True)
        self._stepping.timeout.connect(self._step)
        self.row = QHBoxLayout()
        self.row.addWidget(self.bar, 1)
        self.row.addWidget(self.cancel_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(self.row)
        layout.addWidget(self.status)
        self._set_job(None)

    @property
    def busy(self) -> bool:
        """Whether a job is running, or its result is still being drawn."""
        return self._job is not None or self.spreading

    @property
    def spreading(self) -> bool:
        """Whether ``spread`` has steps left to take."""
        return self._steps is not None

    def inline(self) -> None:
        """Put the status line beside the bar, for a wide dock."""
        self.row.insertWidget(0, self.status, 3)

    def say(self, text: str) -> None:
        """Set the status line."""
        self.status.setText(text)

    def start(
        self,
        work: Callable[[Job], Any],
        done: Callable[[Any], Any],
        message: str,
        on_parts: Callable[[list[Any]], None] | None = None,
        on_refusal: Callable[[ValueError], None] | None = None,
    ) -> None:
        """Run ``work`` in a worker, in place of any running job. The handlers run on the main thread."""
        self.stop()
        job = Job()
        self._handlers = _Handlers(done, on_parts, on_refusal)
        self._set_job(job)
        self.say(message)
        create_worker(_attempt, work, job, _connect={"returned": self._finish})

    def cancel(self, message: str = "Cancelled.") -> None:
        """Stop any running job. Parts that it has handed over are kept."""
        if (job := self._job) is not None:
            job.cancelled.set()
            self._poll()
            self._set_job(None)
            self.say(message)

    def spread(self, steps: Iterator[None]) -> None:
        """Run a generator on the main thread, and let the window handle its events at each ``yield``."""
        self._catch_up()
        self._steps = steps
        self._announce()
        self._step()

    def stop(self) -> None:
        """Cancel, and finish at once whatever is half drawn."""
        self.cancel()
        self._catch_up()

    def _catch_up(self) -> None:
        while self.spreading:
            self._step()

    def _step(self) -> None:
        if self._steps is None:
            return
        try:
            with nullcontext() if self._job is None else self._job.drawing:
                next(self._steps)
        except Exception as ending:
            self._steps = None
            self._announce()
            if not isinstance(ending, StopIteration):
                self.cancel()
                self.say(explain(ending))
        else:
            self._stepping.start(_PAUSE)

    def _cancel_clicked(self) -> None:
        self.cancel()

    def _poll(self) -> None:
        job, handlers = self._job, self._handlers
        if job is None or handlers is None:
            return
        self.bar.setMaximum(100 if job.fraction else 0)
        self.bar.setValue(round(100 * job.fraction))
        if job.parts and handlers.on_parts is not None:
            began = time.perf_counter()
            with job.drawing:
                parts, job.parts = job.parts, []
                handlers.on_parts(parts)
            self._timer.setInterval(max(_POLL, round(1000 * (time.perf_counter() - began) / _DRAWING_SHARE)))

    @responsive
    def _finish(self, returned: tuple[Job, Any, Exception | None]) -> None:
        job, value, error = returned
        if job is not self._job or self._handlers is None:
            return
        done, _, on_refusal = self._handlers
        try:
            self._poll()
            self._set_job(None)
            if error is None:
                done(value)
            elif on_refusal is not None and isinstance(error, ValueError):
                on_refusal(error)
            else:
                raise error
        except Exception as failure:
            self._set_job(None)
            self.say(explain(failure))

    def _set_job(self, job: Job | None) -> None:
        self._job = job
        self.cancel_button.setEnabled(job is not None)
        self.bar.setRange(0, 100 if job is None else 0)
        self.bar.reset()
        if job is None:
            self._handlers = None
        self._announce()

    def _announce(self) -> None:
        if self._job is None or self.spreading:
            self._timer.stop()
        else:
            self._timer.start(_POLL)
        with self._responsive.pop_all():
            if self.busy:
                self._responsive.enter_context(responsive)
        self.busy_changed.emit(self.busy)
