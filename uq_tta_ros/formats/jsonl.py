"""Detections as JSON Lines, written and read."""

import codecs
import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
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
_END = "}\n"
SUFFIXES = (".jsonl", ".json", ".ndjson")
_LEAST_LISTED = 0.001  # a line lists the classes with at least this probability
_ORIGIN = {"camera": str, "source": str, "index": int, "checksum": int, "unfamiliar": int, "thumbnail": str}
_ONLY_IF = {column.key: column.only_if for column in COLUMNS.values() if column.only_if}


def write_jsonl(path: Path, results: Iterable[Result], settings: Json) -> int:
    return write_lines(path, (to_line(result, None if index else settings) for index, result in enumerate(results)))


def write_lines(path: Path, lines: Iterable[str]) -> int:
    """Each line is written as it comes, so a crash keeps them. An old file stays until there is a first new line."""
    count = 0
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with ExitStack() as stack:
            for line in lines:
                if not count:
                    file = stack.enter_context(path.open("w", encoding="utf-8", buffering=1))
                file.write(line)
                count += 1
    except KeyboardInterrupt:
        log.warning("Interrupted. The %d finished frames are in %s", count, path)
        raise
    return count


def to_line(result: Result, settings: Json | None = None, exact: bool = False) -> str:
    """`exact` lists every class probability in full."""
    line = {
        "format": FORMAT,
        "name": result.name,
        "stamp_ns": result.stamp_ns,
        "width": result.width,
        "height": result.height,
    }
    line |= {key: value for key in _ORIGIN if (value := getattr(result, key)) not in (None, "")}
    optional = {"frame_id": result.frame_id, "dropped": result.dropped}
    optional |= {"blind": result.detections.blind, "blind_cause": result.detections.blind_cause}
    # orjson writes numbers ten times sooner, but refuses a file name that is not UTF-8.
    lists = {"detections": result.detections, "faint": result.faint}
    parts = [json.dumps(line)[1:-1]]
    parts += [
        f'"{key}": {orjson.dumps(_rows(found, exact)).decode()}' for key, found in lists.items() if found is not None
    ]
    parts += [f'"{key}": {json.dumps(value, allow_nan=False)}' for key, value in optional.items() if value]
    text = "{" + ", ".join(parts) + _END
    return with_settings(text, settings) if settings else text


def _rows(found: Detections, exact: bool) -> list[Json]:
    columns = keyed_columns(found)
    chances, listed = columns.pop("class_probabilities"), list[dict[str, float]]({} for _ in range(len(found)))
    if not all(np.isfinite(column).all() for column in columns.values() if column.dtype == float):
        raise ValueError("a number is not finite")  # orjson would write null
    places = np.nonzero(chances > 0 if exact else chances >= _LEAST_LISTED)
    for row, label, chance in zip(
        *(part.tolist() for part in (*places, chances[places] if exact else chances[places].round(4)))
    ):
        listed[row][found.names[label]] = chance
    values = {key: column.tolist() for key, column in columns.items()} | {"class_probabilities": listed}
    rows = [dict(zip(values, row)) for row in zip(*values.values())]
    for key, flag in _ONLY_IF.items():
        for row, meant in zip(rows, values[flag]):
            if not meant:
                del row[key]
    return rows


def with_settings(line: str, settings: Json) -> str:
    """As the first line of a file."""
    return f'{line.removesuffix(_END)}, "settings": {json.dumps(settings, allow_nan=False)}{_END}'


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
        **{key: kind(line[key]) for key, kind in _ORIGIN.items() if line.get(key) is not None},
    )
