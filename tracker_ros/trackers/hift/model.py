"""HiFT's per-frame steps, and its published loop."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from tracker_ros.box import Box
from tracker_ros.encodings import Pixels
from tracker_ros.frame import Frame
from tracker_ros.layers.crops import mean_colour, padded_side, square_crop
from tracker_ros.layers.folding import load_network, stored_shapes
from tracker_ros.runtime import Runtime
from tracker_ros.trackers.contract import Candidates, Loop, Model, Query
from tracker_ros.trackers.hift.network import FULL_REACH_PX, GRID, SEARCH_PX, STRIDE_PX, TEMPLATE_PX, Network
from tracker_ros.weights.files import Weights

UNUSED = ("*.eles.*",)  # layers that the authors added later and never run
_AXIS = STRIDE_PX * (np.arange(GRID) - GRID // 2)
CELL_OFFSETS = np.stack(np.meshgrid(_AXIS, _AXIS)).reshape(2, -1)  # x y from the crop's centre, in its pixels


class Template(NamedTuple):
    maps: tuple[Tensor, ...]  # of the backbone's layers 3, 4 and 5
    fill: tuple[int, ...]  # the first frame's mean colour, which pads every crop


def _at_pixel_centres(box: Box) -> Box:
    """The authors take a first box's centre to be x + (w - 1) / 2, and every later one's x + w / 2."""
    return box._replace(x=box.x - 0.5, y=box.y - 0.5)


class HiFT(Model[Template]):
    context = 3.5  # the crop shows 4.5, but has cells only where a target lies within this
    seen_score = 0.25  # the paper has no threshold; here both branches are undecided
    learn_every_s = math.inf

    def __init__(self, weights: Weights, runtime: Runtime) -> None:
        self._exact = runtime.precision != "fast"
        network = load_network(Network, weights, UNUSED).fold()
        template, search = (np.zeros((side, side, 3), np.uint8) for side in (TEMPLATE_PX, SEARCH_PX))
        self._encode = runtime.compile(network.encode, (template,), to_host=False)
        [maps] = self._encode([(template,)])
        self._search = runtime.compile(network.search, (search, *maps), batched=True, keep_float=network.delicate())

    @staticmethod
    def shapes(tracker: str) -> dict[str, tuple[int, ...]]:
        return stored_shapes(Network)

    def remember(self, frame: Frame, box: Box) -> Template:
        fill = tuple(map(int, mean_colour(frame)))
        [maps] = self._encode([(self.crop(frame, _at_pixel_centres(box), TEMPLATE_PX, fill),)])
        return Template(maps, fill)

    def look(self, frame: Frame, queries: Sequence[Query[Template]]) -> list[Candidates]:
        rows = [(self.crop(frame, query.around, SEARCH_PX, query.memory.fill), *query.memory.maps) for query in queries]
        return [decode(cells, query.around) for query, (cells,) in zip(queries, self._search(rows), strict=True)]

    def loop(self, frame: Frame, box: Box) -> PublishedLoop:
        return PublishedLoop(self.remember(frame, box), box)

    def crop(self, frame: Frame, box: Box, size: int, fill: Sequence[int]) -> Pixels:
        side = max(round(padded_side(box.w, box.h) * size / TEMPLATE_PX), 1)
        # A Box keeps its corner, so a centre on a whole pixel may come back a hair under it.
        left, top = (math.floor(centre - side / 2 + 1e-9) for centre in box.centre)
        return square_crop(frame, left, top, side, size, fill, exact=self._exact)


def decode(cells: NDArray[np.float32], around: Box) -> Candidates:
    """Turn the network's (7, cells) into boxes. A cell whose sides cross scores zero."""
    values = cells.astype(np.float64)
    squashed, (background, foreground, quality) = values[:4], values[4:]
    reach = FULL_REACH_PX * np.arctanh(np.where(np.abs(squashed) < 1, squashed, 0.99 * np.sign(squashed)))
    before, size = reach[::2], reach[::2] + reach[1::2]
    # The quality enters as a logit, as in the authors' code, so a score can leave 0..1.
    scores = (0.5 + 0.5 * np.tanh((foreground - background) / 2) + quality) / 2
    boxes = np.vstack([CELL_OFFSETS - before, np.where(size > 0, size, 1)]).T
    boxes = boxes * (padded_side(around.w, around.h) / TEMPLATE_PX) + (*around.centre, 0, 0)
    return Candidates(boxes, np.where((size > 0).all(0), scores, 0))


class PublishedLoop(Loop[Template]):
    """The best cell under a Hann window and a penalty on changes of scale and shape. The size is smoothed."""

    WINDOW = np.outer(np.hanning(GRID), np.hanning(GRID)).ravel()
    WINDOW_SHARE, PENALTY, SIZE_RATE = 0.42, 0.08, 0.30
    SMALLEST_SIDE_PX = 10.0

    def __init__(self, memory: Template, box: Box) -> None:
        self.memory, self.around = memory, _at_pixel_centres(box)
        self._size, self._first_side = np.array(box[2:]), round(padded_side(box.w, box.h))

    def choose(self, frame: Frame, query: Query[Template], candidates: Candidates) -> tuple[Box, float]:
        zoom = TEMPLATE_PX / padded_side(query.around.w, query.around.h)
        (w, h), (new_w, new_h) = self._size, candidates.boxes[:, 2:].T * zoom
        scale = _change(padded_side(new_w, new_h) / padded_side(w * zoom, h * zoom))
        shape = _change((w / (h + 1e-5)) / (new_w / (new_h + 1e-5)))
        penalised = np.exp(-self.PENALTY * (scale * shape - 1)) * candidates.scores
        best = int(np.argmax((1 - self.WINDOW_SHARE) * penalised + self.WINDOW_SHARE * self.WINDOW))
        found, rate, image = candidates.box(best), self.SIZE_RATE * penalised[best], (frame.width, frame.height)
        self._size = np.maximum(np.minimum(self._size + rate * (found[2:] - self._size), image), self.SMALLEST_SIDE_PX)
        box = Box.from_centre(*np.clip(found.centre, 0, image), *self._size)
        # A box over half the image is looked for at the first frame's scale.
        too_large = box.w * box.h > 0.5 * frame.width * frame.height
        self.around = Box.from_centre(*box.centre, self._first_side / 2, self._first_side / 2) if too_large else box
        return box, float(candidates.scores[best])


def _change(ratio: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.maximum(ratio, 1 / (ratio + 1e-5))
