#!/usr/bin/env python3
"""Reads one annotated image with cv_bridge, and saves it as a new file.

python3 save_annotated.py annotated.png --ros-args -r annotated:=/uq_tta_detector/image_annotated
"""

import sys
from pathlib import Path

import cv2
import rclpy
from cv_bridge import CvBridge
from rclpy.task import Future
from sensor_msgs.msg import Image


def main() -> None:
    rclpy.init()
    node, arrived = rclpy.create_node("save_annotated"), Future()
    node.create_subscription(Image, "annotated", arrived.set_result, 1)
    rclpy.spin_until_future_complete(node, arrived)
    image, path = CvBridge().imgmsg_to_cv2(arrived.result(), "bgr8"), Path(sys.argv[1])
    with path.open("xb") as file:
        file.write(cv2.imencode(path.suffix, image)[1])


if __name__ == "__main__":
    main()
