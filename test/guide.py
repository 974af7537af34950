"""Follow docs/own-footage.md at a small size, once for all tests.

Tests have no network. The download of SAM 2.1 comes from the hub's cache; without it there, seeded weights stand in,
and their labels are corrected as the page tells a person to. The network of `select` is untrained.
"""

import csv
import os
import re
import shlex
import shutil
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from io import StringIO
from pathlib import Path

import huggingface_hub
import pytest
import timm
from safetensors.torch import save_file

from test.trackers.sam2_extra import require_transformers
from tracker_ros.cli import main
from tracker_ros.data import labelled
from tracker_ros.data.rendered import Scene
from tracker_ros.trackers.seeded import seeded_weights

PAGE = Path(__file__).parents[1] / "docs/own-footage.md"
SCENES = {
    "flights/day1/a.mp4": Scene(320, 240, frames=12, seed=1, target_px=70),
    "flights/day2/a.mp4": Scene(320, 240, frames=12, seed=2, target_px=70),
    "test-flights/b.mp4": Scene(320, 240, frames=22, seed=3, target_px=70),  # calibration needs 20
}
# Added to the page's own words.
SMALL = {
    "select": "--network test_resnet",
    "label": "--image-px 192 --precision exact",
    "train": "--steps 2 --batch 2 --teacher none",
    "eval": "--precision exact",
}
REAL_WEIGHTS = huggingface_hub.try_to_load_from_cache("facebook/sam2.1-hiera-tiny", "model.safetensors")
_FOLDER = tempfile.TemporaryDirectory()


def commands(program):
    """The page's commands of one program, as words. It must have none that no test runs."""
    lines = "".join(re.findall(r"```bash\n(.*?)```", PAGE.read_text(), re.DOTALL)).splitlines()
    words = [shlex.split(line.replace("$PWD", shlex.quote(_FOLDER.name))) for line in lines]
    assert {each[0] for each in words} == {"tracker-ros", "ros2"}
    return [each[1:] for each in words if each[0] == program]


def type_boxes(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    for row in rows:
        scene = SCENES[os.path.relpath(path.parent / row[header.index("source")])]
        row[-4:] = map(round, scene.box(int(row[header.index("start")])))
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def scene_of(clip):
    return SCENES[os.path.relpath(labelled.read_record(clip)["source"], Path(_FOLDER.name).resolve())]


def correct_labels(clip):
    scene, every = scene_of(clip), labelled.read_record(clip)["request"]["every"]
    labelled.write_labels(clip, [(scene.box(index), labelled.GIVEN) for index in range(0, len(scene), every)])


def download(_, name, local_dir):
    if REAL_WEIGHTS:
        return shutil.copyfile(REAL_WEIGHTS, local_dir / name)
    save_file(seeded_weights("sam2").tensors, local_dir / name)
    return local_dir / name


def untrained(create, name, pretrained=False, **options):
    return create(name, **options)


@cache
def followed():
    """Return the folder in which the page's tracker-ros commands ran, and what each printed."""
    require_transformers()
    folder, printed = Path(_FOLDER.name), []
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("TRACKER_ROS_CACHE", str(folder / "cache"))  # other tests expect sam2 to have no weights
        patch.setattr(huggingface_hub, "hf_hub_download", download)
        patch.setattr(timm, "create_model", partial(untrained, timm.create_model))
        for name, scene in SCENES.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            scene.save(name).with_suffix(".txt").unlink()
        for words in commands("tracker-ros"):
            with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as error:
                status = main([*words, *SMALL.get(words[0], "").split()])
            assert status == 0, error.getvalue()
            printed.append(out.getvalue())
            if words[0] == "select":
                type_boxes(Path(words[words.index("--out") + 1], "clips.csv"))
            elif words[0] == "label" and not REAL_WEIGHTS:
                for clip in Path(words[words.index("--out") + 1]).iterdir():
                    correct_labels(clip)
    return folder, printed
