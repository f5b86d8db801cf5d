"""Label Studio's own JSON: a list of tasks, whose regions are in percent of the image's sides."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.formats.labels.frame_labels import FrameLabels, Place, Row, bounding_box, turned
from uq_tta_ros.formats.labels.json_stream import stream

SUFFIX, _LAYOUT = ".json", "Label Studio's"


def recognises(file: Path) -> bool:
    with stream(file, _LAYOUT) as content:
        first = content.first("item") if content.is_list() else None
        return isinstance(first, dict) and {"data", "annotations"} <= first.keys()


def read(files: list[Path], place: Place) -> Iterator[FrameLabels]:
    for file in files:
        with stream(file, _LAYOUT) as content:
            for task in content.items("item"):
                address = task["data"].get("image") or next(iter(task["data"].values()))
                name = unquote(address.rpartition("?d=")[2].partition("?")[0])  # local files are named in the query
                done = [one for one in task["annotations"] if not one.get("was_cancelled")]
                done = [one for one in done if one.get("ground_truth")] or done
                if len(done) > 1:
                    raise ValueError(f"{name} was labelled {len(done)} times; mark one as the ground truth")
                if done:
                    yield FrameLabels.of(name, filter(None, map(_row, done[0]["result"])), relative=True)


def _row(region: Json) -> Row | None:
    value = region.get("value", {})
    classes = value.get("rectanglelabels") or value.get("polygonlabels") or value.get("labels")
    if not classes:
        return None
    if "points" in value:
        return bounding_box(np.ravel(value["points"]) / 100), classes[0], False
    # It turns about its first corner, in pixels.
    scale = np.array([region.get("original_width") or 1, region.get("original_height") or 1] * 2)
    box = scale * [value["x"], value["y"], value["x"] + value["width"], value["y"] + value["height"]] / 100
    return (turned(box.tolist(), value.get("rotation") or 0, box[:2].tolist()) / scale).tolist(), classes[0], False
