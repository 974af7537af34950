"""Success and precision plots, as tracking papers draw them."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from tracker_ros.evaluation import metrics
from tracker_ros.evaluation.report import Entry

# A curve's name, the figure that ranks it, its thresholds, and what they are.
_PLOTS = [
    ("success", "auc", metrics.IOU_THRESHOLDS, "IoU above"),
    ("precision", "precision", metrics.PIXEL_THRESHOLDS, "Centre error at most (pixels)"),
    ("normalised", "normalised_precision", metrics.NORMALISED_THRESHOLDS, "Centre error at most (target sizes)"),
]


def write_plots(folder: Path, entries: Sequence[Entry]) -> None:
    """Write success.png, precision.png and normalised.png, each with a curve per tracker."""
    for curve, rank, thresholds, label in _PLOTS:
        figure = Figure(figsize=(6, 4.5), layout="constrained")
        axes = figure.subplots()
        # Colours follow the trackers' order and the legend their rank, so a tracker looks the same in every plot.
        ranked = sorted(enumerate(entries), key=lambda pair: -pair[1]["cases"]["clips"]["overall"][rank])
        for number, entry in ranked:
            case = entry["cases"]["clips"]
            name = f"{entry['tracker']} [{case['overall'][rank]:.3f}]"
            axes.plot(thresholds, case["curves"][curve], f"C{number % 10}{'-' if number < 10 else '--'}", label=name)
        axes.set(xlabel=label, ylabel="Share of frames", xlim=(0, thresholds[-1]), ylim=(0, 1.01))
        axes.grid(alpha=0.3)
        axes.legend()
        figure.savefig(folder / f"{curve}.png", dpi=150)
