"""One frame's detections, in the form that the tracker works on."""

from typing import NamedTuple

import numpy as np

from uq_tta_ros.detections import TO_CENTRE
from uq_tta_ros.tracking.tracks import Look

LEAST_FAINT = 0.14  # fainter detections carry nothing
RAW_ODDS = 3.0  # a network's own scores understate the odds by about this factor
_BOTH = np.vstack([np.eye(4), TO_CENTRE])
_VARIANCES = (_BOTH[:, :, None] * _BOTH[:, None]).reshape(8, 16)
CORNERS, CENTRE_SIZE = slice(0, 4), slice(4, 8)


class Evidence(NamedTuple):
    faint: np.ndarray
    scores: np.ndarray  # the chance of being real
    chances: np.ndarray  # (classes, N). The label's is the largest
    boxes: np.ndarray  # (8, N) as `CORNERS`, and as `CENTRE_SIZE`
    variances: np.ndarray  # (8, N)

    @classmethod
    def of(cls, look: Look, names: tuple[str, ...]) -> "Evidence":
        both, useful = (look.found, look.faint), look.faint.scores > LEAST_FAINT

        def joined(column: str) -> np.ndarray:
            sure, faint = (getattr(one, column) for one in both)
            return np.concatenate([sure, faint[useful]]) if len(faint) else sure

        scores = joined("scores")
        raw = ~joined("calibrated") & (scores == joined("raw_scores"))  # not even a borrowed calibration
        scores = np.where(raw, RAW_ODDS * scores / (1 + (RAW_ODDS - 1) * scores), scores)
        named = np.array(names)[:, None] == joined("labels")
        chances = named + (joined("class_probabilities").T if look.found.names == names else 1e-9)
        return cls(
            faint=np.arange(len(scores)) >= len(look.found),
            scores=scores,
            chances=chances / chances.sum(0),
            boxes=_BOTH @ joined("boxes").T,
            variances=_VARIANCES @ joined("gated_covariances").reshape(-1, 16).T,
        )
