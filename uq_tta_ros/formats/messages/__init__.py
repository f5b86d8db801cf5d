"""ROS messages without ROS. The node and the bags share this code."""
