"""Label one clip into its folder."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tracker_ros.box import Box
from tracker_ros.data import labelled
from tracker_ros.data.clip_list import Excerpt
from tracker_ros.data.footage import Opener
from tracker_ros.data.labelled import BOXES, Label, frame_path
from tracker_ros.data.video import read_image
from tracker_ros.errors import InputError
from tracker_ros.frame import Frame
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.sam2.model import Sam2
from tracker_ros.training.labelling import LabelSettings, draft
from tracker_ros.training.labelling.checking import Checker
from tracker_ros.training.labelling.folders import is_due, request_for
from tracker_ros.training.labelling.preview import write_preview
from tracker_ros.weights.catalogue import checksum
from tracker_ros.weights.files import Weights


class Labeller:
    def __init__(self, weights: Weights, runtime: Runtime, settings: LabelSettings) -> None:
        self._model, self._device, self._settings = Sam2(weights, runtime, settings.image_px), runtime.device, settings
        self._made_by = {"model": "SAM 2.1 tiny", "weights_sha256": weights.sha256, "runtime": str(runtime)}

    def label(self, clip: Excerpt, opener: Opener, folder: Path, redo: bool) -> None:
        """Make the clip's folder appear whole, or else leave a draft to go on from. Raises InputError."""
        assert clip.box
        request, every = request_for(clip, self._settings), self._settings.every
        with draft.claim(folder) as work:
            if not is_due(folder, request, redo):  # another run has just finished it
                return
            if not _holds_frames(work, request):
                draft.clear(work)
                footage, numbers = opener.open(clip)
                try:
                    frames = draft.extract(footage, numbers[::every], work)
                except BaseException:  # half of the frames are of no use to the next run
                    draft.clear(work)
                    raise
                labelled.write_record(work, frames, footage.fps / every, request=request)
            record = labelled.read_record(work)
            frames, fps = record["frames"], record["fps"]
            labels = self._track(work, frames, clip.box, clip.name)
            labelled.write_labels(work, labels)
            write_preview(work, labels, fps)
            origin = {"request": request, "made_by": self._made_by, "boxes_sha256": checksum(work / BOXES)}
            labelled.write_record(work, frames, fps, source=str(clip.source), **origin)
            # Asked again, because a person may have edited the old labels in the meantime.
            if is_due(folder, request, redo):
                _publish(work, folder)

    def _track(self, work: Path, frames: int, box: Box, name: str) -> list[Label]:
        def encode(index: int) -> Any:
            return self._model.encode(Frame.from_array(read_image(frame_path(work, index))))

        checker, key = Checker(self._model, encode, self._settings.agreement_iou), str(self._made_by)
        height, width = read_image(frame_path(work, 0)).shape[:2]
        progress = draft.load_progress(work, key, self._device) or checker.begin(box.selection(width, height))
        done = len(progress.labels)
        with tqdm(desc=name, total=frames, initial=done, unit="frame", leave=False, disable=None, smoothing=0) as bar:
            while len(progress.labels) < frames:
                checker.extend(progress, frames, bar.update)
                draft.save_progress(work, progress, key)
        return progress.labels


def _holds_frames(work: Path, request: dict[str, Any]) -> bool:
    """The record is written after the last frame."""
    try:
        return bool(labelled.read_record(work).get("request") == request)
    except InputError:
        return False


def _publish(work: Path, folder: Path) -> None:
    if folder.exists():
        folder.rename(work / "replaced")  # in one step, so that a stop leaves no half of a clip in view
    for leftover in [path for path in work.iterdir() if path.is_dir()]:  # also those of writes that a kill cut short
        shutil.rmtree(leftover)
    work.rename(folder)
    (folder / draft.PROGRESS).unlink()
