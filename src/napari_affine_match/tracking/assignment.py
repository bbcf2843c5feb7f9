"""Giving each object one of its candidates, so that no two take the same place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..model import Pair

_UNLIKE = 2.0  # objects that differ more in size may share a place, as a nucleus does with its cell


class Claim(NamedTuple):
    """An object's claim on a place: its log odds, and how near another's center may not come."""

    owner: int
    center: Pair
    odds: float
    room: float
    size: float


def assign(claims: Sequence[Claim]) -> dict[int, int]:
    """Return the index of each owner's claim, so that the odds' sum is greatest. An owner may get none."""
    from scipy.optimize import linear_sum_assignment

    if not claims:
        return {}
    owners, centers, odds, rooms, sizes = (np.array(column) for column in zip(*claims, strict=True))
    if (owners == owners[0]).all():
        return {claims[0].owner: int(odds.argmax())}
    from scipy.spatial import cKDTree

    one, other = cKDTree(centers).query_pairs(rooms.max(), output_type="ndarray").T
    same = np.hypot(*(centers[one] - centers[other]).T) < np.minimum(rooms[one], rooms[other])
    same &= (np.abs(np.log(sizes[one] / sizes[other])) < np.log(_UNLIKE)) & (owners[one] != owners[other])
    places = _components(one[same], other[same], len(claims))
    groups = _components(places, len(claims) + owners, len(claims) + owners.max() + 1)[places]
    order, chosen = np.lexsort((odds, groups)), dict[int, int]()
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        best = members[-1:]
        if len(set(owners[members].tolist())) > 1:
            rows, cols = (np.unique(each[members], return_inverse=True)[1] for each in (owners, places))
            table = np.full((rows.max() + 1, cols.max() + 1), -1)
            table[rows, cols] = members  # of an owner's claims on one place, the best comes last
            best = table[linear_sum_assignment(np.where(table < 0, 0, odds[table]), maximize=True)]
        chosen |= {claims[index].owner: index for index in best.tolist() if index >= 0}
    return chosen


def _components(one: np.ndarray, other: np.ndarray, count: int) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(one)), (one, other)), (count, count))
    return np.asarray(csgraph.connected_components(links, False)[1])
