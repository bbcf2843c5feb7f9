"""The docked table of a recipe's run on a folder."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractItemView, QFileDialog, QLabel, QTableView, QVBoxLayout

from ....api import Recipe
from ....files import list_images
from ....results import Match, Matches
from ...display import Entry, Outcome, Result, ResultStore, add_files, count
from ...inputs import place_saved, readings
from ...running import Job, explain
from ..controls import ask_to_open, button, keeping_view, row
from ..panel import Panel
from ..table import MatchTable
from .saving import ask_for_matches

DOCK_NAME = "Folder"

_HEIGHT = 180  # pixels: room for four rows
_NAMED = 3  # failures that the status line names. Its tooltip has them all


class _Shown(NamedTuple):
    """The file that is open in the viewer."""

    file: int
    layers: list[Any]
    result: Result


def show_folder(viewer: Any) -> FolderPanel:
    """Dock the folder's table under the canvas, or bring it to the front, and return it."""
    if (panel := viewer.window.dock_widgets.get(DOCK_NAME)) is None:
        with keeping_view(viewer):
            panel = FolderPanel(viewer)
            viewer.window.add_dock_widget(panel, name=DOCK_NAME, area="bottom", tabify=True)
    panel.parent().show()
    panel.parent().raise_()
    return panel


class FolderPanel(Panel):
    """Runs a recipe on the files of a folder, and shows a row's image when the row is clicked.

    Corrections that are made in that image show in the table, and are saved with it.
    """

    def __init__(self, viewer: Any) -> None:
        super().__init__(_HEIGHT)
        self.viewer, self.store = viewer, ResultStore.of(viewer)
        self._recipe: Recipe | None = None
        self._folder: Path | None = None
        self._files: list[Path] = []
        self._done: dict[int, Matches] = {}
        self._entries: dict[int, list[Entry]] = {}
        self._rows: list[tuple[int, int]] = []  # each row's file, and its place among that file's
        self._shown: _Shown | None = None
        self.model, self.view, self._title = MatchTable(), QTableView(), QLabel()
        self._title.setMinimumWidth(1)
        self._title.setTextFormat(Qt.TextFormat.PlainText)
        self.view.setModel(self.model)
        self.view.setToolTip("Click a row to open its image, or a heading to sort.")
        self.view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.view.horizontalHeader().setResizeContentsPrecision(20)
        self.view.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.view.setSortingEnabled(True)
        self.view.clicked.connect(self._open_row)
        self.view.activated.connect(self._open_row)
        actions = [
            ("Recipe…", "Run a saved recipe on this folder.", self.choose_recipe),
            ("Resume", "Search the files that are not done yet, or that failed.", self.resume),
            ("Save…", "Save the rows of all the files.", self.save),
        ]
        self.buttons = {text: button(text, tooltip, action) for text, tooltip, action in actions}
        self.runner.inline()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 2, 4, 2)
        layout.setSpacing(3)
        layout.addWidget(row(self._title, *self.buttons.values(), stretch=0))
        layout.addWidget(self.view, 1)
        layout.addWidget(self.runner)
        self.runner.busy_changed.connect(self._enable)
        self._enable()

    @property
    def matches(self) -> Matches:
        """The rows of the files that are done."""
        return Matches.joined(self._done[index] for index in sorted(self._done))

    def choose_folder(self, recipe: Recipe, name: str) -> None:
        """Ask for a folder, and run a recipe on it."""
        if typed := QFileDialog.getExistingDirectory(self, "Run on folder"):
            self._folder = Path(typed)
            self._start(recipe, name)

    def choose_recipe(self) -> None:
        """Ask for a recipe, and for a folder if there is none yet, and run it."""
        if (path := ask_to_open(self, "Open recipe")) is not None:
            try:
                recipe = Recipe.load(path)
            except (OSError, ValueError) as error:
                self.runner.say(explain(error))
            else:
                (self.choose_folder if self._folder is None else self._start)(recipe, path.name)

    def show_saved(self, matches: Matches, name: str) -> None:
        """List the rows of a results file."""
        self.runner.stop()
        self._recipe, self._files, self._done, self._entries, self._shown = None, [], {}, {}, None
        self._title.setText(name)
        files = [Matches(rows, matches.failures) for _, rows in groupby(matches, _path)]
        self._take([(index, each, [Entry(found) for found in each]) for index, each in enumerate(files)])
        self.runner.say(f"{count(len(matches), 'match', 'matches')}. Click a row to open its image.")
        self._enable()

    def resume(self) -> None:
        """Run the recipe on the files that have no result."""
        recipe, files = self._recipe, self._files
        finished = {index: each for index, each in self._done.items() if not each.failures}

        def run(job: Job) -> None:
            def hand_over(index: int, matches: Matches) -> None:
                entries = [Entry(found) for found in matches]
                job.hand_over((index, matches, [entry for entry in entries if entry.row]))

            assert recipe is not None
            job.wait_for_kernels()
            recipe.run(files, progress=job.progress, on_file=hand_over, finished=finished)

        self.runner.start(
            run,
            lambda _: self._report(),
            f"Searching {count(len(files) - len(finished), 'file')}…",
            self._take,
        )

    def save(self) -> None:
        """Ask for a path, and save all the rows."""
        if (saving := ask_for_matches(self, self.matches, [])) is not None:
            path, save = saving
            self.runner.start(
                lambda job: save(job.progress), lambda _: self.runner.say(f"Saved {path}."), "Saving…"
            )

    def _start(self, recipe: Recipe, name: str) -> None:
        self.runner.stop()
        if not (files := list_images(self._folder)):
            self.runner.say(f"{self._folder} holds no image files. Its subfolders are not searched.")
            return
        self._recipe, self._files, self._done, self._entries, self._shown = recipe, files, {}, {}, None
        self._title.setText(f"{name} on {self._folder}")
        self._take([])
        self.resume()

    def _take(self, parts: list[tuple[int, Matches, list[Entry]]]) -> None:
        for index, matches, entries in parts:
            self._done[index], self._entries[index] = matches, entries
        self._rows = [
            (index, at) for index in sorted(self._entries) for at in range(len(self._entries[index]))
        ]
        self.model.show({number: self._entries[index][at] for number, (index, at) in enumerate(self._rows)})
        self.view.resizeColumnsToContents()

    def _report(self) -> None:
        matches = self.matches
        reasons, empty = (
            list(matches.failures.values()),
            sum(not (each or each.failures) for each in self._done.values()),
        )
        sentences = [f"Found {count(len(matches), 'match', 'matches')} in {count(len(self._files), 'file')}."]
        sentences += [f"{count(empty, 'file has', 'files have')} none."] * bool(empty)
        named = [reason.removeprefix(f"{self._folder}{os.sep}").rstrip(".") for reason in reasons[:_NAMED]]
        sentences += [f"{len(reasons)} failed: {'; '.join(named)}{'; …' * (len(reasons) > _NAMED)}."] * bool(
            reasons
        )
        self.runner.say(" ".join(sentences))
        self.runner.status.setToolTip(
            "\n".join(reasons).replace("<", "<\N{WORD JOINER}") or "What happened last."
        )

    def _enable(self) -> None:
        free = not self.runner.busy
        left = len(self._files) - sum(not each.failures for each in self._done.values())
        self.buttons["Resume"].setEnabled(free and self._recipe is not None and left > 0)
        self.buttons["Save…"].setEnabled(free and bool(self._done))

    def _open_row(self, row: Any) -> None:
        file, at = self._rows[self.model.numbers[row.row()]]
        shown = self._shown
        if (
            shown is None
            or shown.file != file
            or any(each not in self.viewer.layers for each in shown.layers)
        ):
            try:
                shown = self._show_file(file)
            except (OSError, ValueError) as error:
                self.runner.say(explain(error))
                return
        self.store.make_current(shown.result)
        for number in shown.result.shown[at : at + 1]:
            shown.result.select([number])
            shown.result.look_at(number)

    def _show_file(self, file: int) -> _Shown:
        """Open a file with its matches, in place of the one before, unless the user has worked on that."""
        matches, before = self._done[file], self._shown
        path, first = Path(_path(matches[0])), matches[0]
        (layers,) = add_files(self.viewer, path)
        for layer in before.layers if before and not before.result.touched else ():
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)
        for layer in self.viewer.layers:  # the new image may lie where they do
            layer.visible = layer in layers
        self.viewer.reset_view()
        planes = readings(self.viewer, layers[0], None)
        if planes[0].frame_axis is None:
            matches = matches.mapped(lambda found: replace(found, frame=None))
        image, matches, warning = place_saved(matches, planes)
        outcome = Outcome(image, path.stem.removesuffix(".ome"), (layers[0].unique_id, path), warning=warning)
        result = self.store.show(outcome.filled(matches, self.store.view))
        self._shown = _Shown(file, [*result.layers, *layers], result)
        result.changed.connect(partial(self._corrected, self._shown, first))
        if warning:
            self.runner.say(warning)
        return self._shown

    def _corrected(self, shown: _Shown, first: Match) -> None:
        if shown is self._shown:
            rows = list(shown.result.matches)
            if shown.result.outcome.image.frame_axis is None:
                rows = [replace(found, searched=first.searched, frame=first.frame) for found in rows]
            matches = Matches(rows, self._done[shown.file].failures, like=first)
            self._take([(shown.file, matches, [Entry(found) for found in matches])])


def _path(found: Match) -> str:
    return (found.searched and found.searched.path) or ""
