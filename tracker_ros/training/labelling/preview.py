"""A video of a labelled clip, by which a person checks the labels."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import cv2

from tracker_ros.atomic import replacing
from tracker_ros.data.labelled import ABSENT, AGREED, BOXES, DOUBTFUL, GIVEN, PREVIEW, Label, frame_path
from tracker_ros.data.video import VideoWriter, read_image

WIDTH_PX, BANNER_PX = 960, 32
COLOURS = {GIVEN: (255, 200, 80), AGREED: (90, 230, 60), ABSENT: (200, 200, 200), DOUBTFUL: (80, 80, 255)}  # BGR


def is_stale(folder: Path) -> bool:
    """Tell whether the labels were edited after the preview was drawn."""
    preview = folder / PREVIEW
    return not preview.exists() or preview.stat().st_mtime_ns < (folder / BOXES).stat().st_mtime_ns


def write_preview(folder: Path, labels: Sequence[Label], fps: float) -> None:
    """Draw each frame's box, with the number and state of its row in boxes.csv."""
    with replacing(folder / PREVIEW) as draft, VideoWriter(draft, round(fps, 2)) as video:
        for index, (box, state) in enumerate(labels):
            image = read_image(frame_path(folder, index))
            scale = WIDTH_PX / max(image.shape[:2])
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            if shown := box and box.stretched(scale, scale).clipped(image.shape[1], image.shape[0]):
                left, top, right, bottom = map(round, shown.corners)
                cv2.rectangle(image, (left - 1, top - 1), (right, bottom), COLOURS[state], 2)
            image = cv2.copyMakeBorder(image, BANNER_PX, 0, 0, 0, cv2.BORDER_CONSTANT, value=COLOURS[state])
            cv2.putText(image, f"{index} {state}", (8, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 0), 2, cv2.LINE_AA)
            video.write(image)
