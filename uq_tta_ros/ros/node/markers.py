"""Boxes and their 95% bounds for RViz, on a plane in front of the camera."""

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from uq_tta_ros.detections import CORNERS, Detections
from uq_tta_ros.drawing.boxes import colour
from uq_tta_ros.formats.messages import types
from uq_tta_ros.geometry.lens import Lens

LIFETIME = Duration(sec=2)  # so that they also go when the camera stops


def markers(found: Detections, head: types.Header, lens: Lens | None, distance: float) -> MarkerArray:
    """Always starts by clearing the last frame's. Each edge lies between the two bounds 95% of the time."""
    header = Header(stamp=Time(sec=head.stamp.sec, nanosec=head.stamp.nanosec), frame_id=head.frame_id)
    array = MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL)])
    if lens is None:
        return array
    outward = 1.96 * np.sqrt(found.covariances.diagonal(axis1=1, axis2=2)) * [-1, -1, 1, 1]
    centres = np.tile((found.boxes[:, :2] + found.boxes[:, 2:]) / 2, 2)
    inner = np.hstack(
        [np.minimum(found.boxes - outward, centres)[:, :2], np.maximum(found.boxes - outward, centres)[:, 2:]]
    )
    outlines = distance * lens.rays(np.stack([found.boxes, found.boxes + outward, inner], 1)[:, :, CORNERS])

    for index in np.flatnonzero(np.isfinite(outlines).all((1, 2, 3))).tolist():
        blue, green, red = (value / 255 for value in colour(found, index))
        shared = {"header": header, "id": index, "lifetime": LIFETIME}
        for name, corners, width in zip(("box", "outer bound", "inner bound"), outlines[index].tolist(), (3, 1, 1)):
            points = [Point(x=x, y=y, z=distance) for x, y in corners]
            line = Marker(ns=name, type=Marker.LINE_STRIP, points=[*points, points[0]], **shared)
            line.scale.x, line.color = width * distance / 1000, ColorRGBA(r=red, g=green, b=blue, a=0.4 + width / 5)
            array.markers.append(line)
        text = f"{found.labels[index]}\n{found.scores[index]:.2f}"
        label = Marker(ns="label", type=Marker.TEXT_VIEW_FACING, text=text, color=array.markers[-3].color, **shared)
        label.pose.position, label.scale.z = array.markers[-2].points[0], distance / 60
        array.markers.append(label)
    return array
