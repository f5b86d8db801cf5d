"""The detector, and optionally the tracker, a bag to feed it and RViz to show it."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, SetEnvironmentVariable
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

CONFIG = Path(get_package_share_directory("uq_tta_ros"), "config")
FLAG = ["true", "false", "True", "False"]

# Left empty, these keep the value in the parameter file.
PARAMETERS = {
    "cameras": (str, "Image topics with commas between, for several cameras on one network"),
    "masks": (str, "A mask for each of those cameras, or none"),
    "method": (str, "balanced, fast, accurate, paper, single or a baseline"),
    "model": (str, "Weights, an ONNX file, or a Hugging Face detector's name"),
    "device": (str, "auto, cpu, cuda or cuda:N"),
    "min_score": (float, "Publish detections whose score is above this"),
    "classes": (str, "Class names with commas between, or all"),
    "calibration": (str, "general, bdd100k, a file, auto or none"),
    "mask": (str, "A picture that is black where frames show the robot's own body"),
    "blind_check": (bool, "Give no answer for a frame in which nothing could be seen"),
    "transport": (str, "auto, raw or compressed"),
    "use_sim_time": (bool, "Take the time from /clock"),
}
TRACKER_PARAMETERS = {
    "points": (str, "For the tracker: topics of point clouds or aligned depth images, with commas between"),
    "fixed_frame": (str, "For the tracker: the frame to track in"),
    "camera_height": (float, "For the tracker: metres above the ground, where TF does not say"),
    "camera_pitch": (float, "For the tracker: radians downward, where TF does not say"),
    "sizes": (str, "For the tracker: classes' height, width and length in metres, as in cone=0.7x0.3x0.3"),
}
ARGUMENTS = {
    "image": ("image", "The camera's image topic"),
    "params_file": (str(CONFIG / "detector.yaml"), "A YAML file of parameters"),
    "namespace": ("", "Namespace of everything that is started"),
    "bag": ("", "A bag, video or folder to play into the node"),
    "bag_topic": ("", "The topic to play, where the bag has several"),
    "frame": ("", "RViz's fixed frame; the camera's frame_id shows the markers without TF"),
}
FLAGS = {
    "track": "Start the tracker",
    "rviz": "Start RViz",
    "shared_memory": "Use a Fast DDS profile that carries large images without loss; the camera needs it too",
    "respawn": "Restart the node if it ends, as it does when it loses its GPU",
}


def nodes(context: LaunchContext) -> list:
    given = {
        name: LaunchConfiguration(name).perform(context)
        for name in (*PARAMETERS, *TRACKER_PARAMETERS, *ARGUMENTS, *FLAGS)
    }
    on = {name: given[name].lower() == "true" for name in FLAGS}
    changes = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in (PARAMETERS | TRACKER_PARAMETERS).items()
        if given[name]
    }
    params_file = Path(given["params_file"]).expanduser().resolve(strict=True)  # launch would only warn, and go on
    common = {"namespace": given["namespace"], "output": "screen"}
    ours = {"package": "uq_tta_ros", "executable": "uq-tta", "remappings": [("image", given["image"])], **common}

    actions = []
    if on["shared_memory"]:
        names = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")  # before and after Fast DDS 3
        actions += [SetEnvironmentVariable(name, str(CONFIG / "shared_memory.xml")) for name in names]
    ending = {"respawn": True, "respawn_delay": 2.0} if on["respawn"] else {}
    parameters = [params_file, changes] if changes else [params_file]  # the node warns of a file that sets nothing
    actions.append(Node(arguments=["node"], parameters=parameters, **ending, **ours))
    if on["track"]:
        actions.append(Node(arguments=["tracker"], parameters=parameters, **ending, **ours))
    if given["bag"]:
        topic = ["--topic", given["bag_topic"]] if given["bag_topic"] else []
        actions.append(Node(arguments=["play", str(Path(given["bag"]).expanduser()), *topic], **ours))
    if on["rviz"]:
        frame = given["frame"] or (on["track"] and (given["fixed_frame"] or "odom"))
        arguments = ["-d", str(CONFIG / "detector.rviz"), *(["-f", frame] if frame else [])]
        clock = {"use_sim_time": given["use_sim_time"].lower() == "true"}
        actions.append(Node(package="rviz2", executable="rviz2", arguments=arguments, parameters=[clock], **common))
    return actions


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=value, description=text)
                for name, (value, text) in ARGUMENTS.items()
            ),
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, (_, text) in (PARAMETERS | TRACKER_PARAMETERS).items()
            ),
            *(
                DeclareLaunchArgument(name, default_value="false", description=text, choices=FLAG)
                for name, text in FLAGS.items()
            ),
            OpaqueFunction(function=nodes),
        ]
    )
