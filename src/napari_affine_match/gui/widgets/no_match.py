"""What a search widget offers when it has found nothing."""

from __future__ import annotations

import math
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QPushButton, QVBoxLayout, QWidget

from ...model import Options
from ...results import Match
from ..display import Outcome, ResultStore
from ..inputs import Query, search_wider
from ..running import Runner
from .controls import button, row
from .options_form import OptionsForm
from .results_panel import show_table


class NoMatch(QWidget):
    """Goes on to other scales and the mirror image, and offers what that finds, or else landmarks.

    Attributes
    ----------
    looking
        Whether the wider search is running.
    taken
        Emitted once the options are set to find the offered match: with it, whether image and template
        must change places, and a sentence on the options.
    """

    taken = Signal(object, bool, str)

    def __init__(self, viewer: Any, runner: Runner, options: OptionsForm) -> None:
        super().__init__()
        self._viewer, self._store = viewer, ResultStore.of(viewer)
        self._runner, self._options = runner, options
        self._query: Query | None = None
        self._found: tuple[Match, bool] | None = None
        self.looking = False
        self.offer_button = button("", "Show it, and set the search to find others like it.", self._take)
        self.offer_button.setStyleSheet("font-weight: bold")
        self.landmarks_button = button(
            "Place landmarks",
            "Click a few points on the template, and the same ones on the image.",
            self._place,
        )
        self.candidate_button = button(
            "Show best candidate", "Draw the best candidate, although it is improbable.", self._show_candidate
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.offer_button)
        layout.addWidget(row(self.landmarks_button, self.candidate_button))
        self._store.changed.connect(self._refresh)
        runner.busy_changed.connect(self._refresh)
        self._refresh()

    def look_wider(self, query: Query, news: str) -> None:
        """Start the wider search. ``news`` is what the status line has to say of the first."""

        def done(found: tuple[Match, bool] | None) -> None:
            self._found = found
            if found is None:
                self._runner.say(f"{news} Other scales and the mirror image gave nothing either.")
            else:
                self.offer_button.setText(_offer(found[0], query.options))
                swap = f"{query.image.name!r} lies in {query.template.name!r}"
                self._runner.say(
                    f"No match with these settings, but {swap if found[1] else 'a wider search found one'}."
                )
            self._refresh()

        def refused(_: ValueError) -> None:
            self.forget()
            self._runner.say(news)

        message = f"{news} Trying other scales, and the mirror image…"
        self._runner.start(lambda job: search_wider(query, job.progress), done, message, on_refusal=refused)
        self._query, self._found, self.looking = query, None, True
        self._runner.busy_changed.emit(True)

    def forget(self) -> None:
        """Withdraw the offers, since another search is now meant."""
        if self.looking:
            self._runner.cancel()
        self._query = self._found = None
        self._refresh()

    def _refresh(self) -> None:
        self.looking = self.looking and self._runner.busy
        result, free = self._store.current, self.looking or not self._runner.busy
        self.offer_button.setVisible(self._found is not None)
        self.landmarks_button.setVisible(self._query is not None and self._found is None)
        doubtful = result is not None and result.best_doubtful is not None
        self.candidate_button.setVisible(free and doubtful and self._found is None)
        self.setHidden(all(each.isHidden() for each in self.findChildren(QPushButton)))

    def _take(self) -> None:
        query, found = self._query, self._found
        self.forget()
        if query is not None and found is not None:
            labels = self._options.change(query.options, found[0].options)
            self.taken.emit(*found, f"Changed in the settings: {', '.join(labels)}." if labels else "")

    def _show_candidate(self) -> None:
        self._runner.cancel()
        result = self._store.current
        if result is not None and (best := result.best_doubtful) is not None:
            result.filter(min(best.match.score, result.default_score - 1e-9))

    def _place(self) -> None:
        query, result = self._query, self._store.current
        self.forget()
        if query is not None and (result is None or result.outcome.query is not query):
            self._store.show(Outcome.of(query))
        if (table := show_table(self._viewer, even_empty=True)) is not None:
            table.hand.landmarks_button.setChecked(True)
            self._runner.say("Click pairs of landmarks on the two pictures, then press Refine under them.")


def _offer(found: Match, asked: Options) -> str:
    options = found.options
    scaled = (options.scale_range, options.model) != (asked.scale_range, asked.model)
    mirrored = options.allow_mirror != asked.allow_mirror
    scale = f"at scale {math.sqrt(math.prod(found.pose.scale)):.2g}"
    return "Found " + ", ".join([scale] * (scaled or not mirrored) + ["mirrored"] * mirrored)
