"""Packaging for pip. Colcon builds from CMakeLists.txt and never runs this file."""

from setuptools import find_packages, setup

setup(
    # The .msg files travel with the wheel, so that bags of our messages need no ROS.
    packages=[*find_packages(include=["uq_tta_ros*"]), "uq_tta_ros.definitions"],
    package_dir={"uq_tta_ros.definitions": "msg"},
    package_data={
        "uq_tta_ros": ["calibrations/*.json", "py.typed"],
        "uq_tta_ros.definitions": ["*.msg"],
        "uq_tta_ros.report": ["templates/*"],
    },
)
