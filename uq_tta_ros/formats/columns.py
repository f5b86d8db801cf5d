"""Detections by the keys that JSON Lines and messages share, made from the declaration of the columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.detections import COLUMNS, Detections


def keyed_columns(found: Detections) -> dict[str, np.ndarray]:
    return {column.key: getattr(found, name) for name, column in COLUMNS.items()} | {"box_entropy": found.box_entropies}


def from_rows(rows: Sequence[Json], names: tuple[str, ...] = (), **whole: Any) -> Detections:
    """From one mapping for each detection, and any whole columns by name. What a row lacks takes the default."""
    partly: dict[str, list[int]] = {}
    kinds = set(map(frozenset, rows))  # nearly always one
    for name, column in COLUMNS.items():
        if name in whole:
            continue
        if column.default is None or (kinds and all(column.key in kind for kind in kinds)):
            whole[name] = _gather(rows, name, names)
        elif any(column.key in kind for kind in kinds):
            partly[name] = [index for index, row in enumerate(rows) if column.key in row]
    found = Detections(**whole, names=names)
    for name, having in partly.items():
        values = getattr(found, name).copy()
        values[having] = _gather([rows[index] for index in having], name, names)
        whole[name] = values
    found = Detections(**whole, names=names) if partly else found
    if fault := found.fault():
        raise ValueError(fault)
    return found


def _gather(rows: Sequence[Json], name: str, names: tuple[str, ...]) -> np.ndarray:
    column = COLUMNS[name]
    return np.array([row[column.key] for row in rows], column.dtype).reshape(len(rows), *column.sides(len(names)))
