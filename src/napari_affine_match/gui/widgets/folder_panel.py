"""The docked table of a recipe's run on a folder."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QLabel

from ...api import Recipe
from ...files import list_images
from ...results import Match, Matches
from ..display import Entry, Result, add_files, count
from ..inputs import readings
from ..running import Job
from .controls import MatchView, button, column, row
from .panel import Panel
from .saving import save_matches

_HEIGHT = 180  # pixels: room for five rows
_NAMED = 3  # failures that the status line names. Its tooltip has them all

_File = tuple[Matches, list[Entry]]


class FolderPanel(Panel):
    """Runs a recipe on the files of a folder, and shows a row's image when the row is clicked.

    Corrections that are made in that image show in the table, and are saved with it.
    """

    def __init__(self, viewer: Any) -> None:
        super().__init__(viewer, _HEIGHT, inline=True)
        self._folder: Path | None = None
        self.view = MatchView("Click a row to open its image")
        self.view.setSelectionMode(MatchView.SelectionMode.SingleSelection)
        self.view.clicked.connect(self._open_row)
        self.view.activated.connect(self._open_row)
        self.model = self.view.model()
        self._title = QLabel(textFormat=Qt.TextFormat.PlainText, minimumWidth=1)
        actions = [
            ("Recipe…", "Run a saved recipe on this folder.", self.choose_recipe),
            ("Resume", "Search the files that are not done yet, or that failed.", self.resume),
            ("Save…", "Save the rows of all the files.", self.save),
        ]
        self.buttons = {each[0]: button(*each) for each in actions}
        top = row(self._title, *self.buttons.values(), self.runner, stretch=4)
        column(top, self.view, stretch=1, into=self, margin=4)
        self.runner.busy_changed.connect(self._enable)
        self._reset("", None, [])

    @property
    def matches(self) -> Matches:
        """The rows of the files that are done."""
        return Matches.joined(self._done[index][0] for index in sorted(self._done))

    def choose_folder(self, recipe: Recipe, name: str) -> None:
        """Ask for a folder, and run a recipe on it."""
        if typed := QFileDialog.getExistingDirectory(self, "Run on folder"):
            self._folder = Path(typed)
            self._start(recipe, name)

    def choose_recipe(self) -> None:
        """Ask for a recipe, and for a folder if there is none yet, and run it."""
        if (path := self.ask_to_open("Open recipe")) is not None:
            with self.runner.explaining():
                (self.choose_folder if self._folder is None else self._start)(Recipe.load(path), path.name)

    def show_saved(self, matches: Matches, name: str) -> None:
        """List the rows of a results file."""
        self._reset(name, None, [])
        files = (_file(Matches(rows, matches.failures)) for _, rows in groupby(matches, _path))
        self._take(list(enumerate(files)))
        self.runner.say(f"{count(len(matches), 'match', 'matches')}. Click a row to open its image.")

    def resume(self) -> None:
        """Run the recipe on the files that have no result."""
        run, left = partial(self._recipe.run, self._files, finished=self._finished()), self._left()

        def work(job: Job) -> None:
            run(progress=job, on_file=lambda index, matches: job.hand_over((index, _file(matches))))

        self.runner.start(work, self._report, f"Searching {count(left, 'file')}…", self._take)

    def save(self) -> None:
        """Ask for a path, and save all the rows."""
        save_matches(self, self.matches, [])

    def _reset(self, title: str, recipe: Any, files: list[Path]) -> None:
        self.runner.stop()
        self._title.setText(title)
        self._recipe, self._files = recipe, files
        self._done: dict[int, _File] = {}
        self._shown: tuple[int, list[Any], Any] | None = None  # the open file, its layers and its result's
        self._take([])

    def _start(self, recipe: Recipe, name: str) -> None:
        if files := list_images(self._folder):
            self._reset(f"{name} on {Path(self._folder or '').name}", recipe, files)
            self.resume()
        else:
            self.runner.say(f"{self._folder} holds no image files. Its subfolders are not searched.")

    def _finished(self) -> dict[int, Matches]:
        return {index: matches for index, (matches, _) in self._done.items() if not matches.failures}

    def _left(self) -> int:
        return len(self._files) - len(self._finished())

    def _take(self, parts: list[tuple[int, _File]]) -> None:
        self._done.update(parts)
        # Each row's file, and its place among that file's.
        self._rows = [(index, at) for index in sorted(self._done) for at in range(len(self._done[index][1]))]
        self.view.show_rows(dict(enumerate(self._done[index][1][at] for index, at in self._rows)))
        self._enable()

    def _report(self, _: None) -> None:
        reasons = list(self.matches.failures.values())
        empty = sum(not matches for matches in self._finished().values())
        news = f"Found {count(len(self._rows), 'match', 'matches')} in {count(len(self._files), 'file')}."
        news += f" {count(empty, 'file has', 'files have')} none." * bool(empty)
        if reasons:
            named = [
                reason.removeprefix(f"{self._folder}{os.sep}").rstrip(".") for reason in reasons[:_NAMED]
            ]
            news += f" {len(reasons)} failed: {'; '.join(named)}{'; …' * (len(reasons) > _NAMED)}."
        self.runner.say(news)
        self.runner.status.setToolTip("\n".join(reasons or [news]).replace("<", "<\N{WORD JOINER}"))

    def _enable(self) -> None:
        self.buttons["Resume"].setEnabled(not self.runner.busy and self._left() > 0)
        self.buttons["Save…"].setEnabled(not self.runner.busy and bool(self._done))

    def _open_row(self, index: Any) -> None:
        (file, at), shown = self._rows[self.model.numbers[index.row()]], self._shown
        with self.runner.explaining():
            if not (shown and shown[0] == file and all(each in self.viewer.layers for each in shown[1])):
                shown = self._shown = self._show_file(file)
            self.store.make_current(shown[2])
            for number in list(shown[2].result.shown)[at : at + 1]:
                self.store.look_at(number)

    def _show_file(self, file: int) -> tuple[int, list[Any], Any]:
        """Open a file with its matches, in place of the one before, unless the user has worked on that."""
        matches, before = self._done[file][0], self._shown
        path, first = Path(_path(matches[0])), matches[0]
        (layers,) = add_files(self.viewer, path)
        for layer in before[1] if before and not before[2].touched else ():
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)
        for layer in self.viewer.layers:  # the new image may lie where they do
            layer.visible = layer in layers
        self.viewer.reset_view()
        planes = readings(self.viewer, layers[0], None)
        if planes[0].frame_axis is None:
            matches = matches.mapped(lambda found: replace(found, frame=None))
        result = self.store.show(Result.of_file(path, matches, planes, self.store.view))
        result.changed.connect(partial(self._corrected, file, first, result))
        if result.warning:
            self.runner.say(result.warning)
        return file, [*self.store.layers.layers.values(), *layers], self.store.layers

    def _corrected(self, file: int, first: Match, result: Result) -> None:
        if self._shown and self._shown[2].result is result:
            rows = list(result.matches)
            if result.image.frame_axis is None:
                rows = [replace(found, searched=first.searched, frame=first.frame) for found in rows]
            self._take([(file, _file(Matches(rows, self._done[file][0].failures, like=first)))])


def _file(matches: Matches) -> _File:
    """Return matches with their entries, whose rows are computed here, best in a worker."""
    return matches, [entry for entry in map(Entry, matches) if entry.row]


def _path(found: Match) -> str:
    return (found.searched and found.searched.path) or ""
