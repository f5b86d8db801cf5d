import io
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from conftest import need
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from uq_tta_ros import InputError
from uq_tta_ros.formats.messages.images import ENCODINGS, decode_message, image_message
from uq_tta_ros.formats.messages.types import header, serialise

BGR = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
ORANGE = np.full((8, 12, 3), (30, 120, 220), np.uint8)
Y, U, V = 138, 71, 178  # that colour in BT.601


def raw(pixels, encoding, padding=0, big=False, height=None):
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if big else "<")).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    size = {"height": height or len(pixels), "width": pixels.shape[1], "step": rows.shape[1]}
    return SimpleNamespace(encoding=encoding, is_bigendian=big, data=rows.tobytes(), **size)


def packed(pixels, form, suffix=".png"):
    return SimpleNamespace(format=form, data=cv2.imencode(suffix, pixels)[1].tobytes())


def mosaic(pattern):
    return np.tile(np.array([ORANGE[0, 0, "bgr".index(colour)] for colour in pattern]).reshape(2, 2), (4, 6))


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(("bits", "big"), [(8, False), (16, False), (16, True)])
@pytest.mark.parametrize(
    "name", ["bgr", "rgb", "bgra", "rgba", "mono", "bayer_rggb", "bayer_bggr", "bayer_gbrg", "bayer_grbg"]
)
def test_colour_orders_depths_and_padding(name, bits, big, padding):
    if name.startswith("bayer"):
        pixels, expected = mosaic(name[-4:]), ORANGE
    elif name == "mono":
        pixels, expected = BGR[..., 0], BGR[..., [0, 0, 0]]
    else:
        pixels, expected = BGR[..., ["bgra".index(colour) % 3 for colour in name]], BGR
    if bits == 16:
        pixels = pixels.astype(np.uint16) * 256 + 128  # unequal bytes, so that their order matters
    assert np.abs(decode_message(raw(pixels, f"{name}{bits}", padding, big)) - expected.astype(int)).max() <= (
        bits == 16
    )


@pytest.mark.parametrize("padding", [0, 4])
@pytest.mark.parametrize(
    ("name", "pair"),
    [
        ("uyvy", (U, Y, V, Y)),
        ("yuv422", (U, Y, V, Y)),
        ("yuyv", (Y, U, Y, V)),
        ("yuv422_yuy2", (Y, U, Y, V)),
        ("nv12", (U, V)),
        ("nv21", (V, U)),
    ],
)
def test_yuv(name, pair, padding):
    planar = len(pair) == 2
    pixels = (
        np.vstack([np.full((8, 12), Y), np.tile(pair, (4, 6))]) if planar else np.tile(pair, (8, 6)).reshape(8, 12, 2)
    )
    assert np.abs(decode_message(raw(pixels.astype(np.uint8), name, padding, height=8)) - ORANGE.astype(int)).max() <= 4


@pytest.mark.parametrize(
    ("form", "stored"),
    [
        ("png", ORANGE),
        ("", ORANGE),
        ("rgb8; png compressed bgr8", ORANGE),
        ("bgr16; png compressed bgr16", ORANGE.astype(np.uint16) * 257),
        ("rgb8; png compressed rgb8", ORANGE[..., ::-1]),
        ("yuv422; png compressed bgr8", ORANGE),
        ("bayer_grbg8; png compressed ", mosaic("grbg")),
    ],
)
def test_format_strings_of_real_drivers(form, stored):
    assert (decode_message(packed(stored, form)) == ORANGE).all()


def huge_png():
    content = io.BytesIO()
    Image.new("1", (12000, 12000)).save(content, "png")
    return SimpleNamespace(format="png", data=content.getvalue())


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw(np.zeros((4, 4), np.uint16), "16UC1"), "16UC1 is a depth image"),
        (raw(np.zeros((4, 4), np.float32), "32FC1"), "32FC1 is a depth image"),
        (packed(BGR, "16UC1; compressedDepth png"), "depth image"),
        (raw(BGR, "h264"), "'h264' is not known"),
        (raw(BGR, "rgba8"), "needs 48"),
        (raw(BGR, "bgr8", height=9), "data is 288 bytes"),
        (raw(BGR, "bgr8", height=4), "data is 288 bytes"),
        (raw(BGR, "bgr8", height=2**30), "limit"),
        (huge_png(), "limit"),
        (SimpleNamespace(format="jpeg", data=b""), "empty"),
        (SimpleNamespace(format="jpeg", data=packed(BGR, "", ".jpg").data[:-20]), "truncated"),
    ],
)
def test_refusals_name_the_cause(message, cause):
    with pytest.raises(InputError, match=cause):
        decode_message(message)


@pytest.mark.parametrize("options", [[], [cv2.IMWRITE_JPEG_PROGRESSIVE, 1], [cv2.IMWRITE_JPEG_RST_INTERVAL, 4]])
def test_a_jpeg_that_lost_its_middle_is_refused_and_a_padded_one_is_not(options):
    whole = cv2.imencode(".jpg", cv2.resize(BGR, (640, 480)), options)[1].tobytes()
    lost, padded = whole[: len(whole) - 3000] + whole[-2000:], whole[:-2] + bytes(600) + whole[-2:] + bytes(50)
    with pytest.raises(InputError, match="corrupt"):
        decode_message(SimpleNamespace(format="jpeg", data=lost))
    assert np.array_equal(*(decode_message(SimpleNamespace(format="jpeg", data=data)) for data in (whole, padded)))


def picture_or_refusal(message):
    try:
        image = decode_message(message)
    except InputError as error:
        assert str(error) and "\n" not in str(error)
    else:
        assert image.dtype == np.uint8 and image.shape[2] == 3 and image.size
        assert hasattr(message, "format") or image.shape[:2] == (message.height, message.width)


@settings(max_examples=600)
@given(
    st.sampled_from(sorted(ENCODINGS)) | st.text(max_size=5),
    st.integers(0, 6),
    st.integers(0, 6),
    st.integers(-1, 3),
    st.sampled_from([0, 0, 0, -1, 1, 50]),
    st.booleans(),
)
def test_any_raw_image_gives_a_picture_or_a_refusal(name, width, height, padding, surplus, big):
    channels, depth, _ = ENCODINGS.get(name, (1, 1, None))
    step = max(0, width * channels * depth + padding)
    data = bytes(max(0, step * (height * 3 // 2 if name.startswith("nv") else height) + surplus))
    picture_or_refusal(
        SimpleNamespace(encoding=name, width=width, height=height, step=step, is_bigendian=big, data=data)
    )


@settings(max_examples=300)
@given(
    st.sampled_from([".jpg", ".png"]),
    st.sampled_from(["jpeg", "rgb8; x", "bayer_rggb8;"]) | st.text(max_size=5),
    st.integers(0, 900),
    st.binary(max_size=4),
    st.booleans(),
)
def test_any_damaged_file_gives_a_picture_or_a_refusal(suffix, form, place, noise, cut):
    data = packed(BGR, form, suffix).data
    picture_or_refusal(
        SimpleNamespace(format=form, data=data[:place] + noise + (b"" if cut else data[place + len(noise) :]))
    )


class Stringable(np.ndarray):
    tostring = np.ndarray.tobytes  # PyPI's cv_bridge still calls it, and NumPy 2.3 dropped it


@pytest.fixture(scope="module")
def bridge():
    try:
        from cv_bridge import CvBridge
    except ImportError as error:
        need(False, f"cv_bridge ({error})")
    return CvBridge()


@pytest.mark.parametrize(
    "name", ["bgr8", "rgb8", "bgra8", "rgba8", "mono8", "bgr16", "rgb16", "mono16", "8UC1", "8UC3"]
)
def test_we_read_what_cv_bridge_writes(bridge, name):
    order = (
        [0]
        if name in ("mono8", "mono16", "8UC1")
        else [0, 1, 2]
        if name == "8UC3"
        else ["bgra".index(c) % 3 for c in name if c.isalpha()]
    )
    pixels = np.ascontiguousarray(BGR[..., order].squeeze())
    pixels = pixels.astype(np.uint16) * 257 if "16" in name else pixels
    message = bridge.cv2_to_imgmsg(pixels.view(Stringable), name)
    assert (decode_message(message) == (BGR[..., :1] if len(order) == 1 else BGR)).all()


def test_cv_bridge_reads_what_we_write(bridge):
    from rclpy.serialization import deserialize_message
    from sensor_msgs.msg import Image

    message = deserialize_message(serialise(image_message(BGR, header(5, "camera"))), Image)
    assert (bridge.imgmsg_to_cv2(message, "rgb8") == BGR[..., ::-1]).all()
