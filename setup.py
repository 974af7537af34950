"""One description of the package for both colcon and pip."""

from glob import glob
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "tracker_ros"
HERE = Path(__file__).resolve().parent  # colcon's --symlink-install runs a link to this file in its build folder
manifest = ElementTree.parse(HERE / "package.xml")
requirements = [line for line in (HERE / "requirements.txt").read_text().splitlines() if not line.startswith("#")]

setup(
    name=NAME,
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license="Apache-2.0 (code); the weights have terms of their own, see their cards",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed"], f"{NAME}.weights": ["shipped/*", "shipped/*/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*")),
    ],
    install_requires=[*requirements, "opencv-contrib-python-headless>=4.5"],
    extras_require={
        "mavlink": ["pymavlink>=2.4.40", "pyserial>=3.5"],
        "sam2": ["torch>=2.6", "transformers>=5"],
        "test": ["hypothesis", "pytest"],
    },
    entry_points={
        "console_scripts": [
            "tracker-ros = tracker_ros.cli:main",
            "tracker_node = tracker_ros.ros.tracker_node:main",
            "player_node = tracker_ros.ros.player_node:main",
            "follow_node = tracker_ros.ros.follow_node:main",
            "mavlink_node = tracker_ros.ros.mavlink_node:main",
        ]
    },
    zip_safe=False,
)
