"""The kept frames, and reading them at any points: by OpenCV on a CPU, and by one gather on a GPU."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from tracker_ros.data.reels import LAST_MASK_ID
from tracker_ros.errors import InputError
from tracker_ros.training.samples import Padding
from tracker_ros.training.synthesis.stock import Stock

OUTSIDE = LAST_MASK_ID + 1  # the id of a point beyond the picture
COLOURS = {"imagenet": (124, 116, 104), "black": (0, 0, 0), "edge": (0, 0, 0)}  # RGB


def upload(values: Any, device: torch.device) -> Tensor:
    """Copy an array to the device without waiting for it. Floats become float32."""
    array = np.asarray(values)
    tensor = torch.from_numpy(np.array(array, np.float32 if array.dtype.kind == "f" else None, order="C"))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


class Pictures(ABC):
    """Each is (H, W, 4) uint8: RGB and the id of the object there. Raises InputError for an unreadable frame."""

    def __init__(self, stock: Stock, device: torch.device) -> None:
        self.stock, self.device = stock, device
        self._means = np.zeros((len(stock.stored), 3), np.float32)

    def read(self, frames: np.ndarray, mesh: np.ndarray, size: int, padding: Padding) -> tuple[Tensor, Tensor]:
        """Return bilinear RGB in 0..1 (N, 3, S, S), and the nearest ids (N, 1, S, S).

        mesh: (N, 2, M, M) x and y in the original frames of evenly spaced pixels, from the first to the last.
        """
        windows, stored = self.stock.windows[frames], self.stock.stored[frames]
        zoom = stored / (windows[:, 2:] - windows[:, :2])
        mesh = (mesh - windows[:, :2, None, None]) * zoom[:, :, None, None] - 0.5  # pixel centres at whole numbers
        points = F.interpolate(upload(mesh, self.device), size, mode="bilinear", align_corners=True)
        return self._read(frames, points, padding)

    @abstractmethod
    def _read(self, frames: np.ndarray, points: Tensor, padding: Padding) -> tuple[Tensor, Tensor]: ...

    @abstractmethod
    def _keep(self, frame: int, picture: np.ndarray) -> None: ...

    def _fill(self, frames: np.ndarray, padding: Padding) -> np.ndarray:
        return (
            self._means[frames]
            if padding == "mean"
            else np.tile(np.array(COLOURS[padding], np.float32), (len(frames), 1))
        )

    def _load_reels(self, numbers: Iterable[int], quiet: bool) -> None:
        starts, kept = self.stock.starts, self.stock.stored[:, 0] > 0
        jobs = [starts[n] + np.flatnonzero(kept[starts[n] : starts[n + 1]]) for n in numbers]
        jobs = [job for job in jobs if len(job)]
        total = sum(map(len, jobs))
        with (
            ThreadPoolExecutor() as pool,
            tqdm(desc="loading", total=total, unit="frame", leave=False, disable=quiet or None) as bar,
        ):
            # After an error or Ctrl-C, map cancels the jobs that wait.
            for count in pool.map(self._load, jobs):
                bar.update(count)

    def _load(self, frames: np.ndarray) -> int:
        """Decode, cut and keep frames of one reel, and return how many."""
        number = np.searchsorted(self.stock.starts, frames[0], "right") - 1
        reel, indices = self.stock.reels[number], (frames - self.stock.starts[number]).tolist()
        width, height = self.stock.sizes[number]
        for frame, index, image in zip(frames, indices, reel.read(indices), strict=True):
            if image.shape[:2] != (height, width):
                found = f"{image.shape[1]}x{image.shape[0]}"
                raise InputError(f"{reel.name}: frame {index} is {found}, but its boxes are for {width}x{height}")
            x1, y1, x2, y2 = self.stock.windows[frame]
            part, size = image[y1:y2, x1:x2], tuple(self.stock.stored[frame].tolist())
            picture = cv2.cvtColor(cv2.resize(part, size, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGBA)
            has_ids = part.shape[2] == 4
            picture[..., 3] = cv2.resize(part[..., 3], size, interpolation=cv2.INTER_NEAREST_EXACT) if has_ids else 0
            self._means[frame] = cv2.mean(picture)[:3]
            self._keep(frame, picture)
        return len(frames)


class HostPictures(Pictures):
    """A pack's frames are decoded when they are first read, since a CPU may never get to most of them."""

    def __init__(self, stock: Stock, quiet: bool = True) -> None:
        super().__init__(stock, torch.device("cpu"))
        self._held: dict[int, np.ndarray] = {}
        self._load_reels((number for number, reel in enumerate(stock.reels) if not reel.packed), quiet)

    def _keep(self, frame: int, picture: np.ndarray) -> None:
        self._held[frame] = picture

    def _read(self, frames: np.ndarray, points: Tensor, padding: Padding) -> tuple[Tensor, Tensor]:
        for frame in set(frames.tolist()) - self._held.keys():
            self._load(np.array([frame]))
        border = cv2.BORDER_REPLICATE if padding == "edge" else cv2.BORDER_CONSTANT
        planes = np.empty((len(frames), 4, *points.shape[2:]), np.uint8)
        for frame, (x, y), fill, out in zip(frames, points.numpy(), self._fill(frames, padding), planes, strict=True):
            picture = self._held[frame]
            colours = cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=border, borderValue=fill.tolist())
            ids = cv2.remap(picture, x, y, cv2.INTER_NEAREST, borderValue=(0, 0, 0, OUTSIDE))
            cv2.mixChannels([colours, ids], list(out), [0, 0, 1, 1, 2, 2, 7, 3])
        both = torch.from_numpy(planes)
        return both[:, :3].float().mul_(1 / 255), both[:, 3:]


class DevicePictures(Pictures):
    """All frames lie in one array on the device, a pixel to each int32, so that a batch is read at once."""

    def __init__(self, stock: Stock, device: torch.device, quiet: bool = True, compiled: bool = False) -> None:
        super().__init__(stock, device)
        areas = stock.stored.prod(1)
        self._table = np.column_stack([areas.cumsum() - areas, stock.stored])
        self._pixels = torch.empty(int(areas.sum()), dtype=torch.int32, device=device)
        self._gather: Callable[..., tuple[Tensor, Tensor]] = torch.compile(gather, dynamic=True) if compiled else gather
        self._load_reels(range(len(stock.reels)), quiet)

    def _keep(self, frame: int, picture: np.ndarray) -> None:
        start, width, height = self._table[frame]
        self._pixels[start : start + width * height] = torch.from_numpy(picture.reshape(-1).view(np.int32))

    def _read(self, frames: np.ndarray, points: Tensor, padding: Padding) -> tuple[Tensor, Tensor]:
        fill = None if padding == "edge" else upload(self._fill(frames, padding), self.device)
        return self._gather(self._pixels, upload(self._table[frames], self.device), points, fill)


def gather(pixels: Tensor, table: Tensor, points: Tensor, fill: Tensor | None) -> tuple[Tensor, Tensor]:
    """table: (N, 3) each picture's start, width and height. fill: (N, 3) RGB, or None to repeat the edge."""
    start, width, height = table[:, :, None, None, None].unbind(1)
    shifts = 8 * torch.arange(3, device=pixels.device, dtype=torch.int32).view(3, 1, 1)

    def at(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        column, row = torch.minimum(x.long().clamp(min=0), width - 1), torch.minimum(y.long().clamp(min=0), height - 1)
        return pixels[start + row * width + column], (column == x) & (row == y)

    def colour(x: Tensor, y: Tensor) -> Tensor:
        packed, inside = at(x, y)
        levels = ((packed >> shifts) & 255).float()
        return levels if fill is None else torch.where(inside, levels, fill[:, :, None, None])

    x, y = points[:, :1], points[:, 1:]
    left, top = x.floor(), y.floor()
    upper, lower = (torch.lerp(colour(left, row), colour(left + 1, row), x - left) for row in (top, top + 1))
    nearest, inside = at(x.round(), y.round())
    return torch.lerp(upper, lower, y - top) / 255, torch.where(inside, (nearest >> 24) & 255, OUTSIDE).to(torch.uint8)
