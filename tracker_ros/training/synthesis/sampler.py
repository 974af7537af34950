"""From the paths that a user gives to batches of samples."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tracker_ros.data.reels import Reel
from tracker_ros.data.training_sets import read_training_set
from tracker_ros.errors import InputError
from tracker_ros.training.samples import Batch, Sampling
from tracker_ros.training.synthesis.composer import Composer
from tracker_ros.training.synthesis.pictures import DevicePictures, HostPictures, Pictures
from tracker_ros.training.synthesis.stock import BYTES_PER_PIXEL, Stock, take_stock
from tracker_ros.training.synthesis.subjects import Subjects

FEWEST_REELS = 64  # for each rank; a set with fewer is not shared out, so that every rank has strangers to paste


class TrainingSets:
    """Sets of footage with their labels checked, and each one's share of the samples. Raises InputError for a fault."""

    def __init__(self, paths: Sequence[Path], shares: Sequence[float] = ()) -> None:
        self.paths, self.shares = paths, shares or [1.0] * len(paths)
        if len(self.shares) != len(paths):
            raise InputError(f"there are {len(self.shares)} shares for {len(paths)} sets of data")
        self.sets = [read_training_set(path) for path in paths]
        for path, reels in zip(paths, self.sets, strict=True):
            if not any((subject.boxes[:, 2:] > 0).all(1).any() for reel in reels for subject in reel.subjects):
                raise InputError(f"{path} has no frame with a box that can be trusted")

    def record(self) -> list[dict[str, Any]]:
        """Describe each set for a weight file: by its name alone, since the file may be published."""
        return [
            {
                "name": os.path.basename(os.path.abspath(path)),
                "share": share / sum(self.shares),
                "datasets": sorted({reel.dataset for reel in reels}),
                "clips": sum(len(reel) > 1 for reel in reels),
                "stills": sum(len(reel) == 1 for reel in reels),
                "frames": sum(map(len, reels)),
                "model_labelled": sum(reel.model_labelled for reel in reels),
            }
            for path, share, reels in zip(self.paths, self.shares, self.sets, strict=True)
        ]


class Sampler:
    """One rank's part of the footage, in at most `limit_bytes` of its device's memory."""

    def __init__(
        self,
        sets: TrainingSets,
        device: torch.device,
        limit_bytes: float,
        seed: int = 0,
        rank: int = 0,
        ranks: int = 1,
        compiled: bool = False,
    ) -> None:
        own: list[list[Reel]] = [each[rank::ranks] if len(each) >= FEWEST_REELS * ranks else each for each in sets.sets]
        self.stock = take_stock(own, limit_bytes, np.random.default_rng([seed, rank]))
        set_of_reel = np.repeat(np.arange(len(own)), [len(each) for each in own])
        _check_kept(self.stock, set_of_reel, sets.paths)
        self._subjects = Subjects(self.stock, set_of_reel, sets.shares)
        self._pictures: Pictures
        if device.type == "cpu":
            self._pictures = HostPictures(self.stock, quiet=rank > 0)
        else:
            self._pictures = DevicePictures(self.stock, device, quiet=rank > 0, compiled=compiled)

    def __str__(self) -> str:
        stored = self.stock.stored
        return f"{stored.all(1).sum()} of {len(stored)} frames in {stored.prod(1).sum() * BYTES_PER_PIXEL / 1e9:.2f} GB"

    def batch(self, sampling: Sampling, count: int, random: np.random.Generator) -> Batch:
        return Composer(self._subjects, self._pictures, sampling, count, random).batch()


def _check_kept(stock: Stock, set_of_reel: np.ndarray, paths: Sequence[Path]) -> None:
    set_of_frame = np.repeat(set_of_reel, np.diff(stock.starts))
    for number, path in enumerate(paths):
        if not stock.stored[set_of_frame == number].any():
            if np.isnan(stock.boxes[set_of_frame[stock.frames] == number]).all():
                raise InputError(f"no box of {path} covers 2 pixels of its frame: boxes must be x, y, w, h in pixels")
            raise InputError(f"not one frame of {path} fits in memory_gb")
