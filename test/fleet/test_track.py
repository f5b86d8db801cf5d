import json
import shutil

import numpy as np
import pytest
from conftest import QUICK
from world import START_NS, camera_info

from uq_tta_ros import InputError
from uq_tta_ros.formats.bags.writer import write_bag
from uq_tta_ros.formats.messages.images import image_message
from uq_tta_ros.formats.messages.sensors import cloud_message
from uq_tta_ros.formats.messages.types import Image, header


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_real_drive_is_tracked_in_metres_with_error_bars_that_hold(cli, data, tmp_path):
    cli("track", data / "drives/kitti/bag", "--out", tmp_path / "a.jsonl")
    printed = cli("evaluate", tmp_path / "a.jsonl", "--labels", data / "drives/kitti/labels.json", "--out", tmp_path)
    figures = json.loads((tmp_path / "metrics.json").read_text())["tracks"]
    position, vehicles = figures["position"], figures["identity"]["vehicle"]
    assert vehicles["hota"] > 63 and vehicles["switches"] <= 4 and "HOTA" in printed
    assert position["matched"] > 0.8 and position["median_error"] < 0.35 and 0.9 < position["coverage"] < 0.98
    assert figures["velocity"]["coverage"] > 0.88 and "From above" in (tmp_path / "report.html").read_text()


def test_six_cameras_at_two_frames_a_second_keep_identities_round_a_car_park(cli, data, tmp_path):
    cli("track", data / "drives/nuscenes/bag", "--out", tmp_path / "a.jsonl")
    cli("evaluate", tmp_path / "a.jsonl", "--labels", data / "drives/nuscenes/labels.json", "--out", tmp_path)
    figures = json.loads((tmp_path / "metrics.json").read_text())["tracks"]
    position, shared = figures["position"], figures["across_cameras"]
    assert position["matched"] > 0.55 and position["median_error"] < 0.45 and 0.9 < position["coverage"] < 0.98
    # Another chip's rounding moves these by some points.
    assert shared["one_identity"] > 0.65 and shared["at_once"]["one_identity"] > 0.8


def test_a_folder_is_tracked_in_pixels_at_its_rate(cli, data, tmp_path):
    (tmp_path / "in").mkdir()
    for file in sorted((data / "mot/TUD-Stadtmitte/img1").iterdir())[:6]:
        shutil.copy(file, tmp_path / "in")
    cli("track", tmp_path / "in", "--out", tmp_path / "a.jsonl", "--rate", 25, *QUICK)
    first, *_, last = lines(tmp_path / "a.jsonl")
    assert (last["stamp_ns"], last["frame"]) == (2 * 10**8, None)
    assert len({one["id"] for one in first["tracks"]} & {one["id"] for one in last["tracks"]}) >= 3
    assert {one[key] for one in last["tracks"] for key in ("position", "velocity", "position_covariance")} == {None}
    with pytest.raises(InputError, match="--overwrite"):
        cli("track", tmp_path / "in", "--out", tmp_path / "a.jsonl")
    with pytest.raises(InputError, match="sizes: the model has no class 'persn'"):
        cli("track", tmp_path / "in", "--out", tmp_path / "b.jsonl", "--sizes", "persn=1x1x1", *QUICK)


def test_a_bags_depth_is_no_camera_and_a_blind_frame_is_marked(cli, street, tmp_path):
    with write_bag(tmp_path / "bag") as bag:
        for index, image in enumerate([street, street * 0, street]):
            head, depth = header(stamp := START_NS + index * 10**8, "front"), np.full((90, 160), 25_000, np.uint16)
            bag.write("/front/camera_info", camera_info(), stamp)
            bag.write("/front/image_raw", image_message(image, head), stamp)
            bag.write("/aligned/image_raw", Image(head, 90, 160, "16UC1", 0, 320, depth.view(np.uint8).ravel()), stamp)
            bag.write("/one/points", cloud_message(np.zeros((1, 3)), head), stamp)
            bag.write("/other/points", cloud_message(np.zeros((1, 3)), head), stamp)
    cli("track", tmp_path / "bag", "--out", tmp_path / "a.jsonl", *QUICK)
    first, blind, last = lines(tmp_path / "a.jsonl")
    assert blind["blind"] and (last["camera"], last["frame"]) == ("/front/image_raw", "front")
    depths = [one["position"][2] for one in first["tracks"] + first["tentative"] if one["from_points"]]
    assert depths and 25 < np.median(depths) < 28
    with pytest.raises(InputError, match=r"no cloud or depth image on /lidar; choose from: /one/points"):
        cli("track", tmp_path / "bag", "--out", tmp_path / "b.jsonl", "--points", "lidar")
