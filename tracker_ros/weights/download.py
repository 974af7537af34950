"""Fetches official weight files. Only `tracker-ros models pull` does: nothing downloads in flight."""

from __future__ import annotations

import tempfile
from pathlib import Path

import gdown

from tracker_ros.cache import cache_folder
from tracker_ros.errors import InputError
from tracker_ros.weights.catalogue import Entry

SILENCE_S = 60  # after which a server counts as gone


def download(entry: Entry) -> Path:
    """Fetch the official file into the cache, with progress on stderr. A failure leaves nothing behind."""
    folder = cache_folder("downloads")
    try:
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            fetched = (_from_hub if entry.hub else _from_drive)(entry, Path(draft))
            return fetched.replace(folder / f"{entry.tracker}-{entry.official_file}")
    except Exception as error:  # the two clients and their HTTP libraries share no base class
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"cannot download {entry.tracker}: {cause}. Try again, or {entry.by_hand}") from None


def _from_hub(entry: Entry, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(entry.hub, entry.official_file, local_dir=folder))


def _from_drive(entry: Entry, folder: Path) -> Path:
    url, path = entry.drive, folder / entry.official_file
    if "/folders/" in url:
        listed = gdown.download_folder(url, skip_download=True, quiet=True, use_cookies=False, timeout=SILENCE_S)
        ids = {Path(file.path).name: file.id for file in listed if not isinstance(file, str)}
        if entry.official_file not in ids:
            raise FileNotFoundError(f"the authors' folder has no {entry.official_file}, only {sorted(ids)}")
        url = f"https://drive.google.com/uc?id={ids[entry.official_file]}"
    gdown.download(url, str(path), use_cookies=False, timeout=SILENCE_S)
    return path
