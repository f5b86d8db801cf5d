"""COCO's JSON."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from uq_tta_ros.checks import Json
from uq_tta_ros.formats.labels.frame_labels import FrameLabels, Place, Row, bounding_box, is_set, size_of, turned
from uq_tta_ros.formats.labels.json_stream import JsonStream, stream

SUFFIX, _LAYOUT = ".json", "COCO's"


def recognises(file: Path) -> bool:
    with stream(file, _LAYOUT) as content:
        return not content.is_list() and content.first("images.item") is not None


def read(files: list[Path], place: Place) -> Iterator[FrameLabels]:
    # COCO's own folder, and CVAT's, keep captions and key points of the same images beside the boxes.
    for file in [file for file in files if file.name.startswith("instances_")] or files:
        with stream(file, _LAYOUT) as content:
            yield from _frames(content)


def _frames(content: JsonStream) -> Iterator[FrameLabels]:
    categories: dict[str, str] = {}  # ids are compared as text, since some tools quote only some of them
    for category in content.items("categories.item"):
        if categories.setdefault(str(category["id"]), category["name"]) != category["name"]:
            raise ValueError(f"two categories have the id {category['id']!r}")
    rows: dict[str, list[Row]] = defaultdict(list)
    for annotation in content.items("annotations.item"):
        if (category := str(annotation["category_id"])) not in categories:
            raise ValueError(f"category {category} is not among its categories")
        crowd = is_set(annotation.get("iscrowd")) or is_set(annotation.get("ignore"))
        rows[str(annotation["image_id"])].append((_box(annotation), categories[category], crowd))
    if not rows and content.first("annotations") is None:
        raise KeyError("annotations")

    seen = set()
    for image in content.items("images.item"):
        key, name = str(image["id"]), image["file_name"]
        if key in seen:
            raise ValueError(f"two images have the id {key}, so its boxes could belong to either")
        if not (name and isinstance(name, str)):
            raise ValueError(f"image {key} has the file_name {name!r}, so it cannot be matched with a frame")
        seen.add(key)
        size, video = size_of(image.get("width"), image.get("height")), image.get("video_id")
        yield FrameLabels.of(name, rows.pop(key, ()), video="" if video is None else str(video), size=size)
    if rows:
        raise ValueError(f"image {next(iter(rows))} has annotations but is not among its images")


def _box(annotation: Json) -> list[float]:
    if not annotation.get("bbox") and isinstance(annotation.get("segmentation"), list) and annotation["segmentation"]:
        return bounding_box(value for polygon in annotation["segmentation"] for value in polygon)
    x, y, width, height = map(float, annotation["bbox"])
    extras = annotation.get("attributes")
    return turned([x, y, x + width, y + height], extras.get("rotation") or 0 if isinstance(extras, dict) else 0)
