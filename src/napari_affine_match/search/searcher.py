"""A template with its options, made ready once, then sought in any number of tiles and frames."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..image import Box, Source, TemplatePlanes, single_threaded_blas
from ..model import MAX_MATCHES, Geometry, Options, Progress, Template, Tick
from ..verdict import Finding, Verdict, select_all, select_best
from .camera import past_the_camera
from .find_all import find_every
from .find_best import find_best
from .kind import Kind
from .region import Region, Stages
from .simplex import simplex_search
from .structure import StructureSearcher


@dataclass(frozen=True, eq=False)
class Searcher:
    """Joins the stages, and gives each the things that it uses.

    Attributes
    ----------
    find
        "best" or "all".
    midway
        Called before the last and costliest rounds for the best match, which it may end by raising.
    """

    template: Template
    planes: TemplatePlanes
    options: Options
    find: str = "best"
    midway: Callable[[Tick], None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Leave the stages behind: a worker makes them sooner than it could be sent them."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {"midway": None}

    @property
    def geometry(self) -> Geometry:
        """The template's size, and both pixel sizes."""
        return self.planes.geometry

    @property
    def verdict(self) -> Verdict:
        """What weighs the fits."""
        return self.stages.examiner.verdict

    @cached_property
    def stages(self) -> Stages:
        """What proposes, screens and fits."""
        return Stages.of(self.planes, self.options)

    @cached_property
    def structure(self) -> StructureSearcher:
        """What seeks the template in another stain or modality."""
        return StructureSearcher(self.template, self.planes, self.options, self.find == "all")

    @cached_property
    def kind(self) -> Kind:
        """What seeks others of the template's kind."""
        return Kind(self.template, self.planes, self.options)

    @cached_property
    def for_all(self) -> Searcher:
        """The same search, for every instance."""
        return replace(self, find="all")

    def calling(self, midway: Callable[[Tick], None]) -> Searcher:
        """Return the same search with a ``midway``, which shares what has been made of the template."""
        other = replace(self, midway=midway)
        vars(other).update(verdict=self.verdict, stages=self.stages)
        return other

    def search(self, source: Source, box: Box, progress: Progress, hasty: bool = False) -> list[Finding]:
        """Return the fitted poses in a region that could be matches.

        They may overlap or repeat, and have no odds yet: ``select`` does the rest.
        A ``hasty`` search for the best stops after its first round.
        """
        most = 1 if self.find == "best" else MAX_MATCHES
        if self.options.method == "simplex":
            return simplex_search(source, self.template, self.stages.examiner, most, progress)
        with single_threaded_blas():
            region = Region(source, box, self.stages)
            if self.find == "all":
                return find_every(region, self.kind, progress)
            return past_the_camera(region, find_best(region, progress, hasty, self.midway), progress)

    def select(self, findings: Sequence[Finding], shape: tuple[int, int]) -> list[Finding]:
        """Return the best finding, or one for each object, with its odds in an image of this shape."""
        return (select_best if self.find == "best" else select_all)(self.verdict, findings, shape)
