"""One frame's detections, in the form that the tracker works on."""

from dataclasses import dataclass

import numpy as np

from uq_tta_ros.detections import TO_CENTRE, Detections
from uq_tta_ros.rows import Rows
from uq_tta_ros.tracking.tracks import Look

LEAST_FAINT = 0.14  # fainter detections carry nothing
RAW_ODDS = 3.0  # a network's own scores understate the odds by about this factor
_BOTH = np.vstack([np.eye(4), TO_CENTRE])
_VARIANCES = (_BOTH[:, :, None] * _BOTH[:, None]).reshape(8, 16)
CORNERS, CENTRE_SIZE = slice(0, 4), slice(4, 8)


@dataclass(eq=False)
class Evidence(Rows):
    axis = -1

    faint: np.ndarray
    scores: np.ndarray  # the chance of being real
    chances: np.ndarray  # (classes, N). The label's is the largest
    boxes: np.ndarray  # (8, N) as `CORNERS`, and as `CENTRE_SIZE`
    variances: np.ndarray  # (8, N)

    @classmethod
    def of(cls, look: Look, names: tuple[str, ...]) -> "Evidence":
        sure, useful = cls._of(look.found, names, False), look.faint.scores > LEAST_FAINT
        return sure + cls._of(look.faint, names, True)[useful] if useful.any() else sure

    @classmethod
    def _of(cls, found: Detections, names: tuple[str, ...], faint: bool) -> "Evidence":
        raw = ~found.calibrated & (found.scores == found.raw_scores)  # not even a borrowed calibration
        scores = np.where(raw, RAW_ODDS * found.scores / (1 + (RAW_ODDS - 1) * found.scores), found.scores)
        named = np.array(names)[:, None] == found.labels
        chances = named + (found.class_probabilities.T if found.names == names else 1e-9)
        variances = _VARIANCES @ found.gated_covariances.reshape(-1, 16).T
        return cls(np.full(len(found), faint), scores, chances / chances.sum(0), _BOTH @ found.boxes.T, variances)
