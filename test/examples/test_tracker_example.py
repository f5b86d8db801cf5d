import runpy

import numpy as np
import pytest
import rig  # noqa: F401  skips without ROS
from conftest import ROOT
from made import detections, record

from uq_tta_ros.formats.messages.detections import to_message
from uq_tta_ros.formats.result import Result

EXAMPLE = runpy.run_path(str(ROOT / "examples/tracker.py"))


def frame(seconds, *boxes):
    found = detections(*(record(list(box), variance=9) for box in boxes))
    return to_message(Result("", round(seconds * 1e9), 1280, 720, found), "")


def test_the_noise_is_the_covariance_as_it_is():
    box, noise = EXAMPLE["measurement"](frame(0, [10, 20, 90, 80]).detections[0])
    assert box.tolist() == [50, 50, 80, 60] and noise.diagonal() == pytest.approx([4.5, 4.5, 18, 18])


def test_it_stays_honest_when_an_objects_error_lasts():
    rng, sigma, inside = np.random.default_rng(0), 3, []
    for _ in range(100):
        tracker, lasting = EXAMPLE["Tracker"](), rng.normal(0, sigma * 0.8**0.5, 4)
        for step in range(30):
            true = np.array([100 + step, 100, 160 + step, 150])
            tracks = tracker.step(frame(step / 30, true + lasting + rng.normal(0, sigma * 0.2**0.5, 4)))
        error = tracks[0].state[:4] - [159, 125, 60, 50]
        inside.append(error @ np.linalg.solve(tracks[0].covariance[:4, :4], error) <= 9.49)
    assert np.mean(inside) >= 0.92
    assert tracks[0].covariance[0, 0] < sigma**2 / 2


def test_objects_keep_their_tracks_until_they_go_or_time_jumps_back():
    tracker = EXAMPLE["Tracker"]()
    first = [track.number for track in tracker.step(frame(10, [0, 0, 50, 50], [300, 0, 350, 50]))]
    for step in range(1, 15):
        tracks = tracker.step(frame(10 + step / 10, [300 + 3 * step, 0, 350 + 3 * step, 50]))
    assert [track.number for track in tracks] == first[1:] and tracks[0].state[4] == pytest.approx(30, abs=3)
    assert tracker.step(frame(0)) == []
