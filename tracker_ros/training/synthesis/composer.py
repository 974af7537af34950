"""Batches of samples. Each effect is applied only to the samples that drew it, and nothing waits for the device."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tracker_ros.training.samples import Batch, Crop, Sampling, View
from tracker_ros.training.synthesis import effects
from tracker_ros.training.synthesis.cuts import Cuts, crop_side, cut, cut_anywhere, normal
from tracker_ros.training.synthesis.past import past_boxes
from tracker_ros.training.synthesis.pictures import OUTSIDE, Pictures, upload
from tracker_ros.training.synthesis.subjects import Seen, Subjects

CLIP_WARP = 0.5  # video has changes of pose of its own
SLIP_SHIFT, SLIP_SCALE = 0.09, 0.3  # deviations, in crop sides and in logs
ASTRAY, DECOY = (0.3, 0.8), (0.65, 0.95)  # crop sides from the target
DECOYS = 0.6  # share of a template's other surroundings that come from beside the target
FILLED = 0.7  # share of crops whose padding shows another picture, lest its edge say where the target is
ALIKE = 0.7  # share of pasted objects that are of the target's class
VISIBLE = 0.15  # a target that shows less of itself counts as absent
PART_SIDE_PX = 60  # of the smallest object that a part is taken from
# Each level of degradation: the share of degraded samples up to it, how much coarser it is, and its most noise.
DEGRADATIONS = ((0.5, 1, 0.02), (0.8, 2, 0.012), (0.97, 4, 0.012), (math.inf, 7, 0.012))


class Layer(NamedTuple):
    images: Tensor
    ids: Tensor
    masks: Tensor
    boxes: Tensor


class Composer:
    """One batch in the making. It depends only on the footage, the `random` given, and torch's generator."""

    def __init__(
        self, subjects: Subjects, pictures: Pictures, sampling: Sampling, count: int, random: np.random.Generator
    ) -> None:
        self._subjects, self._pictures, self._sampling = subjects, pictures, sampling
        self._count, self._random = count, random
        self._chosen = subjects.draw(count, random)
        self._now = subjects.rows(self._chosen, random)
        self._mirrored, self._grey = self._chance(sampling.mirrored), self._chance(sampling.grey)
        self._degraded, self._coarseness = self._chance(sampling.degraded), random.random(count)
        self._still = subjects.still[self._chosen]
        self._warps = np.where(self._still, 1, CLIP_WARP)
        self._target = self._with_parts(subjects.seen(self._chosen, self._now))

    def batch(self) -> Batch:
        templates: list[View] = []
        for crop in self._sampling.templates:
            view = self._template(crop)
            if templates and crop.repeated:
                same = self._up(np.flatnonzero(self._chance(crop.repeated)))
                for own, first in zip(view, templates[0], strict=True):
                    own[same] = first[same]
            templates.append(view)
        searches = [self._search(crop, first=not index) for index, crop in enumerate(self._sampling.searches)]
        past_s, (_, cuts, shown, rows, boxes) = np.array(self._sampling.past_s), searches[0]
        past = cuts.place(past_boxes(self._subjects, shown, rows, boxes, past_s, self._random))
        return Batch(tuple(templates), tuple(view for view, *_ in searches), self._up(past))

    def _template(self, crop: Crop) -> View:
        seen, _ = self._sighting(crop.gap_s)
        slipped, astray = self._chance(crop.slipped)[:, None], self._chance(crop.astray)
        scales = np.exp(normal(self._random, self._count, 2) * np.where(slipped, SLIP_SCALE, crop.scale))
        shifts = self._shifts(crop) + slipped * SLIP_SHIFT * normal(self._random, self._count, 2)
        shifts += astray[:, None] * self._around(*ASTRAY)
        mirrored, warps = self._mirrored ^ self._chance(crop.turned), self._warps * crop.warp
        sides = crop_side(seen.boxes[:, 2:] * scales, crop.context, crop.margin)
        cuts = self._cut(seen, sides, shifts, mirrored, warps)
        layer = self._layer(seen, cuts, crop)

        # Stills never change pose, and a model that has seen only those calls a turning target a stranger.
        doubles = self._subjects.lookalikes(self._chosen, self._random)
        swapped = self._chance(crop.stand_in) & self._still & ~astray
        swapped &= (seen.mask_ids > 0) & (self._subjects.mask_id[doubles] > 0)
        if len(some := np.flatnonzero(swapped)):
            contexts = (sides / crop_side(seen.boxes[:, 2:], 1, 0))[some]
            double, at = self._other(doubles[some], contexts, shifts[some], mirrored[some], crop), self._up(some)
            layer.images[at] = effects.recolour(double.images, double.masks, layer.images[at], layer.masks[at])
            layer.masks[at], layer.boxes[at] = double.masks, double.boxes

        moved = (self._chance(crop.moved) & ~astray) | swapped
        decoys = moved & self._chance(DECOYS)
        self._surround(layer, seen, cuts, moved, crop, decoys)
        return self._view(layer, scales, self._up(~astray), crop)

    def _search(self, crop: Crop, first: bool) -> tuple[View, Cuts, np.ndarray, np.ndarray, np.ndarray]:
        """Return the view, its cuts, and the subjects, rows and boxes that those are around."""
        sampling, subjects, random = self._sampling, self._subjects, self._random
        seen, rows = self._sighting(0 if first else crop.gap_s)
        others = subjects.strangers(self._chosen, random, alike=1, masked=False)
        absent = self._chance(sampling.absent) & self._unrelated(others)
        shown, rows = np.where(absent, others, self._chosen), np.where(absent, subjects.rows(others, random), rows)
        for column, replacement in zip(seen, subjects.seen(shown, rows), strict=True):
            column[absent] = replacement[absent]
        scales, shifts = np.exp(normal(random, self._count, 2) * crop.scale), self._shifts(crop)
        sides = crop_side(seen.boxes[:, 2:] * scales, crop.context, crop.margin)
        mirrored, masked = self._mirrored ^ self._chance(crop.turned), seen.mask_ids > 0
        cuts = self._cut(seen, sides, shifts, mirrored, self._warps * crop.warp)
        layer, present = self._layer(seen, cuts, crop), self._up(~absent)
        self._surround(layer, seen, cuts, self._chance(crop.moved) & masked, crop, np.zeros_like(masked))

        contexts = sides / crop_side(seen.boxes[:, 2:], 1, 0)
        if pasted := self._pasted(
            self._chance(sampling.distracted) & masked, contexts, 0.2, self._scatter(0.4), mirrored, crop
        ):
            at, other = pasted
            layer.images[at] = effects.paste(layer.images[at], other.images, other.masks * (1 - layer.masks[at]))
        near = shifts + self._scatter(0.9) / contexts[:, None]
        if pasted := self._pasted(self._chance(sampling.occluded), 1.25 * contexts, 0.35, near, mirrored, crop):
            at, other = pasted
            layer.images[at], own = effects.paste(layer.images[at], other.images, other.masks), layer.masks[at]
            present[at] &= (own * (1 - other.masks)).sum((1, 2, 3)) > VISIBLE * own.sum((1, 2, 3))
        if len(some := np.flatnonzero(self._chance(sampling.blurred))):
            angle, reach, at = random.uniform(0, math.pi), int(random.integers(1, 8)), self._up(some)
            line = [(round(step * math.cos(angle)), round(step * math.sin(angle))) for step in range(-reach, reach + 1)]
            layer.images[at] = effects.smear(layer.images[at], line)
        return self._view(layer, scales, present, crop), cuts, shown, rows, seen.boxes

    def _with_parts(self, seen: Seen) -> Seen:
        """Users also select a piece of an object: a head, a window."""
        (corners, sizes), random = np.hsplit(seen.boxes, 2), self._random
        pieces = sizes.min(1, keepdims=True) * random.uniform(0.35, 0.6, sizes.shape)
        boxes = np.hstack([corners + (sizes - pieces) * random.uniform((0.25, 0), (0.75, 0.7), sizes.shape), pieces])
        part = self._chance(self._sampling.parts) & self._still & (sizes.min(1) > PART_SIDE_PX)
        return Seen(seen.frames, np.where(part[:, None], boxes, seen.boxes), seen.mask_ids * ~part)

    def _sighting(self, gap_s: float) -> tuple[Seen, np.ndarray]:
        rows = self._subjects.rows(self._chosen, self._random, self._now, gap_s)
        seen = self._subjects.seen(self._chosen, rows)
        boxes = np.where(self._still[:, None], self._target.boxes, seen.boxes)
        return Seen(seen.frames, boxes, self._target.mask_ids.copy()), rows

    def _cut(self, seen: Seen, sides: np.ndarray, shifts: np.ndarray, mirrored: np.ndarray, warps: np.ndarray) -> Cuts:
        return cut(seen.boxes, sides, shifts, mirrored, warps, seen.mask_ids > 0, self._random)

    def _layer(self, seen: Seen, cuts: Cuts, crop: Crop) -> Layer:
        images, ids = self._pictures.read(seen.frames, cuts.mesh(crop.size_px), crop.size_px, crop.padding)
        boxes, mask_ids = self._up(cuts.place(seen.boxes[:, None])[:, 0]), self._up(seen.mask_ids)
        masks = effects.silhouette(ids, mask_ids, boxes)
        if crop.warp and seen.mask_ids.any():
            tight, whole = effects.bounds(masks)
            boxes = torch.where((whole & (mask_ids > 0))[:, None], tight, boxes)
        return Layer(images, ids, masks, boxes)

    def _other(
        self, others: np.ndarray, contexts: np.ndarray, shifts: np.ndarray, mirrored: np.ndarray, crop: Crop
    ) -> Layer:
        seen = self._subjects.seen(others, self._subjects.rows(others, self._random))
        sides = crop_side(seen.boxes[:, 2:], contexts, 0)
        return self._layer(seen, self._cut(seen, sides, shifts, mirrored, np.full(len(others), crop.warp)), crop)

    def _pasted(
        self,
        wanted: np.ndarray,
        contexts: np.ndarray,
        spread: float,
        shifts: np.ndarray,
        mirrored: np.ndarray,
        crop: Crop,
    ) -> tuple[Tensor, Layer] | None:
        """Return which samples get a stranger, and the strangers. spread: the deviation of the log of their size."""
        others = self._subjects.strangers(self._chosen, self._random, ALIKE, masked=True)
        if not len(some := np.flatnonzero(wanted & self._unrelated(others))):
            return None
        contexts = contexts[some] * np.exp(spread * normal(self._random, len(some)))
        return self._up(some), self._other(others[some], contexts, shifts[some], mirrored[some], crop)

    def _surround(
        self, layer: Layer, seen: Seen, cuts: Cuts, moved: np.ndarray, crop: Crop, decoys: np.ndarray
    ) -> None:
        """Give the moved targets other surroundings, and fill the padding of most others."""
        stock, random, size = self._subjects.stock, self._random, crop.size_px
        points, windows = cuts.mesh(size).reshape(self._count, 2, -1), stock.windows[seen.frames]
        padded = ((points.min(2) < windows[:, :2]) | (points.max(2) > windows[:, 2:])).any(1)
        if not len(some := np.flatnonzero(moved | (padded & self._chance(FILLED)))):
            return
        frames, at = self._subjects.grounds(len(some), random), self._up(some)
        anywhere = cut_anywhere(stock.windows[frames], min(crop.context * (1 + 2 * crop.margin) / 4, 1), random)
        grounds, _ = self._pictures.read(frames, anywhere.mesh(size), size, "edge")
        # What lies beside the target in the search crop would otherwise never be a template's background.
        if len(beside := np.flatnonzero(decoys)):
            target, among = self._target.take(beside), self._up(np.flatnonzero(decoys[some]))
            sides, shifts = crop_side(target.boxes[:, 2:], crop.context, crop.margin), self._around(*DECOY)[beside]
            mesh = self._cut(target, sides, shifts, self._mirrored[beside], self._warps[beside] * crop.warp).mesh(size)
            images, ids = self._pictures.read(target.frames, mesh, size, "edge")
            grounds[among] = effects.paste(grounds[among], images, (ids != OUTSIDE).float())
        kept = (layer.ids[at] != OUTSIDE).float()
        if moved.any():
            # An object without a mask takes a little of its surroundings along.
            boxes = layer.boxes[at]
            grown = torch.lerp(boxes, boxes.roll(2, 1), -0.06)
            own = torch.maximum(
                layer.masks[at], effects.silhouette(layer.ids[at], self._up(seen.mask_ids[some]), grown)
            )
            kept = torch.lerp(kept, own, self._up(moved[some, None, None, None] * 1.0))
        layer.images[at] = effects.paste(grounds, layer.images[at], kept)

    def _view(self, layer: Layer, scales: np.ndarray, present: Tensor, crop: Crop) -> View:
        sizes = (layer.boxes[:, 2:] - layer.boxes[:, :2]) * self._up(scales)
        halves = sizes / crop_side(sizes, crop.context, crop.margin)[:, None] / 2
        present = present & (layer.masks.amax((1, 2, 3)) > 0)
        return View(self._photograph(layer.images), layer.boxes, torch.cat([0.5 - halves, 0.5 + halves], 1), present)

    def _photograph(self, images: Tensor) -> Tensor:
        """Change the light, and degrade some images as a poor camera would."""
        count, random, colourful = self._count, self._random, ~self._grey[:, None, None, None]

        def draw(deviation: float, *shape: int) -> np.ndarray:
            return deviation * self._sampling.lighting * normal(random, count, *shape)

        saturations, gammas = (1 + draw(0.2, 1, 1, 1)) * colourful, np.exp(draw(0.15, 1, 1, 1))
        gains = np.exp(draw(0.16, 1, 1, 1) + draw(0.035, 3, 1, 1) * colourful)
        shades = self._up(np.exp(draw(0.1, 1, 3, 3)))
        shades = F.interpolate(shades, images.shape[2:], mode="bilinear", align_corners=True)
        images = effects.relight(images, self._up(saturations), self._up(gammas), self._up(gains), shades)
        # A sample's crops are about as coarse as each other, but not quite: the target's distance changes.
        coarseness = self._coarseness + 0.15 * normal(random, count)
        levels = np.searchsorted([share for share, *_ in DEGRADATIONS], coarseness)
        for level, (_, factor, noise) in enumerate(DEGRADATIONS):
            if len(some := np.flatnonzero(self._degraded & (levels == level))):
                at, deviations = self._up(some), self._up(noise * random.random((len(some), 1, 1, 1)))
                images[at] = effects.coarsen(images[at], factor, deviations)
        return images

    def _unrelated(self, others: np.ndarray) -> np.ndarray:
        return np.asarray(self._subjects.reel[others] != self._subjects.reel[self._chosen])

    def _shifts(self, crop: Crop) -> np.ndarray:
        return np.asarray(self._scatter(crop.shift) * np.where(self._chance(crop.calm), 1 / 3, 1)[:, None])

    def _scatter(self, reach: float) -> np.ndarray:
        return self._random.uniform(-reach, reach, (self._count, 2))

    def _around(self, nearest: float, farthest: float) -> np.ndarray:
        angles, distances = self._random.uniform((0, nearest), (2 * math.pi, farthest), (self._count, 2)).T
        return np.asarray(np.stack([np.cos(angles), np.sin(angles)], 1) * distances[:, None])

    def _chance(self, share: float) -> np.ndarray:
        return self._random.random(self._count) < share

    def _up(self, values: Any) -> Tensor:
        return upload(values, self._pictures.device)
