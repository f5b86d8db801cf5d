"""BDD100K's JSON, in its 2018 and 2020 layouts."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.classes import common_name
from uq_tta_ros.formats.labels.frame_labels import CONDITIONS, FrameLabels, Place, bounding_box, is_set
from uq_tta_ros.formats.labels.json_stream import JsonStream, stream
from uq_tta_ros.settings import ROAD_CLASSES

SUFFIX, _LAYOUT = ".json", "BDD100K's"


def recognises(file: Path) -> bool:
    """A list has no mark of its own, so this comes last among the JSON formats."""
    with stream(file, _LAYOUT) as content:
        return content.is_list() or content.first("frames.item") is not None


def read(files: list[Path], place: Place) -> Iterator[FrameLabels]:
    for file in files:
        with stream(file, _LAYOUT) as content:
            yield from _many_frames(content) if content.is_list() else _one_image(content)


def _many_frames(content: JsonStream) -> Iterator[FrameLabels]:
    # A few real frames lack the key, but a file without it would pass for empty scenes.
    if content.first("item") and not any("labels" in frame for frame in content.items("item")):
        raise ValueError("no frame has 'labels'")
    return map(_frame, content.items("item"))


def _one_image(content: JsonStream) -> Iterator[FrameLabels]:
    name = content.first("name")
    attributes = content.first("attributes") if name else None
    return (_frame({"name": name, "attributes": attributes} | frame) for frame in content.items("frames.item"))


def _frame(frame: Json) -> FrameLabels:
    rows, drawn = [], []
    for label in frame.get("labels") or frame.get("objects") or ():
        if box := _box(label):
            flags = (label.get("attributes") or {}).items()
            crowd = (
                any(is_set(value) for key, value in flags if key.lower() in ("crowd", "ignored")) if flags else False
            )
            rows.append((box, label["category"], crowd))
            drawn.append(label)
    attributes = frame.get("attributes") or {}
    conditions = {key: sys.intern(str(attributes[key]).strip().casefold()) for key in CONDITIONS if attributes.get(key)}
    video = frame.get("videoName") or frame.get("video_name") or ""
    identities = [label.get("id") for label in drawn] if video else ()  # single pictures number their labels too
    places = np.array([*map(_place, drawn)]) if any("box3d" in label or "odom" in label for label in drawn) else None
    return FrameLabels.of(frame["name"].strip(), rows, str(video), conditions, identities=identities, places=places)


def _place(label: Json) -> np.ndarray:
    given = (label.get("box3d") or {}).get("location"), label.get("odom")
    return np.array([one if isinstance(one, list) and len(one) == 3 else [np.nan] * 3 for one in given], float)


def _box(label: Json) -> list[float] | None:
    """An object may be drawn as polygons. Lanes and areas are too, and those have no box."""
    if box := label.get("box2d"):
        return [box["x1"], box["y1"], box["x2"], box["y2"]]
    if label.get("poly2d") and common_name(label["category"]) in ROAD_CLASSES:
        parts = (part["vertices"] if isinstance(part, dict) else [part[:2]] for part in label["poly2d"])
        return bounding_box(point for part in parts for point in part)
    return None
