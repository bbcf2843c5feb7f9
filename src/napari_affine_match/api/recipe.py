"""The one description of a job, which the widgets, the console and the command all run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from .. import files
from ..execution import Series, run, shown
from ..files import Location, absolute, checked, is_path, list_images, parts_of, plain, record
from ..model import Array, Options, Pair, Progress, Template
from ..results import Match, Matches
from .batch import Images, match_each
from .drift import find_drift
from .inputs import read_mask, read_spacing, read_template
from .job import keeping
from .matching import match, match_all
from .tracking import tracked

FINDS = ("best", "all", "track", "drift")
_OF_DRIFT = ("model", "channel", "image_mask", "channel_axis", "image_spacing", "progress")


@dataclass(frozen=True, eq=False, init=False)
class Recipe:
    """Templates, options and what to do with them, which can be saved and run on any files.

    Parameters
    ----------
    template
        A template, as `match` takes it, or a mapping from labels to templates. The recipe holds their pixels.
    find
        "best" or "all", as in `match_each`, or for files that are stacks, "track" or "drift". Drift takes no
        template, and of the options only ``model``, which is then "translation" by default, and ``channel``.
    all_planes
        Take each file for a stack, and search every plane of it.
    start
        The frame at which tracking begins, or from which drift is measured.
    measure
        Add the columns of `Matches.measure`.

    The other parameters and the options are those of `match`.
    """

    template: Template | dict[str, Template] | None
    find: str = "best"
    all_planes: bool = False
    start: int = 0
    measure: bool = False
    channel_axis: int | None = None
    image_spacing: Pair | None = None
    options: Options = Options()  # noqa: RUF009 (it is frozen)
    image_mask: Array | None = None

    def __init__(
        self,
        template: Any = None,
        find: str = "best",
        *,
        all_planes: bool = False,
        start: int = 0,
        measure: bool = False,
        mask: Any = None,
        image_mask: Any = None,
        channel_axis: int | None = None,
        image_spacing: Any = None,
        template_spacing: Any = None,
        options: Options | None = None,
        **keywords: Any,
    ) -> None:
        if find not in FINDS:
            raise ValueError(f"find is {find!r}, but must be one of {', '.join(map(repr, FINDS))}.")
        if not isinstance(start, Integral):
            raise ValueError(f"start is {start!r}, but must be the index of a frame.")
        if (template is None) != (find == "drift"):
            raise ValueError(f"find is {find!r}, which takes {'a' if template is None else 'no'} template.")
        options = options or (Options(model="translation") if find == "drift" else Options())
        known = mask, channel_axis, template_spacing
        if isinstance(template, Mapping):
            if not (template and all(isinstance(key, str) for key in template)):
                raise ValueError("template must map one or more labels, which are text, to templates.")
            template = {key: read_template(each, *known) for key, each in template.items()}
        elif template is not None:
            template = read_template(template, *known)
        vars(self).update(
            options=Options.from_dict(options.to_dict() | keywords),
            template=template,
            find=find,
            all_planes=bool(all_planes),
            start=int(start),
            measure=bool(measure),
            channel_axis=channel_axis,
            image_spacing=None if image_spacing is None else read_spacing("image_spacing", image_spacing),
            image_mask=None if image_mask is None else read_mask("image_mask", image_mask),
        )

    def changed(self, **arguments: Any) -> Recipe:
        """Return this recipe with some other arguments or options."""
        return Recipe(**plain(self) | arguments)

    @property
    def templates(self) -> Mapping[Any, Template]:
        """Each template by its label, which is None for a lone one."""
        return {None: self.template} if isinstance(self.template, Template) else self.template or {}

    @property
    def takes_stacks(self) -> bool:
        """Whether each input is a stack, and not one image."""
        return self.all_planes or self.find in ("track", "drift")

    def search(
        self, image: Any, *, progress: Progress | None = None, on_match: Callable[[Match], Any] | None = None
    ) -> Matches:
        """Do the job on one image or stack, as an array or a path.

        While tracking, ``on_match`` is called with each match as soon as it is known.
        """
        arguments: dict[str, Any] = self._arguments | {"progress": progress}
        if self.find == "track":
            tell = on_match or bool
            matches = tracked(image, self.template, self.start, arguments, lambda row: tell(self._own(row)))
        elif self.find == "drift":
            matches = find_drift(image, self.start, **{name: arguments[name] for name in _OF_DRIFT})
        elif self.all_planes:
            matches = match_each(image, self.template, self.find, **arguments)
        elif self.find == "all":
            matches = match_all(image, self.template, **arguments)
        elif isinstance(self.template, dict):  # the best of each label
            matches = match_each([image], self.template, **arguments).mapped(_frameless)
        else:
            matches = Matches(filter(None, [match(image, self.template, **arguments)]))
        matches = matches.mapped(self._own)
        return matches.measured(image) if self.measure else matches

    def _own(self, found: Match) -> Match:
        return replace(found, find=self.find)

    def run(
        self,
        paths: Any,
        *,
        progress: Progress | None = None,
        on_file: Callable[[int, Matches], None] = lambda *_: None,
        finished: Mapping[int, Matches] | None = None,
    ) -> Matches:
        """Do the job on each file, on Dask's threads or on an open ``Client``'s cluster.

        Parameters
        ----------
        paths
            A file, a folder, or a sequence of files, folders or arrays.
        progress
            Called with the fraction done. Raising from it cancels the run.
        on_file
            Called with each file's index and result, as soon as that is known.
        finished
            The results that an earlier run gave for some indices. Those files are not searched again.

        Returns
        -------
        Matches
            In the order of the files, with a ``file`` column. ``frame`` is the file's index, or for stacks
            the plane's. ``failures`` says what went wrong, by the file's index. Any exception that ends the
            run has the finished rows as its ``matches``.
        """
        series = Series("paths", list_images(paths))
        done = {index: self._as_file(series, index, each) for index, each in (finished or {}).items()}
        waiting = [index for index in range(len(series)) if index not in done]
        images = [series.images[index] for index in waiting]

        def keep(number: int, result: Matches | BaseException) -> None:
            index = waiting[number]
            if isinstance(result, Matches) and self.measure and not (self.takes_stacks or result.failures):
                try:
                    result = result.mapped(_frameless).measured(images[number])
                except (OSError, ValueError) as error:
                    result = error
            if isinstance(result, BaseException):
                result = Matches(failures={index: series.reason(index, result)})
            elif result.failures and self.takes_stacks:
                frame, reason = min(result.failures.items())
                problem = ValueError(f"{len(result.failures)} of its planes failed. Plane {frame}: {reason}")
                result = result.mapped(self._own, {index: series.reason(index, problem)})
            done[index] = self._as_file(series, index, result)
            on_file(index, done[index])

        def results() -> Matches:
            return Matches.joined(done[index] for index in sorted(done))

        with keeping(results), shown(progress, "Matching") as report:
            if self.takes_stacks:
                run(_search, self, Images(Series("paths", images)), report, keep)
            else:
                arguments: dict[str, Any] = self._arguments | {"progress": report, "on_image": keep}
                match_each(images, self.template, self.find, **arguments)
            report(1.0)
        return results()

    def save(self, path: Location) -> None:
        """Write the recipe to a ``.json`` path, with its settings first, so that they can be edited."""
        files.write_document(path, "recipe", self.content, indent=1)

    @property
    def content(self) -> dict[str, Any]:
        """What a recipe file holds."""
        content = {name: value for name, value in plain(self).items() if name != "template"}
        content["image_mask"] = None if self.image_mask is None else np.asarray(self.image_mask, bool)
        content["templates"] = [{"label": key, "template": each} for key, each in self.templates.items()]
        return content

    @classmethod
    def load(cls, path: Location) -> Recipe:
        """Read a file that ``save`` wrote."""

        def build(templates: list[dict[str, Any]], **values: Any) -> Recipe:
            many = {each["label"]: each["template"] for each in templates}
            if len(many) < len(templates):
                raise ValueError("two templates have the same label")
            return cls(many.get(None) if set(many) <= {None} else many, **values)

        entry = record("entry", {"label": (str | None, None), "template": Template.schema()})
        parts: dict[str, Any] = {name: part for name, part in parts_of(cls).items() if name != "template"}
        schema = record("recipe", parts | {"templates": list[entry]}, build)  # type: ignore[valid-type]
        return files.read_document(path, "recipe", lambda values: checked(schema, values))

    @property
    def _arguments(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("channel_axis", "image_spacing", "image_mask")}
        return own | plain(self.options)

    def _as_file(self, series: Series, index: int, result: Matches) -> Matches:
        """Number and name one file's result by its place among all the files of a run."""
        path = series.images[index]

        def named(found: Match) -> Match:
            if is_path(path) and found.searched is not None:
                name = str(absolute(path)).removeprefix(series.folder)
                found = replace(found, searched=replace(found.searched, name=name))
            return self._own(found if self.takes_stacks else replace(found, frame=index))

        return result.mapped(named, {index: "; ".join(result.failures.values())} if result.failures else {})

    def __repr__(self) -> str:
        defaults = {part.name: part.default for part in fields(self)} | plain(Options())
        values = plain(self) | plain(self.options)
        parts = [repr(values.pop("template"))] + ["image_mask=..."] * (values.pop("image_mask") is not None)
        del values["options"]
        parts += [f"{key}={value!r}" for key, value in values.items() if value != defaults[key]]
        return f"Recipe({', '.join(parts)})"


def _frameless(found: Match) -> Match:
    return replace(found, frame=None)


def _search(recipe: Recipe, progress: Progress, stack: Any) -> Matches:
    return recipe.search(stack, progress=progress)
