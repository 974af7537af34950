"""Time each of `tracker-ros select`'s methods on vectors that cluster as flights do, and give its peak memory.

python -m benchmarks.selection [--clips 1000 10000 40000] [--budget 2000]
"""

import argparse
import tracemalloc
from time import perf_counter, process_time

import numpy as np

from tracker_ros.training.selection import METHODS, SelectSettings
from tracker_ros.training.selection.methods import choose

WIDTH = 2048  # ResNet-50's
CLIPS_PER_FLIGHT = 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", nargs="+", type=int, default=[1000, 10_000])
    parser.add_argument("--budget", type=int, default=2000)
    args = parser.parse_args()
    print("| Clips | Method | s | CPU s | MB of vectors | MB more at the peak |\n|---|---|---|---|---|---|")
    for count in args.clips:
        random = np.random.default_rng(0)
        flights = random.random((count // CLIPS_PER_FLIGHT + 1, WIDTH), np.float32) ** 8
        vectors = flights[np.arange(count) // CLIPS_PER_FLIGHT]
        vectors += random.random((count, WIDTH), np.float32) ** 8 * random.random((count, 1), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        for method in METHODS:
            tracemalloc.start()
            began, began_cpu = perf_counter(), process_time()
            choose(vectors, vectors, args.budget, SelectSettings(method))
            seconds, cpu_s, peak = (
                perf_counter() - began,
                process_time() - began_cpu,
                tracemalloc.get_traced_memory()[1],
            )
            tracemalloc.stop()
            print(
                f"| {count} | {method} | {seconds:.2f} | {cpu_s:.2f} | {vectors.nbytes / 1e6:.0f} | {peak / 1e6:.0f} |"
            )


if __name__ == "__main__":
    main()
