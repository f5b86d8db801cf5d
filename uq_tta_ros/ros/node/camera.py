"""Subscribes to a camera in whichever way it publishes, and explains silence."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import (
    DurabilityPolicy,
    QoSCompatibility,
    QoSPolicyKind,
    QoSProfile,
    ReliabilityPolicy,
    qos_check_compatible,
)
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import Subscription
from rclpy.topic_endpoint_info import TopicEndpointInfo
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2

from uq_tta_ros.formats.messages.topics import camera_info_topic
from uq_tta_ros.formats.messages.types import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, POINT_CLOUD
from uq_tta_ros.ros.node.parameters import overrides

_CLASSES = {IMAGE: Image, COMPRESSED_IMAGE: CompressedImage, CAMERA_INFO: CameraInfo, POINT_CLOUD: PointCloud2}
_POLICIES = ("history", "depth", "reliability", "durability", "deadline", "liveliness", "liveliness_lease_duration")


def overridden_policies(node: Node, topic: str, side: str) -> QoSOverridingOptions:
    """Only those that the user set: rclpy freezes each policy that it declares, and the rest follow the publisher."""
    prefix, given = f"qos_overrides.{node.resolve_topic_name(topic)}.{side}.", overrides(node)
    return QoSOverridingOptions([QoSPolicyKind[name.upper()] for name in _POLICIES if prefix + name in given])


class Follower:
    """A subscription to serialised messages that asks for what the topic's publishers offer."""

    def __init__(self, node: Node, callback: Callable[[str, str, bytes], None]) -> None:
        self.node, self.callback = node, callback
        self.subscription: Subscription | None = None
        self._wanted: tuple | None = None

    def follow(self, topic: str, kind: str) -> None:
        offers = [one.qos_profile for one in publishers(self.node, topic, kind)]
        # Reliable where it can be, since best effort loses large frames.
        reliable = all(offer.reliability != ReliabilityPolicy.BEST_EFFORT for offer in offers)
        latched = kind == CAMERA_INFO and {offer.durability for offer in offers} == {DurabilityPolicy.TRANSIENT_LOCAL}
        if (topic, kind, reliable, latched) == self._wanted:
            return
        retyped = self._wanted and self._wanted[0] == topic and self._wanted[1] != kind
        self.stop()
        if retyped:
            return  # Fast DDS refuses a second type for a topic until the executor has let go of the first
        self._wanted = topic, kind, reliable, latched
        qos = QoSProfile(
            depth=5,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        )
        self.subscription = self.node.create_subscription(
            _CLASSES[kind],
            topic,
            lambda data: self.callback(topic, kind, data),
            qos,
            qos_overriding_options=overridden_policies(self.node, topic, "subscription"),
            raw=True,
        )
        if kind != CAMERA_INFO:
            self.node.get_logger().info(f"Listening to {topic} ({qos.reliability.short_key})")

    def stop(self) -> None:
        if self.subscription:
            self.node.destroy_subscription(self.subscription)
        self.subscription = self._wanted = None


class Camera:
    def __init__(
        self, node: Node, topic: str | None, on_image: Callable[..., None], on_info: Callable[..., None]
    ) -> None:
        """With no `topic` it is the node's one camera, on `image`."""
        self.node, self.images, self.info = node, Follower(node, on_image), Follower(node, on_info)
        self.topic, self.compressed_topic, self.info_topic = camera_topics(node, topic)

    def update(self, transport: str) -> None:
        self.images.follow(*self._choose(transport))
        self.info.follow(self.info_topic, CAMERA_INFO)

    def stop(self) -> None:
        self.images.stop()
        self.info.stop()

    def why_silent(self, transport: str) -> str:
        topic, kind = self._choose(transport)
        present, offered = self.node.get_publishers_info_by_topic(topic), publishers(self.node, topic, kind)
        if not present:
            own = f"{self.node.get_fully_qualified_name()}/"
            others = [
                name
                for name, kinds in self.node.get_topic_names_and_types()
                if {IMAGE, COMPRESSED_IMAGE} & {*kinds}
                and not name.startswith(own)
                and self.node.count_publishers(name)
            ]
            return f"no publisher on {topic}. Image topics that exist: {', '.join(others) or 'none'}"
        if not offered:
            return f"wrong type on {topic}: it is {present[0].topic_type}, and {kind} is needed"
        wanted = self.images.subscription.qos_profile if self.images.subscription else None
        for publisher in offered if wanted else ():
            outcome, reason = qos_check_compatible(publisher.qos_profile, wanted)
            if outcome == QoSCompatibility.ERROR:
                return f"incompatible QoS on {topic}: {reason.removeprefix('ERROR: ').rstrip(';')}. Check qos_overrides"
        return f"{topic} has a publisher, but nothing arrives from it"

    def _choose(self, transport: str) -> tuple[str, str]:
        raw, compressed = (
            [(self.topic, IMAGE)],
            [(self.compressed_topic, COMPRESSED_IMAGE), (self.topic, COMPRESSED_IMAGE)],
        )
        options = {"raw": raw, "compressed": compressed, "auto": raw + compressed}[transport]
        return next((option for option in options if publishers(self.node, *option)), options[0])


def camera_topics(node: Node, topic: str | None = None) -> tuple[str, str, str]:
    """Image, compressed image and camera info. The last two follow the first, unless they are remapped themselves."""

    def remapped(name: str) -> str | None:
        resolved = node.resolve_topic_name(name)
        return resolved if not topic and resolved != node.resolve_topic_name(name, only_expand=True) else None

    image = node.resolve_topic_name(topic or "image")
    compressed = remapped("image/compressed") or f"{image.removesuffix('/compressed')}/compressed"
    return image, compressed, remapped("camera_info") or camera_info_topic(image)


def publishers(node: Node, topic: str, kind: str) -> list[TopicEndpointInfo]:
    return [one for one in node.get_publishers_info_by_topic(topic) if one.topic_type == kind]
