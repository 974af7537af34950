"""Open whatever `tracker-ros train` is given."""

from __future__ import annotations

from pathlib import Path

from tracker_ros.data.benchmarks import find_clips
from tracker_ros.data.coco import find_coco, read_coco
from tracker_ros.data.packs import read_pack
from tracker_ros.data.reels import Reel, Subject
from tracker_ros.data.video import list_files
from tracker_ros.errors import InputError

RUN_SUFFIX = ".run"  # of the folder that `train` keeps beside its weights, which may lie among the data


def read_training_set(path: Path) -> list[Reel]:
    """Read a pack, COCO labels, or a folder of packs, of COCO or of clips. Raise InputError for any fault."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        reader = {".zip": read_pack, ".json": read_coco}.get(path.suffix.lower())
        if reader is None or not path.is_file():
            raise InputError(f"{path} is not a pack (.zip) or COCO's labels (.json); for clips, give their folder")
        return reader(path)
    if labels := find_coco(path):
        return read_coco(labels)
    # Beside anything else, a zip is more likely the archive that the clips came in.
    packs, beside = list_files(path, {".zip"}), [each for each in path.glob("[!.]*") if each.suffix != RUN_SUFFIX]
    if packs and not any(each.is_dir() or each.suffix in (".txt", ".csv") for each in beside):
        return [reel for pack in packs for reel in read_pack(pack)]
    reels = []
    for clip in find_clips(path, strict=True):
        if clip.withheld:
            raise InputError(f"{clip.name} in {path} has only its first box: give the folder of the training set alone")
        name, subjects = f"{clip.name} in {path}", [Subject("object", clip.truth)]
        reels.append(Reel(name, "clips", subjects, clip.read, clip.fps, model_labelled=clip.model_labelled))
    return reels
