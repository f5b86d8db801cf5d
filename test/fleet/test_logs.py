"""Whole logs: many inputs and cameras, runs that are cut off, and Ray."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from conftest import command, need
from made import assert_same
from mcap.reader import make_reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from uq_tta_ros import InputError
from uq_tta_ros.errors import PartialInputError
from uq_tta_ros.formats.bags.writer import write_bag
from uq_tta_ros.formats.jsonl import read_jsonl
from uq_tta_ros.formats.messages.types import CompressedImage, header
from uq_tta_ros.formats.saved import open_results

TINY = ("--device", "cpu", "--model", "yolov5n.pt", "--method", "fast", "--size", 128, "--precision", "full")
START = 10**18


def make_log(path, street, frames, cameras=("front", "rear"), change=lambda camera, step, image: image):
    small = cv2.resize(street[200:650, 600:], None, fx=0.5, fy=0.5)
    with write_bag(path) as bag:
        for step in range(frames):
            for number, camera in enumerate(cameras):
                if (image := change(camera, step, np.roll(small, step + 50 * number, 1))) is not None:
                    head = header(stamp := START + step * 10**8, camera)
                    jpeg = CompressedImage(head, "jpeg", cv2.imencode(".jpg", image)[1].ravel())
                    bag.write(f"/{camera}/image_raw/compressed", jpeg, stamp)
    return path


@pytest.fixture(scope="module")
def logs(street, tmp_path_factory):
    """Two bags, of which the first has two parts, and what one process makes of them."""
    folder = tmp_path_factory.mktemp("logs")
    bags = [make_log(folder / "monday", street, 150), make_log(folder / "tuesday", street, 40, ["front"])]
    subprocess.run(command("detect", *bags, "--out", folder / "whole.jsonl", *TINY), check=True)
    return bags, (folder / "whole.jsonl").read_text()


def test_every_camera_of_every_input_is_there_and_a_bad_bag_stops_no_other(cli, logs, tmp_path):
    (monday, tuesday), whole = logs
    results = [json.loads(line) for line in whole.splitlines()]
    assert len({(one["source"], one["camera"], one["name"]) for one in results}) == len(results) == 340
    assert results[1]["name"] == f"monday/{START}" and results[1]["camera"] == "/rear/image_raw/compressed"
    assert any(one["faint"] for one in results)

    (tmp_path / "bad.mcap").write_bytes(b"not a bag")
    (tmp_path / "cut.mcap").write_bytes(next(monday.glob("*.mcap")).read_bytes()[:1_500_000])
    with pytest.raises(PartialInputError, match=r"bad\.mcap.*more problems"):
        cli("detect", tmp_path / "bad.mcap", tmp_path / "cut.mcap", tuesday, "--out", tmp_path / "a.jsonl", *TINY)
    sources = [one.source for one in read_jsonl(tmp_path / "a.jsonl")]
    assert sources.count("tuesday") == 40 and 0 < sources.count("cut.mcap") < 300


def test_a_killed_run_goes_on_where_it_was_and_a_finished_one_is_kept(cli, logs, tmp_path, monkeypatch):
    (bags, whole), out = logs, tmp_path / "a.jsonl"
    arguments = "detect", *bags, "--out", out, *TINY
    with subprocess.Popen(command(*arguments)) as process:
        while process.poll() is None and not (out.exists() and out.read_text().count("\n") > 60):
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    out.write_bytes(out.read_bytes()[:-7])  # as a power cut leaves it
    finished = out.read_text().count("\n")
    with pytest.raises(InputError, match="unfinished run that differs in min_score"):
        cli(*arguments, "--min-score", 0.5)

    from uq_tta_ros.detector import Detector

    ran, run_batch = [], Detector.run_batch
    monkeypatch.setattr(Detector, "run_batch", lambda self, images: ran.extend(images) or run_batch(self, images))
    cli(*arguments)
    assert out.read_text() == whole and len(ran) == 340 - finished < 300 and [*tmp_path.iterdir()] == [out]
    with pytest.raises(InputError, match="--overwrite"):
        cli(*arguments)


def test_a_ray_cluster_of_two_nodes_that_loses_a_worker_gives_the_same_lines(logs, tmp_path):
    alone = ["unshare", "--net", *["--map-root-user"] * bool(os.geteuid())]
    need(find_spec("ray") and shutil.which("ip"), "Ray and iproute2")
    need(subprocess.run([*alone, "true"]).returncode == 0, "a network namespace")
    (bags, whole), script = logs, Path(__file__).with_name("two_nodes.py")
    arguments = [sys.executable, script, "detect", *bags, "--out", tmp_path / "a.jsonl", *TINY]
    shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    done = subprocess.run([*alone, *shell, *map(str, arguments)], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "2 workers on 2 nodes" in done.stderr and "A worker died" in done.stderr, (
        done.stderr
    )
    assert (tmp_path / "a.jsonl").read_text() == whole


def test_the_report_without_labels_shows_what_went_wrong_with_each_camera(cli, street, tmp_path):
    def change(camera, step, image):
        if camera == "front":
            return None if step in (20, 21, 22) else image * (not 5 <= step < 9)
        return np.roll(image, 10 - step, 1) if 10 < step < 16 else image

    make_log(tmp_path / "log", street, 30, change=change)
    cli("detect", tmp_path / "log", "--out", tmp_path / "a.jsonl", *TINY)
    assert "4 blind, 5 frozen, 3 lost" in cli("evaluate", tmp_path / "a.jsonl", "--out", tmp_path)
    cameras = json.loads((tmp_path / "metrics.json").read_text())["unlabelled"]["cameras"]
    assert [[one[key] for key in ("frames", "blind", "frozen", "lost")] for one in cameras] == [
        [27, 4, 0, 3],
        [30, 0, 5, 0],
    ]
    assert "image/jpeg" in (tmp_path / "report.html").read_text()


def test_detect_and_track_draw_a_video_for_each_camera(cli, street, tmp_path):
    make_log(tmp_path / "log", street, 8)
    for name in ("detect", "track"):
        cli(name, tmp_path / "log", "--out", tmp_path / f"{name}.jsonl", "--draw", tmp_path / f"{name}.mp4", *TINY)
        for camera in ("front", "rear"):
            with av.open(tmp_path / f"{name}-{camera}-image_raw.mp4") as film:
                assert [frame.time for frame in film.decode(video=0)] == pytest.approx(np.arange(8) / 10)
    with pytest.raises(InputError, match=r"front-image_raw\.mp4 exists"):
        cli("detect", tmp_path / "log", "--out", tmp_path / "b.jsonl", "--draw", tmp_path / "track.mp4")


def test_a_bag_with_pictures_carries_what_a_viewer_needs(cli, folder, tmp_path):
    cli("detect", folder, "--out", tmp_path / "bag", "--pictures", *TINY)
    cli("detect", folder, "--out", tmp_path / "a.jsonl", *TINY)
    expected, store, messages = list(read_jsonl(tmp_path / "a.jsonl")), get_typestore(Stores.EMPTY), {}
    with next((tmp_path / "bag").glob("*.mcap")).open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages():  # by the bag's own definitions alone
            store.register(get_types_from_msg(schema.data.decode(), schema.name))
            messages.setdefault(channel.topic.removeprefix("/uq_tta_detector/"), []).append(
                store.deserialize_cdr(message.data, schema.name)
            )
    assert len(messages["image_annotated/compressed"]) == len(expected) == 6 and any(
        len(one.detections) for one in expected
    )
    for result, image, drawn in zip(expected, messages["image/compressed"], messages["annotations"]):
        corners = [[one.points[0].x, one.points[0].y, one.points[2].x, one.points[2].y] for one in drawn.points[::3]]
        assert corners == result.detections.boxes.tolist() and all(
            one.timestamp == image.header.stamp for one in drawn.points
        )
    with open_results(tmp_path / "bag") as saved:
        for ours, theirs in zip(saved, expected):
            assert_same(ours.faint, theirs.faint, but=["class_probabilities"])


def test_data_outside_the_calibration_is_noticed(cli, data, files, tmp_path):
    def verdict(name, images, *flags):
        (tmp_path / name).mkdir()
        for index, image in enumerate(images):
            cv2.imwrite(str(tmp_path / name / f"{index}.jpg"), image)
        cli("detect", tmp_path / name, "--out", tmp_path / f"{name}.jsonl", "--method", "fast", *flags)
        cli("evaluate", tmp_path / f"{name}.jsonl", "--out", tmp_path / f"{name}-report")
        return json.loads((tmp_path / f"{name}-report/metrics.json").read_text())["unlabelled"]

    streets = [cv2.imread(str(file)) for file in files[::7]]
    people = [cv2.imread(str(file)) for file in sorted((data / "coco/check/images").iterdir())[:16]]
    usual = verdict("usual", streets, "--calibration", "bdd100k")
    assert usual["unfamiliar_share"] < 0.05 < verdict("people", people, "--calibration", "bdd100k")["unfamiliar_share"]
    assert usual["doubt"] < 0.65 < verdict("upside-down", [image[::-1] for image in streets])["doubt"]
    pages = [(tmp_path / f"{name}-report/report.html").read_text() for name in ("usual", "people", "upside-down")]
    assert ["The data lies outside" in page for page in pages] == [False, True, True]
