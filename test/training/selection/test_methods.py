import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracker_ros.training.selection import METHODS, SelectSettings, methods
from tracker_ros.training.selection.methods import choose, farthest_points


def plain(first, multi, budget, options, taken):
    """The rules of docs/selecting.md, on the whole matrix of distances."""
    vectors, random = first if options.method == "first-frame" else multi, np.random.default_rng(options.seed)
    free = [index for index in range(len(vectors)) if index not in taken]
    if options.method == "random":
        return random.permutation(np.array(free, int)).tolist()[:budget]
    distances, isolated = 1 - vectors @ vectors.T, []
    if options.method == "validated" and len(vectors) > 1:
        nearest = np.array([np.delete(row, index).min() for index, row in enumerate(distances)], float)
        isolated = sorted((i for i in free if nearest[i] > options.isolation * nearest.mean()), key=nearest.__getitem__)
    free, picks = [index for index in free if index not in isolated], []
    while free:
        chosen = [*taken, *picks]
        picks.append(max(free, key=lambda index: distances[index, chosen].min()) if chosen else random.choice(free))
        free.remove(picks[-1])
    return (picks + isolated)[:budget]


def exact_vectors(random, count):
    """Unit vectors whose products have no rounding, so that ties, which abound, are ties."""
    return (
        random.permuted(np.tile([0.5] * 4 + [0] * 3, (count, 1)), axis=1) * random.choice([-1, 1], (count, 7))
    ).astype("f4")


def unit_vectors(random, count, width=5):
    vectors = random.normal(size=(count, width))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@settings(max_examples=300)
@given(
    make=st.sampled_from([exact_vectors, unit_vectors]),
    count=st.integers(1, 40),
    budget=st.integers(1, 45),
    options=st.builds(SelectSettings, st.sampled_from(METHODS), st.sampled_from([0.0, 1.0, 1.5]), st.integers(0, 999)),
    taken=st.sets(st.integers(0, 39), max_size=6),
    block=st.integers(1, 50),
    contenders=st.integers(1, 50),
)
def test_every_method_picks_what_the_quadratic_version_picks(make, count, budget, options, taken, block, contenders):
    random, taken = np.random.default_rng(options.seed), sorted(index for index in taken if index < count)
    first, multi = make(random, count), make(random, count)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(methods, "BLOCK", block)
        patch.setattr(methods, "CONTENDERS", contenders)
        assert choose(first, multi, budget, options, taken) == plain(first, multi, budget, options, taken)


def test_validation_passes_over_the_outlier_of_a_worked_example():
    places = np.array([0, 1, 2, 10, 11, 30])
    vectors = np.stack([np.cos(places / 20), np.sin(places / 20)], 1)
    assert places[farthest_points(vectors, [0], np.ones(6, bool), 2)].tolist() == [30, 11]
    assert places[choose(vectors, vectors, 2, SelectSettings(), taken=[0])].tolist() == [11, 2]
    assert places[choose(vectors, vectors, 6, SelectSettings())][-1] == 30


def test_memory_grows_linearly():
    peaks = []
    for count in (3000, 12_000):
        vectors = unit_vectors(np.random.default_rng(0), count, 16).astype("f4")
        tracemalloc.start()
        assert len(set(choose(vectors, vectors, 200, SelectSettings()))) == 200
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 4 * peaks[0] < 4 * 4 * 3000**2
