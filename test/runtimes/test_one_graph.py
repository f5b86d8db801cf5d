"""What a CUDA graph needs of the pipeline, tested with no GPU."""

import cv2
import numpy as np
import pytest
import torch
from made import assert_same, untrained
from torch._subclasses import FakeTensorMode

from uq_tta_ros import Detector
from uq_tta_ros.core.sizes import Capacity, Exact
from uq_tta_ros.runtimes.packing import Packed
from uq_tta_ros.tables import read_objects


def packed(detector, width, height, factor=1):
    pipeline = detector.plan.pipeline(width, height)
    return Packed(pipeline, Capacity.for_views(len(pipeline.layout.views), factor))


def run(graph, *images):
    with torch.inference_mode():
        return graph.unpack(graph(torch.from_numpy(np.stack(images))).numpy())


@pytest.mark.parametrize("method", ["balanced", "paper"])
def test_a_padded_batch_gives_what_each_frame_does_with_exact_sizes(detector, street, files, method):
    plain = detector(runtime="eager").changed(method=method, size=192)
    images = [street, cv2.imread(str(files[0])), street * 0]
    table = run(packed(plain, 1280, 720, 2), *images)
    assert (table["load"] <= 1).all() and (table["unseen"] > 0).tolist() == [False, False, True]
    for image, outcome in zip(images, plain.read(table)):
        expected = plain.run(image)
        assert_same(outcome.found + outcome.faint, expected.found + expected.faint, 2e-3)


def test_a_frame_that_overflows_says_so_and_is_whole_with_more_room(detector, street):
    plain, crowd = detector(runtime="eager").changed(method="fast"), np.tile(street[280:460], (4, 1, 1))
    small, large = (run(packed(plain, 1280, 720, factor), crowd) for factor in (1, 4))
    assert large["load"] <= 1 < small["load"]
    assert_same(*(read_objects(table, 0, plain.plan.names) for table in (large, plain.plan.table([crowd]))), 2e-3)


@pytest.mark.parametrize("model", ["yolov5n.pt", "yolov8n.yaml", "yolo26n.yaml"])
@pytest.mark.parametrize("method", ["balanced", "paper"])
def test_no_shape_depends_on_the_data_and_nothing_is_read_back(data, tmp_path, model, method):
    """Fake tensors have shapes and no values, so either would raise, as it does with exact sizes."""
    if model.endswith(".yaml"):
        untrained(model, model := tmp_path / "best.pt")
    cv2.imwrite(str(tmp_path / "mask.png"), np.tri(90, 160, 60, np.uint8) * 255)
    one = Detector(model=model, method=method, device="cpu", runtime="eager", size=160, mask=tmp_path / "mask.png")
    one.plan.runtime.network = one.plan.runtime.module
    graph = packed(one, 320, 180)
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        frames = torch.empty(3, 180, 320, 3, dtype=torch.uint8)
        assert graph(frames).shape[0] == 3
        with pytest.raises(RuntimeError, match="local_scalar_dense"):
            graph.pipeline(frames, Exact())


def test_nothing_is_made_on_the_host(detector, street):
    """A graph cannot upload it."""
    graph = packed(detector(runtime="eager").changed(size=160), 1280, 720)
    expected = run(graph, street)
    with torch.device("meta"), torch.profiler.profile() as profile:
        assert np.array_equal(run(graph, street)["scores"], expected["scores"], equal_nan=True)
    assert [event.name for event in profile.events()].count("aten::lift_fresh") <= 1  # the frames
