"""What the status line says about a result."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from ...results import Match
from ..inputs import Drawn, Query
from .entry import Entry, is_measured
from .outcome import Outcome

_IN_FULL_VIEW = 0.9  # a smaller visible fraction is worth a word


def count(number: int, noun: str, plural: str = "") -> str:
    """Return "1 match" or "3 matches"."""
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def summary(outcome: Outcome, shown: Sequence[Entry], hidden: Sequence[Entry]) -> str:
    """Describe a result, of which some candidates are shown and some are not."""
    query = outcome.query
    sentences = _found(outcome, shown) if shown else _not_found(query, hidden)
    if len(outcome.labels) > 1 and shown:
        sentences.insert(1, _by_label(outcome, shown))
    if outcome.left_out:
        cut = count(outcome.left_out, "more is", "more are")
        sentences.append(f"{cut} cut by the border, and left out.")
    if outcome.failures:
        frame, reason = next(iter(outcome.failures.items()))
        failed = count(len(outcome.failures), "plane")
        sentences.append(f"{failed} could not be searched. Plane {frame}: {reason}")
    if query is not None and not outcome.is_drift:
        sources = outcome.sources.values()
        wanted = [each for source in sources for _, each in source.lessons]
        if wanted or any(source.more for source in sources):
            examples = count(sum(1 + len(source.more) for source in sources) + sum(wanted), "example")
            wrong = f" and {count(wanted.count(False), 'deleted match', 'deleted matches')}"
            sentences.append(f"Learned from {examples}{wrong * (False in wanted)}.")
        if isinstance(query.template.drawn, Drawn) and (shapes := len(query.template.drawn.polygons)) > 1:
            sentences.append(f"The template is {shapes} shapes together: select one to use it alone.")
        if query.template.drawn is not None and query.template.plane.name != query.image.name:
            sentences.append(f"The template was cut from {query.template.plane.name!r}.")
        sentences.append(query.calibration.sentence)
    return " ".join(filter(None, [outcome.warning, *sentences, *outcome.news]))


def _found(outcome: Outcome, shown: Sequence[Entry]) -> list[str]:
    query, matches = outcome.query, [entry.match for entry in shown]
    frames = f"{len({found.frame for found in matches})} of {outcome.image.frames}"
    if outcome.is_drift:
        most = max(math.dist(found.pose.center, found.geometry.middle) for found in matches)
        guessed = [str(found.frame) for found in matches if found.interpolated]
        named = ", ".join(guessed[:10]) + "…" * (len(guessed) > 10)
        listed = f"Interpolated, since they could not be measured: {named}."
        return [f"The field drifts by up to {most:.1f} px in {len(matches)} frames.", listed * bool(guessed)]
    if query is not None and query.find == "track":
        objects = len({found.label for found in matches})
        sentences = [f"Tracked {f'{objects} objects ' * (objects > 1)}through {frames} frames."]
    elif query is not None and query.all_planes:
        sentences = [f"Found {count(len(shown), 'match', 'matches')} in {frames} planes."]
    elif len(shown) > 1 or len(outcome.labels) > 1:
        sentences = [f"Found {count(len(shown), 'match', 'matches')}."]
    else:
        return _one(matches[0], accepted=shown[0].accepted)
    if by_hand := sum(found.by_hand for found in matches):
        sentences.append(f"{count(by_hand, 'was', 'were')} set by hand.")
    if doubtful := sum(not entry.accepted for entry in shown):
        sentences.append(f"{_are(doubtful)} doubtful, and drawn in red.")
    if ambiguous := sum(found.ambiguous for found in matches):
        sentences.append(f"{_are(ambiguous)} ambiguous: another place or pose fits about as well.")
    return sentences


def _by_label(outcome: Outcome, shown: Sequence[Entry]) -> str:
    counts = Counter(entry.match.label for entry in shown)
    if outcome.query is None or outcome.query.find == "all":
        return ", ".join(f"{label}: {counts[label]}" for label in outcome.labels) + "."
    missing = [str(label) for label in outcome.labels if not counts[label]]
    return f"Not found: {', '.join(missing)}." if missing else ""


def _are(number: int) -> str:
    return count(number, "is", "are")


def _one(found: Match, *, accepted: bool) -> list[str]:
    (row, col), (down, across) = found.pose.center, found.pose.scale
    scale = " × ".join(dict.fromkeys([f"{down:.2f}", f"{across:.2f}"]))
    traits = [f"turned {found.pose.rotation:z.1f}°", f"scale {scale}"]
    traits += ["mirrored"] * found.pose.mirrored + ["inverted"] * found.inverted
    if is_measured(found) and found.visible_fraction < _IN_FULL_VIEW:
        traits.append(f"{found.visible_fraction:.0%} visible")
    opening = "Set by hand" if found.by_hand else "Found" if accepted else "Doubtful candidate"
    place = ", ".join([f"row {row:.1f}", f"col {col:.1f}", *traits])
    probability = f" (probability {found.probability:.2f})" if is_measured(found) else ""
    sentences = [f"{opening} at {place}{probability}."]
    if found.look_alike:
        sentences.append("It is one like the template, and not the thing itself.")
    if found.appearance == "structure":
        sentences.append("It was found by structure: the edges agree, where the intensities do not.")
    if found.found_channel is not None:
        sentences.append(f"It is in channel {found.found_channel}.")
    if found.ambiguous:
        sentences.append("Ambiguous: another place or pose fits about as well.")
    if found.undetermined:
        sentences.append(f"The image does not determine: {', '.join(found.undetermined)}.")
    if found.options.deformation is not None and found.pose.deformation is None:
        sentences.append("The image shows no deformation.")
    return sentences


def _not_found(query: Query | None, hidden: Sequence[Entry]) -> list[str]:
    if any(entry.accepted for entry in hidden):
        return ["No match has that score: lower the score slider."]
    sentences = ["No match."]
    if hidden:
        best = max(entry.match.probability for entry in hidden)
        sentences.append(f"The best candidate has a probability of {best:.2f}.")
    if query is not None and query.options.method == "simplex":
        sentences.append("Try the pyramid method.")
    elif query is not None and query.options.model in ("translation", "rigid", "similarity"):
        sentences.append("Try the affine model.")
    return sentences
