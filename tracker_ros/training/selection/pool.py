"""From the descriptions of all recordings to a list of named clips."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, count

import numpy as np

from tracker_ros.data.clip_list import Excerpt, default_name
from tracker_ros.training.selection import SelectSettings
from tracker_ros.training.selection.features import Described
from tracker_ros.training.selection.methods import choose


def choose_clips(
    pool: Sequence[Described], budget: int, settings: SelectSettings, earlier: Sequence[Excerpt] = ()
) -> list[Excerpt]:
    """Return up to `budget` clips. One in which an `earlier` clip starts counts as chosen already."""
    clips = [(each, start, frames) for each in pool for start, frames in each.spans.tolist()]
    taken, offset = set(), 0
    for each in pool:
        source, (starts, frames) = each.source.resolve(), each.spans.T
        for start in (clip.start for clip in earlier if clip.source == source):
            taken.update((offset + np.flatnonzero((starts <= start) & (start < starts + frames))).tolist())
        offset += len(starts)
    first, multi = np.vstack([each.first for each in pool]), np.vstack([each.multi for each in pool])
    names, chosen = {clip.name.casefold() for clip in earlier}, []
    for index in choose(first, multi, budget, settings, sorted(taken)):
        described, start, length = clips[index]
        # Every memory card has its DJI_0001.
        stem = default_name(described.source, start)
        name = next(each for each in chain([stem], (f"{stem}_{n}" for n in count(2))) if each.casefold() not in names)
        names.add(name.casefold())
        chosen.append(Excerpt(name, described.source, start, length, described.topic))
    return chosen
