"""What only a real GPU can show."""

import shutil

import cv2
import numpy as np
import pytest
import torch
from made import GPU, assert_same, disagreement, share_alike

from uq_tta_ros import Detector
from uq_tta_ros.errors import PartialInputError
from uq_tta_ros.fleet.detect import detect
from uq_tta_ros.formats.jsonl import read_jsonl
from uq_tta_ros.runtimes import compiling

pytestmark = GPU


def test_a_frame_is_one_upload_one_replay_and_one_wait(detector, street):
    one = detector(device="cuda", runtime="cuda-graph").changed(method="accurate", size=320)
    for _ in range(4):
        one(street)
    with torch.profiler.profile() as profile:
        one(street)
    calls = [event.name for event in profile.events()]
    names = "cudaMemcpyAsync", "cudaGraphLaunch", "cudaStreamSynchronize", "cudaLaunchKernel"
    assert [calls.count(name) for name in names] == [1, 1, 1, 0]


@pytest.mark.parametrize("copies", [1, 2, 4])
def test_a_crowd_that_overflows_loses_no_object(detector, street, copies):
    crowd = cv2.resize(np.tile(street[280:460], (4 * copies, copies, 1)), (1280, 720), interpolation=cv2.INTER_AREA)
    fast, plain = (detector(device="cuda", runtime=runtime, precision="full") for runtime in ("cuda-graph", "eager"))
    expected = plain(crowd)
    for _ in range(5):
        found = fast(crowd)
        assert abs(len(found) - len(expected)) <= 1 and share_alike(expected, found, 1, 0.02) > 0.97


def test_the_compiled_graph_takes_over_and_agrees(data, street):
    one = Detector()
    before = [one(street) for _ in range(4)][-1]
    one.settle()
    assert one.engine.description == "cuda, CUDA graph, fp16" and not one.engine.fallback
    assert max(disagreement(before, one(street)).values()) < 0.1


def test_the_graph_runs_on_where_it_cannot_be_compiled(data, street, monkeypatch):
    monkeypatch.setattr(compiling, "find_spec", lambda name: None)
    one = Detector()
    before = [one(street) for _ in range(4)][-1]
    one.settle()
    assert "needs Triton" in one.engine.fallback
    assert_same(one(street), before, 1e-3)


def test_offline_jpegs_give_the_hosts_answers_and_a_bad_one_costs_no_other(detector, files, tmp_path):
    for file in files[:40]:
        shutil.copy(file, tmp_path)
    (tmp_path / files[3].name).write_bytes(files[3].read_bytes()[:9000])
    cv2.imwrite(str(tmp_path / "z.jpg"), cv2.imread(str(files[0]), cv2.IMREAD_GRAYSCALE))
    with pytest.raises(PartialInputError, match="truncated"):
        detect(tmp_path, tmp_path / "out.jsonl", {"runtime": "cuda-graph"})
    results, plain = list(read_jsonl(tmp_path / "out.jsonl")), detector(device="cuda", runtime="eager")
    pairs = [(plain(cv2.imread(str(tmp_path / one.name))), one.detections) for one in results]
    shares = [share_alike(theirs, ours, 4, 0.06) for theirs, ours in pairs if len(theirs)]
    assert len(results) == 40 and np.mean(shares) > 0.9
