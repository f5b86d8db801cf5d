"""The types of messages, and making and serialising one."""

from functools import cache
from importlib.resources import files
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore
from rosbags.typesys.stores import ros2_jazzy

Message = Any  # of a type that rosbags makes at run time, or that depends on the topic
Time = ros2_jazzy.builtin_interfaces__msg__Time
Header = ros2_jazzy.std_msgs__msg__Header
String = ros2_jazzy.std_msgs__msg__String
Image = ros2_jazzy.sensor_msgs__msg__Image
CompressedImage = ros2_jazzy.sensor_msgs__msg__CompressedImage
CameraInfo = ros2_jazzy.sensor_msgs__msg__CameraInfo
TimeReference = ros2_jazzy.sensor_msgs__msg__TimeReference
DiagnosticArray = ros2_jazzy.diagnostic_msgs__msg__DiagnosticArray
ImageMessage = Image | CompressedImage

DETECTION, DETECTIONS = "uq_tta_ros/msg/UncertainDetection", "uq_tta_ros/msg/UncertainDetectionArray"
IMAGE, COMPRESSED_IMAGE, CAMERA_INFO = Image.__msgtype__, CompressedImage.__msgtype__, CameraInfo.__msgtype__
FRAME_NAME, STRING, LABEL_INFO = TimeReference.__msgtype__, String.__msgtype__, "vision_msgs/msg/LabelInfo"
DIAGNOSTICS, POINT_CLOUD, TF = DiagnosticArray.__msgtype__, "sensor_msgs/msg/PointCloud2", "tf2_msgs/msg/TFMessage"
TRACK, TRACKS = "uq_tta_ros/msg/TrackedObject", "uq_tta_ros/msg/TrackedObjectArray"

# The fields of vision_msgs 4, which rosbags does not bundle. A test compares their hashes with the real package's.
_VISION_MSGS = {
    "Point2D": "float64 x; float64 y",
    "Pose2D": "Point2D position; float64 theta",
    "BoundingBox2D": "Pose2D center; float64 size_x; float64 size_y",
    "ObjectHypothesis": "string class_id; float64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox2D bbox; string id",
    "Detection2DArray": "std_msgs/Header header; Detection2D[] detections",
    "BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "Detection3D": "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox3D bbox; string id",
    "Detection3DArray": "std_msgs/Header header; Detection3D[] detections",
    "VisionClass": "uint16 class_id; string class_name",
    "LabelInfo": "std_msgs/Header header; VisionClass[] class_map; float32 threshold",
}
# Those of foxglove_msgs that Foxglove and Lichtblick draw over a picture. A bag carries them, and both read by name.
_STAMPED = "builtin_interfaces/Time timestamp"
_FOXGLOVE_MSGS = {
    "Point2": "float64 x; float64 y",
    "Color": "float64 r; float64 g; float64 b; float64 a",
    "CircleAnnotation": f"{_STAMPED}; Point2 position; float64 diameter; float64 thickness; Color fill_color; "
    "Color outline_color",
    "PointsAnnotation": f"{_STAMPED}; uint8 type; Point2[] points; Color outline_color; Color[] outline_colors; "
    "Color fill_color; float64 thickness",
    "TextAnnotation": f"{_STAMPED}; Point2 position; string text; float64 font_size; Color text_color; "
    "Color background_color",
    "ImageAnnotations": "CircleAnnotation[] circles; PointsAnnotation[] points; TextAnnotation[] texts",
}


@cache
def typestore(ros1: bool = False) -> Typestore:
    if ros1:
        store = get_typestore(Stores.ROS1_NOETIC)
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
        return store
    store = get_typestore(Stores.ROS2_JAZZY)
    definitions = {f"vision_msgs/msg/{name}": text.replace("; ", "\n") for name, text in _VISION_MSGS.items()}
    definitions |= {f"foxglove_msgs/msg/{name}": text.replace("; ", "\n") for name, text in _FOXGLOVE_MSGS.items()}
    for name in ("UncertainDetection", "UncertainDetectionArray", "TrackedObject", "TrackedObjectArray"):
        text = (files("uq_tta_ros.definitions") / f"{name}.msg").read_text(encoding="utf-8")
        definitions[f"uq_tta_ros/msg/{name}"] = text
    for name, text in definitions.items():
        store.register(get_types_from_msg(text, name))
    return store


def new(kind: str, *fields: Message) -> Message:
    return typestore().types[kind](*fields)


def serialise(message: Message) -> bytes:
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def ros_time(stamp_ns: int) -> Time:
    return Time(*divmod(stamp_ns, 10**9))


def header(stamp_ns: int, frame_id: str) -> Header:
    return Header(ros_time(stamp_ns), frame_id)


def stamp_of(message: Message) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
