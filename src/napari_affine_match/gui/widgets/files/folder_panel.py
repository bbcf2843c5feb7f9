"""The docked table of a recipe's run on a folder."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QAbstractItemView, QFileDialog, QLabel, QTableView, QVBoxLayout

from ....api import Recipe
from ....files import list_images
from ....results import Matches
from ...display import Entry, Outcome, Result, ResultStore, add_file, count
from ...inputs import place_saved, readings
from ...running import Job, explain
from ..controls import ask_to_open, button, keeping_view, row
from ..panel import Panel
from ..table import MatchTable
from .saving import ask_for_matches

DOCK_NAME = "Folder"

_HEIGHT = 180  # pixels: room for four rows
_NAMED = 3  # failures that the status line names. Its tooltip has them all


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
    """Runs a recipe on the files of a folder, and shows a row's image when the row is clicked."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(_HEIGHT)
        self.viewer, self.store = viewer, ResultStore.of(viewer)
        self._recipe: Recipe | None = None
        self._folder: Path | None = None
        self._files: list[Path] = []
        self._done: dict[int, Matches] = {}
        self._entries: dict[int, list[Entry]] = {}
        self._shown: tuple[list[Any], Result | None, str | None] = [], None, None
        self.model, self.view, self._title = MatchTable(), QTableView(), QLabel()
        self._title.setMinimumWidth(1)
        self._title.setTextFormat(self.runner.status.textFormat())
        self.view.setModel(self.model)
        self.view.setToolTip("Click a row to open its image, or a heading to sort.")
        self.view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.view.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.view.horizontalHeader().setResizeContentsPrecision(20)
        self.view.setSortingEnabled(True)
        self.model.sort(-1)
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
        self._recipe, self._files, self._done, self._entries = None, [], {}, {}
        self._title.setText(name)
        self._take([(0, matches, [Entry(found) for found in matches])])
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
        self._recipe, self._files, self._done, self._entries = recipe, files, {}, {}
        self._title.setText(f"{name} on {self._folder}")
        self._take([])
        self.resume()

    def _take(self, parts: list[tuple[int, Matches, list[Entry]]]) -> None:
        for index, matches, entries in parts:
            self._done[index], self._entries[index] = matches, entries
        self._rows = [entry for index in sorted(self._entries) for entry in self._entries[index]]
        self.model.show(dict(enumerate(self._rows)))
        self.view.resizeColumnsToContents()

    def _report(self) -> None:
        matches = self.matches
        reasons, empty = (
            list(matches.failures.values()),
            sum(not (each or each.failures) for each in self._done.values()),
        )
        sentences = [f"Found {count(len(matches), 'match', 'matches')} in {count(len(self._files), 'file')}."]
        sentences += [f"{count(empty, 'file has', 'files have')} none."] * bool(empty)
        short = (
            reason.removeprefix(str(self._files[index])).lstrip(": ")
            for index, reason in matches.failures.items()
        )
        named = [
            f"{self._files[index].name} ({reason.rstrip('.')})"
            for index, reason in zip(matches.failures, short, strict=True)
        ]
        sentences += [
            f"{len(reasons)} failed: {', '.join(named[:_NAMED])}{', …' * (len(named) > _NAMED)}."
        ] * bool(reasons)
        self.runner.say(" ".join(sentences))
        self.runner.status.setToolTip(
            "\n".join(reasons).replace("<", "<\N{WORD JOINER}") or "What happened last."
        )

    def _enable(self) -> None:
        free = not self.runner.busy
        left = len(self._files) - sum(not each.failures for each in self._done.values())
        self.buttons["Resume"].setEnabled(free and self._recipe is not None and left > 0)
        self.buttons["Save…"].setEnabled(free and bool(self._done))

    def _open_row(self, index: Any) -> None:
        found = self._rows[self.model.numbers[index.row()]].match
        path = found.searched and found.searched.path
        rows = [
            entry.match for entry in self._rows if entry.match.searched and entry.match.searched.path == path
        ]
        try:
            layers, result, shown = self._shown
            if (
                shown != path
                or result is None
                or not all(layer in self.viewer.layers for layer in (*layers, *result.layers))
            ):
                result = self._show_file(str(path), Matches(rows))
        except (OSError, ValueError) as error:
            self.runner.say(explain(error))
            return
        self.store.make_current(result)
        if (number := rows.index(found)) in result.shown:
            result.select([number])
            result.look_at(number)

    def _show_file(self, path: str, matches: Matches) -> Result:
        """Open a file with its matches, in place of the one before, unless the user has worked on that."""
        layers, result, _ = self._shown
        made = add_file(self.viewer, path)
        for layer in [] if result and result.touched else [*(result.layers if result else ()), *layers]:
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)
        for layer in self.viewer.layers:  # the new image may lie where they do
            layer.visible = layer in made
        self._shown = made, None, None
        self.viewer.reset_view()
        if made[0].ndim == 2:
            matches = matches.mapped(lambda found: replace(found, frame=None))
        image, matches, warning = place_saved(matches, readings(self.viewer, made[0], None))
        outcome = Outcome(
            image, Path(path).stem.removesuffix(".ome"), (made[0].unique_id, path), warning=warning
        )
        result = self.store.show(outcome.filled(matches, self.store.view))
        self._shown = made, result, path
        if warning:
            self.runner.say(warning)
        return result
