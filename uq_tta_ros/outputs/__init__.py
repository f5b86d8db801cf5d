"""Detections out: JSON Lines, ROS messages, bags and drawings. Nothing here needs ROS."""
