"""The node's own settings. It also takes `LoadSettings` and `MotionSettings`."""

from dataclasses import dataclass, fields

from tracker_ros.settings import LoadSettings, Settings, setting
from tracker_ros.trackers import TRACKERS


@dataclass(frozen=True)
class NodeSettings(Settings):
    tracker: str = setting("auto", "Which tracker to run.", choices=("auto", *TRACKERS))
    autostart: bool = setting(True, "Configure and activate at once. Off: wait for a lifecycle manager.")

    compressed: bool = setting(False, "Read `<image>/compressed`. A topic that ends so is read that way anyway.")
    reliability: str = setting(
        "auto",
        "How to subscribe to the camera. auto is reliable if the camera is. best_effort suits a radio link.",
        choices=("auto", "reliable", "best_effort"),
    )
    max_megapixels: float = setting(36.0, "Larger images are refused.", 0.01, 268)
    max_age_s: float = setting(0.25, "A result for a frame that arrived longer ago is withheld.", 0.001, 600)
    frame_timeout_s: float = setting(0.5, "Targets are reported `lost` after this long without a frame.", 0.05, 600)
    history_s: float = setting(3.5, "How long frames are kept for boxes that come late.", 0, 60)
    history_mb: int = setting(640, "The most memory that those frames take, in MiB.", 0, 65536)

    click_mode: str = setting("corners", "corners: two clicks make a box. point: one.", choices=("corners", "point"))
    point_radius_px: float = setting(24.0, "Half the side of the box around a point that has no radius.", 1, 4096)
    outline: bool = setting(True, "Fit a point's box to the object, if the sam2 extra and its weights are installed.")
    debug_side_px: int = setting(960, "The debug image is scaled down to this longest side.", 64, 16384)
    debug_rate_hz: float = setting(15.0, "The most debug images a second.", 0.1, 1000)
    picker_rate_hz: float = setting(3.0, "The most pictures a second for RViz. Each is about 1 MB.", 0.1, 1000)

    horizontal_fov_deg: float = setting(0.0, "Gives `bearing` without `camera_info`. 0 is unknown.", 0, 179)
    image_geometry: str = setting(
        "auto",
        "Whether the image still has its lens's distortion. auto takes a topic named `image_rect...` as rectified.",
        choices=("auto", "raw", "rectified"),
    )
    target_height_m: float = setting(0.0, "Gives a position without `depth`. 0 is unknown.", 0, 1000)


RELOADING = {"tracker", "weights"}
FIXED = {"autostart", "compressed", "outline"} | {declared.name for declared in fields(LoadSettings)} - RELOADING
