"""Tables as CSV files."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .saving import Location, replacing

if TYPE_CHECKING:
    import pandas as pd


def write_csv(table: pd.DataFrame, path: Location) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.rename(columns=_as_text)
    for name in text.select_dtypes(exclude=["number", "bool"]):
        text[name] = text[name].map(_as_text)
    with replacing(path) as file:
        file.write(text.to_csv(index=False).encode(errors="backslashreplace"))


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
