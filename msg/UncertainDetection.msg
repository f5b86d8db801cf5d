# One object in an image, with its uncertainty. The origin is the image's top-left corner, and y points down.

# Class name; one of the names on ~/label_info.
string label

# Probability, 0 to 1. If calibrated, the chance that this detection is right; otherwise there is no such promise.
float64 score

# The network's score, 0 to 1, fused over the views.
float64 raw_score

# True if a calibration fitted for these weights and views gave score and covariance.
bool calibrated

# Centre and size, in pixels of the source image. The angle is always 0.
vision_msgs/BoundingBox2D bbox

# In px^2: row-major 4x4 over centre x, centre y, width and height. Positive definite; use it as it is.
float64[16] covariance

# Squared Mahalanobis distance (no unit), over all four coordinates: the chi-squared value 9.49.
# If calibrated, the true box lies within it for 95% of right detections.
float64 gate95

# Probabilities that sum to 1, one for each class on ~/label_info, in that order.
float32[] class_probabilities

# Entropy of class_probabilities, in nats.
float64 class_entropy

# Differential entropy of the box Gaussian, in nats, with lengths in pixels.
float64 box_entropy

# Count of the views that saw this object.
uint16 views

# True if the box touches the image's border, so that the object may be larger than its box.
bool touches_border

# True if the three fields below are set, which needs a camera_info that fits the image.
bool has_bearing

# Direction of the box's centre, in radians, in the camera's optical frame (x right, y down, z forward).
# Azimuth is atan2(-x, z): positive to the left. Elevation is atan2(-y, hypot(x, z)): positive upward.
float64 azimuth
float64 elevation

# In rad^2: row-major 2x2 over azimuth and elevation.
float64[4] bearing_covariance
