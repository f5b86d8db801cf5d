"""ROS 1 and ROS 2 bags, of frames and of detections."""
