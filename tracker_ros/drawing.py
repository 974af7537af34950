"""Draw tracks on an image: box, id, state, score and trail."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from tracker_ros.track import State, Track

# BGR. They differ in brightness too, and the label spells the state out.
COLOURS = {State.TRACKING: (90, 230, 60), State.COASTING: (0, 170, 255), State.LOST: (80, 80, 255)}
TRAIL_S = 2.0
TRAIL_POINTS = 256  # bounds the trail when time stands still
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FAR_PX = 1 << 15  # OpenCV's drawing overflows on coordinates far outside the image


class Overlay:
    """Draws the tracks of successive frames, and remembers their trails in between."""

    def __init__(self) -> None:
        self._trails: dict[str, deque[tuple[float, float, float]]] = {}  # time, x, y

    def draw(self, image: np.ndarray, tracks: Sequence[Track], time: float, scale: float = 1.0) -> np.ndarray:
        """Draw on a BGR image in place, and return it. `scale` is its width over that of the tracked frame."""
        self._trails = {track.id: self._extended(track, time) for track in tracks}
        thickness = max(1, round(max(image.shape[:2]) / 640))
        banner_y = 0
        for track in tracks:
            colour = COLOURS[track.state]
            if track.box is None:
                banner_y += _label(image, f"{track.id} {track.state}", (0, banner_y), colour, above=False)
                continue
            trail = _points([point[1:] for point in self._trails[track.id]], scale)
            cv2.polylines(image, [trail], False, colour, thickness, cv2.LINE_AA)
            left, top, right, bottom = _points(track.box.corners, scale).tolist()
            cv2.rectangle(image, (left, top), (right, bottom), colour, thickness)
            _label(image, f"{track.id} {track.state} {track.score:.2f}", (left, top - thickness), colour, above=True)
        return image

    def _extended(self, track: Track, time: float) -> deque[tuple[float, float, float]]:
        trail = self._trails.get(track.id) or deque(maxlen=TRAIL_POINTS)
        # A target that is found again did not travel along the line from where it was lost.
        while trail and (track.box is None or not 0 <= time - trail[0][0] <= TRAIL_S):
            trail.popleft()
        if track.box is not None:
            trail.append((time, *track.box.centre))
        return trail


def _points(coordinates: Sequence[object], scale: float) -> np.ndarray:
    return np.asarray(np.clip(np.array(coordinates) * scale, -_FAR_PX, _FAR_PX).round(), np.int32)


def _label(image: np.ndarray, text: str, corner: tuple[int, int], colour: tuple[int, int, int], above: bool) -> int:
    """Write on a plate above or below a corner, moved into the image if need be. Return the plate's height."""
    size = max(0.4, max(image.shape[:2]) / 2200)
    weight = max(1, round(1.5 * size))
    (width, ascent), descent = cv2.getTextSize(text, _FONT, size, weight)
    width, height = width + 4, ascent + descent + 2
    x = max(0, min(corner[0], image.shape[1] - width))
    y = max(0, min(corner[1] - height * above, image.shape[0] - height))
    cv2.rectangle(image, (x, y), (x + width, y + height), colour, cv2.FILLED)
    cv2.putText(image, text, (x + 2, y + ascent + 1), _FONT, size, (0, 0, 0), weight, cv2.LINE_AA)
    return height
