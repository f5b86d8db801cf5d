"""Packaging for pip. Colcon builds from CMakeLists.txt and never runs this file."""

import sys

from setuptools import __version__, find_packages, setup

# Ubuntu 22.04's pip lets the system's old setuptools build, which would install an empty UNKNOWN-0.0.0 with no error.
if int(__version__.partition(".")[0]) < 77:
    sys.exit(f"setuptools {__version__} is too old to build this package. First run: pip install --upgrade pip")

setup(
    # The .msg files travel with the wheel, so that bags of our messages need no ROS.
    packages=[*find_packages(include=["uq_tta_ros*"]), "uq_tta_ros.definitions"],
    package_dir={"uq_tta_ros.definitions": "msg"},
    package_data={
        "uq_tta_ros": ["calibrations/*.json", "runtimes/*.json", "py.typed"],
        "uq_tta_ros.definitions": ["*.msg"],
        "uq_tta_ros.report": ["templates/*"],
    },
)
