"""Read stills labelled in COCO's format, as the data set and labelling tools write it."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tracker_ros.data.reels import LAST_MASK_ID, Reel, Subject
from tracker_ros.data.video import read_image
from tracker_ros.errors import InputError

MAX_BYTES = 1 << 30  # twice COCO's own largest file
FRACTION_BITS = 4  # of a polygon's corners, when it is drawn


def find_coco(folder: Path) -> Path | None:
    """Return the labels of a folder that is laid out as COCO is: those for training, if there are several."""
    for pattern in ("annotations/instances_train*.json", "annotations/instances*.json", "_annotations.coco.json"):
        if found := sorted(folder.glob(pattern)):
            return found[-1]
    return None


def read_coco(path: Path) -> list[Reel]:
    """Return a reel for each picture with objects, crowds aside. Raise InputError for any fault in the labels."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB: split it")
    place = ""
    try:
        labels = json.loads(path.read_bytes(), object_hook=_compact)
        categories = {category["id"]: str(category["name"]) for category in labels["categories"]}
        images = {image["id"]: image for image in labels["images"]}
        if len(images) < len(labels["images"]):
            raise ValueError("two images have the same id")
        objects = defaultdict(list)
        for each in labels["annotations"]:
            if each["image_id"] not in images:
                raise ValueError(f"an annotation is of image {each['image_id']!r}, which is not listed")
            if not int(each.get("iscrowd") or 0):
                objects[each["image_id"]].append(each)
        names = {key: images[key]["file_name"].replace("\\", "/") for key in objects}
        folder = _image_folder(path, list(names.values()))
        reels = []
        for key, found in objects.items():
            place = f", for {names[key]}"
            reels.append(_reel(folder / names[key], images[key], found, categories))
        return reels
    except InputError:
        raise
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} does not hold labels in COCO's format{place}: {cause}") from None


def _compact(entry: dict[str, Any]) -> dict[str, Any]:
    """Keep polygons as arrays, since COCO's take gigabytes as lists. A run-length mask leaves only its box."""
    if "segmentation" in entry:
        polygons = entry["segmentation"] if isinstance(entry["segmentation"], list) else []
        entry["segmentation"] = [np.array(each, np.float32).reshape(-1, 2) for each in polygons if len(each) >= 6]
    return entry


def _image_folder(path: Path, names: list[str]) -> Path:
    beside, split = Path(os.path.abspath(path)).parent, path.stem.partition("_")[2]
    places = [root / below for root in (beside, beside.parent) for below in (split, f"images/{split}", "images", "")]
    folder = next((place for name in names[:100] for place in places if (place / name).is_file()), None)
    if folder is None and names:
        raise InputError(f"cannot find {names[0]}, which {path} names, in {', '.join(map(str, dict.fromkeys(places)))}")
    return folder or beside


def _reel(file: Path, image: dict[str, Any], objects: list[dict[str, Any]], categories: dict[Any, str]) -> Reel:
    if not file.is_file():
        raise InputError(f"the labelled picture {file} is missing")
    subjects: list[Subject] = []
    outlines: list[list[np.ndarray]] = []
    # Small objects are drawn last, since they mostly lie in front.
    for each in sorted(objects, key=lambda each: -float(each.get("area") or 0)):
        box = np.array([each["bbox"]], np.float32)
        if box.shape != (1, 4) or not np.isfinite(box).all():
            raise ValueError(f"the bbox {each['bbox']!r:.60} is not x, y, w, h")
        masked = bool(each.get("segmentation")) and len(outlines) < LAST_MASK_ID
        if masked:
            outlines.append(each["segmentation"])
        category = categories.get(each["category_id"], str(each["category_id"]))
        subjects.append(Subject(category, box, len(outlines) * masked))
    size = int(image.get("width") or 0), int(image.get("height") or 0)
    return Reel(str(file), "coco", subjects, partial(_read, file, outlines), size=size if min(size) > 0 else None)


def _read(file: Path, outlines: list[list[np.ndarray]], indices: Sequence[int]) -> Iterator[np.ndarray]:
    for _ in indices:
        image = read_image(file)
        ids = np.zeros(image.shape[:2], np.uint8)
        for mask_id, polygons in enumerate(outlines, 1):
            for polygon in polygons:  # one by one, or their overlaps would be holes
                corners = np.round((polygon - 0.5) * 2**FRACTION_BITS).astype(np.int32)
                cv2.fillPoly(ids, [corners], (mask_id,), shift=FRACTION_BITS)
        yield np.dstack([image, ids])
