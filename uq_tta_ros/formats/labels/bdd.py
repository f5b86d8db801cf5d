"""BDD100K's JSON, in its 2018 and 2020 layouts."""

import sys
from collections.abc import Iterator
from pathlib import Path

from uq_tta_ros.checks import Json
from uq_tta_ros.formats.labels.frame_labels import CONDITIONS, FrameLabels
from uq_tta_ros.formats.labels.json_stream import JsonStream, stream

SUFFIX = ".json"


def recognises(file: Path) -> bool:
    return True  # it has no mark of its own, so it comes last among the JSON formats


def read(files: list[Path], folder: Path, model_names: tuple[str, ...]) -> Iterator[FrameLabels]:
    for file in files:
        with stream(file) as content:
            yield from _many_frames(content) if content.is_list() else _one_image(content)


def _many_frames(content: JsonStream) -> Iterator[FrameLabels]:
    # A few real frames lack the key, but a file without it would pass for empty scenes.
    if next(content.items("item"), None) and not any("labels" in frame for frame in content.items("item")):
        raise ValueError("no frame has 'labels'")
    return map(_frame, content.items("item"))


def _one_image(content: JsonStream) -> Iterator[FrameLabels]:
    name = next(content.items("name"), None)
    attributes = next(content.items("attributes"), None) if name else None
    return (_frame({"name": name, "attributes": attributes} | frame) for frame in content.items("frames.item"))


def _frame(frame: Json) -> FrameLabels:
    rows = []
    for label in frame.get("labels") or frame.get("objects") or ():
        if box := label.get("box2d"):  # lanes and areas have none
            flags = {key.lower(): value for key, value in (label.get("attributes") or {}).items()}
            crowd = any(str(flags.get(key)).lower() in ("true", "1") for key in ("crowd", "ignored"))
            rows.append(([box["x1"], box["y1"], box["x2"], box["y2"]], label["category"], crowd))
    attributes = frame.get("attributes") or {}
    conditions = {key: sys.intern(str(attributes[key]).strip().casefold()) for key in CONDITIONS if attributes.get(key)}
    video = frame.get("videoName") or frame.get("video_name") or ""
    return FrameLabels.of(frame["name"].strip(), rows, video=str(video), conditions=conditions)
