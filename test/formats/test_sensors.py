import numpy as np
import pytest

from uq_tta_ros import InputError
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.sensors import cloud_message, read_scan
from uq_tta_ros.formats.messages.types import POINT_CLOUD, Image, header, new, serialise

POINTS = np.arange(18.0).reshape(6, 3)


def read(message):
    return read_scan(Record("scan", message.__msgtype__, 0, serialise(message))).read()


@pytest.mark.parametrize("order", "<>")
def test_a_cloud_may_have_any_layout(order):
    rows = np.zeros((2, 4), [("ring", "u1"), ("z", f"{order}f8"), ("x", f"{order}f4"), ("y", f"{order}i2")])
    for name, column in zip("xyz", POINTS.T):
        rows[name][:, :3] = column.reshape(2, 3)  # the fourth is padding
    layout = ("ring", 0, 2), ("z", 1, 8), ("x", 9, 7), ("y", 13, 3)
    fields = [new("sensor_msgs/msg/PointField", *field, 1) for field in layout]
    cloud = new(POINT_CLOUD, header(0, ""), 2, 3, fields, order == ">", 15, 60, rows.view(np.uint8).ravel(), True)
    assert read(cloud).T.tolist() == POINTS.tolist()


def test_our_clouds_read_back_and_broken_ones_are_refused():
    cloud = cloud_message(POINTS, header(0, ""))
    assert read(cloud).T.tolist() == POINTS.tolist() and read(cloud_message(POINTS[:0], cloud.header)).shape == (3, 0)
    cloud.width = 7
    with pytest.raises(InputError, match="do not fit"):
        read(cloud)
    cloud.fields.pop()
    with pytest.raises(InputError, match="no fields x, y and z"):
        read(cloud)


@pytest.mark.parametrize(
    ("encoding", "kind", "unit"), [("16UC1", "<u2", 1000), ("16UC1", ">u2", 1000), ("32FC1", "<f4", 1)]
)
def test_depth_is_in_metres(encoding, kind, unit):
    padded = (POINTS * unit).astype(kind)
    image = Image(header(0, ""), 6, 2, encoding, kind[0] == ">", padded.strides[0], padded.view(np.uint8).ravel())
    np.testing.assert_allclose(read(image), POINTS[:, :2], rtol=1e-6)
    image.encoding = "bgr8"
    with pytest.raises(InputError, match="16UC1 or 32FC1"):
        read(image)
