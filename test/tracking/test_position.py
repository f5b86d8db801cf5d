import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import detections, record
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation
from world import HEIGHT, LENS, OPTICAL, SIZE, Robot, Thing, boxed, camera_info, squares

from uq_tta_ros import InputError
from uq_tta_ros.detections import CHI2_95_2D
from uq_tta_ros.geometry.lens import Lens
from uq_tta_ros.geometry.transforms import Transform, pose_of
from uq_tta_ros.settings import ROAD_CLASSES
from uq_tta_ros.track_settings import TrackSettings
from uq_tta_ros.tracking.footprints import footprints
from uq_tta_ros.tracking.tracks import Look

FISHEYE = Lens(camera_info(model="equidistant", distortion=[0.05, -0.01]), rectified=False)
BARREL = Lens(camera_info(distortion=[-0.4, 0.05]), rectified=False)


def answer_to(robot, found, rotation=None, height=HEIGHT):
    if rotation is not None:
        robot.scene.surroundings.transforms.add(Transform("base_link", "front", 0, (0, 0, height), rotation), True)
    (answer,) = (
        *robot.scene.add(Look("front", 1, "front", SIZE, found, found[:0], robot.lens)),
        *robot.scene.due(False),
    )
    return answer


@pytest.mark.parametrize("lens", [LENS, FISHEYE, BARREL])
@pytest.mark.parametrize("thing", [Thing("person", 8, 2), Thing("car", 25, -4), Thing("car", 9, 0)])
def test_the_camera_alone_gives_the_centre(lens, thing):
    tracks = Robot(lens=lens).see([thing], 0)
    assert np.linalg.norm(tracks.positions[0] - thing.centre(0)) < 0.13 * thing.x
    assert squares(tracks, thing.centre(0)) < CHI2_95_2D


@pytest.mark.parametrize(("roll", "pitch", "height"), [(0, 25, 5), (90, 0, 1), (180, 10, 2), (0, 70, 20)])
def test_a_camera_may_be_mounted_in_any_way(roll, pitch, height):
    rotation = (Rotation.from_euler("xy", [roll, pitch], degrees=True) * Rotation.from_quat(OPTICAL)).as_quat()
    thing = Thing("person", 9, 1)
    answer = answer_to(Robot(), boxed([thing], 0, pose_of((0, 0, height), rotation)), rotation, height)
    assert answer.frame == "base_link" and squares(answer.tracks, thing.centre(0)) < CHI2_95_2D


def test_an_error_that_repeats_is_not_averaged_away():
    tall = Thing("car", 40, 0, scale=1.2)
    first, *_, last = Robot().watch([tall], 120, rate=5)
    assert last.position_covariances[0, 0, 0] > 0.7 * first.position_covariances[0, 0, 0]
    assert squares(last, tall.centre(30)) < CHI2_95_2D


def test_a_parked_car_stands_still_though_its_range_is_misjudged():
    last = Robot(speed=5).watch([Thing("car", 30, 6, scale=1.25)], 3)[-1]
    assert np.linalg.norm(last.velocities[0]) < 0.1


def test_other_objects_show_how_the_robot_is_pitched():
    def error(things):
        pitched = (Rotation.from_euler("y", 1.2, degrees=True) * Rotation.from_quat(OPTICAL)).as_quat()
        tracks = answer_to(Robot(), boxed(things, 0, pose_of((0, 0, HEIGHT), pitched)), OPTICAL).tracks
        return np.linalg.norm(tracks.positions[0] - things[0].centre(0))

    near = Thing("car", 15, 0)
    assert error([near, *(Thing("person", 35, side) for side in (-12, -8, 8, 12))]) < 0.7 * error([near])


@pytest.mark.parametrize("distance", [4, 6])
def test_a_group_of_children_is_not_taken_for_adults_on_a_slope(distance):
    children = [Thing("person", distance, distance * place / 12, scale=0.7) for place in range(-4, 5)]
    assert squares(Robot().see(children, 0), children[0].centre(0)) < CHI2_95_2D


def test_a_foot_behind_a_nearer_box_gives_a_less_sure_range():
    person = Thing("person", 20, 0)
    clear, hidden = (Robot().see([person, Thing("car", 10, side)], 0).position_covariances[0, 0, 0] for side in (4, 0))
    assert hidden > 1.5 * clear


@pytest.mark.parametrize("points", [False, True])
def test_a_lorry_that_is_far_longer_than_its_class_stays_within_its_error_bars(points):
    robot, lorry = Robot(speed=5), Thing("truck", 30, 3.5, (4, 0))
    for seconds in np.arange(0, 3, 0.2):
        assert (
            squares(robot.see([lorry], seconds, solid=[lorry] if points else None), lorry.centre(seconds)) < CHI2_95_2D
        )


def test_position_and_velocity_hold_while_both_move():
    car = Thing("car", 30, 3, (5, 0), scale=1.1)
    last = Robot(speed=8).watch([car], 5)[-1]
    assert squares(last, car.centre(5)) < CHI2_95_2D and squares(last, np.array(car.velocity), "velocity") < CHI2_95_2D
    assert last.velocities[0, 0] == pytest.approx(5, abs=1)


def test_points_are_the_objects_own_and_not_a_posts_or_a_walls():
    person, post = Thing("person", 15, 1, scale=1.1), Thing("cone", 4, 0.42, scale=1)
    for solid in ([person], [person, post._replace(x=7, y=0.95, scale=3)]):
        tracks = Robot().see([person], 0, solid=solid)
        assert tracks.by_points[0] and np.linalg.norm(tracks.positions[0] - person.centre(0)) < 0.3
    assert not Robot().see([person], 0, solid=[]).by_points[0]


def test_a_track_keeps_to_its_own_points_when_others_fill_more_of_its_box():
    robot, car, post = Robot(), Thing("car", 20, 0), Thing("cone", 15.2, 0.3, scale=3.5)
    for step in range(10):
        robot.see([car], step / 10, solid=[car])
    fresh, followed = (one.see([car], 1, solid=[car, post]) for one in (Robot(), robot))
    assert abs(followed.positions[0, 0] - car.x) < 0.4 < 2 < abs(fresh.positions[0, 0] - car.x)


def test_when_the_points_stop_the_error_bars_grow_and_hold():
    robot, car = Robot(), Thing("car", 30, 2, scale=1.15)
    with_points = [robot.see([car], step / 10, solid=[car]) for step in range(10)][-1]
    without = [robot.see([car], step / 10) for step in range(10, 100)]
    assert with_points.position_covariances[0, 0, 0] * 3 < without[-1].position_covariances[0, 0, 0]
    assert all(one.ids.tolist() == [1] and squares(one, car.centre(0)) < CHI2_95_2D for one in without)
    assert "points on depth" in robot.answer.lacking[0]


def test_a_range_is_unknown_without_a_size_the_ground_or_points():
    cone, bird = Thing("cone", 8, 1), Thing("bird", 8, -1)
    assert Robot(tf=False).see([cone], 0).placed.tolist() == [False]
    assert Robot().see([cone, bird], 0).placed.tolist() == [True, False]
    assert Robot().see([bird], 0, solid=[bird]).positions[0] == pytest.approx(bird.centre(0), abs=0.3)
    for settings in ({"sizes": "Cone=0.7x0.3x0.3"}, {"camera_height": HEIGHT, "camera_pitch": 1e-6}):
        robot = Robot(tf=False, **settings)
        assert robot.see([cone], 0).positions[0] == pytest.approx([-1, HEIGHT - 0.35, 8], abs=0.7)
        assert robot.answer.frame == "front" and "TF from front to odom" in robot.answer.lacking


@given(
    st.sampled_from([LENS, FISHEYE, BARREL]),
    st.sampled_from(ROAD_CLASSES),
    st.lists(st.sampled_from([0, 1]) | st.floats(0, 1), min_size=4, max_size=4),
    st.floats(-90, 90),
)
def test_a_road_class_always_gets_a_usable_position(lens, label, shares, pitch):
    box = np.sort(np.reshape(shares, (2, 2)) * SIZE, 0).ravel().tolist()
    rotation = (Rotation.from_euler("y", pitch, degrees=True) * Rotation.from_quat(OPTICAL)).as_quat()
    tracks = answer_to(Robot(lens=lens), detections(record(box, label=label)), rotation).tracks
    assert tracks.placed[0] and np.isfinite([*tracks.positions[0], *tracks.sizes[0]]).all()
    assert np.linalg.eigvalsh(tracks.position_covariances[0]).min() > 0


def test_a_footprint_surrounds_the_body_anywhere_in_its_95_percent_region():
    tracks = Robot().see([Thing("car", 20, 5)], 0)
    points = footprints(tracks, np.array([0, 0, 1.0]))[:, :2] - tracks.positions[0, :2]
    for angle in np.linspace(0, 6, 12):
        along = np.array([np.cos(angle), np.sin(angle)])
        reach = np.sqrt(CHI2_95_2D * along @ tracks.position_covariances[0, :2, :2] @ along)
        assert (points @ along).max() == pytest.approx(reach + np.hypot(*tracks.sizes[0, 1:]) / 2, abs=0.05)


def test_footprints_are_closed_and_filled_and_nothing_lies_between_them():
    tracks, up = Robot().see([Thing("car", 20, 8), Thing("person", 9, -4)], 0), np.array([0, 0, 1.0])
    both, each = footprints(tracks, up), [footprints(tracks[row : row + 1], up) for row in (0, 1)]
    assert len(both) == sum(map(len, each)) and KDTree(np.vstack(each)).query(both)[0].max() < 1e-6
    for points in (one[:, :2] for one in each):
        rim = points[ConvexHull(points).vertices]
        assert KDTree(points).query(np.linspace(rim, np.roll(rim, 1, 0)))[0].max() < 0.025
        inside = np.random.default_rng(0).dirichlet(np.full(len(rim), 0.01), 500) @ rim
        assert KDTree(points).query(inside)[0].max() < 0.25
    assert footprints(tracks[:0], up).shape == (0, 3)


@pytest.mark.parametrize("text", ["cone", "cone=1", "=1x1x1", "cone=1x1xnan", "cone=0x1x1", "cone=1x1x1x3"])
def test_bad_sizes_are_refused(text):
    with pytest.raises(InputError, match="sizes: "):
        TrackSettings.of({"sizes": text})
