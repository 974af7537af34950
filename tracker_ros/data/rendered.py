"""A seeded aerial scene with exact ground truth, for demos, benchmarks and tests."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from tracker_ros.box import Box
from tracker_ros.data.clip import Clip
from tracker_ros.data.video import VideoWriter

# Lengths are in ground units: a frame shows at least 480 x 360 of them, whatever its resolution.
VIEW = (480, 360)
TILE = 512  # the ground repeats after this length
TEXELS = 2  # per ground unit
ROAD_WIDTH = 56
SPEED = 60.0  # a second
VEHICLE_LENGTH = 44.0
HIDDEN_S = 0.5  # wholly under the bridge
LEAST_VISIBLE = 0.25  # share of a vehicle's length below which it counts as hidden


class Scene:
    """A drone drifts above a vehicle on a road. Iterating gives (seconds, BGR image), like a Video.

    `image` and `box` take any index, also past `frames`. With `occluder`, the vehicle passes under a
    bridge half way through. `target_px` is its length in the image, by default an eighth of the height.
    Further `vehicles`, each of its own colour, drive in formation around it.
    """

    def __init__(
        self,
        width: int = 1280,
        height: int = 720,
        frames: int = 150,
        fps: float = 30.0,
        seed: int = 0,
        occluder: bool = False,
        target_px: float | None = None,
        vehicles: int = 1,
    ) -> None:
        self.width, self.height, self.length, self.fps = width, height, frames, fps
        self._scale = min(width / VIEW[0], height / VIEW[1])  # pixels per ground unit
        self._vehicle_length = target_px / self._scale if target_px else VEHICLE_LENGTH
        random = np.random.default_rng(seed)
        self._phases = random.uniform(0, 2 * math.pi, 3)
        self._ground = _ground(random)
        self._bridge = _bridge(random) if occluder else None
        self._bridge_x = SPEED * frames / fps / 2
        self._bridge_width = self._vehicle_length + SPEED * HIDDEN_S
        self._sprites = [_vehicle(random, hue=(37 * seed + 67 * number) % 180) for number in range(vehicles)]
        side = math.ceil(math.sqrt(vehicles)) | 1
        grid = [(x - side // 2, y - side // 2) for y in range(side) for x in range(side)]
        self._places = np.array(sorted(grid, key=lambda place: math.hypot(*place))) * (330 / side, 250 / side)

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[tuple[float, np.ndarray]]:
        return ((index / self.fps, self.image(index)) for index in range(self.length))

    def image(self, index: int) -> np.ndarray:
        """Render a frame as BGR."""
        camera = self._camera(index)
        # The tile nearest to the camera, since OpenCV warps with 16-bit coordinates.
        tile_x = round(SPEED * index / self.fps / TILE) * TILE
        matrix = camera @ _placement(self._ground, (tile_x, 0), (TILE, TILE))
        image = cv2.warpAffine(self._ground, matrix[:2], (self.width, self.height), borderMode=cv2.BORDER_WRAP)
        for number, sprite in enumerate(self._sprites):
            _stamp(image, sprite, self._vehicle_matrix(index, number))
        if self._bridge is not None:
            size = (self._bridge_width, len(self._bridge) / TEXELS)
            _stamp(image, self._bridge, camera @ _placement(self._bridge, (self._bridge_x, 0), size))
        return image

    def box(self, index: int, vehicle: int = 0) -> Box | None:
        """Return a vehicle's true box, or None while the bridge hides it."""
        if self._bridge is not None:
            distance = abs(self._position(index, vehicle)[0] - self._bridge_x)
            if distance + self._vehicle_length * (0.5 - LEAST_VISIBLE) < self._bridge_width / 2:
                return None
        low, high = _extent(self._sprites[vehicle], self._vehicle_matrix(index, vehicle))
        return Box(*low.tolist(), *(high - low).tolist())

    def clip(self, name: str = "rendered") -> Clip:
        """Return the scene as a clip of its first vehicle."""
        truth = np.array([self.box(index) or (math.nan,) * 4 for index in range(self.length)])
        return Clip(name, truth, self.fps, self._read)

    def save(self, path: str | Path) -> Path:
        """Write the video, and beside it the true boxes as a .txt file. Return the video's path."""
        with VideoWriter(path, self.fps) as writer:
            for _, image in self:
                writer.write(image)
        np.savetxt(writer.path.with_suffix(".txt"), self.clip().truth, fmt="%.2f", delimiter=",")
        return writer.path

    def _read(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        return map(self.image, indices)

    def _camera(self, index: int) -> np.ndarray:
        """Return the 3x3 matrix from ground units to pixels."""
        seconds = index / self.fps
        sway_x, sway_y, roll = np.sin(np.array([0.9, 1.3, 0.5]) * seconds + self._phases)
        above = (float(SPEED * seconds + 70 * sway_x), float(35 * sway_y))
        matrix = np.vstack([cv2.getRotationMatrix2D((0, 0), 7 * roll, self._scale), (0, 0, 1)])
        matrix[:2, 2] = (self.width / 2, self.height / 2) - matrix[:2, :2] @ above
        return matrix

    def _position(self, index: int, vehicle: int) -> tuple[float, float]:
        seconds, (x, y) = index / self.fps, self._places[vehicle]
        return x + SPEED * seconds, y + 10 + 3 * math.sin(1.7 * seconds + vehicle)

    def _vehicle_matrix(self, index: int, vehicle: int) -> np.ndarray:
        size = (self._vehicle_length, self._vehicle_length / 2)
        return np.asarray(
            self._camera(index) @ _placement(self._sprites[vehicle], self._position(index, vehicle), size)
        )


def _placement(texture: np.ndarray, centre: tuple[float, float], size: tuple[float, float]) -> np.ndarray:
    """Return the 3x3 matrix that lays a texture on the ground."""
    (x, y), (w, h) = centre, size
    return np.array([[w / texture.shape[1], 0, x - w / 2], [0, h / texture.shape[0], y - h / 2], [0, 0, 1]])


def _extent(texture: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    h, w = texture.shape[:2]
    corners = matrix[:2] @ np.array([[0, w, 0, w], [0, 0, h, h], [1, 1, 1, 1]])
    return corners.min(1), corners.max(1)


def _stamp(image: np.ndarray, sprite: np.ndarray, matrix: np.ndarray) -> None:
    """Blend a BGRA sprite into the image, touching only the pixels under it."""
    low, high = _extent(sprite, matrix)
    (left, top), (right, bottom) = np.clip([low, high + 1], 0, image.shape[1::-1]).astype(int)
    if right > left and bottom > top:
        local = matrix[:2].copy()
        # OpenCV puts whole coordinates at pixel centres, and boxes put them at pixel corners.
        local[:, 2] += local[:, :2] @ (0.5, 0.5) - (left + 0.5, top + 0.5)
        warped = cv2.warpAffine(sprite, local, (right - left, bottom - top))
        alpha, region = warped[..., 3].astype(np.float32) / 255, image[top:bottom, left:right]
        region[:] = cv2.blendLinear(np.ascontiguousarray(warped[..., :3]), region, alpha, 1 - alpha)


def _grainy(random: np.random.Generator, texture: np.ndarray, strength: float) -> np.ndarray:
    h, w = texture.shape[:2]
    grain = sum(cv2.resize(random.standard_normal((h // n, w // n), np.float32), (w, h)) for n in (2, 8, 16))
    texture[..., :3] = np.clip(texture[..., :3] + strength * np.atleast_3d(grain), 0, 255)
    return texture


def _ground(random: np.random.Generator) -> np.ndarray:
    side, middle, verge = TILE * TEXELS, TILE * TEXELS // 2, ROAD_WIDTH * TEXELS // 2
    crops = np.array([(62, 118, 84), (70, 135, 110), (96, 150, 160), (75, 105, 125), (55, 100, 70)], np.uint8)
    ground: np.ndarray = cv2.resize(random.choice(crops, (7, 5)), (side, side), interpolation=cv2.INTER_NEAREST)
    for x, y, w, h, grey in random.integers((0, 0, 50, 50, 110), (side - 120, side - 120, 110, 110, 200), (14, 5)):
        ground[y + 6 : y + h + 6, x + 6 : x + w + 6] //= 2
        ground[y : y + h, x : x + w] = (grey - 25, grey - 10, grey + 10)
        ground[y : y + h // 2, x : x + w] -= 20
    for x, y, radius, green in random.integers((30, 30, 8, 60), (side - 30, side - 30, 22, 100), (170, 4)).tolist():
        cv2.circle(ground, (x + 4, y + 4), radius, (30, 48, 34), -1, cv2.LINE_AA)
        cv2.circle(ground, (x, y), radius, (38, green, 44), -1, cv2.LINE_AA)
    ground[middle - verge : middle + verge] = (205, 205, 205)
    ground[middle - verge + 3 : middle + verge - 3] = (92, 90, 88)
    ground[middle - 1 : middle + 2, np.arange(side) % 64 < 30] = (215, 215, 215)
    return _grainy(random, ground, 4)


def _vehicle(random: np.random.Generator, hue: int) -> np.ndarray:
    paint = cv2.cvtColor(np.array([[[hue, 200, 215]]], np.uint8), cv2.COLOR_HSV2BGR)[0, 0]
    sprite = np.zeros((48, 96, 4), np.uint8)
    sprite[..., :3] = paint
    sprite[6:42, 14:70, :3] = (48, 40, 34)  # windows
    sprite[9:39, 24:56, :3] = paint // 4 * 3 + 60  # roof
    sprite[16:32, 32:46, :3] = random.integers(0, 255, 3)
    sprite[21:27, 70:, :3] = 235
    sprite[5:13, 89:, :3] = sprite[35:43, 89:, :3] = (200, 250, 255)
    outline = np.array([(4, 0), (86, 0), (95, 8), (95, 39), (86, 47), (4, 47), (0, 43), (0, 4)], np.int32)
    sprite[..., 3] = cv2.fillConvexPoly(np.zeros((48, 96), np.uint8), outline, (255,))
    return _grainy(random, sprite, 4)


def _bridge(random: np.random.Generator) -> np.ndarray:
    sprite = np.full((1344, 144, 4), (128, 132, 136, 255), np.uint8)
    sprite[:, :8, :3] = sprite[:, -8:, :3] = 185
    sprite[np.arange(len(sprite)) % 56 < 28, 70:74, :3] = 220
    return _grainy(random, sprite, 4)
