"""Which axes of an array are the rows and columns that a match knows."""

from __future__ import annotations


def plane_axes(
    name: str, sizes: tuple[int, ...], shape: tuple[int, int], given: int | None, remembered: int | None
) -> tuple[int, int]:
    """Return the axes of an array that are its rows and columns, which have the sizes ``shape``.

    A channel axis, the given one or else the remembered one, is one of the array's last three.
    """
    count, channel_axis = len(sizes), remembered if given is None else given
    readings = [(axis, axis + 1) for axis in range(count - 1)]
    if channel_axis is not None and count > 2:
        rows, cols = (count - 3 + axis for axis in range(3) if axis != channel_axis % 3)
        if given is not None or (sizes[rows], sizes[cols]) == tuple(shape):
            readings = [(rows, cols)]
    readings = [(rows, cols) for rows, cols in readings if (sizes[rows], sizes[cols]) == tuple(shape)]
    if not readings:
        raise ValueError(f"{name} has shape {sizes}, but must have the rows and columns {tuple(shape)}.")
    if len(readings) > 1:
        raise ValueError(
            f"{name} has shape {sizes}, so more than one pair of axes could be its rows and columns. "
            "Set channel_axis to the axis that is neither."
        )
    return readings[0]
