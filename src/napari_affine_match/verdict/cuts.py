"""Which findings become matches, and how many may."""

from __future__ import annotations

from ..model import MAX_MATCHES, Options
from .finding import Finding


def passes(options: Options, found: Finding) -> bool:
    """Tell whether a selected finding reaches ``min_probability`` and ``min_score``."""
    return (
        not found.cut_off
        and found.probability >= options.min_probability
        and found.likeness.score >= (options.min_score or 0)
    )


def check_count(count: int) -> None:
    """Refuse more matches than one image may give."""
    if count > MAX_MATCHES:
        raise ValueError(
            f"The image has more than the limit of {MAX_MATCHES} matches. Set max_matches to keep the best, "
            "raise min_probability or min_score, or search it in parts."
        )
