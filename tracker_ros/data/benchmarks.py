"""Find the clips in a folder: videos beside box files, or a public benchmark as it is distributed."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from tracker_ros.data.box_files import read_boxes, read_text
from tracker_ros.data.clip import Clip, read_files, read_video
from tracker_ros.data.labelled import is_labelled, read_labelled
from tracker_ros.data.video import DEFAULT_FPS, IMAGE_SUFFIXES, Video, list_files, natural_order
from tracker_ros.errors import InputError

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm"}
DEPTH = 3  # folders below the given one: GOT-10k/val/NAME and LaSOT/CLASS/NAME need two
GOT10K_FPS = 10.0

# OTB's sequences that have more pictures than boxes, and how many pictures come before the first box.
OTB_SKIPPED = {"David": 299, "Diving": 0, "Football1": 0, "Freeman3": 0, "Freeman4": 0}
# UAV123 cuts long videos into NAME_1, NAME_2 and so on. These pictures come before the second and later parts.
UAV123_SKIPPED = {
    "bird1": (774, 1572),
    "car1": (750, 1626),
    "car6": (486, 1806, 2952, 3924),
    "car8": (1356,),
    "car16": (414,),
    "group1": (1332, 2514, 3924),
    "group2": (906, 1770),
    "group3": (1566, 2826, 4368),
    "person2": (1188,),
    "person4": (1500,),
    "person5": (876,),
    "person7": (1248,),
    "person8": (1074,),
    "person12": (600,),
    "person14": (846, 1812),
    "person17": (1500,),
    "person19": (1242, 2790),
    "truck4": (576,),
    "uav1": (1554, 2472),
}

Found = Iterator[tuple[str, "partial[Clip]"]]  # a name, and how to load that clip


def find_clips(folder: str | Path, patterns: Sequence[str] = (), strict: bool = False) -> list[Clip]:
    """Return the clips in or below a folder, sorted by name. `patterns` such as "car*" keep some of them.

    Raises InputError when there is none, or when one is malformed. With `strict`, also for a folder that would be
    passed over though it looks like a clip: one that is empty, or holds numbered pictures but no boxes.
    """
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder")
    found = sorted(_search(Path(os.path.abspath(folder)), DEPTH, strict), key=lambda entry: natural_order(entry[0]))
    if not found:
        raise InputError(
            f"{folder} holds no clips: expected NAME.mp4 or a folder NAME of images beside NAME.txt, "
            "or the layout of OTB, UAV123, DTB70, GOT-10k or LaSOT"
        )
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name, _ in found):
            raise InputError(f"no clip in {folder} is named {pattern!r}; the first is {found[0][0]!r}")
    found = [entry for entry in found if not patterns or any(fnmatchcase(entry[0], each) for each in patterns)]
    name, count = Counter(name for name, _ in found).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} clips below {folder} are named {name}: give the folder of one benchmark")
    return [load(name) for name, load in found]


def _search(folder: Path, depth: int, strict: bool) -> Found:
    if (folder / "data_seq").is_dir() and (folder / "anno").is_dir():
        # UAV20L has the same videos and some of the same names, so it is read only when asked for.
        for name in ("UAV123", "UAV123_10fps"):
            if (folder / "anno" / name).is_dir():
                yield from _uav123(folder / "anno" / name)
    elif folder.parent.name == "anno" and (folder.parents[1] / "data_seq").is_dir():
        yield from _uav123(folder)
    elif is_labelled(folder):
        yield folder.name, partial(read_labelled, folder)
    elif (folder / "groundtruth.txt").is_file():
        yield folder.name, partial(_got10k_or_lasot, folder)
    elif targets := sorted(folder.glob("groundtruth_rect*.txt")):
        targets = [path for path in targets if read_text(path).strip()] or targets  # Human4's first is empty
        for number, path in enumerate(targets, 1):
            yield (f"{folder.name}.{number}" if len(targets) > 1 else folder.name), partial(_otb, path)
    else:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
        if strict and not paths:
            raise InputError(f"the folder {folder} is empty")
        if strict and any(path.stem.isdecimal() and path.suffix.lower() in IMAGE_SUFFIXES for path in paths):
            raise InputError(f"{folder} holds frames, but their boxes are missing")
        for path in paths:
            if path.is_dir() and not _box_files(folder, path.name):
                if depth:
                    yield from _search(path, depth - 1, strict)
            elif path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES:
                name = path.name if path.is_dir() else path.stem
                yield name, partial(_paired, path)


def _box_files(folder: Path, name: str) -> list[Path]:
    return [path for suffix in (".txt", ".csv") if (path := folder / f"{name}{suffix}").is_file()]


def _paired(footage: Path, name: str) -> Clip:
    paths = _box_files(footage.parent, name)
    if not paths:
        raise InputError(f"{footage} has no {name}.txt or {name}.csv of true boxes beside it")
    truth = read_boxes(paths[0])
    if footage.is_dir():
        return _from_images(name, list_files(footage, IMAGE_SUFFIXES), truth, paths[0])
    video = Video(footage)
    # Some containers only estimate their length, so a mismatch is confirmed by decoding.
    if video.length != len(truth):
        truth = _fitted(truth, sum(1 for _ in video), paths[0])
    return Clip(name, truth, video.fps, partial(read_video, footage))


def _otb(path: Path, name: str) -> Clip:
    """Read a sequence of OTB, or of DTB70, which has the same format."""
    truth, images = read_boxes(path), _images(path.parent / "img")
    if name in OTB_SKIPPED and len(images) > len(truth):
        images = images[OTB_SKIPPED[name] :][: len(truth)]
    return _from_images(name, images, truth, path, origin=1)


def _uav123(annotations: Path) -> Found:
    for path in list_files(annotations, {".txt"}):
        yield path.stem, partial(_uav123_clip, path)


def _uav123_clip(path: Path, name: str) -> Clip:
    thinning = 3 if path.parent.name.endswith("10fps") else 1
    video, skipped = name, 0
    if part := re.fullmatch(r"(.+)_(\d)", name):  # car1_s is a video of its own
        video, starts = part[1], (0, *UAV123_SKIPPED.get(part[1], ()))
        if not 1 <= int(part[2]) <= len(starts):
            raise InputError(f"{path} is not a sequence of UAV123, so its first frame is unknown")
        skipped = starts[int(part[2]) - 1] // thinning
    truth = read_boxes(path)
    images = _images(path.parents[2] / "data_seq" / path.parent.name.replace("UAV20L", "UAV123") / video)
    return _from_images(name, images[skipped:][: len(truth)], truth, path, origin=1, fps=DEFAULT_FPS / thinning)


def _got10k_or_lasot(folder: Path, name: str) -> Clip:
    path = folder / "groundtruth.txt"
    truth = read_boxes(path)
    # These keep a box while the target is absent, and flag such frames in files of their own.
    for flags, absent in (("absence.label", 1), ("cover.label", 0), ("full_occlusion.txt", 1), ("out_of_view.txt", 1)):
        if (folder / flags).is_file():
            truth[_read_flags(folder / flags, len(truth)) == absent] = np.nan
    if (folder / "img").is_dir():
        return _from_images(name, _images(folder / "img"), truth, path, origin=1)
    images = _images(folder)
    fps = GOT10K_FPS if name.startswith("GOT-10k") or (folder / "meta_info.ini").is_file() else DEFAULT_FPS
    if len(truth) == 1 < len(images):
        truth = np.vstack([truth, np.full((len(images) - 1, 4), np.nan)])
        return Clip(name, truth, fps, partial(read_files, images), withheld=True)
    return _from_images(name, images, truth, path, fps=fps)


def _read_flags(path: Path, frames: int) -> np.ndarray:
    flags = read_text(path).replace(",", " ").split()
    if len(flags) < frames or not all(flag.isdecimal() for flag in flags):
        raise InputError(f"{path} should hold a whole number for each of {frames} frames")
    return np.array(flags[:frames], int)


def _images(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"the folder of images {folder} does not exist")
    return list_files(folder, IMAGE_SUFFIXES)


def _from_images(
    name: str, images: list[Path], truth: np.ndarray, path: Path, origin: int = 0, fps: float = DEFAULT_FPS
) -> Clip:
    if len(images) < len(truth) and all(image.stem.isdecimal() for image in images):
        for before, after in pairwise(images):
            # Only if the gaps explain the boxes: footage may be numbered in steps.
            if int(after.stem) > int(before.stem) + 1 and int(images[-1].stem) - int(images[0].stem) < len(truth):
                missing = before.with_stem(str(int(before.stem) + 1).zfill(len(before.stem)))
                raise InputError(f"{path} has {len(truth)} boxes for {len(images)} frames: {missing} is missing")
    truth = _fitted(truth, len(images), path)
    return Clip(name, truth - (origin, origin, 0, 0), fps, partial(read_files, images), origin)


def _fitted(truth: np.ndarray, frames: int, path: Path) -> np.ndarray:
    """Return a box per frame, without the empty rows that spreadsheets leave at the end."""
    if not 0 < frames <= len(truth) or not np.isnan(truth[frames:]).all():
        raise InputError(
            f"{path} has {len(truth)} boxes for {frames} frames: each needs a line, nan,nan,nan,nan without the target"
        )
    return truth[:frames]
