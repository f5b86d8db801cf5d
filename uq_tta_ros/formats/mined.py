"""The files of `uq-tta mine`: COCO pre-labels, and the ranking."""

import csv
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from uq_tta_ros.checks import Json, readable
from uq_tta_ros.formats.protection import write_whole
from uq_tta_ros.formats.result import Result

IMAGES, ANNOTATIONS, RANKING = "images", "annotations.json", "ranking.csv"
Sample = Literal["hard", "random"]
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")  # a spreadsheet would run a cell that starts with one of the first


class Pick(NamedTuple):
    file: str  # within `images/`
    result: Result
    wrong: float  # expected
    missed: float


def write_annotations(path: Path, picks: list[Pick], settings: Json, sample: Sample) -> None:
    """An empty `segmentation` makes CVAT and Label Studio read a box, and CVAT keeps the category 0 for no label."""
    numbers, images, annotations = (
        {name: number for number, name in enumerate(settings["classes"], 1)},
        [],
        list[Json](),
    )
    for image, (file, result, _, _) in enumerate(picks, 1):
        images.append({"id": image, "file_name": file, "width": result.width, "height": result.height})
        found = result.detections
        for label, score, (x1, y1, x2, y2) in zip(found.labels, found.scores.tolist(), found.boxes.tolist()):
            box = [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)]
            own = {"id": len(annotations) + 1, "image_id": image, "category_id": numbers[label], "bbox": box}
            annotations.append(
                own | {"area": round(box[2] * box[3], 2), "iscrowd": 0, "segmentation": [], "score": round(score, 4)}
            )
    about = (
        f"Model-labelled by {Path(settings['model']).name}, and not yet corrected. The frames are a {sample} sample."
    )
    categories = [{"id": number, "name": name, "supercategory": ""} for name, number in numbers.items()]
    content = {"info": {"description": about}, "licenses": [], "categories": categories, "images": images}
    write_whole(path, json.dumps(content | {"annotations": annotations}) + "\n")


def write_ranking(path: Path, picks: list[Pick], inputs: Mapping[str, Path], sample: Sample) -> None:
    table = csv.writer(text := io.StringIO())
    origin = "rank", "file", "input", "camera", "name", "stamp_ns", "sample"
    table.writerow((*origin, "expected_mistakes", "expected_wrong", "expected_missed", "detections", "faint", "why"))
    for rank, (file, result, wrong, missed) in enumerate(picks, 1):
        words = file, readable(str(inputs[result.source])), result.camera, result.name
        counts = len(result.detections), len(result.faint or ())
        why = f"{wrong:.1f} of {counts[0]} detections are wrong, and {missed:.1f} of {counts[1]} faint ones real"
        cells = [f"'{word}" if word.startswith(_FORMULA) else word for word in words]
        figures = [f"{value:.2f}" for value in (wrong + missed, wrong, missed)]
        table.writerow(
            (rank, *cells, result.stamp_ns, sample, *figures, *counts, why if sample == "hard" else "drawn at random")
        )
    write_whole(path, text.getvalue())


def mined_files(folder: Path, sample: Sample | None = None) -> list[Path]:
    """The pictures that the ranking in this folder lists, if it has one; or only those of one kind of sample."""
    try:
        with (folder / RANKING).open(encoding="utf-8-sig", errors="replace", newline="") as file:
            rows = [row for row in csv.DictReader(file) if row.get("file") and sample in (None, row.get("sample"))]
    except (OSError, csv.Error):
        return []
    return [folder / IMAGES / row["file"].removeprefix("'") for row in rows]
