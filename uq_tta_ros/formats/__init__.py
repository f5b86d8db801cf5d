"""One place for each format, with its reader and its writer. Nothing here needs ROS."""
