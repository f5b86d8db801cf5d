"""The pipeline's result for a batch of frames, and how it is read. It needs no PyTorch, as an exported file has none.

A table has each of `Columns` as (B, N, ...), and beside them:

    filled      (B, N)  the rows that hold an object, of any class and score
    unfamiliar  (B, N)  the calibration has seen nothing like the object
    sound       (B,)    the network's output and every score were finite
    unseen      (B,)    by its picture alone, why the frame shows too little: an index into `CAUSES`
"""

from dataclasses import fields
from typing import Any

import numpy as np

from uq_tta_ros.detections import COLUMNS, Columns, Detections

Table = dict[str, np.ndarray]
TABLE_PREFIX = "table_"  # of its columns among an exported file's outputs
CAUSES = ("", "black", "white", "noise", "smeared", "covered")  # exported files hold these indices
PROOF_OF_SIGHT = 0.5  # a frame with a detection above this is never blind
_OBJECT_COLUMNS = [one.name for one in fields(Columns) if one.name != "gate95"]


def wanted_above(table: dict[str, Any], chosen: Any, score: float) -> Any:
    """(B, N) the objects of the `chosen` classes (a mask) above this score. For arrays and tensors alike."""
    return table["filled"] & chosen[table["labels"]] & (table["scores"] > score)


def proves_sight(table: dict[str, Any], chosen: Any) -> Any:
    return wanted_above(table, chosen, PROOF_OF_SIGHT).any(1)


def read_objects(table: Table, frame: int, names: tuple[str, ...], rows: np.ndarray | None = None) -> Detections:
    """Those of one frame, or only `rows` (a mask), checked and best first."""
    scores, filled = table["scores"][frame], table["filled"][frame]
    if not table["sound"][frame]:
        raise FloatingPointError("the network's output is not finite")
    index = np.flatnonzero(filled if rows is None else rows)
    index = index[np.argsort(-scores[index], kind="stable")]
    columns = {name: table[name][frame][index] for name in _OBJECT_COLUMNS}
    labels = np.array([names[label] for label in columns.pop("labels").tolist()], str)
    columns = {name: values.astype(COLUMNS[name].dtype, copy=False) for name, values in columns.items()}
    found = Detections(**columns, labels=labels, names=names)
    if fault := found.fault():
        raise FloatingPointError(fault)
    return found
