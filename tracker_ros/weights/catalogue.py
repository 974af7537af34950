"""Where each tracker's weights come from, and where they are kept. Importing this does not load torch."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import yaml

from tracker_ros.cache import cache_folder

SHIPPED = Path(__file__).parent / "shipped"


@dataclass(frozen=True)
class Entry:
    """One tracker's record in models/catalogue.yaml, which describes the fields."""

    tracker: str
    file: str = ""
    sha256: str = ""
    file_terms: str = ""
    terms: str = ""
    drive: str = ""
    hub: str = ""
    official_file: str = ""
    unpublished: str = ""

    @property
    def imported(self) -> Path:
        """Where a pull or an import puts the weights."""
        return cache_folder("weights") / f"{self.tracker}.safetensors"

    @property
    def importable(self) -> bool:
        """Whether it is a published tracker, whose shipped weights, if any, give way to a user's."""
        return bool(self.url or self.unpublished)

    @property
    def uses_shipped(self) -> bool:
        # A link that leads nowhere is still the user's choice, and must not silently give other weights.
        return bool(self.file) and not (self.importable and os.path.lexists(self.imported))

    @property
    def path(self) -> Path:
        """Where the weights in use are, or would be."""
        return SHIPPED / self.file if self.uses_shipped else self.imported

    @property
    def url(self) -> str:
        """The page at which a person finds the official file."""
        return f"https://huggingface.co/{self.hub}" if self.hub else self.drive

    @property
    def by_hand(self) -> str:
        """What to do when a download fails."""
        return f"fetch {self.official_file} from {self.url} and run `tracker-ros models import {self.tracker} FILE`"

    @property
    def remedy(self) -> str:
        """How to get the weights."""
        if self.uses_shipped:
            return "Install tracker_ros again"
        if self.unpublished:
            return f"{self.unpublished} For weights of your own, run `tracker-ros models import {self.tracker} FILE`"
        return f"Run `tracker-ros models pull {self.tracker}`, or {self.by_hand}"


def catalogue() -> dict[str, Entry]:
    records = yaml.safe_load((SHIPPED / "catalogue.yaml").read_bytes())
    return {tracker: Entry(tracker, **record) for tracker, record in records.items()}


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
