"""What a run writes: the weights NAME.safetensors, and in the folder NAME.run its curves and its checkpoint."""

from __future__ import annotations

import pickle
import shutil
from pathlib import Path
from typing import Any

import torch

from tracker_ros.atomic import replacing
from tracker_ros.data.training_sets import RUN_SUFFIX
from tracker_ros.errors import InputError
from tracker_ros.weights.calibration import calibration_path
from tracker_ros.weights.files import Weights, save_weights

FORMAT = 1  # of the checkpoint


class RunFiles:
    """overwrite: weights at `out`, and an unfinished run with another plan, may be replaced."""

    def __init__(self, out: Path, overwrite: bool) -> None:
        self.out, self._overwrite = out, overwrite
        self.folder = out.with_suffix(RUN_SUFFIX)
        self._unfinished = self.folder / "unfinished"
        self.checkpoint, self.latest = self._unfinished / "checkpoint.pt", self._unfinished / "latest.safetensors"

    def resume(self, plan: dict[str, Any]) -> dict[str, Any] | None:
        """Return the state of an unfinished run with this plan, if any. Raise InputError if another is in the way."""
        if not self.checkpoint.exists():
            return None
        try:
            stored = torch.load(self.checkpoint, "cpu", weights_only=True)
            changed = [key for key in plan.keys() | stored["plan"].keys() if plan.get(key) != stored["plan"].get(key)]
            if stored["format"] != FORMAT:
                problem = f"has format {stored['format']}, and this release reads {FORMAT}"
            elif changed:
                problem = f"is of an unfinished run that differs in {', '.join(sorted(changed))}"
            else:
                return dict(stored["state"])
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError, LookupError, TypeError):
            problem = "is damaged"
        if not self._overwrite:
            raise InputError(f"{self.checkpoint} {problem}; give another --out, or --overwrite to start afresh")
        return None

    def save(self, plan: dict[str, Any], state: dict[str, Any], weights: Weights) -> None:
        """Replace the checkpoint, and the weights so far. A kill at any moment leaves both whole."""
        self._unfinished.mkdir(parents=True, exist_ok=True)
        # Through a file object, so that a full disk is an OSError.
        with replacing(self.checkpoint) as draft, draft.open("wb") as file:
            torch.save({"format": FORMAT, "plan": plan, "state": state}, file)
        save_weights(weights, self.latest)

    def finish(self, weights: Weights) -> None:
        """Write the result, and remove what only an unfinished run needs."""
        if self.out.exists() and not self._overwrite:
            self._unfinished.mkdir(parents=True, exist_ok=True)
            save_weights(weights, self.latest)
            raise InputError(f"{self.out} appeared during training, so the new weights are in {self.latest}")
        save_weights(weights, self.out)
        calibration_path(self.out).unlink(missing_ok=True)  # that of the replaced weights
        shutil.rmtree(self._unfinished, ignore_errors=True)
