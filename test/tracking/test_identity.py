from dataclasses import replace

import numpy as np
import pytest
from made import detections, record
from world import START_NS, Robot, Thing

from uq_tta_ros.detections import Detections
from uq_tta_ros.tracking.sightings import Sightings
from uq_tta_ros.tracking.surroundings import Scan

WALKER = Thing("person", 10, 3, (0, -1.2))


def ids(history):
    return {tuple(tracks.ids[tracks.in_view]) for tracks in history}


@pytest.mark.parametrize("rate", [2, 5, 30])
@pytest.mark.parametrize("known", [{}, {"tf": False}, {"tf": False, "lens": None}])
def test_people_who_cross_keep_their_identities_at_any_rate(rate, known):
    history = Robot(**known).watch([WALKER, Thing("person", 13, -3, (0, 1.2))], 5, rate)
    assert ids(history) == {(1, 2)} and history[-1].boxes[0, 0] > history[-1].boxes[1, 0]


def test_time_comes_from_the_stamps():
    robot = Robot()
    history = [robot.see([WALKER], seconds) for seconds in (0, 0.1, 0.2, 0.3, 1.5, 1.52, 2.9)]
    assert ids(history) == {(1,)} and history[-1].velocities[0, 1] == pytest.approx(-1.2, abs=0.2)


def test_faint_detections_carry_a_track_and_start_none():
    robot, faint = Robot(), WALKER._replace(score=0.2)
    assert not any(map(len, Robot().watch([faint], 2)))
    robot.watch([WALKER], 0.5)
    assert ids(robot.see([faint], step / 10) for step in range(6, 40)) == {(1,)}


def test_the_robots_own_turn_is_allowed_for():
    row = [Thing("person", 12, side) for side in np.arange(-3, 4, 1.5)]
    history = Robot(speed=2, turn=0.2).watch(row, 1, rate=2)
    assert ids(history) == {(1, 2, 3, 4, 5)} and np.abs(history[-1].velocities).max() < 0.3


def test_an_object_that_passes_to_another_camera_is_one_track():
    robot, walker, seen = Robot(cameras={"front": 0, "left": 1.1}), Thing("person", 10, 0, (-0.7, 1.2)), set()
    for step in range(50):
        for camera in robot.cameras:
            tracks = robot.see([walker], step / 5, camera)
            assert tracks.ids.tolist() == [1]
            seen |= {camera} if tracks.in_view[0] else set()
    assert seen == {"front", "left"}


def test_oncoming_traffic_passes_from_camera_to_camera_at_two_frames_a_second():
    robot, car = Robot(speed=4, cameras={"front": 0, "left": 1.0}), Thing("car", 50, 7, (-10, 0))
    seen = {
        (camera, *tracks.ids[tracks.in_view])
        for seconds in np.arange(0, 4, 0.5)
        for camera in robot.cameras
        if (tracks := robot.see([car], seconds, camera, solid=[car])).in_view.any()
    }
    assert seen == {("front", 1), ("left", 1)}


def test_people_who_stand_side_by_side_are_known_again_after_seconds_out_of_sight():
    robot, row = Robot(speed=1), [Thing("person", 15, side) for side in (-0.8, 0, 0.8)]
    history = [robot.see([] if 4 < seconds < 7.2 else row, seconds, solid=row) for seconds in np.arange(0, 9, 0.5)]
    assert ids(history) == {(1, 2, 3), ()} and history[-1].positions[:, 1] == pytest.approx([-0.8, 0, 0.8], abs=0.1)


def test_a_track_does_not_take_the_number_of_a_lost_neighbour():
    robot, pair = Robot(), [Thing("person", 25, 0), Thing("person", 25, 0.7)]
    robot.watch(pair, 2)
    assert ids(robot.see(pair[1:], step / 10) for step in range(21, 70)) == {(2,)}


def test_a_camera_that_changes_its_size_keeps_what_has_a_position():
    robot = Robot()
    robot.watch([WALKER], 1)
    robot.look = lambda *given, look=robot.look: look(*given)._replace(size=(1280, 722))
    assert robot.see([WALKER], 1.1).ids.tolist() == [1]


def test_two_that_both_cameras_see_stay_two():
    robot, pair = Robot(cameras={"front": 0, "left": 0.6}), [Thing("person", 10, 3), Thing("person", 10, 3.8)]
    assert ids(robot.see(pair, step / 5, camera) for step in range(10) for camera in robot.cameras) == {(1, 2)}


def test_a_doubtful_object_is_tentative_at_first_and_one_bad_frame_changes_little():
    robot, car = Robot(), Thing("car", 20, 0, score=0.85)
    first, *_, last = robot.watch([car], 5)
    assert not first.confirmed[0] and last.confirmed[0] and first.scores[0] < last.scores[0] < 0.99
    look = robot.look([car], 5.1)
    look = look._replace(found=replace(look.found, labels=np.array(["truck"])))
    robot.scene.surroundings.transforms.add(next(robot.links(5.1)))
    (answer,) = robot.scene.add(look)
    assert (answer.tracks.ids.tolist(), answer.tracks.labels.tolist()) == ([1], ["car"])


def test_a_lost_object_coasts_and_ends_and_its_number_is_not_used_again():
    robot = Robot()
    before = robot.watch([WALKER], 1)[-1]
    after = [robot.see([], step / 10) for step in range(11, 120)]
    assert after[3].position_covariances[0].trace() > before.position_covariances[0].trace()
    assert not after[3].in_view[0] and after[3].scores[0] < before.scores[0] and not len(after[15])
    assert robot.see([Thing("person", 10, 0)], 12).ids.tolist() == [2]


def test_a_blind_frame_gets_no_tracks_and_ends_none():
    robot = Robot(cameras={"front": 0, "rear": np.pi})
    robot.watch([WALKER], 1)
    for step in range(11, 40):
        blind = robot.look([], step / 10)._replace(found=Detections.none(blind_cause="black"))
        assert [answer.tracks for answer in (*robot.scene.add(blind), *robot.scene.due(waiting=False))] == [None]
        assert robot.see([], step / 10, "rear").ids.tolist() == [1]


def test_a_late_frame_is_left_out_and_a_clock_that_goes_back_starts_afresh():
    robot = Robot()
    robot.watch([WALKER], 4)
    assert robot.see([], 1) is None and robot.see([WALKER], 4.1).ids.tolist() == [1]
    assert robot.see([WALKER], -20) is None
    again = [robot.see([Thing("person", 10, 0)], step / 10 - 20) for step in range(1, 5)]
    assert ids(again) == {(2,)} and len(again[-1]) == 1 and robot.answer.frame == "odom"
    assert robot.scene.counts == {"late": 2, "clock_jumps": 1}


def test_a_frame_waits_for_its_transform_and_for_an_earlier_camera():
    robot = Robot(speed=5, cameras={"front": 0, "left": 1})
    scene, stamps = robot.scene, lambda answers: [round((one.look.stamp_ns - START_NS) / 1e9, 2) for one in answers]
    for seconds in (0, 0.1, 0.2, 0.3):
        robot.see([], seconds, "left"), robot.see([], seconds + 0.02)
    assert stamps(scene.add(robot.look([], 0.42))) == stamps(scene.add(robot.look([], 0.4, "left"))) == []
    scene.surroundings.transforms.add(next(robot.links(0.45)))
    assert stamps(scene.due()) == [0.4, 0.42]


def test_a_walkers_box_is_steadier_than_their_limbs_and_a_cars_is_left_alone():
    def swing(walking):
        sightings, widths = Sightings.start(np.vstack([300.0, 200, 40, 100]), np.ones((4, 1))), []
        for step in range(60):
            sightings.predict(0.1, 640)
            sightings.update(np.zeros(1, int), np.vstack([300, 200, 40 + 8 * np.sin(step), 100]), np.ones((4, 1)))
            widths.append(np.diff(sightings.corners(np.zeros(1, int), 640, 480, np.array([walking]))[::2, 0]))
        return np.mean(widths[20:]), np.ptp(widths[20:]) / 2

    assert swing(0) == pytest.approx((40, 8), abs=0.5) and swing(1) == pytest.approx((40, 3.3), abs=0.5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_any_boxes_and_points_from_any_cameras_give_sound_tracks(seed):
    random, robot = np.random.default_rng(seed), Robot(3, 0.5, {"front": 0, "left": 0.5, "rear": 3}, tf=seed > 0)
    labels, seconds = ("person", "car", "truck", "cone", "bird"), 0.0
    for _ in range(120):
        seconds, camera = seconds + random.choice([0, 0.03, 0.5, 3]), random.choice([*robot.cameras])
        corners = np.sort(random.integers(0, 5, (random.integers(8), 2, 2)) * [320, 180], 1).reshape(-1, 4)
        rows = (record(box, random.random(), random.choice(labels), 10 ** random.uniform(-1, 4)) for box in corners)
        found, look = detections(*rows), robot.look([], seconds, camera)
        cloud = random.normal(0, 10, (3, random.choice([0, 1, 3000]))).astype(np.float32)
        for link in robot.links(seconds) if robot.tf else ():
            robot.scene.surroundings.transforms.add(link, static=link.parent != "odom")
        robot.scene.surroundings.add_scan("lidar", Scan(look.stamp_ns, camera, False, cloud.copy))
        look = look._replace(found=found[found.scores > 0.25], faint=found[found.scores <= 0.25])
        for _, tracks, *_ in (*robot.scene.add(look), *robot.scene.due(waiting=False)):
            assert len({*tracks.ids}) == len(tracks) and tracks.in_view.sum() >= len(look.found)
            assert all(np.isfinite(column).all() for column in vars(tracks).values() if column.dtype == float)
            for covariances in (tracks.position_covariances, tracks.velocity_covariances):
                assert (np.linalg.eigvalsh(covariances[tracks.placed]) > 0).all()
