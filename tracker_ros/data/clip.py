"""A piece of footage with the true box of one target in every frame."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from tracker_ros.data.video import open_capture, read_image
from tracker_ros.errors import InputError

Reader = Callable[[Sequence[int]], Iterator[np.ndarray]]
"""Yields the BGR images with the given indices, in that order. Callers must not draw on them."""

HELD_BYTES = 512 << 20  # of decoded frames, while a video is played out of order


@dataclass(frozen=True, eq=False)
class Clip:
    """Footage that is decoded only when it is played, so that a whole benchmark fits in a list."""

    name: str
    truth: np.ndarray  # (frames, 4): 0-based x, y, w, h; NaN while the target is hidden or out of view
    fps: float
    read: Reader
    origin: int = 0  # what the benchmark calls the first pixel; result files count from it too
    withheld: bool = False  # only the first box is known, as in GOT-10k's test set
    doubtful: frozenset[int] = frozenset()  # frames whose label is not trusted: their truth is NaN, but means nothing
    model_labelled: bool = False  # a model drew the boxes, not a person

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def present(self) -> np.ndarray:
        """Whether each frame is known to show the target."""
        return np.asarray(~np.isnan(self.truth[:, 0]))

    @property
    def known(self) -> np.ndarray:
        """Whether each frame's label may be learnt from and scored. The target is absent in `known & ~present`."""
        return ~np.isin(np.arange(len(self)), list(self.doubtful))

    @property
    def times(self) -> np.ndarray:
        """Seconds since the first frame."""
        return np.arange(len(self)) / self.fps

    def images(self) -> Iterator[np.ndarray]:
        """Yield every frame as BGR."""
        return self.read(range(len(self)))

    def select(self, indices: Sequence[int]) -> Clip:
        """Return a clip of the given frames, in that order and at the same rate."""
        doubtful = frozenset(place for place, index in enumerate(indices) if index in self.doubtful)
        read = partial(_read_selected, self.read, indices)
        return replace(self, truth=self.truth[list(indices)], read=read, doubtful=doubtful)

    def __getitem__(self, frames: slice) -> Clip:
        """Cut a clip: `clip[::-1]` plays it backwards, and `clip[::3]` at a third of its frame rate."""
        return replace(self.select(range(len(self))[frames]), fps=self.fps / abs(frames.step or 1))


def _read_selected(read: Reader, selected: Sequence[int], indices: Sequence[int]) -> Iterator[np.ndarray]:
    return read([selected[index] for index in indices])


def read_files(paths: Sequence[Path], indices: Sequence[int]) -> Iterator[np.ndarray]:
    """Yield pictures by their place in a list of files."""
    return (read_image(paths[index]) for index in indices)


def read_video(path: Path, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """Yield a video's frames by index, in any order.

    Seeking is not exact to the frame in every file, so going back means decoding from the start. To
    make that rare, frames that will be asked for soon are held as the decoder passes them.
    """
    capture, position = open_capture(path), 0
    frame_bytes = 3 * capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    horizon = max(1, int(HELD_BYTES / frame_bytes))
    held: dict[int, np.ndarray] = {}
    try:
        for step, index in enumerate(indices):
            if index not in held:
                wanted = set(indices[step : step + horizon])
                held = {number: image for number, image in held.items() if number in wanted}
                if index < position:
                    capture.release()
                    capture, position = open_capture(path), 0
                for number in range(position, index + 1):
                    if not capture.grab():
                        raise InputError(f"{path} ends after {number} frames, before its boxes do")
                    if number in wanted:
                        held[number] = capture.retrieve()[1]
                position = index + 1
            yield held[index]
    finally:
        capture.release()
