"""Choose clips by their vectors: (clips, width), of unit length. A distance is one minus their dot product."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from tracker_ros.training.selection import SelectSettings

BLOCK = 1024  # clips along each side of the largest matrix of distances that is held
CONTENDERS = 512


def choose(
    first: np.ndarray, multi: np.ndarray, budget: int, settings: SelectSettings, taken: Collection[int] = ()
) -> list[int]:
    """Return up to `budget` indices, in the order of choosing. A larger budget only adds to them.

    first, multi: each clip's first-frame and multi-frame vectors. taken: clips that were chosen earlier.
    """
    random, free = np.random.default_rng(settings.seed), np.ones(len(first), bool)
    free[list(taken)] = False
    if settings.method == "random":
        return list(random.permutation(np.flatnonzero(free))[:budget].tolist())
    vectors, reserve = first if settings.method == "first-frame" else multi, []
    if settings.method == "validated" and len(vectors) > 1:
        nearest = neighbour_distances(vectors)
        isolated = free & (nearest > settings.isolation * nearest.mean(dtype=float))
        reserve = [index for index in np.argsort(nearest, kind="stable").tolist() if isolated[index]]
        free &= ~isolated
    start = [] if taken or not free.any() else [int(random.choice(np.flatnonzero(free)))]
    return [*start, *farthest_points(vectors, [*taken, *start], free, budget - len(start)), *reserve][:budget]


def neighbour_distances(vectors: np.ndarray) -> np.ndarray:
    """Return each vector's distance to the nearest other one."""
    likest = np.full(len(vectors), -np.inf, vectors.dtype)
    blocks = [slice(start, start + BLOCK) for start in range(0, len(vectors), BLOCK)]
    for number, rows in enumerate(blocks):
        for columns in blocks[number:]:  # the matrix is symmetric
            likeness = vectors[rows] @ vectors[columns].T
            if rows == columns:
                np.fill_diagonal(likeness, -np.inf)
            likest[rows] = np.maximum(likest[rows], likeness.max(1))
            likest[columns] = np.maximum(likest[columns], likeness.max(0))
    return (1 - likest).clip(0)


def farthest_points(vectors: np.ndarray, chosen: list[int], free: np.ndarray, count: int) -> list[int]:
    """Pick up to `count` more of the `free` vectors, each the farthest from all before it; the first of equals.

    Updating every clip after each pick would read all the vectors each time. But distances only fall, so picks are
    made among the few farthest clips for as long as those beat the rest, which then catch up in one matrix product.
    """
    likest = np.where(free, -np.inf, np.inf).astype(vectors.dtype)  # to the nearest chosen clip; inf if not on offer
    likest[chosen] = np.inf
    count, picks, fresh = min(count, int((likest < np.inf).sum())), list[int](), chosen
    while len(picks) < count:
        for start in range(0, len(fresh), CONTENDERS):
            likest = np.maximum(likest, (vectors @ vectors[fresh[start : start + CONTENDERS]].T).max(1))
        order = np.argsort(likest, kind="stable")
        contenders, rest = np.sort(order[:CONTENDERS]), order[CONTENDERS:]
        bar = (likest[rest[0]], rest[0]) if len(rest) else (np.inf, 0)
        own_vectors, own, fresh = vectors[contenders], likest[contenders], []
        while len(picks) + len(fresh) < count and (own[best := own.argmin()], contenders[best]) < bar:
            fresh.append(int(contenders[best]))
            own = np.maximum(own, own_vectors @ own_vectors[best])
            own[best] = np.inf
        likest[fresh] = np.inf
        picks += fresh
    return picks
