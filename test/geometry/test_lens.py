from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from made import detections, record

from uq_tta_ros import InputError
from uq_tta_ros.geometry.lens import Lens, lens_for, named_rectified

K = np.array([[800, 0, 639.5], [0, 820, 359.5], [0, 0, 1.0]])
LENSES = [
    ("plumb_bob", [-0.3, 0.1, 0.001, -0.002, 0]),
    ("rational_polynomial", [0.5, -0.1, 0.001, 0, 0.01, 0.8, 0.02, 0]),
    ("equidistant", [0.05, -0.02, 0.01, 0]),
    ("equidistant", [0, 0, 0, 0]),
    ("", []),
]


def info(model="", d=(), k=K, binning=0, roi=(0, 0, 0, 0), r=(0,) * 9):
    region = SimpleNamespace(**dict(zip(("x_offset", "y_offset", "width", "height"), roi)))
    projection = np.hstack([K * [0.5, 0.5, 1], np.zeros((3, 1))])
    size = {"width": 1280, "height": 720, "binning_x": binning, "binning_y": binning}
    return SimpleNamespace(k=k.ravel(), p=projection.ravel(), r=r, d=d, distortion_model=model, roi=region, **size)


@pytest.mark.parametrize(("model", "d"), LENSES)
def test_a_known_direction_comes_back_and_its_covariance_matches_sampling(model, d):
    point = np.array([[[-0.55, -0.3, 1.0]]])  # up and to the left
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    x, y = project(point, np.zeros(3), np.zeros(3), K, np.array(d or [0] * 4, float))[0].ravel() + 0.5
    rng = np.random.default_rng(0)
    root = rng.normal(0, 3, (4, 4))
    found = detections(record([x - 30, y - 20, x + 30, y + 20], covariance=root @ root.T, gate95=14))
    lens = Lens(info(model, d), rectified=False)
    seen = lens.with_bearings(found)
    assert [*seen.azimuths, *seen.elevations] == pytest.approx(
        [np.arctan(0.55), np.arctan2(0.3, np.hypot(0.55, 1))], abs=1e-5
    )

    boxes = rng.multivariate_normal(found.boxes[0], root @ root.T * 14 / 9.49, 40_000)
    sampled = np.cov(lens.angles((boxes[:, :2] + boxes[:, 2:]) / 2).T)
    np.testing.assert_allclose(seen.bearing_covariances[0], sampled, atol=0.03 * sampled.max())


def test_rectified_images_use_the_projection_and_no_distortion():
    assert Lens(info(*LENSES[0]), rectified=True).rays(np.array([[1040.0, 360]]))[0] == pytest.approx([1, 0])


def test_binning_and_a_region_of_interest():
    lens = Lens(info(binning=2, roi=(240, 60, 800, 600)), rectified=False)
    assert lens.size == (400, 300) and lens.rays(np.array([[200.0, 150]]))[0] == pytest.approx([0, 0])


def test_no_bearing_where_the_lens_model_has_no_answer():
    lens = Lens(info("plumb_bob", [-0.9, 0, 0, 0, 0]), rectified=False)
    seen = lens.with_bearings(detections(record([0, 0, 20, 20]), record([600, 300, 700, 400])))
    assert seen.has_bearing.tolist() == [False, True]
    assert lens.with_bearings(detections()).bearing_covariances.shape == (0, 2, 2)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (info(k=0 * K), "not calibrated"),
        (info(k=np.eye(3)), "not calibrated"),
        (info("omni", [1, 2]), "'omni'"),
        (info("equidistant", [0, 0, 0, 0, 1]), "5 values"),
    ],
)
def test_unusable_camera_info_is_refused(bad, cause):
    with pytest.raises(InputError, match=cause):
        Lens(bad, rectified=False)


def test_which_topic_names_mean_a_rectified_image():
    assert all(map(named_rectified, ["/cam/image_rect", "/cam/image_rect_color/compressed", "/left_rectified"]))
    assert not any(map(named_rectified, ["/cam/image_unrectified", "/colour_corrected", "/rectory/image_raw"]))


def test_a_stereo_cameras_rectifying_rotation_is_undone():
    rotation, point = cv2.Rodrigues(np.array([0.02, -0.1, 0.05]))[0], np.array([0.3, -0.2, 1])
    stereo = info(*LENSES[0], r=rotation.ravel())
    pixel = cv2.projectPoints(point, np.zeros(3), np.zeros(3), K, np.array(stereo.d))[0]
    rectified = cv2.undistortPoints(pixel, K, np.array(stereo.d), R=rotation, P=stereo.p.reshape(3, 4))[0] + 0.5
    assert Lens(stereo, rectified=True).rays(rectified)[0] == pytest.approx(point[:2], abs=1e-4)
    assert Lens(stereo, rectified=False).rays(pixel[0] + 0.5)[0] == pytest.approx(point[:2], abs=1e-4)


def test_camera_info_of_another_frame_gives_no_lens():
    other = info()
    other.header = SimpleNamespace(frame_id="/left")
    assert (
        lens_for(other, "image", "left", (1280, 720), "auto").size
        == lens_for(other, "image", "", (1280, 720), "auto").size
    )
    with pytest.raises(InputError, match="for the frame 'left', and the image is from 'right'"):
        lens_for(other, "image", "right", (1280, 720), "auto")
