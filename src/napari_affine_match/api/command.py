"""The ``affine-match`` command: a recipe run on files, with no screen."""

from __future__ import annotations

import argparse
import glob
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from inspect import getdoc, signature
from itertools import chain
from pathlib import Path
from textwrap import shorten
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from ..execution import Series
from ..files import check_suffix, check_writable, list_images, plain
from ..model import Options, Prior
from ..results import Journal, Matches
from .recipe import FINDS, Recipe

_EXAMPLES = """\
examples:
  affine-match --template field.tif overview.ome.tif --out table.csv --out aligned.ome.tif
  affine-match --template cell.tif --find all --channel DAPI plate/ --out table.csv --out "{name}.geojson"
  affine-match --template red=red.png --template white=white.png --find all smears/*.png --out counts.csv
  affine-match --find drift movie.tif --out drift.csv --out still.ome.tif
  affine-match --recipe count.json plate/*.tif --out table.csv --resume --scheduler tcp://127.0.0.1:8786

exit status: 0 if all files were searched, 1 if some failed, 2 for a mistake in the command, 130 if stopped
"""
_TABLES, _PICTURES = (".csv", ".json"), (".tif", ".tiff")
_NAME = "{name}"
_OUT = """.csv (the table), .json (everything), .geojson (QuPath), .zip (ImageJ) or .ome.tif (the aligned
picture or movie). It may be repeated. With {name} in it, each image gets its own"""
_LOG_INTERVAL = 30.0  # seconds between lines of progress in a log file


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    given = _parser().parse_intermixed_args(arguments)
    try:
        recipe = _recipe(vars(given))
        if given.save_recipe is not None:
            _check_outputs([given.save_recipe], given.overwrite or given.resume)
            recipe.save(given.save_recipe)
        return 0 if given.save_recipe is not None and not given.images else _run(recipe, given)
    except (OSError, ValueError) as error:
        text = f"{error.filename}: {error.strerror}." if isinstance(error, FileNotFoundError) else error
        print(f"affine-match: error: {text}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _run(recipe: Recipe, given: argparse.Namespace) -> int:
    from tqdm import tqdm

    files, out = list_images(path for text in given.images for path in _expanded(text)), given.out
    if not (files and out):
        raise ValueError("give at least one image, or a folder that holds some, and --out. See --help.")
    tables, each = _outputs(out, files)
    first = Path((tables or out)[0])
    log = first.with_name(f"{first.name.replace(_NAME, 'all')}.progress")
    journal, resuming = Journal(log, [recipe.content, out], files), given.resume and log.exists()
    if log.exists() and not (given.resume or given.overwrite):
        raise ValueError(f"{log} shows an unfinished run. Add --resume, or --overwrite to start again.")
    sources = [Path(each.info.path) for each in recipe.templates.values() if each.info and each.info.path]
    _check_outputs([*tables, *chain(*each)], given.overwrite or resuming, [*files, *sources])
    finished = journal.read() if resuming else {}
    failures, empty = dict[int, str](), {index for index, matches in finished.items() if not matches}

    def on_file(index: int, matches: Matches) -> None:
        reasons = list(matches.failures.values())
        try:
            for path in each[index] if matches or not reasons else []:
                _save_one(matches, path, recipe, files[index])
        except (OSError, ValueError) as error:
            reasons.append(f"{files[index]}: {error}")
        if reasons:
            failures[index] = "; ".join(reasons)
            bar.write(f"Failed: {failures[index]}", sys.stderr)
        else:
            note(index, matches)
            empty.update([] if matches else [index])
        bar.update()

    def save(matches: Matches, trouble: str) -> None:
        for path in tables:
            matches.save(path)
        done = f"Saved {len(matches)} match{'es' * (len(matches) != 1)} to {', '.join(out)}."
        if empty:  # the table has no row to show that they were searched
            names = ", ".join(files[index].name for index in sorted(empty))
            done += f" Nothing was found in {len(empty)} of {len(files)} files: {shorten(names, 200)}."
        if trouble or not given.quiet:
            bar.write(f"{trouble}. {done} Add --resume to do the rest." if trouble else done, sys.stderr)

    pace = {"disable": given.quiet, "mininterval": 0.1 if sys.stderr.isatty() else _LOG_INTERVAL}
    with (
        nullcontext() if given.scheduler is None else _client(given.scheduler),
        journal.writing(finished) as note,
        _terminating_as_ctrl_c(),
        tqdm(total=len(files), initial=len(finished), unit="file", **pace) as bar,
    ):
        try:
            matches = recipe.run(files, progress=lambda _: None, on_file=on_file, finished=finished)
        except BaseException as error:
            if matches := vars(error).get("matches", Matches()):
                save(matches, "Stopped")
            raise
    if matches or len(failures) < len(files):  # or the mended command would find its output in the way
        save(matches, f"{len(failures)} of {len(files)} files failed" if failures else "")
    if not failures:
        log.unlink()
    return int(bool(failures))


def _expanded(text: str) -> list[str]:
    """Windows leaves patterns to the program."""
    return [text] if Path(text).exists() else sorted(glob.glob(text)) or [text]  # noqa: PTH207


def _outputs(out: list[str], files: list[Path]) -> tuple[list[str], list[list[str]]]:
    """Return the paths that get all the rows, and for each file those that get its own."""
    suffixes = [check_suffix(path, *_TABLES, ".geojson", ".zip", *_PICTURES) for path in out]
    tables = [path for path in out if path.lower().endswith(_TABLES) and _NAME not in path]
    series = Series("images", files)
    names = (Path(str(path).removeprefix(series.folder)).with_suffix("") for path in series.paths)
    each = [
        [path.replace(_NAME, "_".join(name.parts).removesuffix(".ome")) for path in out if path not in tables]
        for name in names
    ]
    if len(set(chain(*each))) < sum(map(len, each)):
        raise ValueError(
            f'outlines and pictures need a file for each image: --out "{_NAME}{suffixes[-1]}". '
            "The images' names must differ in more than their endings."
        )
    return tables, each


def _check_outputs(paths: Sequence[str], may_replace: bool, inputs: Sequence[Path] = ()) -> None:
    sources = {path.resolve() for path in inputs}
    for path in map(Path, paths):
        if path.resolve() in sources:
            raise ValueError(f"{path} is one of the images. Save under another name.")
        if path.exists() and not may_replace:
            raise ValueError(f"{path} exists. Choose another name, or add --overwrite.")
        check_writable(path)


def _save_one(matches: Matches, path: str, recipe: Recipe, file: Path) -> None:
    if not path.lower().endswith(_PICTURES):
        matches.save(path)
    elif not matches:
        raise ValueError(f"nothing was found, so {path} was not written.")
    elif recipe.takes_stacks:
        matches.save_aligned(path, picture=file, reference=recipe.start, progress=lambda _: None)
    else:
        matches[0].save_aligned(path, progress=lambda _: None)


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask's distributed package: pip install distributed") from None
    return Client(address)


@contextmanager
def _terminating_as_ctrl_c() -> Iterator[None]:
    """A cluster's queue ends a job that is out of time with SIGTERM."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _recipe(flags: dict[str, Any]) -> Recipe:
    """Return the recipe file's job, if there is one, as the flags change it."""
    path, prior = flags["recipe"], {name: flags[name] for name in plain(Prior()) if name in flags}
    given = {key: flags[key] for key in (*signature(Recipe).parameters, *plain(Options())) if key in flags}
    if "template" in given:
        given["template"] = _templates(given["template"])
    if path is None and "template" not in given and given.get("find") != "drift":
        raise ValueError("give --template or --recipe. See --help.")
    recipe = Recipe(**given) if path is None else Recipe.load(path).changed(**given)
    return recipe.changed(prior=replace(recipe.options.prior, **prior)) if prior else recipe


def _templates(texts: list[str]) -> str | dict[str, str]:
    pairs = [text.split("=", 1) if "=" in text and not Path(text).exists() else ["", text] for text in texts]
    if len(pairs) == 1 and not pairs[0][0]:
        return texts[0]
    labelled = {label or Path(path).stem.removesuffix(".ome"): path for label, path in pairs}
    if len(labelled) < len(pairs):
        raise ValueError("two templates have the same label. Name each one: --template LABEL=PATH.")
    return labelled


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "affine-match",
        usage="%(prog)s (--template FILE | --recipe FILE) IMAGE [IMAGE ...] --out FILE [options]",
        description="Find templates in image files. A flag overrides what the recipe says.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    def add(flag: str, value: str | None, text: str, **how: Any) -> None:
        group.add_argument(flag, help=text, **({"metavar": value} if value else {}), **how)

    group: Any = parser
    add("images", "IMAGE", "image files, or folders of them", nargs="*", default=[])
    add("--recipe", "FILE", "templates and settings, from Save recipe in napari or --save-recipe")
    add("--out", "FILE", _OUT, action="append", default=[])
    add("--overwrite", None, "replace outputs that exist", action="store_true")
    add("--resume", None, "go on with a run that was stopped or had failures", action="store_true")
    add("--scheduler", "ADDRESS", "run on this Dask cluster")
    add("--save-recipe", "FILE", "save these templates and settings as a .json recipe")
    add("--quiet", None, "print only failures", action="store_true")
    # Of these and the rest, only the flags that are given override a recipe.
    group = parser.add_argument_group("what to do", argument_default=argparse.SUPPRESS)
    add("--template", "[LABEL=]FILE", "what to find. Repeat it for several classes", action="append")
    add("--find", None, "the best match or every one; in a stack, a track or the drift", choices=FINDS)
    add("--all-planes", None, "search every plane of each file's stack", **_flag(bool))
    add("--start", "FRAME", "the frame at which tracking begins, or that drift leaves unmoved", type=int)
    add("--measure", None, "add each object's size and intensities", **_flag(bool))
    add("--mask", "FILE", "the template's pixels that count")
    add("--image-mask", "FILE", "the image's pixels that count")
    add("--channel-axis", "AXIS", "0 if a file's planes are channels, and it does not say so", type=int)
    for name in "image", "template":
        add(f"--{name}-spacing", "SIZE", f"the {name}'s pixel size: micrometers, or ROWxCOL", type=_sizes)
    for title, settings in ("options", Options()), ("prior", Prior()):
        group = parser.add_argument_group(f"the search's {title}", argument_default=argparse.SUPPRESS)
        meanings = _meanings(type(settings))
        for name, hint in get_type_hints(type(settings)).items():
            if hint is not Prior:
                text = f"{meanings[name]} Default: {getattr(settings, name)}".replace("%", "%%")
                add(f"--{name.replace('_', '-')}", None, text, **_flag(hint))
    return parser


def _meanings(cls: type) -> dict[str, str]:
    """Return what a class's docstring says of each attribute."""
    entries = re.findall(r"^(\w+)\n((?: {4}.*\n?)+)", getdoc(cls) or "", re.MULTILINE)
    return {name: " ".join(text.replace("`", "").split()) for name, text in entries}


def _flag(hint: Any) -> dict[str, Any]:
    """Return how argparse reads an option of this type."""
    kinds = get_args(hint) if get_origin(hint) is UnionType else (hint,)
    if bool in kinds:
        return {"action": argparse.BooleanOptionalAction}
    if get_origin(hint) is tuple:
        return {"type": float, "nargs": 2, "metavar": ("LOW", "HIGH")}

    def value(text: str) -> Any:
        if NoneType in kinds and text.lower() == "none":
            return None
        if int in kinds and text.lstrip("-").isdecimal():
            return int(text)
        return text if str in kinds else kinds[0](text)

    return {"type": value, "metavar": "NAME" if str in kinds else "NUMBER"}


def _sizes(text: str) -> list[float]:
    return [float(size) for size in text.split("x")]
