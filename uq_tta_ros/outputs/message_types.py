"""ROS message types without ROS. The node and the bags serialise with the same code."""

from functools import cache
from importlib.resources import files

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

DETECTIONS = "uq_tta_ros/msg/UncertainDetectionArray"
IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
FRAME_NAME = "sensor_msgs/msg/TimeReference"  # its header is the image's, and its `source` the image's name
NAME_TOPIC = "/frame_name"

# The fields of vision_msgs 4, which rosbags does not bundle. A test compares their hashes with the real package's.
_VISION_MSGS = {
    "Point2D": "float64 x; float64 y",
    "Pose2D": "Point2D position; float64 theta",
    "BoundingBox2D": "Pose2D center; float64 size_x; float64 size_y",
    "ObjectHypothesis": "string class_id; float64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox2D bbox; string id",
    "Detection2DArray": "std_msgs/Header header; Detection2D[] detections",
    "VisionClass": "uint16 class_id; string class_name",
    "LabelInfo": "std_msgs/Header header; VisionClass[] class_map; float32 threshold",
}


@cache
def typestore(ros1: bool = False) -> Typestore:
    if ros1:
        return get_typestore(Stores.ROS1_NOETIC)
    store = get_typestore(Stores.ROS2_JAZZY)
    definitions = {f"vision_msgs/msg/{name}": text.replace("; ", "\n") for name, text in _VISION_MSGS.items()}
    for name in ("UncertainDetection", "UncertainDetectionArray"):
        text = (files("uq_tta_ros.definitions") / f"{name}.msg").read_text(encoding="utf-8")
        definitions[f"uq_tta_ros/msg/{name}"] = text
    for name, text in definitions.items():
        store.register(get_types_from_msg(text, name))
    return store
