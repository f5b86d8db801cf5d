"""Detections as JSON Lines, written and read."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from uq_tta_ros.detections import CHI2_95, Detections
from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.outputs.result import Result

FORMAT = 1
_LEAST_LISTED = 0.001  # a line lists the classes with at least this probability


def to_line(result: Result) -> str:
    line = {
        "format": FORMAT,
        "name": result.name,
        "stamp_ns": result.stamp_ns,
        "width": result.width,
        "height": result.height,
        "detections": _records(result.detections),
    }
    if result.faint is not None:
        line["faint"] = _records(result.faint)
    optional = {"dropped": result.dropped, "settings": result.settings}
    return json.dumps(line | {key: value for key, value in optional.items() if value}, allow_nan=False) + "\n"


def _records(found: Detections) -> list[dict[str, Any]]:
    columns = {
        "label": found.labels,
        "score": found.scores,
        "raw_score": found.raw_scores,
        "box": found.boxes,
        "covariance": found.covariances,
        "gate95": found.gate95,
        "calibrated": found.calibrated,
        "class_entropy": found.class_entropies,
        "box_entropy": found.box_entropies,
        "views": found.views,
        "touches_border": found.touches_border,
    }
    records = [dict(zip(columns, row)) for row in zip(*(column.tolist() for column in columns.values()))]
    for record, chances in zip(records, found.class_probabilities):
        listed = np.flatnonzero(chances >= _LEAST_LISTED)
        record["class_probabilities"] = {found.names[index]: round(float(chances[index]), 4) for index in listed}
    return records


def read_jsonl(path: Path) -> Iterator[Result]:
    with path.open("rb") as file:
        for number, text in enumerate(file, 1):
            try:
                if text.strip():
                    yield _result(json.loads(text))
            except KeyError as error:
                raise InputError(f"{path}, line {number}: {error} is missing") from None
            except (AttributeError, TypeError, ValueError) as error:
                if number > 1 and isinstance(error, json.JSONDecodeError) and not text.endswith(b"\n"):
                    raise PartialInputError(f"{path} is cut off in line {number}") from None
                raise InputError(f"{path}, line {number}: not a line of detections: {error}") from None


def _result(line: dict[str, Any]) -> Result:
    if line["format"] != FORMAT:
        raise ValueError(f"it has format {line['format']!r}, and this release reads format {FORMAT}")
    return Result(
        str(line["name"]),
        int(line.get("stamp_ns", 0)),
        int(line["width"]),
        int(line["height"]),
        detections_from(line["detections"]),
        detections_from(line["faint"]) if "faint" in line else None,
        dropped=bool(line.get("dropped")),
        settings=dict(line.get("settings", {})),
    )


def detections_from(records: list[dict[str, Any]]) -> Detections:
    """From records with the keys of a line. The class distribution, which no metric needs, is left empty."""
    count = len(records)
    found = Detections(
        boxes=np.array([record["box"] for record in records], float).reshape(count, 4),
        covariances=np.array([record["covariance"] for record in records], float).reshape(count, 4, 4),
        scores=np.array([record["score"] for record in records], float),
        raw_scores=np.array([record.get("raw_score", record["score"]) for record in records], float),
        labels=np.array([record["label"] for record in records], str),
        gate95=np.array([record.get("gate95", CHI2_95) for record in records], float),
        calibrated=np.array([record.get("calibrated", False) for record in records], bool),
        class_probabilities=np.zeros((count, 0)),
        views=np.array([record.get("views", 0) for record in records], int),
        touches_border=np.array([record.get("touches_border", False) for record in records], bool),
        names=(),
    )
    if fault := found.fault():
        raise ValueError(fault)
    return found
