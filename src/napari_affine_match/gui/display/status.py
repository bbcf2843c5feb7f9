"""What the status line says about a result."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from ..inputs import Drawn, Query
from .entry import Entry
from .result import Result

_IN_FULL_VIEW = 0.9  # a smaller visible fraction is worth a word


def count(number: int, noun: str, plural: str = "") -> str:
    """Return "1 match" or "3 matches"."""
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def summary(result: Result) -> str:
    """Describe a result."""
    shown = list(result.shown.values())
    sentences = [result.warning, *(_found(result, shown) if shown else _not_found(result))]
    if result.left_out:
        sentences.append(f"{count(result.left_out, 'more is', 'more are')} cut by the border, and left out.")
    for frame, reason in list(result.failures.items())[:1]:
        failed = count(len(result.failures), "plane")
        sentences.append(f"{failed} could not be searched. Plane {frame}: {reason}")
    if result.query is not None and not result.is_drift:
        sentences += _how(result.query)
    return " ".join(filter(None, [*sentences, *result.news]))


def _found(result: Result, shown: Sequence[Entry]) -> Iterator[str]:
    query, matches, labels = result.query, [entry.match for entry in shown], result.labels
    frames = f"{len({found.frame for found in matches})} of {result.image.frames}"
    counts = Counter(found.label for found in matches)
    if result.is_drift:
        most = max(math.dist(found.pose.center, found.geometry.middle) for found in matches)
        yield f"The field drifts by up to {most:.1f} px in {len(matches)} frames."
        if guessed := [str(found.frame) for found in matches if found.interpolated]:
            named = ", ".join(guessed[:10]) + "…" * (len(guessed) > 10)
            yield f"Interpolated, since they could not be measured: {named}."
        return
    if query is not None and query.find == "track":
        yield f"Tracked {f'{len(counts)} objects ' * (len(counts) > 1)}through {frames} frames."
    elif query is not None and query.all_planes:
        yield f"Found {count(len(shown), 'match', 'matches')} in {frames} planes."
    elif len(shown) > 1 or len(labels) > 1:
        yield f"Found {count(len(shown), 'match', 'matches')}."
    else:
        yield from _one(shown[0])
        return
    if len(labels) > 1 and (query is None or query.find == "all"):
        yield ", ".join(f"{label}: {counts[label]}" for label in labels) + "."
    elif missing := [str(label) for label in labels if not counts[label]]:
        yield f"Not found: {', '.join(missing)}."
    if others := sum(found.look_alike and found.find != "track" for found in matches):
        yield f"{count(others, 'is another', 'are others')} of the template's kind."
    if by_hand := sum(found.by_hand for found in matches):
        yield f"{count(by_hand, 'was', 'were')} set by hand."
    if doubtful := sum(not entry.accepted for entry in shown):
        yield f"{count(doubtful, 'is', 'are')} doubtful, and drawn in red."
    # Most cells look the same after a half turn, which is no reason to doubt a count.
    if ambiguous := sum(found.ambiguous and not found.look_alike for found in matches):
        yield f"{count(ambiguous, 'is', 'are')} ambiguous: another place or pose fits about as well."


def _one(entry: Entry) -> Iterator[str]:
    found, pose = entry.match, entry.match.pose
    traits = [f"row {pose.center[0]:.1f}", f"col {pose.center[1]:.1f}", f"turned {pose.rotation:z.1f}°"]
    traits += ["scale " + " × ".join(dict.fromkeys(f"{each:.2f}" for each in pose.scale))]
    traits += ["mirrored"] * pose.mirrored + ["inverted"] * found.inverted
    if entry.is_judged and found.visible_fraction < _IN_FULL_VIEW:
        traits.append(f"{found.visible_fraction:.0%} visible")
    opening = "Set by hand" if found.by_hand else "Found" if entry.accepted else "Doubtful candidate"
    yield f"{opening} at {', '.join(traits)}{f' (probability {found.probability:.2f})' * entry.is_judged}."
    if found.look_alike:
        yield "It is another of the template's kind, not the thing itself (Accept can rule that out)."
    if found.appearance == "structure":
        yield "It was found by structure: the edges agree, where the intensities do not."
    if found.found_channel is not None:
        yield f"It is in channel {found.found_channel}."
    if found.ambiguous:
        yield "Ambiguous: another place or pose fits about as well."
    if found.undetermined:
        yield f"The image does not determine: {', '.join(found.undetermined)}."
    if found.options.deformation is not None and pose.deformation is None:
        yield "The image shows no deformation."


def _not_found(result: Result) -> Iterator[str]:
    hidden, options = result.hidden, result.query and result.query.options
    if any(entry.accepted for entry in hidden):
        yield "No match has that score: lower the score slider."
        return
    yield "No match."
    if hidden:
        yield f"The best candidate has a probability of {max(each.match.probability for each in hidden):.2f}."
    if options and options.method == "simplex":
        yield "Try the pyramid method."
    elif options and options.model in ("translation", "rigid", "similarity"):
        yield "Try the affine model."


def _how(query: Query) -> Iterator[str]:
    sources, template = query.templates.values(), query.template
    wanted = [each for source in sources for _, each in source.lessons]
    if wanted or any(source.more for source in sources):
        examples = count(sum(1 + len(source.more) for source in sources) + sum(wanted), "example")
        wrong = f" and {count(wanted.count(False), 'deleted match', 'deleted matches')}"
        yield f"Learned from {examples}{wrong * (False in wanted)}."
    if isinstance(template.drawn, Drawn) and (shapes := len(template.drawn.polygons)) > 1:
        yield f"The template is {shapes} shapes together: select one to use it alone."
    if template.drawn is not None and template.plane.name != query.image.name:
        yield f"The template was cut from {template.plane.name!r}."
    if not template.is_cut_from(query.image):  # one picture has one pixel size
        yield template.calibration.sentence
