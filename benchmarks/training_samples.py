"""Time what `tracker-ros train` does besides the network: reading the data, and making each recipe's samples.

python -m benchmarks.training_samples DATA... [--device cuda --batch 256]
"""

import argparse
from pathlib import Path
from time import perf_counter

import cv2
import numpy as np
import torch

from tracker_ros.training.ranks import Ranks
from tracker_ros.training.recipes import RECIPES, recipe_class
from tracker_ros.training.synthesis.sampler import Sampler, TrainingSets

BATCHES = 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--device", default="cpu", type=torch.device)
    parser.add_argument("--batch", default=8, type=int)
    parser.add_argument("--tracker", action="append", choices=RECIPES)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    began = perf_counter()
    sampler = Sampler(TrainingSets(args.data), args.device, Ranks(args.device).frame_bytes, compiled=True)
    print(f"{sampler}, ready after {perf_counter() - began:.1f} s")
    for tracker in args.tracker or ("kestrel", "swintrack-t", "hift", "cttrack-t", "atom", "dimp"):
        kind = recipe_class(tracker)
        sampling = kind(tracker, kind.Options(), None).stages[0].sampling
        times_ms = []
        for _ in range(2):  # the first round also decodes a pack's frames, or compiles
            random, began = np.random.default_rng(0), perf_counter()
            for _ in range(BATCHES):
                batch = sampler.batch(sampling, args.batch, random)
            batch.searches[0].boxes.cpu()  # waits for a GPU
            times_ms.append(1000 * (perf_counter() - began) / BATCHES / args.batch)
        print(f"{tracker}: {times_ms[1]:.2f} ms a sample, {times_ms[0]:.2f} at first")


if __name__ == "__main__":
    main()
