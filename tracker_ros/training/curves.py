"""A run's figures over time: summed on the device, read out now and then, and written as a table and a plot."""

from __future__ import annotations

import csv
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tracker_ros.atomic import replacing

Point = dict[str, Any]
COLUMNS = ("step", "stage", "seconds", "samples_per_s", "skipped")  # the recipe's own figures follow


class Meter:
    """Averages the figures of the steps whose gradients were finite."""

    def __init__(self) -> None:
        self.steps = 0
        self._names: list[str] = []
        self._sums = torch.zeros(())

    def add(self, figures: dict[str, Tensor], finite: Tensor) -> None:
        values = torch.stack([torch.ones_like(figures["loss"]), *figures.values()])
        self._sums = self._sums + torch.where(finite, values, 0)
        self._names, self.steps = list(figures), self.steps + 1

    def read(self) -> dict[str, float]:
        """Return the means, and how many steps were skipped. This waits for the device."""
        counted, *sums = self._sums.tolist()
        means = {name: total / counted if counted else math.nan for name, total in zip(self._names, sums, strict=True)}
        return {"skipped": self.steps - int(counted), **means}


def write_curves(points: list[Point], folder: Path) -> None:
    """Write curves.csv and curves.png."""
    from matplotlib.figure import Figure

    folder.mkdir(exist_ok=True)
    columns = list(dict.fromkeys([*COLUMNS, *(name for point in points for name in point)]))
    with replacing(folder / "curves.csv") as draft, draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(points)
    names = columns[len(COLUMNS) :]
    figure = Figure(figsize=(7, 0.5 + 1.8 * len(names)))
    figure.subplots_adjust(left=0.13, right=0.97, top=0.98)  # a layout engine would treble the cost
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    for name, axes in zip(names, panels, strict=True):
        for stage in dict.fromkeys(point["stage"] for point in points):
            own = [(point["step"], point[name]) for point in points if point["stage"] == stage and name in point]
            axes.plot([step for step, _ in own], [value for _, value in own], ".-", markersize=3, label=stage)
        axes.set_ylabel(name)
        axes.grid(alpha=0.3)
    panels[0].legend()
    panels[-1].set_xlabel("Step")
    with replacing(folder / "curves.png") as draft:
        figure.savefig(draft, dpi=100)
