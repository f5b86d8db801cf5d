"""A camera's calibration, from either generation of ROS."""

from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.types import CameraInfo, header, new, stamp_of


def read_camera_info(record: Record) -> CameraInfo:
    info = record.message()
    if not record.ros1:
        return info
    region = (getattr(info.roi, name) for name in ("x_offset", "y_offset", "height", "width", "do_rectify"))
    return CameraInfo(
        header(stamp_of(info), info.header.frame_id),
        info.height,
        info.width,
        info.distortion_model,
        info.D,
        info.K,
        info.R,
        info.P,
        info.binning_x,
        info.binning_y,
        new("sensor_msgs/msg/RegionOfInterest", *region),
    )
