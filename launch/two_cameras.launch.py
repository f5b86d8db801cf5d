"""One detector for each of two cameras. Other arguments of detector.launch.py apply to both."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, ThisLaunchFileDir


def generate_launch_description() -> LaunchDescription:
    actions = []
    for side in ("front", "rear"):
        topic = f"{side}_image"
        source = PythonLaunchDescriptionSource([ThisLaunchFileDir(), "/detector.launch.py"])
        arguments = [("namespace", side), ("image", LaunchConfiguration(topic))]
        actions += [
            DeclareLaunchArgument(topic, default_value=f"/{side}/image_raw", description=f"The {side} camera's topic"),
            GroupAction([IncludeLaunchDescription(source, launch_arguments=arguments)]),
        ]
    return LaunchDescription(actions)
