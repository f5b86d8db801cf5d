"""Scores tracks against labels with identities: HOTA and switches through TrackEval, and positions in metres."""

import contextlib
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from uq_tta_ros.checks import Json
from uq_tta_ros.classes import common_name
from uq_tta_ros.detections import CHI2_95_2D
from uq_tta_ros.errors import InputError
from uq_tta_ros.evaluation.overlaps import area
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.formats.track_lines import TrackLine

GROUPS = dict.fromkeys(("car", "truck", "bus"), "vehicle") | dict.fromkeys(("bicycle", "motorcycle"), "cycle")
LEAST_HEIGHT = 25  # pixels. A smaller box that matches no label is left out, as KITTI has it
IDENTITY_IOU, POSITION_IOU = 0.5, 0.3  # labels in metres often have projected cuboids for boxes
_SAME_MOMENT_NS = 10**8
_LONGEST_DIFFERENCE = 1.5  # seconds over which a true velocity is taken


class Pair(NamedTuple):
    """A labelled object in one frame, and the track that matches it."""

    line: TrackLine
    identity: str
    true: np.ndarray  # (3,) in the line's frame; NaN if the labels do not say
    distance: float  # from the camera
    row: int | None


def trackeval() -> object:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it lists the data sets that it cannot load
            from trackeval import metrics
    except ImportError:
        raise InputError(
            "scoring tracks needs TrackEval: pip install --no-deps trackeval tabulate pycocotools"
        ) from None
    return metrics


class TrackScores:
    """Each camera is a sequence of its own, and each group of confusable classes is scored apart."""

    def __init__(self, classes: ClassMap) -> None:
        self.classes, self.pairs = classes, list[Pair]()
        self._groups = np.array([GROUPS.get(common_name(name), name) for name in classes.names] + [""])
        self._sequences: dict[str, dict[str, list[tuple]]] = defaultdict(lambda: defaultdict(list))

    def add(self, line: TrackLine, labels: FrameLabels) -> None:
        truth, rows = self.classes.truth(labels, *line.size), self.classes.rows(labels)
        identities = np.array([labels.identities[row] if labels.identities else "" for row in rows], str)
        ours, theirs = self._groups[self.classes.indices(line.labels)], self._groups[truth.classes]
        shared = _shared(truth.boxes, line.boxes)
        ious = shared / np.maximum(area(truth.boxes)[:, None] + area(line.boxes) - shared, 1e-9)
        for group in {*self._groups.tolist()} - {""}:
            mine, real = (
                np.flatnonzero(ours == group),
                np.flatnonzero((theirs == group) & ~truth.ignored & (identities != "")),
            )
            if len({*identities[real]}) < len(real):
                raise InputError(f"{labels.name} has one identity on two labels")
            ignored = (
                shared[(theirs == group) & (truth.ignored | (identities == ""))].max(0, initial=0)
                > area(line.boxes) / 2
            )
            kept = ~(ignored | (line.boxes[:, 3] - line.boxes[:, 1] < LEAST_HEIGHT))[mine]
            table = ious[np.ix_(real, mine)]
            kept[[*_matches(table, IDENTITY_IOU).values()]] = True
            sequence = f"{line.camera} {labels.video or labels.name.rpartition('/')[0]}"
            self._sequences[group][sequence].append((identities[real], line.ids[mine[kept]], table[:, kept]))
            matches = _matches(table, POSITION_IOU)
            for index, label in enumerate(real) if labels.places is not None else ():
                true, distance = _true_place(labels.places[rows[label]], line)  # type: ignore[index]
                self.pairs.append(
                    Pair(line, identities[label], true, distance, mine[matches[index]] if index in matches else None)
                )

    def identity(self) -> dict[str, Json]:
        """For each group that has labels."""
        metrics = trackeval()
        hota, clear = metrics.HOTA(), metrics.CLEAR({"PRINT_CONFIG": False})  # type: ignore[attr-defined]
        figures = {}
        for group, sequences in sorted(self._sequences.items()):
            data = {name: _trackeval_data(frames) for name, frames in sequences.items()}
            if labelled := sum(one["num_gt_dets"] for one in data.values()):
                ours, theirs = (
                    metric.combine_sequences({name: metric.eval_sequence(one) for name, one in data.items()})
                    for metric in (hota, clear)
                )
                figures[group] = {key.lower(): 100 * float(ours[key].mean()) for key in ("HOTA", "DetA", "AssA")}
                figures[group] |= {
                    "switches": int(theirs["IDSW"]),
                    "labels": labelled,
                    "matched": float(theirs["CLR_Re"]),
                }
        return figures

    def placed(self) -> list[Pair]:
        return [
            one
            for one in self.pairs
            if one.row is not None and np.isfinite(one.line.metric["position"][one.row] - one.true).all()
        ]

    def position(self) -> Json | None:
        if not (pairs := self.placed()):
            return None
        errors, squares = _errors(pairs, "position", [one.true for one in pairs])
        shares = errors / [one.distance for one in pairs]
        relative = float(np.nanmedian(shares)) if np.isfinite(shares).any() else None
        return _summary(errors, squares, len(self.pairs)) | {"median_share_of_range": relative}

    def velocity(self) -> Json | None:
        """The true one is the central difference of the labels' positions, in each camera's own frames."""
        paths, pairs, trues, known = defaultdict(list), [], [], 0
        for one in self.pairs:
            paths[one.line.camera, one.line.frame, one.identity].append(one)
        placed = set(map(id, self.placed()))
        for path in paths.values():
            for before, one, after in zip(path, path[1:], path[2:]):
                seconds = (after.line.stamp_ns - before.line.stamp_ns) / 1e9
                if 0 < seconds <= _LONGEST_DIFFERENCE and np.isfinite(after.true - before.true).all():
                    known += 1
                    if id(one) in placed and np.isfinite(one.line.metric["velocity"][one.row]).all():
                        pairs.append(one)
                        trues.append((after.true - before.true) / seconds)
        return _summary(*_errors(pairs, "velocity", trues), known) if pairs else None

    def across_cameras(self) -> Json | None:
        """Objects that two cameras' tracks match, and the share that keep one identity.

        `at_once` is over those that two show at one moment, by most such moments. `one_identity` is over all, by each
        camera's usual identity, so it also needs an object to be known again after any time out of sight.
        """
        seen: dict[str, list[tuple[int, str, int]]] = defaultdict(list)
        for one in self.pairs:
            if one.row is not None:
                seen[one.identity].append((one.line.stamp_ns, one.line.camera, one.line.ids[one.row]))
        usual, together = [], []
        for path in map(sorted, seen.values()):
            by_camera = [[number for _, its, number in path if its == camera] for camera in {its for _, its, _ in path}]
            usual += [len({max(ids, key=ids.count) for ids in by_camera}) == 1] if len(by_camera) > 1 else []
            moments = [
                first == second
                for (before, ours, first), (after, theirs, second) in pairwise(path)
                if ours != theirs and after - before < _SAME_MOMENT_NS
            ]
            together += [np.mean(moments) > 0.5] if moments else []
        figures = {"objects": len(usual), "one_identity": float(np.mean(usual))} if usual else None
        at_once = {"objects": len(together), "one_identity": float(np.mean(together))} if together else None
        return figures and figures | {"at_once": at_once}


def level_of(line: TrackLine) -> list[int]:
    """The axes of the ground: x and y, but x and z in an optical frame."""
    return [0, 2] if _in_camera_frame(line) else [0, 1]


def _in_camera_frame(line: TrackLine) -> bool:
    return line.camera_pose is not None and bool((line.camera_pose == np.eye(3, 4)).all())


def _true_place(place: np.ndarray, line: TrackLine) -> tuple[np.ndarray, float]:
    in_camera, in_odom = place
    distance = float(np.hypot(in_camera[0], in_camera[2]))
    if line.frame == "odom" and np.isfinite(in_odom).all():
        return in_odom, distance
    return (in_camera * np.nan if line.camera_pose is None else line.camera_pose @ [*in_camera, 1]), distance


def _errors(pairs: Sequence[Pair], key: str, trues: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """From above: each one's length, and its squared Mahalanobis length."""
    axes = [level_of(one.line) for one in pairs]
    gaps = np.array([(one.line.metric[key][one.row] - true)[level] for one, true, level in zip(pairs, trues, axes)])
    spreads = np.array(
        [one.line.metric[f"{key}_covariance"][one.row][np.ix_(level, level)] for one, level in zip(pairs, axes)]
    )
    return np.linalg.norm(gaps, axis=1), (gaps * np.linalg.solve(spreads, gaps[..., None])[..., 0]).sum(1)


def _summary(errors: np.ndarray, squares: np.ndarray, labels: int) -> Json:
    coverage = float((squares <= CHI2_95_2D).mean())
    return {
        "labels": labels,
        "matched": len(errors) / labels,
        "median_error": float(np.median(errors)),
        "coverage": coverage,
    }


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return np.maximum(sides, 0).prod(2)


def _matches(ious: np.ndarray, least: float) -> dict[int, int]:
    pairs = zip(*linear_sum_assignment(ious * (ious >= least), maximize=True))
    return {row: column for row, column in pairs if ious[row, column] >= least}


def _trackeval_data(frames: list[tuple]) -> Json:
    *both, similarities = zip(*frames)
    data: Json = {"num_timesteps": len(frames), "similarity_scores": similarities}
    for side, ids in zip(("gt", "tracker"), both):
        known = np.unique(np.concatenate(ids))
        data |= {f"{side}_ids": [known.searchsorted(one) for one in ids], f"num_{side}_ids": len(known)}
        data[f"num_{side}_dets"] = sum(map(len, ids))
    return data
