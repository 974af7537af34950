"""Cut recordings into clips and describe each by vectors, which are cached."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from tracker_ros.cache import cache_folder
from tracker_ros.data.footage import Footage, fingerprint, open_footage
from tracker_ros.data.sources import read_ahead
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.training.arrays import load_arrays, save_arrays
from tracker_ros.training.selection import FeatureSettings

FORMAT = 1  # part of a cached file's name
SIDE_PX = 224

Embed = Callable[[Sequence[np.ndarray]], np.ndarray]
"""Maps BGR squares of SIDE_PX to (squares, width) features."""


@dataclass(frozen=True, eq=False)
class Described:
    """The clips of one recording that could be read, which may be none."""

    source: Path
    spans: np.ndarray  # (clips, 2): the first frame, and the number of frames
    first: np.ndarray  # (clips, width)
    multi: np.ndarray
    topic: str | None = None
    fault: str = ""  # what could not be read, if anything


def cut(length: int, frames: int) -> list[range]:
    """Cut into clips of `frames`. A remainder of less than half a clip joins the last one."""
    frames = max(frames, 2)
    starts = [start for start in range(0, length - 1, frames) if not start or length - start >= frames / 2]
    return [range(start, stop) for start, stop in pairwise([*starts, length])]


def describe(
    source: Path,
    topic: str | None,
    settings: FeatureSettings,
    embedder: Callable[[], Embed],
    show: Callable[[str], object] = lambda _: None,
) -> Described:
    """Describe a recording, or recall its description. `embedder` is called only if needed; `show` gets progress."""
    folder = cache_folder("features")
    try:
        key = hashlib.sha256(ascii((FORMAT, fingerprint(source), topic, settings)).encode()).hexdigest()
        if (arrays := load_arrays(path := folder / f"{key[:32]}.npz")) is None:
            footage = open_footage(source, topic)
    except (InputError, OSError) as error:
        return Described(source, np.empty(0), np.empty(0), np.empty(0), fault=str(error))
    if arrays is None:
        arrays = _describe(footage, settings, embedder(), show)
        if len(arrays["spans"]):
            save_arrays(path, **arrays)
    spans, first, multi = (arrays[name] for name in ("spans", "first", "multi"))
    return Described(source, spans, first, multi, str(arrays["topic"]) or None, str(arrays["fault"]))


def _describe(
    footage: Footage, settings: FeatureSettings, embed: Embed, show: Callable[[str], object]
) -> dict[str, np.ndarray]:
    clips = cut(footage.length, round(settings.clip_s * footage.fps))
    spans, first, multi, unread = [], [], [], []
    with closing(read_ahead(_samples(footage, clips, settings))) as samples:
        for number, (clip, squares) in enumerate(samples, 1):
            show(f"clip {number} of {len(clips)}")
            if isinstance(squares, str):
                unread.append(f"at frame {clip.start}: {squares}")
                continue
            vectors = _unit(embed(squares))
            spans.append((clip.start, len(clip)))
            first.append(vectors[0])
            multi.append(_unit(vectors.mean(0)))
    fault = "" if clips else "it has fewer than 2 frames"
    if unread:
        fault = f"{len(unread)} of {len(clips)} clips cannot be read, the first {unread[0]}"
    arrays = {"spans": spans, "first": first, "multi": multi, "topic": footage.topic or "", "fault": fault}
    return {name: np.array(value) for name, value in arrays.items()}


def _samples(
    footage: Footage, clips: list[range], settings: FeatureSettings
) -> Iterator[tuple[range, list[np.ndarray] | str]]:
    """Yield each clip with its sampled frames as squares, or with the reason why there are none."""
    with closing(footage):  # here, as after Ctrl-C the thread that runs this may still be decoding
        for clip in clips:
            try:
                frames = footage.read(clip[:: settings.interval_frames][: settings.samples])
                yield clip, [*map(_square, frames)] or "it is damaged or cut short"
            except InputError as error:
                yield clip, str(error)


def _square(frame: Frame) -> np.ndarray:
    # Averaged: plain sampling would turn the fine texture of aerial footage into noise.
    return cv2.resize(frame.pixels(), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12), np.float32)
