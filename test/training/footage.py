"""Small training sets in every layout. Targets are pure red and all else is grey, so a crop shows its own truth."""

import json
import zipfile

import cv2
import numpy as np

SIZE = 160, 120
RED = 0, 0, 255


def box_at(index):
    return [30 + 3 * index, 40 + index, 32, 20]


def picture(box, seed=0, size=SIZE):
    blocks = np.random.default_rng(seed).integers(60, 200, (8, 8, 1), np.uint8).repeat(3, 2)
    image = cv2.resize(blocks, size)
    if box:
        image[box[1] : box[1] + box[3], box[0] : box[0] + box[2]] = RED
    return image


def pack_files(stills=6, clip_frames=8):
    """Return the index and the pictures of a pack of masked stills and, last, one clip without masks."""
    index, files = [], {}
    for number in range(stills):
        image, name = picture(box_at(number), number), f"stills/{number}"
        files[name + ".webp"] = cv2.imencode(".webp", image)[1].tobytes()
        files[name + ".png"] = cv2.imencode(".png", (image == RED).all(2).astype(np.uint8) * 7)[1].tobytes()
        track = {"category": "block", "id": 7, "boxes": [box_at(number)], "mask": "model"}
        index.append({"dataset": "stills", "frames": [name], "tracks": [track]})
    if clip_frames:
        names, boxes = [f"clip/{3 * number}" for number in range(clip_frames)], list(map(box_at, range(clip_frames)))
        for name, box in zip(names, boxes, strict=True):
            files[name + ".webp"] = cv2.imencode(".webp", picture(box))[1].tobytes()
        index.append({"dataset": "video", "frames": names, "tracks": [{"category": "block", "id": 0, "boxes": boxes}]})
    return index, files


def write_pack(path, index=None, files=None, folder="", **counts):
    if index is None:
        index, files = pack_files(**counts)
    with zipfile.ZipFile(path, "w") as pack:
        for name, content in {"index.json": json.dumps(index), **files}.items():
            pack.writestr(folder + name, content)
    return path


def write_got10k(root, clips=2, frames=12, size=SIZE, box_at=box_at, lasot=False):
    for number in range(clips):
        folder = root / (f"block/block-{number}" if lasot else f"train/GOT-10k_Train_{number:06}")
        images = folder / "img" if lasot else folder
        images.mkdir(parents=True)
        boxes = np.array([box_at(index) for index in range(frames)])
        for index, box in enumerate(boxes.tolist(), 1):
            cv2.imwrite(str(images / f"{index:08}.png"), picture(box, number, size))
        np.savetxt(folder / "groundtruth.txt", boxes + np.array([lasot, lasot, 0, 0]), "%d", ",")
    return root


def coco_labels(count=3):
    labels = {"images": [], "annotations": [], "categories": [{"id": 3, "name": "block"}]}
    for number in range(count):
        x, y, w, h = box_at(number)
        labels["images"].append({"id": number, "file_name": f"{number}.png", "width": SIZE[0], "height": SIZE[1]})
        common = {"image_id": number, "category_id": 3, "area": w * h}
        outline = [x, y, x + w, y, x + w, y + h, x, y + h]
        labels["annotations"].append({**common, "bbox": [x, y, w, h], "segmentation": [outline], "iscrowd": 0})
        crowd = {"bbox": [0, 0, 20, 20], "segmentation": {"counts": [0], "size": SIZE[::-1]}, "iscrowd": 1}
        labels["annotations"].append({**common, **crowd})
    return labels


def write_coco(root, labels=None, file="annotations/instances_train2017.json", images="train2017"):
    (root / images).mkdir(parents=True, exist_ok=True)
    (root / file).parent.mkdir(exist_ok=True)
    for number in range(3):
        cv2.imwrite(str(root / images / f"{number}.png"), picture(box_at(number), number))
    (root / file).write_text(json.dumps(labels or coco_labels()))
    return root
