"""Tracks for RViz: each object, its 95% ellipse, where it will be in a second, and its number."""

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from uq_tta_ros.drawing.tracks import track_colour
from uq_tta_ros.formats.messages import types
from uq_tta_ros.formats.messages.tracks import upright_quaternion
from uq_tta_ros.ros.node.markers import LIFETIME
from uq_tta_ros.tracking.footprints import ellipse_outlines
from uq_tta_ros.tracking.tracks import Tracks


def track_markers(tracks: Tracks, up: np.ndarray, head: types.Header) -> MarkerArray:
    """Always starts by clearing the last ones. The tracks must be placed."""
    header = Header(stamp=Time(sec=head.stamp.sec, nanosec=head.stamp.nanosec), frame_id=head.frame_id)
    upright, markers = (
        Quaternion(**dict(zip("xyzw", upright_quaternion(up)))),
        [Marker(header=header, action=Marker.DELETEALL)],
    )
    for index, outline in enumerate(ellipse_outlines(tracks, up)):
        number, centre, (height, width, length) = (
            int(tracks.ids[index]),
            tracks.positions[index],
            tracks.sizes[index].tolist(),
        )
        red, green, blue = track_colour(number)
        across, opacity = (width * length) ** 0.5, 1.0 if tracks.confirmed[index] else 0.4
        parts = {
            "object": (
                Marker.CYLINDER,
                (across, across, height),
                {"pose": Pose(position=_point(centre), orientation=upright)},
            ),
            "95% ellipse": (Marker.LINE_STRIP, (0.06, 0.0, 0.0), {"points": [*map(_point, outline - up * height / 2)]}),
            "velocity": (
                Marker.ARROW,
                (0.08, 0.2, 0.0),
                {"points": [_point(centre), _point(centre + tracks.velocities[index])]},
            ),
            "number": (
                Marker.TEXT_VIEW_FACING,
                (0.0, 0.0, 0.5),
                {"pose": Pose(position=_point(centre + up * (height / 2 + 0.4))), "text": str(number)},
            ),
        }
        for name, (kind, scale, own) in parts.items():
            colour = ColorRGBA(r=red, g=green, b=blue, a=opacity / 2 if name == "object" else opacity)
            shared = {"header": header, "id": number % 2**31, "lifetime": LIFETIME, "color": colour}
            markers.append(Marker(ns=name, type=kind, scale=Vector3(**dict(zip("xyz", scale))), **shared, **own))
    return MarkerArray(markers=markers)


def _point(values: np.ndarray) -> Point:
    x, y, z = values.tolist()
    return Point(x=x, y=y, z=z)
