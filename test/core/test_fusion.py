from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from made import EVERYWHERE, assert_same, candidates, fuse, fusion

from uq_tta_ros.core.sizes import Capacity, Padded
from uq_tta_ros.detections import to_centre_size, to_corners
from uq_tta_ros.settings import METHODS, ROAD_CLASSES

VOTE, BOX = METHODS["balanced"], [100, 100, 200, 180]


def iou(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def naive(found, method):
    """The paper's steps, one box at a time."""
    boxes, scores, views = (column[found.filled] for column in (found.boxes, found.scores, found.view))
    boxes, scores, views = boxes.tolist(), scores.double().numpy(), views.tolist()
    label, best = scores.argmax(1).tolist(), scores.max(1).tolist()

    def nms(among, key):
        kept = []
        for i in sorted((i for i in among if best[i] > 0.25), key=lambda i: -best[i]):
            if all(key(i) != key(k) or iou(boxes[i], boxes[k]) <= 0.45 for k in kept):
                kept.append(i)
        return kept

    if method.nms_each_pass:
        selected = nms(range(len(boxes)), lambda i: (label[i], views[i]))
    else:
        selected = [i for i in range(len(boxes)) if best[i] > method.selection]
    results = []
    for centre in nms(selected, label.__getitem__)[:100]:
        near = {i: iou(boxes[i], boxes[centre]) for i in selected if label[i] == label[centre]}
        for_box = [i for i in near if near[i] >= method.spread_iou]
        for_class = [centre] if method.vote_iou == 1 else [i for i in near if near[i] >= method.vote_iou]
        covariance = np.cov(np.array([boxes[i] for i in for_box]).T, bias=True) + 0.01 * np.eye(4)
        results.append((scores[for_class].mean(0), np.mean([boxes[i] for i in for_class], axis=0), covariance))
    return sorted((result for result in results if result[0].max() > 0.25), key=lambda result: -result[0].max())


def assert_equals_naive(detections, expected):
    detections = detections[detections.scores > 0.25]
    assert len(detections) == len(expected) > 0
    for index, (scores, box, covariance) in enumerate(expected):
        chances = scores / scores.sum()
        assert detections.labels[index] == detections.names[scores.argmax()]
        assert detections.scores[index] == pytest.approx(scores.max())
        np.testing.assert_allclose(detections.boxes[index], box)
        np.testing.assert_allclose(detections.covariances[index], covariance, atol=1e-7)
        np.testing.assert_allclose(detections.class_probabilities[index], chances, atol=1e-6)
        assert detections.class_entropies[index] == pytest.approx(-sum(p * np.log(p) for p in chances if p), abs=1e-5)
        entropy = np.log(np.linalg.det(2 * np.pi * np.e * covariance)) / 2
        assert detections.box_entropies[index] == pytest.approx(entropy, abs=1e-5)


def generated(seed, objects=12):
    rng, rows = np.random.default_rng(seed), []
    for corner, side in zip(rng.uniform(0, 600, (objects, 2)), rng.uniform(20, 120, (objects, 2))):
        for _ in range(rng.integers(1, 25)):
            box = np.hstack([corner, corner + side]) + rng.normal(0, rng.choice([0.2, 3]), 4)
            rows.append((box.tolist(), dict(zip(ROAD_CLASSES, rng.uniform(size=6) ** 6)), rng.integers(3)))
    return candidates(rows, [EVERYWHERE] * 3)


@pytest.mark.parametrize("name", ["paper", "output-redundancy", "mc-dropout"])
@pytest.mark.parametrize(("seed", "objects"), [(0, 3), (1, 12), (2, 12), (3, 60)])
def test_clustering_equals_the_naive_loop_on_generated_boxes(name, seed, objects):
    found = generated(seed, objects)
    assert_equals_naive(fuse(METHODS[name], found), naive(found, METHODS[name]))


@pytest.mark.parametrize("name", ["paper", "single", "output-redundancy", "mc-dropout", "mc-dropout-tuned"])
def test_clustering_equals_the_naive_loop_on_real_frames(detector, files, street, name):
    one = detector().changed(method=name)
    for image in (street, cv2.imread(str(files[0]))):
        found = one.plan.candidates(image)
        assert_equals_naive(one.plan.fuse(found), naive(found, METHODS[name]))


@pytest.mark.parametrize("name", METHODS)
def test_covariances_are_symmetric_and_positive_definite(name):
    for found in (generated(4), candidates([(BOX, {"car": 0.9}, 0)] * 5), candidates([])):
        covariances = fuse(METHODS[name], found).covariances
        assert (covariances == covariances.swapaxes(1, 2)).all()
        assert (np.linalg.eigvalsh(covariances) > 0.0099).all()


def test_comparing_in_blocks_changes_nothing(monkeypatch):
    whole = fuse(VOTE, generated(5))
    monkeypatch.setattr("uq_tta_ros.core.sizes._BLOCK", 300)
    assert_same(fuse(VOTE, generated(5)), whole)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_padded_sizes_give_what_exact_ones_do(name, seed):
    found, sizes = generated(seed, 30), Padded(Capacity.for_views(3, 2))
    assert_same(fuse(METHODS[name], found, sizes), fuse(METHODS[name], found))
    assert 0 < sizes.load <= 1


@pytest.mark.parametrize("kind", ["strong", "contenders", "centres", "members"])
def test_too_little_room_of_any_kind_is_noticed(kind):
    sizes = Padded(replace(Capacity.for_views(3), **{kind: 4}))
    fusion(VOTE)(generated(1), sizes)
    assert sizes.load > 1


def test_a_chain_of_boxes_longer_than_the_rounds_of_nms_is_noticed():
    chain = candidates([([20 * step, 0, 20 * step + 70, 50], {"car": 0.9 - step / 100}, 0) for step in range(30)])
    few, many = (Padded(replace(Capacity.for_views(1), rounds=rounds)) for rounds in (8, 32))
    fusion(VOTE)(chain, few)
    assert_same(fuse(VOTE, chain, many), fuse(VOTE, chain))
    assert many.load <= 1 < few.load


def test_no_box_is_dropped_from_a_crowd():
    rows = [([x, y, x + 15, y + 15], {"person": 0.9}, 0) for x in range(0, 1260, 20) for y in range(0, 700, 20)]
    assert len(fuse(VOTE, candidates(rows))) == len(rows) > 2000


def test_views_vote_on_the_box():
    found = fuse(VOTE, candidates([(BOX, {"car": 0.6}, 0), ([106, 100, 206, 180], {"car": 0.3}, 1)], [EVERYWHERE] * 2))
    assert found.boxes[0] == pytest.approx([102, 100, 202, 180])
    assert (found.raw_scores[0], found.views[0]) == (pytest.approx(0.45), 2)


def test_only_a_view_that_could_see_an_object_votes_against_it():
    rows = [(BOX, {"car": 0.8}, 0)]
    assert fuse(VOTE, candidates(rows, [EVERYWHERE, [150, 0, 900, 500]])).raw_scores[0] == pytest.approx(0.8)
    assert fuse(VOTE, candidates(rows, [EVERYWHERE, [50, 0, 900, 500]])).raw_scores[0] == pytest.approx(0.4)


def test_confusable_classes_give_one_detection_that_shows_the_doubt():
    rows = [(BOX, {"car": 0.6}, 0), (BOX, {"truck": 0.5}, 0)]
    found = fuse(VOTE, candidates(rows))
    assert found.labels.tolist() == ["car"]
    assert 0.3 < found.class_probabilities[0, ROAD_CLASSES.index("truck")] < 0.5
    assert len(fuse(VOTE, candidates(rows), confusable=[])) == 2


def test_a_rider_is_never_merged_with_the_vehicle():
    rows = [(BOX, {"person": 0.7, "motorcycle": 0.3}, 0), (BOX, {"motorcycle": 0.6}, 0), (BOX, {"bicycle": 0.4}, 0)]
    assert fuse(VOTE, candidates(rows)).labels.tolist() == ["person", "motorcycle"]


def test_a_lone_box_gets_a_wide_covariance():
    found = fuse(VOTE, candidates([(BOX, {"car": 0.9}, 0)]))
    assert not found.calibrated[0] and found.gate95[0] == 9.49
    assert (np.sqrt(found.covariances[0].diagonal()) > 0.05 * np.array([100, 80, 100, 80])).all()


def test_fusion_makes_no_tensor_on_the_default_device(detector, street):
    """On a GPU, such a tensor would be on the wrong device."""
    for name in ("balanced", "mc-dropout"):
        one = detector(runtime="eager").changed(method=name)
        expected = one(street)
        with torch.device("meta"):
            assert_same(one(street), expected)


def test_corners_to_centre_and_size_agrees_with_sampling():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(4, 4))
    corners, covariance = np.array([[10.0, 20, 90, 80]]), (root @ root.T)[None]
    x1, y1, x2, y2 = rng.multivariate_normal(corners[0], covariance[0], 200_000).T
    box, moved = to_centre_size(corners, covariance)
    assert box.tolist() == [[50, 50, 80, 60]]
    np.testing.assert_allclose(moved[0], np.cov([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]), atol=0.1)
    np.testing.assert_allclose(to_corners(box, moved)[1], covariance)
