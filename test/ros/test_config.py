"""The shipped configuration and the side nodes' docs, against the code that they describe."""

import re
import shutil
from dataclasses import asdict, fields
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import yaml

from test.ros.harness import ROOT
from test.ros.rig import DEFAULTS
from tracker_ros import __version__
from tracker_ros.ros.common.environment import profile_variable
from tracker_ros.ros.mavlink_node import MavlinkSettings
from tracker_ros.ros.outputs.views import PICKER_COLUMNS, PICKER_FRAME, PICKER_WIDTH_M
from tracker_ros.ros.player_node import PlayerSettings
from tracker_ros.ros.vehicle.follow_law import FollowSettings

PROFILE = ROOT / "config/fastdds.xml"


def test_the_package_has_one_version():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == __version__


def test_the_parameter_file_holds_the_defaults():
    defaults = {"tracker_node": DEFAULTS, "follow": asdict(FollowSettings()), "mavlink": asdict(MavlinkSettings())}
    for node, section in yaml.safe_load((ROOT / "config/uav.yaml").read_text()).items():
        assert section["ros__parameters"].items() <= defaults[node.removeprefix("/**/")].items()


def test_the_rviz_configuration_fits_the_picker():
    manager = yaml.safe_load((ROOT / "config/tracker.rviz").read_text())["Visualization Manager"]
    picture, tool = manager["Displays"][0], manager["Tools"][0]
    assert manager["Global Options"]["Fixed Frame"] == PICKER_FRAME
    assert picture["Topic"]["Value"] == "picker"
    assert 1 < picture["Size (m)"] / (PICKER_WIDTH_M / PICKER_COLUMNS) < 1.2  # no gaps between the points
    assert manager["Views"]["Current"]["X"] == PICKER_WIDTH_M / 2
    assert (tool["Topic"]["Value"], tool["Single click"]) == ("clicked_point", False)


@pytest.mark.parametrize(
    ("page", "group"), [("following", FollowSettings), ("mavlink", MavlinkSettings), ("launch", PlayerSettings)]
)
def test_the_docs_list_every_parameter_with_its_default(page, group):
    table = (ROOT / f"docs/{page}.md").read_text().split("| Parameter |")[1].split("\n\n")[0]
    listed = {name: yaml.safe_load(value) or "" for name, value in re.findall(r"^\| `(\w+)` \|([^|]*)\|", table, re.M)}
    assert listed == {field.name: field.default or "" for field in fields(group)}


@pytest.fixture
def untuned(monkeypatch, tmp_path):
    for name in ("ROS_DISTRO", "FASTRTPS_DEFAULT_PROFILES_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 30))
    return monkeypatch


@pytest.mark.parametrize(("distro", "prefix"), [("humble", "FASTRTPS"), ("jazzy", "FASTRTPS"), ("lyrical", "FASTDDS")])
def test_the_profile_is_set_under_the_distros_name(untuned, distro, prefix):
    untuned.setenv("ROS_DISTRO", distro)
    assert profile_variable() == {f"{prefix}_DEFAULT_PROFILES_FILE": str(PROFILE.resolve())}


@pytest.mark.parametrize(
    "name", ["FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"]
)
def test_the_users_own_settings_stay(untuned, name):
    untuned.setenv(name, "theirs")
    assert not profile_variable()


def test_a_profile_in_the_working_folder_stays(untuned, tmp_path):
    (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert not profile_variable()


def test_no_profile_where_shared_memory_is_short(untuned):
    untuned.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=64 << 20))
    assert not profile_variable()
