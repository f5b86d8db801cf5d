#!/usr/bin/env python3
"""A small Kalman tracker that takes its measurement noise from the detector.

A detector makes much the same error on one object in frame after frame. A filter that took those errors as independent
would average them away and grow sure of the wrong box. So most of each error is a slowly drifting state here.

    python3 tracker.py --ros-args -r detections:=/uq_tta_detector/detections
"""

import itertools
from contextlib import suppress

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException

from uq_tta_ros.msg import UncertainDetection, UncertainDetectionArray

LASTING = 0.8  # the share of the error's variance that lasts from frame to frame
LASTS_FOR = 2.0  # its time constant, in seconds
AGILITY = 0.5  # how quickly the velocity wanders, in box sides a second for each √second
GATE = 18.47  # the 99.9% quantile of χ² with four degrees of freedom
PATIENCE = 1.0  # seconds that a track lives unseen
EYE, ZERO = np.eye(4), np.zeros((4, 4))


def measurement(detection: UncertainDetection) -> tuple[np.ndarray, np.ndarray]:
    """Centre x, centre y, width and height, and their noise."""
    box = detection.bbox
    noise = np.reshape(detection.covariance, (4, 4))
    return np.array([box.center.position.x, box.center.position.y, box.size_x, box.size_y]), noise


class Track:
    """The state is the box, its velocity, and the lasting error in units of the noise's Cholesky root."""

    numbers = itertools.count(1)

    def __init__(self, label: str, box: np.ndarray, noise: np.ndarray) -> None:
        self.number, self.label, self.unseen = next(Track.numbers), label, 0.0
        self.state = np.concatenate([box, np.zeros(8)])
        self.covariance = np.diag([*np.full(4, 1e8), *(2 * self.sides) ** 2, *np.ones(4)])
        self.update(box, noise)

    @property
    def sides(self) -> np.ndarray:
        return np.tile(self.state[2:4], 2)

    def predict(self, seconds: float) -> None:
        kept, wander = np.exp(-seconds / LASTS_FOR), np.diag((AGILITY * self.sides) ** 2)
        step = np.block([[EYE, seconds * EYE, ZERO], [ZERO, EYE, ZERO], [ZERO, ZERO, kept * EYE]])
        self.state, self.covariance = step @ self.state, step @ self.covariance @ step.T
        self.covariance[:8, :8] += np.kron([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]], wander)
        self.covariance[8:, 8:] += (1 - kept**2) * EYE
        self.unseen += seconds

    def distance(self, box: np.ndarray, noise: np.ndarray) -> float:
        _, surprise, spread = self._compare(box, noise)
        return surprise @ np.linalg.solve(spread, surprise)

    def update(self, box: np.ndarray, noise: np.ndarray) -> None:
        sensor, surprise, spread = self._compare(box, noise)
        gain = np.linalg.solve(spread, sensor @ self.covariance).T
        rest = np.eye(12) - gain @ sensor
        self.state = self.state + gain @ surprise
        self.covariance = rest @ self.covariance @ rest.T + (1 - LASTING) * gain @ noise @ gain.T
        self.unseen = 0.0

    def _compare(self, box: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sensor = np.hstack([EYE, ZERO, np.linalg.cholesky(LASTING * noise)])
        return sensor, box - sensor @ self.state, sensor @ self.covariance @ sensor.T + (1 - LASTING) * noise


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.time = 0.0

    def step(self, message: UncertainDetectionArray) -> list[Track]:
        now = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
        seconds, self.time = now - self.time, now
        # Time runs backward when a bag loops, and then nothing carries over.
        self.tracks = [track for track in self.tracks if seconds >= 0 and track.unseen + seconds <= PATIENCE]
        for track in self.tracks:
            track.predict(seconds)
        free = list(self.tracks)
        for detection in message.detections:  # the surest choose first
            box, noise = measurement(detection)
            distances = {track: track.distance(box, noise) for track in free if track.label == detection.label}
            nearest = min(distances, key=distances.get, default=None)
            if nearest and distances[nearest] < GATE:
                nearest.update(box, noise)
                free.remove(nearest)
            elif detection.score > 0.5:
                self.tracks.append(Track(detection.label, box, noise))
        return self.tracks


def main() -> None:
    rclpy.init()
    node, tracker = rclpy.create_node("tracker"), Tracker()

    def show(message: UncertainDetectionArray) -> None:
        for track in tracker.step(message):
            (x, y), (across, down) = track.state[:2], np.sqrt(track.covariance.diagonal()[:2])
            print(f"{track.label} {track.number}: x {x:.0f} ±{across:.1f}, y {y:.0f} ±{down:.1f}", flush=True)

    node.create_subscription(UncertainDetectionArray, "detections", show, 10)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
