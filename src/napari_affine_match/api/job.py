"""A template to seek in a series of images: what tracking and batches share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..execution import Series, lay_out
from ..files import is_path, open_image
from ..image import opened
from ..model import Options, Template
from ..results import Match, Matches
from ..search import Searcher
from .inputs import InputImage, needs_grey, pair, prepare, read_image, read_template, template_channel
from .matching import blank_match

_KEPT = 8  # ways that a template is kept prepared: files may differ in channels and pixel size


class Job:
    """A template, checked and prepared once, with everything else that is the same for every image."""

    def __init__(
        self,
        series: Series,
        template: Any,
        mask: Any,
        image_mask: Any,
        channel_axis: int | None,
        spacings: tuple[Any, Any],
        options: Mapping[str, Any],
    ) -> None:
        self._options, self._spacing = Options.from_dict(options), spacings[0]
        self._template = read_template(template, mask, channel_axis, spacings[1])
        self._image_mask = open_image(image_mask) if is_path(image_mask) else image_mask
        self._channel_axis, self._folder = channel_axis, series.folder
        self._searchers: dict[tuple[Any, ...], Searcher] = {}
        self._picked: dict[bytes, Template] = {}
        # What is wrong for every image is the caller's mistake, so it is raised now.
        if series.is_stack:
            source, searcher = self.open(series.stand_in())
            lay_out(source, searcher.planes, self._options.motion)
            self._like = blank_match(searcher, 0, source.declared)
        else:  # the images' channels and pixel sizes are not known yet
            source, channel = read_image(self._template.mean, None, -1, self._spacing), self._options.channel
            if channel is not None and not isinstance(channel, str):
                template_channel(self._template, source, channel)
            unpicked = replace(self._options, channel=None)
            searcher = (
                self._searcher(source) if channel is None else prepare(self._template, source, unpicked)
            )
            named = replace(source.declared, path=self._folder) if series.paths else None
            self._like = replace(blank_match(searcher, 0, named), options=self._options)

    def open(self, image: Any, shared: dict[str, InputImage] | None = None) -> tuple[InputImage, Searcher]:
        """Check one image, and return it with the template that suits it.

        Jobs that differ only in template and spacing check it once, if they are given one ``shared``.
        """
        shared, key = {} if shared is None else shared, repr(self._spacing)
        source = shared.get(key) or read_image(image, self._image_mask, self._channel_axis, self._spacing)
        shared[key] = source
        if (path := source.declared.path) and self._folder and path.startswith(self._folder):
            source = replace(source, declared=replace(source.declared, name=path.removeprefix(self._folder)))
        searcher = self._searcher(source)
        return opened(pair(source, searcher)), searcher

    def _searcher(self, source: InputImage) -> Searcher:
        """Return the template as prepared for images with these channels and this pixel size."""
        template, options = self._template, self._options
        channel = template_channel(template, source, options.channel)
        grey = channel is None and template.mean.ndim == 3 and needs_grey(template, source, options)
        size = source.declared.pixel_size or (template.info and template.info.pixel_size)
        key, kept = (channel, grey, size), self._searchers
        if key not in kept:
            kept = dict(list(kept.items())[1 - _KEPT :]) | {key: prepare(template, source, options)}
            self._searchers = kept
        return kept[key]

    def sent(self, found: Match) -> Match:
        """Return a match without the template, so that no copy of it comes back from a worker."""
        return replace(found, template=None) if found.template is self._template else found  # type: ignore[arg-type]

    def received(self, found: Match, frame: int) -> Match:
        """Undo ``sent``, and give a match its frame. Copies of one channel become one."""
        template = found.template
        template = self._picked.setdefault(template.mean.tobytes(), template) if template else self._template
        return replace(found, template=template, frame=frame)

    def results(self, found: Iterable[Match], failures: Mapping[int, str]) -> Matches:
        """Put matches and failures in the order of their frames."""
        ordered = sorted(found, key=lambda each: each.frame or 0)
        return Matches(ordered, dict(sorted(failures.items())), like=self._like)


@contextmanager
def keeping(finished: Callable[[], Matches]) -> Iterator[None]:
    """Hand the finished rows to whoever catches the exception that ends a run."""
    try:
        yield
    except BaseException as error:
        matches = vars(error)["matches"] = finished()
        error.add_note(
            f"The {len(matches)} finished rows are this exception's `matches`. "
            "In a console, they are sys.last_value.matches."
        )
        raise
