"""The wheel, built as pip builds one from a source archive, which is the route on which files get lost."""

import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import tracker_ros

ROOT = Path(__file__).parents[1]


def build(kind, source, out):
    code = f"import sys, setuptools.build_meta as backend; backend.build_{kind}(sys.argv[1])"
    result = subprocess.run([sys.executable, "-c", code, out], cwd=source, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    [path] = out.iterdir()
    return path


def test_the_wheel_holds_all_that_a_user_needs(tmp_path):
    pytest.importorskip("setuptools", "70.1", "older ones need the wheel package")
    source = tmp_path / "source"
    for name in ("tracker_ros", "models", "launch", "config", "resource"):
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (
        "setup.py",
        "setup.cfg",
        "pyproject.toml",
        "MANIFEST.in",
        "package.xml",
        "requirements.txt",
        "LICENSE",
    ):
        shutil.copy(ROOT / name, source)
    for weights in source.glob("models/**/*.safetensors"):  # compressing the real ones takes seconds
        weights.write_text(weights.name)
    with tarfile.open(build("sdist", source, tmp_path / "sdist")) as archive:
        archive.extractall(tmp_path / "unpacked", **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    [unpacked] = (tmp_path / "unpacked").iterdir()

    def files(folder):
        return {path.relative_to(source / folder).as_posix() for path in (source / folder).rglob("*") if path.is_file()}

    stem = f"tracker_ros-{tracker_ros.__version__}"
    wanted = {f"tracker_ros/{name}" for name in files("tracker_ros")}
    wanted |= {f"tracker_ros/weights/shipped/{name}" for name in files("models")}
    for folder in ("launch", "config"):
        wanted |= {f"{stem}.data/data/share/tracker_ros/{folder}/{name}" for name in files(folder)}
    with zipfile.ZipFile(build("wheel", unpacked, tmp_path / "wheel")) as wheel:
        assert not wanted - set(wheel.namelist())
        assert wheel.read("tracker_ros/weights/shipped/kestrel-tiny.safetensors") == b"kestrel-tiny.safetensors"
        assert b"tracker-ros = tracker_ros.cli:main" in wheel.read(f"{stem}.dist-info/entry_points.txt")
