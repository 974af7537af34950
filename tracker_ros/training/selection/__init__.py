"""ALT's active learning (Yuan et al., 2023): which clips are worth labelling. docs/selecting.md gives the rules."""

from dataclasses import dataclass

from tracker_ros.settings import Settings, setting

METHODS = ("validated", "multi-frame", "first-frame", "random")


@dataclass(frozen=True)
class FeatureSettings(Settings):
    """How footage is cut into clips and described. The vectors are cached under these."""

    clip_s: float = setting(10.0, "Recordings are cut into clips of this length.", 0.1, 86_400)
    samples: int = setting(5, "How many frames describe a clip.", 1, 100)
    interval_frames: int = setting(10, "How far apart those frames are.", 1, 100_000)
    network: str = setting("resnet50.a1_in1k", "The timm model that describes a frame, or local-dir:FOLDER.")


@dataclass(frozen=True)
class SelectSettings(Settings):
    method: str = setting(
        "validated",
        "validated: far apart by several frames, passing over isolated clips. multi-frame, first-frame: far apart.",
        choices=METHODS,
    )
    isolation: float = setting(
        1.0, "A clip is isolated if its nearest neighbour is over this many times as far as the average one.", 0, 1000
    )
    seed: int = setting(0, "Draws the first clip.", 0, 2**32)
