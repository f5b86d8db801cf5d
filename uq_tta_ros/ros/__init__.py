"""The node and its clients: the only code that imports rclpy."""

import logging
import os
from importlib import import_module

from uq_tta_ros.errors import InputError

_NEEDS = {
    "rclpy": "ROS 2; source its setup.bash",
    "vision_msgs.msg": "vision_msgs; install ros-$ROS_DISTRO-vision-msgs",
    "uq_tta_ros.msg": "this package's messages; build it with colcon and source install/setup.bash",
}


def require_ros(private: bool = False) -> None:
    """`private` is for a run that talks only to a node of its own."""
    if private and os.environ.get("RMW_IMPLEMENTATION") == "rmw_zenoh_cpp":
        # Zenoh needs a router, and would not keep the run on this host. Every installation has Fast DDS.
        os.environ["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
        logging.getLogger(__name__).info("This run is private, so it uses Fast DDS in place of Zenoh")
    for module, need in _NEEDS.items():
        try:
            import_module(module)
        except ImportError as error:
            raise InputError(f"this command needs {need}, or use scripts/with-env in a checkout ({error})") from None
