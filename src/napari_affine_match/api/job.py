"""A template to seek in a series of images: what tracking and batches share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..execution import Series, lay_out
from ..image import Source, opened
from ..model import Options
from ..results import Match, Matches
from ..search import Searcher
from .inputs import InputImage, needs_grey, pair, prepare, read_image, read_template
from .matching import blank_match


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
        self._options, self._spacings = Options.from_dict(options), spacings
        self._template = read_template(template, mask, channel_axis)
        self._image_mask, self._channel_axis = image_mask, channel_axis
        self._searcher: dict[bool, Searcher] = {}
        # What is wrong for every image is the caller's mistake, so it is raised now.
        if series.is_stack:
            source, searcher = self.open(series.stand_in())
            lay_out(source, searcher.planes, self._options.motion)
        else:
            self.searcher(grey=False)

    def searcher(self, grey: bool) -> Searcher:
        """Return the template as prepared for images without channels, or with them."""
        grey &= self._template.mean.ndim == 3
        if grey not in self._searcher:
            mean = self._template.mean
            like = Source([mean[..., 0]]) if grey else Source([mean], 2 if mean.ndim == 3 else None)
            self._searcher[grey] = prepare(self._template, like, self._options, *self._spacings)
        return self._searcher[grey]

    def open(self, image: Any) -> tuple[InputImage, Searcher]:
        """Check one image, and return it with the template that suits it."""
        axis = self._channel_axis
        if axis in (0, -3) and tuple(getattr(image, "shape", ()))[2:] in ((3,), (4,)):
            axis = -1  # no image is so narrow: scikit-image moves a file's three or four channels to the end
        source = read_image(image, self._image_mask, axis)
        searcher = self.searcher(needs_grey(self._template, source, self._options))
        return opened(pair(source, searcher)), searcher

    def results(self, found: Iterable[Match], failures: Mapping[int, str]) -> Matches:
        """Put matches and failures in the order of their frames."""
        like = blank_match(next(iter(self._searcher.values())), frame=0)
        return Matches(
            sorted(found, key=lambda each: each.frame or 0), dict(sorted(failures.items())), like=like
        )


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
