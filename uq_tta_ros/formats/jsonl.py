"""Detections as JSON Lines, written and read."""

import codecs
import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import orjson

from uq_tta_ros.checks import Json
from uq_tta_ros.detections import COLUMNS, Detections
from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.formats.columns import from_rows, keyed_columns
from uq_tta_ros.formats.result import Result, SavedResults

log = logging.getLogger(__name__)
FORMAT = 1
SUFFIXES = (".jsonl", ".json", ".ndjson")
_LEAST_LISTED = 0.001  # a line lists the classes with at least this probability


def write_jsonl(path: Path, results: Iterable[Result], settings: Json) -> int:
    """Each line is written as it comes, so a crash keeps them. An old file stays until there is a first new line."""
    count = 0
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        for result in results:
            line = to_line(result, None if count else settings)
            with path.open("a" if count else "w", encoding="utf-8") as file:
                file.write(line)
            count += 1
    except KeyboardInterrupt:
        log.warning("Interrupted. The %d finished frames are in %s", count, path)
        raise
    return count


def to_line(result: Result, settings: Json | None = None) -> str:
    line = {
        "format": FORMAT,
        "name": result.name,
        "stamp_ns": result.stamp_ns,
        "width": result.width,
        "height": result.height,
        "detections": _rows(result.detections),
    }
    if result.faint is not None:
        line["faint"] = _rows(result.faint)
    optional = {"frame_id": result.frame_id, "dropped": result.dropped}
    optional |= {"blind": result.detections.blind, "blind_cause": result.detections.blind_cause, "settings": settings}
    return json.dumps(line | {key: value for key, value in optional.items() if value}, allow_nan=False) + "\n"


def _rows(found: Detections) -> list[Json]:
    columns = keyed_columns(found)
    listed = [
        {found.names[index]: round(float(chances[index]), 4) for index in np.flatnonzero(chances >= _LEAST_LISTED)}
        for chances in columns.pop("class_probabilities")
    ]
    values = {key: column.tolist() for key, column in columns.items()} | {"class_probabilities": listed}
    flags = {column.key: column.only_if for column in COLUMNS.values() if column.only_if}
    rows = (dict(zip(values, row)) for row in zip(*values.values()))
    return [{key: value for key, value in row.items() if key not in flags or row[flags[key]]} for row in rows]


def read_jsonl(path: Path) -> SavedResults:
    _, settings = next(_read(path), (None, {}))
    return SavedResults(partial(_results, path), settings)


def _results(path: Path) -> Iterator[Result]:
    return (result for result, _ in _read(path))


def _read(path: Path) -> Iterator[tuple[Result, Json]]:
    """Each result, with the settings of its run."""
    settings: Json = {}
    with path.open("rb") as file:
        for number, text in enumerate(file, 1):
            try:
                if text.strip():
                    # orjson is three times quicker, but refuses how a file name that is not UTF-8 was stored.
                    line = json.loads(text) if b"\\udc" in text else orjson.loads(text.removeprefix(codecs.BOM_UTF8))
                    settings = dict(line["settings"]) if "settings" in line else settings
                    yield _result(line, settings.get("model_classes", ())), settings
            except KeyError as error:
                raise InputError(f"{path}, line {number}: {error} is missing") from None
            except (AttributeError, TypeError, ValueError) as error:
                if number > 1 and isinstance(error, json.JSONDecodeError) and not text.endswith(b"\n"):
                    raise PartialInputError(f"{path} is cut off in line {number}") from None
                raise InputError(f"{path}, line {number}: not a line of detections: {error}") from None


def _result(line: Json, model_classes: Iterable[str]) -> Result:
    if line["format"] != FORMAT:
        raise ValueError(f"it has format {line['format']!r}, and this release reads format {FORMAT}")
    rows = [*line["detections"], *line.get("faint", ())]
    listed = [row.get("class_probabilities", {}) for row in rows]
    names = tuple(model_classes)
    names += tuple(sorted(set().union(*listed).difference(names)))  # a file that was cut from another has no settings
    place, chances = {name: index for index, name in enumerate(names)}, np.zeros((len(rows), len(names)))
    for row, its_chances in zip(chances, listed):
        for name, chance in its_chances.items():
            row[place[name]] = chance
    everything, count = from_rows(rows, names, class_probabilities=chances), len(line["detections"])
    if line.get("blind"):
        everything = replace(everything, blind_cause=str(line.get("blind_cause") or "unusable"))
    return Result(
        str(line["name"]),
        int(line.get("stamp_ns", 0)),
        int(line["width"]),
        int(line["height"]),
        everything[:count],
        everything[count:] if "faint" in line else None,
        dropped=bool(line.get("dropped")),
        frame_id=str(line.get("frame_id", "")),
    )
