"""From one box to a labelled clip, with SAM 2.1. docs/labelling.md gives the rules."""

from dataclasses import dataclass

from tracker_ros.errors import InputError
from tracker_ros.settings import Settings, setting


@dataclass(frozen=True)
class LabelSettings(Settings):
    every: int = setting(1, "Keep and label only every Nth frame.", 1, 1000)
    agreement_iou: float = setting(
        0.7, "A frame is doubtful if its forward and backward boxes overlap less than this.", 0.05, 1
    )
    image_px: int = setting(
        1024, "The side of the square that SAM 2.1 sees, a multiple of 32. Less is faster, for large targets.", 64, 1024
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.image_px % 32:
            raise InputError(f"image_px must be a multiple of 32, not {self.image_px}")
