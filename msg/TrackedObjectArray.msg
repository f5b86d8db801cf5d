# Every track, after one image. None is sent for an image that is missing or blind.

# The image's stamp, and the frame that is tracked in.
std_msgs/Header header

# The topic and the frame_id of that image.
string camera
string camera_frame

# The topics of cameras that are silent or blind. Where only they look, no object does not mean that none is there.
string[] unwatched

TrackedObject[] objects
