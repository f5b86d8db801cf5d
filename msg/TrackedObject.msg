# One object, followed over time and across cameras. Vectors are in the frame of the array's header.

# Number (no unit), from 1. It is never given to another object while the node runs.
uint64 id

# Class name, and its probability from 0 to 1, built up over time.
string label
float64 label_probability

# From 0 to 1: the chance that the object is real, built up over time. It is not calibrated.
float64 score

# True once the score has been above min_track_score. Others are tentative: keep clear of them, but trust less.
bool confirmed

# In seconds: since the object was first seen, and since any camera last saw it.
float64 age
float64 unseen

# True if the array's own image shows the object. Only then is bbox set, in pixels of that image.
bool in_view
vision_msgs/BoundingBox2D bbox

# True if the range is known. If false, the object is there all the same, and every field below is zero.
bool has_position

# True if the last measurement came from a lidar or a depth image, and false if from the camera alone.
bool from_points

# The object's centre in m, and its covariance in m^2: row-major 3x3. Use it as it is, with chi-squared quantiles.
geometry_msgs/Point position
float64[9] position_covariance

# In m/s, and its covariance in (m/s)^2: row-major 3x3.
geometry_msgs/Vector3 velocity
float64[9] velocity_covariance

# In m: the class's typical size, scaled towards what was seen. Which way the length lies is not known.
float64 height
float64 width
float64 length
