"""What a person gets of a selection: the list, each clip's first frame, and sheets that show those under a grid."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageDraw, ImageFont

from tracker_ros.data.clip_list import LIST, Excerpt, write_list
from tracker_ros.data.footage import Opener
from tracker_ros.errors import InputError

COLUMNS, ROWS = 2, 3
PICTURE_PX = 880, 560  # at most
LEFT_PX, TOP_PX, GAP_PX = 52, 68, 28  # around a picture: its ruler; its caption and ruler; to its right and below


def write_selection(folder: Path, clips: Sequence[Excerpt], warn: Callable[[str], object]) -> int:
    """Fill an empty folder, and return how many of the clips could still be read. A stop leaves it empty."""
    with TemporaryDirectory(dir=folder) as name, closing(Opener()) as opener:
        draft, pictures = Path(name), {}
        (draft / "pictures").mkdir()
        for clip in sorted(clips, key=lambda clip: (clip.source, clip.start)):
            try:
                pixels = opener.first(clip).pixels()
            except InputError as error:
                warn(f"{clip.name}: {error}")
                continue
            pictures[clip] = draft / "pictures" / f"{clip.name}.jpg"
            Image.fromarray(pixels[..., ::-1]).save(pictures[clip], quality=90)
        clips = [clip for clip in clips if clip in pictures]
        entries = [
            (pictures[clip], f"row {row}: {clip.name}", f"{clip.source}, {clip.frames} frames from {clip.start}")
            for row, clip in enumerate(clips, 2)  # as a spreadsheet counts, under the header
        ]
        _write_sheets(draft, entries)
        for path in list(draft.iterdir()):
            path.rename(folder / path.name)
    write_list(folder / LIST, clips)
    return len(clips)


def _write_sheets(folder: Path, entries: Sequence[tuple[Path, str, str]]) -> None:
    """entries: each clip's picture, title and subtitle."""
    for page, start in enumerate(range(0, len(entries), COLUMNS * ROWS), 1):
        tiles = [_tile(*entry) for entry in entries[start : start + COLUMNS * ROWS]]
        width, height = (max(sides) for sides in zip(*(tile.size for tile in tiles), strict=True))
        sheet = Image.new("RGB", (width * min(len(tiles), COLUMNS), height * -(-len(tiles) // COLUMNS)), "white")
        for place, tile in enumerate(tiles):
            sheet.paste(tile, (place % COLUMNS * width, place // COLUMNS * height))
        sheet.save(folder / f"sheet-{page}.jpg", quality=90)


def _tile(path: Path, title: str, subtitle: str) -> Image.Image:
    with Image.open(path) as picture:
        scale = min(PICTURE_PX[0] / picture.width, PICTURE_PX[1] / picture.height)
        width, height = (max(round(side * scale), 1) for side in picture.size)
        step = round(MaxNLocator(20, steps=[1, 2, 5, 10], integer=True).tick_values(0, PICTURE_PX[0] / scale)[1])
        tile = Image.new("RGB", (LEFT_PX + PICTURE_PX[0] + GAP_PX, TOP_PX + height + GAP_PX), "white")
        tile.paste(picture.resize((width, height), reducing_gap=2), (LEFT_PX, TOP_PX))
    draw = ImageDraw.Draw(tile, "RGBA")
    draw.text((LEFT_PX, 4), _fitted(title, 18), "black", _font(18))
    draw.text((LEFT_PX, 28), _fitted(f"{subtitle}, {picture.width} x {picture.height}", 14), "dimgray", _font(14))
    # A light line beside a dark one shows on any ground.
    inks = (0, (255, 255, 255, 110)), (1, (0, 0, 0, 70))
    for column in range(0, picture.width, step):
        x = LEFT_PX + round(column * scale)
        draw.text((x, TOP_PX - 3), str(column), "black", _font(13), "mb")
        for shift, ink in inks:
            draw.line((x + shift, TOP_PX, x + shift, TOP_PX + height - 1), ink)
    for row in range(0, picture.height, step):
        y = TOP_PX + round(row * scale)
        draw.text((LEFT_PX - 5, y), str(row), "black", _font(13), "rm")
        for shift, ink in inks:
            draw.line((LEFT_PX, y + shift, LEFT_PX + width - 1, y + shift), ink)
    return tile


def _fitted(text: str, size: int) -> str:
    """Return one line that fits above a picture, without its start if need be: a path says most at its end."""
    text = " ".join(text.split())
    while _font(size).getlength(text) > PICTURE_PX[0]:
        text = f"…{text[4:]}"
    return text


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf", size)
