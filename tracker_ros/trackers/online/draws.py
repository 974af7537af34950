"""The random numbers of ATOM and DiMP."""

from __future__ import annotations

import zlib

import numpy as np
from numpy.typing import NDArray


class Draws:
    """Holds no state: a draw depends on its purpose and on the target's own progress alone.

    So a target's track does not depend on other targets, and a restored memory repeats what it did before.
    """

    def uniform(self, purpose: str, shape: tuple[int, ...], turn: int = 0) -> NDArray[np.float64]:
        return np.asarray(self.generator(purpose, turn).uniform(size=shape))

    def normal(self, purpose: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
        return np.asarray(self.generator(purpose, 0).standard_normal(shape))

    def generator(self, purpose: str, turn: int) -> np.random.Generator:
        return np.random.default_rng([zlib.crc32(purpose.encode()), turn])
