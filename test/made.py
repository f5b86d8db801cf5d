"""Small inputs made by hand."""

import copy

import numpy as np
import pytest
import torch

from uq_tta_ros.core.boxes import FrameSize
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.clustering import ClassGroups
from uq_tta_ros.core.fusion import Fusion
from uq_tta_ros.core.sizes import Exact
from uq_tta_ros.detections import COLUMNS
from uq_tta_ros.formats.bags.results import ResultWriter
from uq_tta_ros.formats.bags.writer import write_bag
from uq_tta_ros.formats.columns import from_rows
from uq_tta_ros.formats.jsonl import write_jsonl
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.models.library import ultralytics
from uq_tta_ros.runtimes.eager import to_host
from uq_tta_ros.settings import ROAD_CLASSES
from uq_tta_ros.tables import read_objects

GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
EVERYWHERE = [-np.inf, -np.inf, np.inf, np.inf]


def candidates(rows, bounds=(EVERYWHERE,)):
    """One frame's, from rows of box, {class: score}, and view. An empty place follows them."""
    padded = [*rows, ([0, 0, 0, 0], {}, 0)]
    return Candidates(
        torch.tensor([[box for box, _, _ in padded]], dtype=torch.float64),
        torch.tensor([[[by_name.get(name, 0.0) for name in ROAD_CLASSES] for _, by_name, _ in padded]]),
        torch.tensor([[view for _, _, view in padded]], dtype=torch.long),
        torch.arange(len(padded))[None] < len(rows),
        torch.tensor([True]),
        torch.tensor(bounds, dtype=torch.float64),
        torch.ones(len(bounds), dtype=torch.float64),
        FrameSize.of(1280, 720, 0.5),
    )


def fusion(method, confusable=(("car", "truck", "bus"), ("bicycle", "motorcycle"))):
    return Fusion(method, ClassGroups.of(ROAD_CLASSES, confusable if method.merge_confusable else []))


def fuse(method, found, sizes=None, **options):
    return read_objects(to_host(fusion(method, **options)(found, sizes or Exact())), 0, ROAD_CLASSES)


def record(box, score=0.9, label="car", variance=4.0, **more):
    return {"label": label, "score": score, "box": box, "covariance": (variance * np.eye(4)).tolist()} | more


def detections(*records):
    return from_rows(records)


def labelled(name, *rows, **about):
    """From rows of box, category, and optionally the crowd flag."""
    return FrameLabels.of(name, [(*row, False)[:3] for row in rows], **about)


def assert_same(first, second, tolerance=1e-6, but=()):
    for name in COLUMNS.keys() - but:
        ours, theirs = getattr(first, name), getattr(second, name)
        if COLUMNS[name].dtype is float:
            np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=tolerance, err_msg=name)
        else:
            assert ours.tolist() == theirs.tolist(), name


def share_alike(first, second, pixels, score):
    """The share of the first's detections that the second has too."""
    close = (np.abs(first.boxes[:, None] - second.boxes).max(2) <= pixels) & (first.labels[:, None] == second.labels)
    return (close & (np.abs(first.scores[:, None] - second.scores) <= score)).any(1).mean()


def disagreement(first, second):
    """Between two runs' confident detections of the same objects, the 90th percentile of how far these are apart:
    boxes, as a share of σ; scores; and covariances, as the log of the worst ratio of σ in any direction."""
    first = first[first.scores > 0.4]
    apart = np.abs(first.boxes[:, None] - second.boxes).max(2) + 1e6 * (first.labels[:, None] != second.labels)
    second = second[apart.argmin(1)]
    ours, theirs = first.gated_covariances, second.gated_covariances
    gaps = {
        "boxes": (np.abs(first.boxes - second.boxes) / np.sqrt(ours.diagonal(axis1=1, axis2=2))).max(1),
        "scores": np.abs(first.scores - second.scores),
        "covariances": np.abs(np.log(np.linalg.eigvals(np.linalg.solve(ours, theirs)).real)).max(1) / 2,
    }
    return {name: np.percentile(values, 90) for name, values in gaps.items()}


def empty_scene(height=48, width=64):
    """Sharp, so that it is not blind, and with nothing to detect."""
    side = max(8, width // 40)
    squares = np.add.outer(np.arange(height) // side, np.arange(width) // side) % 2
    return np.dstack([(80 + 40 * squares).astype(np.uint8)] * 3)


def untrained(architecture, path, fused=False, channels=3):
    """Saved as Ultralytics' trainer saves, with weights lively enough for the outputs to depend on the image."""
    torch.manual_seed(0)
    kind = "Segmentation" if "seg" in architecture else "Pose" if "pose" in architecture else "Detection"
    model = getattr(ultralytics().nn.tasks, f"{kind}Model")(architecture, ch=channels, nc=3, verbose=False)
    model.names = {0: "cone", 1: "car", 2: "truck"}
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.constant_(layer.weight, 0.3)
    with torch.no_grad():
        model.train()(torch.rand(4, channels, 128, 128))
    saved = copy.deepcopy(model).eval().half()
    torch.save(
        {"model": None, "ema": saved.float().fuse(verbose=False) if fused else saved, "train_args": {"imgsz": 160}},
        path,
    )
    return model.eval().half().float()


def save_results(path, results, settings):
    if path.suffix == ".jsonl":
        return write_jsonl(path, results, settings)
    with write_bag(path) as bag:
        writer = ResultWriter(bag, settings)
        for result in results:
            writer.write(result)
    return writer.count
