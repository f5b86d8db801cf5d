"""Tracks as JSON Lines, written and read: a line for each frame, with the tracks that its camera sees in it."""

import codecs
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.tracking.tracks import Answer, Tracks

FORMAT = 1
_METRIC = {"position": (3,), "position_covariance": (3, 3), "velocity": (3,), "velocity_covariance": (3, 3)}


class TrackLine(NamedTuple):
    """One frame, as it is scored. What was not known is NaN."""

    name: str
    stamp_ns: int
    camera: str
    frame: str
    size: tuple[int, int]
    camera_pose: np.ndarray | None
    ids: np.ndarray
    labels: np.ndarray
    boxes: np.ndarray
    metric: dict[str, np.ndarray]  # by the keys of a track
    settings: Json


def to_line(answer: Answer, settings: Json | None = None) -> str:
    look, tracks = answer.look, answer.tracks
    line = {
        "format": FORMAT,
        "name": look.name,
        "stamp_ns": look.stamp_ns,
        "camera": look.camera,
        "frame": answer.frame or None,
        "width": look.size[0],
        "height": look.size[1],
        "camera_pose": None if answer.pose is None else answer.pose[:3].tolist(),
        "tracks": [] if tracks is None else _rows(tracks[tracks.in_view & tracks.confirmed]),
        "tentative": [] if tracks is None else _rows(tracks[tracks.in_view & ~tracks.confirmed]),
    }
    optional = {"blind": look.found.blind, "blind_cause": look.found.blind_cause}
    optional |= {"dropped": tracks is None and not look.found.blind, "settings": settings}
    return json.dumps(line | {key: value for key, value in optional.items() if value}, allow_nan=False) + "\n"


def _rows(tracks: Tracks) -> list[Json]:
    always = {"id": tracks.ids, "label": tracks.labels, "score": tracks.scores, "box": tracks.boxes}
    metric = tracks.positions, tracks.position_covariances, tracks.velocities, tracks.velocity_covariances
    columns = {key: column.tolist() for key, column in always.items()}
    for key, column in zip((*_METRIC, "size", "from_points"), (*metric, tracks.sizes, tracks.by_points)):
        columns[key] = [value if placed else None for value, placed in zip(column.tolist(), tracks.placed)]
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


def holds_tracks(path: Path) -> bool:
    """Otherwise it is for the reader of detections to say what is wrong with it."""
    try:
        with path.open("rb") as file:
            return "tracks" in json.loads(next(filter(bytes.strip, iter(lambda: file.readline(2**26), b"")), b"{}"))
    except (OSError, TypeError, ValueError):
        return False


def read_tracks(path: Path) -> Iterator[TrackLine]:
    with path.open("rb") as file:
        for number, text in enumerate(file, 1):
            try:
                if text.strip():
                    yield from_line(json.loads(text.removeprefix(codecs.BOM_UTF8)))
            except KeyError as error:
                raise InputError(f"{path}, line {number}: {error} is missing") from None
            except (AttributeError, OverflowError, TypeError, ValueError) as error:
                if number > 1 and isinstance(error, json.JSONDecodeError) and not text.endswith(b"\n"):
                    raise PartialInputError(f"{path} is cut off in line {number}") from None
                raise InputError(f"{path}, line {number}: not a line of tracks: {error}") from None


def from_line(line: Json) -> TrackLine:
    if line["format"] != FORMAT:
        raise ValueError(f"it has format {line['format']!r}, and this release reads format {FORMAT}")
    rows, pose = line["tracks"], line.get("camera_pose")
    ids, boxes = np.array([row["id"] for row in rows], int), np.array([row["box"] for row in rows], float)
    if len({*ids.tolist()}) < len(ids) or not np.isfinite(boxes).all():
        raise ValueError("an identity is there twice, or a box is not finite")
    metric = {
        key: np.array([row.get(key) or np.full(shape, np.nan) for row in rows], float).reshape(len(rows), *shape)
        for key, shape in _METRIC.items()
    }
    for key in ("position_covariance", "velocity_covariance"):
        if (np.linalg.eigvalsh(metric[key][np.isfinite(metric[key]).all((1, 2)), :2, :2]) <= 0).any():
            raise ValueError(f"a {key} is not positive definite")
    return TrackLine(
        name=str(line["name"]),
        stamp_ns=int(line.get("stamp_ns", 0)),
        camera=str(line.get("camera") or ""),
        frame=str(line.get("frame") or ""),
        size=(int(line.get("width", 0)), int(line.get("height", 0))),
        camera_pose=None if pose is None else np.array(pose, float).reshape(3, 4),
        ids=ids,
        labels=np.array([row["label"] for row in rows], str),
        boxes=boxes.reshape(len(rows), 4),
        metric=metric,
        settings=dict(line.get("settings", {})),
    )
