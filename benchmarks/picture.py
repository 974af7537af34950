"""Draw the README's picture, of the default tracker on a rendered scene: python -m benchmarks.picture"""

from pathlib import Path

import cv2
import numpy as np

from tracker_ros import Tracker
from tracker_ros.data.rendered import Scene
from tracker_ros.drawing import Overlay

PICTURE = Path(__file__).parents[1] / "docs/images/tracking.jpg"
SHOWN = (36, 76, 122)  # frames: before the bridge, under it, and beyond


def main():
    scene, tracker, overlay, panels = Scene(480, 360, frames=150, occluder=True, seed=1), Tracker(), Overlay(), []
    tracker.start(scene.image(0), scene.box(0), 0.0)
    for index in range(1, SHOWN[-1] + 1):
        image, time = scene.image(index), index / scene.fps
        drawn = overlay.draw(image.copy(), tracker.update(image, time), time)
        if index in SHOWN:
            panels += [drawn[50:-50, 50:-50], np.full((260, 6, 3), 255, np.uint8)]
    cv2.imwrite(str(PICTURE), np.hstack(panels[:-1]), [cv2.IMWRITE_JPEG_QUALITY, 90])


if __name__ == "__main__":
    main()
