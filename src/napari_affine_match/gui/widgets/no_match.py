"""What a search widget offers when it has found nothing."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtWidgets import QWidget

from ...model import Options
from ...results import Match
from ..display import Result
from ..inputs import Query, search_wider
from .controls import button, column, row
from .panel import Panel
from .results_panel import show_table


class NoMatch(QWidget):
    """Goes on to other scales and the mirror image, and offers what that finds, or else landmarks.

    ``taken`` is called with the search, the offered match, and whether image and template change places.
    """

    def __init__(self, panel: Panel, taken: Callable[[Query, Match, bool], None]) -> None:
        super().__init__()
        self._viewer, self._store, self._runner, self._taken = panel.viewer, panel.store, panel.runner, taken
        self._query: Any = None
        self._found: Any = None
        self.looking = False  # whether the wider search is running
        self.offer_button = button("", "Show it, and set the search to suit.", self._take, bold=True)
        tooltip = "Click a few points on the template, and the same ones on the image."
        self.landmarks_button = button("Place landmarks", tooltip, self._place)
        tooltip = "Draw the best candidate, although it is improbable."
        self.candidate_button = button("Show best candidate", tooltip, self._show_candidate)
        column(self.offer_button, row(self.landmarks_button, self.candidate_button), into=self)
        self._store.changed.connect(self._refresh)
        self._runner.busy_changed.connect(self._refresh)
        self._refresh()

    def look_wider(self, query: Query, news: str) -> None:
        """Start the wider search. ``news`` is what the status line has to say of the first."""

        def done(found: tuple[Match, bool] | None) -> None:
            self._found = found
            self._refresh()
            if found is None:
                self._runner.say(f"{news} Other scales and the mirror image gave nothing either.")
                return
            self.offer_button.setText(_offer(found[0], query.options))
            swap = f"{query.image.name!r} lies in {query.template.name!r}"
            but = swap if found[1] else "a wider search found one"
            self._runner.say(f"No match with these settings, but {but}.")

        def refused(_: ValueError) -> None:
            self.forget()
            self._runner.say(news)

        message = f"{news} Trying other scales, and the mirror image…"
        self._runner.start(partial(search_wider, query), done, message, on_refusal=refused)
        self._query, self._found, self.looking = query, None, True
        self._runner.busy_changed.emit()

    def forget(self) -> None:
        """Withdraw the offers, since another search is now meant."""
        if self.looking:
            self._runner.cancel()
        self._query = self._found = None
        self._refresh()

    def _doubtful(self) -> list[Match]:
        result = self._store.current
        hidden = result.hidden if result and not result.shown else []
        return [each.match for each in hidden if not each.accepted]

    def _refresh(self) -> None:
        self.looking = self.looking and self._runner.busy
        candidate = (self.looking or not self._runner.busy) and bool(self._doubtful())
        self.offer_button.setVisible(bool(self._found))
        self.landmarks_button.setVisible(bool(self._query) and not self._found)
        self.candidate_button.setVisible(candidate and not self._found)
        self.setVisible(bool(self._query) or candidate)

    def _take(self) -> None:
        query, found = self._query, self._found
        self.forget()
        self._taken(query, *found)

    def _show_candidate(self) -> None:
        self._runner.cancel()
        best, result = max(self._doubtful(), key=lambda found: found.probability), self._store.current
        result.filter(min(best.score, result.default_score - 1e-9))

    def _place(self) -> None:
        query, result = self._query, self._store.current
        self.forget()
        if result is None or result.query is not query:
            self._store.show(Result.of(query))
        if (table := show_table(self._viewer, even_empty=True)) is not None:
            table.hand.landmarks_button.setChecked(True)
            self._runner.say("Click pairs of landmarks on the two pictures, then press Refine under them.")


def _offer(found: Match, asked: Options) -> str:
    options = found.options
    scaled = (options.scale_range, options.model) != (asked.scale_range, asked.model)
    mirrored = options.allow_mirror != asked.allow_mirror
    scale = f"at scale {math.sqrt(math.prod(found.pose.scale)):.2g}"
    return "Found " + ", ".join([scale] * (scaled or not mirrored) + ["mirrored"] * mirrored)
