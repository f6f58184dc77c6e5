"""Picking queries that are similar to no other query."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np


def pick_queries(
    candidates: Iterable[int],
    neighbours: Mapping[int, np.ndarray],
    classes: Sequence[str | None],
    limit: int,
) -> list[int]:
    """Take candidates in turn: at most `limit` with a class, and as many without.

    A query costs the training set itself and its neighbours. A candidate is passed over if it is
    a neighbour of an earlier query, or would leave any class less than half of its sequences.

    Args:
        candidates: positions in `classes`.
        neighbours: each candidate's similar sequences, itself included. One that the search did
            not find similar to itself is passed over, since it would miss its relatives too.
        classes: each sequence's class, or None if its label is withheld.
    """
    spare = {name: size // 2 for name, size in Counter(classes).items()}
    is_lost = np.zeros(len(classes), dtype=bool)
    room = {True: limit, False: limit}
    queries = []
    for candidate in candidates:
        near, has_class = neighbours.get(candidate), classes[candidate] is not None
        if near is None or candidate not in near or is_lost[candidate] or not room[has_class]:
            continue
        costs = Counter(classes[n] for n in near[~is_lost[near]] if classes[n] is not None)
        if any(cost > spare[name] for name, cost in costs.items()):
            continue
        for name, cost in costs.items():
            spare[name] -= cost
        is_lost[near] = True
        room[has_class] -= 1
        queries.append(candidate)
    return queries
