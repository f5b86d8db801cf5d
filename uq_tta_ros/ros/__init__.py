"""The node and its clients: the only code that imports rclpy."""

from importlib import import_module

from uq_tta_ros.errors import InputError

_NEEDS = {
    "rclpy": "ROS 2; source its setup.bash",
    "vision_msgs.msg": "vision_msgs; install ros-$ROS_DISTRO-vision-msgs",
    "uq_tta_ros.msg": "this package's messages; build it with colcon and source install/setup.bash",
}


def require_ros() -> None:
    for module, need in _NEEDS.items():
        try:
            import_module(module)
        except ImportError as error:
            raise InputError(f"this command needs {need}, or use scripts/with-env in a checkout ({error})") from None
