"""Measure trackers: accuracy on labelled clips, and latency."""

# Name, OpenCV's class, and the file for each of its parameters. Here, so that `--help` need not load OpenCV.
BASELINES: dict[str, tuple[str, dict[str, str]]] = {
    "csrt": ("TrackerCSRT", {}),
    "nanotrack": ("TrackerNano", {"backbone": "nanotrack_backbone_sim.onnx", "neckhead": "nanotrack_head_sim.onnx"}),
    "vittrack": ("TrackerVit", {"net": "object_tracking_vittrack_2023sep.onnx"}),
}
