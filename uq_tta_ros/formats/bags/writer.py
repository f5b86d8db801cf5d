"""Writes rosbag2 MCAP bags."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.messages.types import Message, serialise, typestore
from uq_tta_ros.formats.protection import require_writable

# A player then keeps the message for subscribers that come late. A time of 0 is the middleware's default.
_LATCHED = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=QosTime(0, 0),
    lifespan=QosTime(0, 0),
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=QosTime(0, 0),
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._time = writer, 0
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, message: Message, time_ns: int, latched: bool = False) -> None:
        """At that time, or with the last message if that was later."""
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, message.__msgtype__, typestore=typestore(), offered_qos_profiles=[_LATCHED] if latched else []
            )
        self._time = max(self._time, time_ns)
        self._writer.write(self._connections[topic], self._time, serialise(message))


def require_new_bag(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists, and a bag is never replaced; choose another output")
    require_writable(path, as_folder=True)


@contextmanager
def write_bag(path: Path) -> Iterator[BagWriter]:
    require_new_bag(path)
    # Version 9 stores QoS profiles in a form that players before Jazzy cannot parse.
    writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
    writer.open()
    try:
        yield BagWriter(writer)
    finally:
        writer.close()  # also on Ctrl-C, which leaves a whole bag of the frames so far
