"""Write a run as the result files that the benchmarks' own toolkits read."""

from pathlib import Path

import numpy as np
from scipy.io import savemat

from tracker_ros.evaluation.runner import Run


def write_results(folder: Path, tracker: str, run: Run, frames: int) -> None:
    """Write a run that ended on the last of a clip's `frames`, in the coordinates of that clip's own box file.

    The formats have no word for "no box", and NaN would spoil the toolkits' means, so that is 0,0,0,0.
    """
    clip, before = run.clip, frames - len(run.clip)
    boxes = np.pad(np.nan_to_num(run.boxes + np.array([clip.origin, clip.origin, 0, 0])), ((before, 0), (0, 0)))
    seconds = np.pad(np.nan_to_num(run.seconds), (before, 0))
    otb, got10k, matlab = folder / "OTB" / tracker, folder / "GOT-10k" / tracker / clip.name, folder / "results_OPE"
    for each in (otb / "times", got10k, matlab):
        each.mkdir(parents=True, exist_ok=True)
    for path in (otb / f"{clip.name}.txt", got10k / f"{clip.name}_001.txt"):
        np.savetxt(path, boxes, fmt="%.3f", delimiter=",")
    for parent in (otb / "times", got10k):
        np.savetxt(parent / f"{clip.name}_time.txt", seconds, fmt="%.8f")
    result = {"type": "rect", "res": boxes, "len": float(frames), "fps": frames / seconds.sum()}
    savemat(matlab / f"{clip.name}_{tracker}.mat", {"results": np.array([result], object)})  # a cell array
