"""COCO's JSON."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from uq_tta_ros.formats.labels.frame_labels import FrameLabels, Row
from uq_tta_ros.formats.labels.json_stream import JsonStream, stream

SUFFIX = ".json"


def recognises(file: Path) -> bool:
    with stream(file) as content:
        return not content.is_list() and next(content.items("images.item"), None) is not None


def read(files: list[Path], folder: Path, model_names: tuple[str, ...]) -> Iterator[FrameLabels]:
    for file in files:
        with stream(file) as content:
            yield from _frames(content)


def _frames(content: JsonStream) -> Iterator[FrameLabels]:
    categories = {category["id"]: category["name"] for category in content.items("categories.item")}
    rows: dict[object, list[Row]] = defaultdict(list)
    for annotation in content.items("annotations.item"):
        x, y, width, height = map(float, annotation["bbox"])
        if annotation["category_id"] not in categories:
            raise ValueError(f"category {annotation['category_id']!r} is not among its categories")
        crowd = bool(annotation.get("iscrowd") or annotation.get("ignore"))
        rows[annotation["image_id"]].append(
            ([x, y, x + width, y + height], categories[annotation["category_id"]], crowd)
        )
    for image in content.items("images.item"):
        size = (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None
        video = str(image.get("video_id", ""))
        yield FrameLabels.of(image["file_name"], rows.pop(image["id"], ()), video=video, size=size)
    if rows:
        raise ValueError(f"image {next(iter(rows))!r} has annotations but is not among its images")
