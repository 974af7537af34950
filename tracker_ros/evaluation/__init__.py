"""Measure trackers: accuracy on labelled clips, and latency."""

# These tables stand here so that `--help` can list them without loading OpenCV.
# A baseline's name, its class in OpenCV, and the file for each of its parameters:
BASELINES: dict[str, tuple[str, dict[str, str]]] = {
    "csrt": ("TrackerCSRT", {}),
    "nanotrack": ("TrackerNano", {"backbone": "nanotrack_backbone_sim.onnx", "neckhead": "nanotrack_head_sim.onnx"}),
    "vittrack": ("TrackerVit", {"net": "object_tracking_vittrack_2023sep.onnx"}),
}
COMPOSITES = ("cut", "black", "hidden", "twins")
TIMED_ENCODINGS = (
    *("bgr8", "rgb8", "bgra8", "rgba8", "mono8", "mono16", "yuyv", "uyvy", "nv12", "nv21"),
    *("bayer_rggb8", "bayer_bggr8", "bayer_gbrg8", "bayer_grbg8", "jpeg", "png"),
)
