"""Reads label files: BDD100K in its 2018 and 2020 layouts, COCO, and YOLO text."""

import codecs
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import ijson

from uq_tta_ros.errors import InputError
from uq_tta_ros.evaluation.frame_labels import FrameLabels, Row
from uq_tta_ros.evaluation.yolo_labels import read_yolo_labels

CONDITIONS = ("weather", "timeofday")


def read_labels(path: Path, model_names: tuple[str, ...] = ()) -> list[FrameLabels]:
    """From a JSON file, or a folder of JSON or YOLO text files. `model_names` numbers YOLO's classes by default."""
    if not path.exists():
        raise InputError(f"the labels {path} do not exist")
    files = _files(path, ".json") if path.is_dir() else [path]
    if not files or path.suffix.lower() == ".txt":
        frames = read_yolo_labels(path, _files(path, ".txt") if path.is_dir() else [path], model_names)
    else:
        frames = [frame for file in files for frame in _read_json(file)]
    if not frames:
        raise InputError(f"{path} has no labelled frames")
    return frames


def _files(folder: Path, suffix: str) -> list[Path]:
    return sorted(file for file in folder.rglob("[!.]*") if file.suffix.lower() == suffix)


def _read_json(path: Path) -> Iterator[FrameLabels]:
    # Streamed, since BDD100K's training labels are over 1 GB.
    with path.open("rb") as file:
        try:
            if next(ijson.parse(_rewound(file)))[1] == "start_array":
                # A few real frames lack the key, but a file without it would pass for empty scenes.
                if next(_items(file, "item"), None) and not any("labels" in frame for frame in _items(file, "item")):
                    raise ValueError("no frame has 'labels'")
                yield from map(_bdd_frame, _items(file, "item"))
            elif next(_items(file, "images.item"), None) is not None:
                yield from _coco_frames(file)
            else:
                name = next(_items(file, "name"), None)
                attributes = next(_items(file, "attributes"), None) if name else None
                for frame in _items(file, "frames.item"):
                    yield _bdd_frame({"name": name, "attributes": attributes} | frame)
        except ijson.JSONError as error:
            raise InputError(f"{path} is not valid JSON in UTF-8: {str(error).splitlines()[0]}") from None
        except KeyError as error:
            raise InputError(f"{path} is not in a BDD100K or COCO layout: {error} is missing") from None
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not in a BDD100K or COCO layout: {error}") from None


def _rewound(file: BinaryIO) -> BinaryIO:
    file.seek(0)
    file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
    return file


def _items(file: BinaryIO, prefix: str) -> Iterator[Any]:
    return iter(ijson.items(_rewound(file), prefix, use_float=True))


def _bdd_frame(frame: dict[str, Any]) -> FrameLabels:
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


def _coco_frames(file: BinaryIO) -> Iterator[FrameLabels]:
    categories = {category["id"]: category["name"] for category in _items(file, "categories.item")}
    rows: dict[Any, list[Row]] = defaultdict(list)
    for annotation in _items(file, "annotations.item"):
        x, y, width, height = map(float, annotation["bbox"])
        if annotation["category_id"] not in categories:
            raise ValueError(f"category {annotation['category_id']!r} is not among its categories")
        crowd = bool(annotation.get("iscrowd") or annotation.get("ignore"))
        rows[annotation["image_id"]].append(
            ([x, y, x + width, y + height], categories[annotation["category_id"]], crowd)
        )
    for image in _items(file, "images.item"):
        size = (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None
        video = str(image.get("video_id", ""))
        yield FrameLabels.of(image["file_name"], rows.pop(image["id"], ()), video=video, size=size)
    if rows:
        raise ValueError(f"image {next(iter(rows))!r} has annotations but is not among its images")
