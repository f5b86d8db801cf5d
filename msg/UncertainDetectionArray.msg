# The answer to one image. No detections means that the image was processed and nothing was found.

# The image's own header.
std_msgs/Header header

# Size of the source image, in pixels.
uint32 width
uint32 height

# Name of the calibration in use, or empty.
string calibration

# Highest score first.
UncertainDetection[] detections
