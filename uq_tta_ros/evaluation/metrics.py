"""The metrics, each computed for many weightings of the frames at once, which is what a bootstrap needs.

Weights are whole numbers, (B, frames) or (B, detections). A result is (B,), with NaN where it is undefined.
"""

import numpy as np

from uq_tta_ros.evaluation.matching import AP_SIZES, IGNORED, RIGHT, Matches

Measures = dict[str, np.ndarray]
ECE_BINS = 10
_RECALLS = np.linspace(0, 1, 101)


def measure(matches: Matches, weights: np.ndarray) -> Measures:
    """The main metrics, over the published detections."""
    return measure_ap(matches.published, weights) | measure_published(matches, weights)


def measure_published(matches: Matches, weights: np.ndarray) -> Measures:
    """All of those but mAP, which takes far longer."""
    found = scored(matches)
    each, hit = weights.take(found["frame"], axis=1), found["hit"]
    right, right_each = found[hit], each.compress(hit, axis=1)
    objects = weights @ np.bincount(matches.labelled["frame"], ~matches.labelled["ignored"], weights.shape[1])
    hits, misses = _counts_above(found["score"], hit, each)
    return {
        "precision": _ratio(hits[:, -1], hits[:, -1] + misses[:, -1]),
        "recall": _ratio(hits[:, -1], objects),
        "recall_at_p90": _ratio((hits * (hits >= 9 * misses)).max(1), objects),
        "nll": _mean(right["nll"], right_each),
        "coverage": _mean(right["gate_ratio"] <= 1, right_each),
        "ellipse_coverage": _mean(right["in_ellipses"], right_each),
        "ece": _calibration_error(found["score"], hit, each),
        "mue": _least_error(hits, misses),
    }


def measure_as_paper(matches: Matches, weights: np.ndarray) -> Measures:
    """The paper's four, for each class and then averaged."""
    published, rows = scored(matches), []
    for index in np.unique(published["class"]):
        found = published[published["class"] == index]
        each, hit = weights.take(found["frame"], axis=1), found["hit"]
        by_entropy = np.argsort(found["entropy"], kind="stable")
        rows.append(
            [
                _mean(-np.log(found["score"][hit].clip(1e-12)), each.compress(hit, axis=1)),
                _mean(found["nll"][hit], each.compress(hit, axis=1)),
                _least_error(*_counts_above(found["score"], hit, each)),
                _least_error(*_counts_above(found["entropy"][by_entropy], hit[by_entropy], each[:, by_entropy])),
            ]
        )
    means = _mean_where_defined(np.array(rows).reshape(-1, 4, len(weights)))
    return dict(zip(("nll_cls", "nll_reg", "mue_cls", "mue_reg"), means))


def scored(matches: Matches) -> np.ndarray:
    """The published detections that count as right or wrong, best first."""
    rows = np.flatnonzero(matches.found["published"] & ~matches.found["ignored"])
    return matches.found.take(rows[np.argsort(-matches.found["score"][rows], kind="stable")])


def measure_ap(matches: Matches, weights: np.ndarray, size: str = "all") -> Measures:
    """COCO's mAP in percent. No library takes weights, so it is worked out here, and tests hold it to a library's."""
    column = list(AP_SIZES).index(size)
    found, labelled, rows = matches.found, matches.labelled[matches.labelled["ap"][:, column]], []
    counts = (found["ap"][:, column] != IGNORED).any(1)
    for index in np.unique(labelled["class"]):
        rows_of_class = np.flatnonzero((found["class"] == index) & counts)
        order = rows_of_class[np.argsort(-found["score"][rows_of_class], kind="stable")]
        objects = weights @ np.bincount(labelled["frame"][labelled["class"] == index], minlength=weights.shape[1])
        each = weights.astype(np.int32).take(found["frame"][order], axis=1)  # whole numbers add up faster
        ranks, outcomes = _running(each), found["ap"][order, column].T
        areas = [_area(each, ranks, outcome == RIGHT, outcome == IGNORED, objects) for outcome in outcomes]
        rows.append(np.where(objects > 0, np.mean(areas, axis=0), np.nan))
    return {"map": 100 * _mean_where_defined(np.array(rows).reshape(-1, len(weights)))}


def _area(each: np.ndarray, ranks: np.ndarray, hit: np.ndarray, ignored: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Under the precision envelope, at 101 recalls. Precision peaks only at hits, so only those are visited."""
    at = np.flatnonzero(hit)
    hits, counted = _running(each.take(at, axis=1))[:, 1:], ranks.take(at + 1, axis=1)
    if ignored.any():
        counted -= _running(each.compress(ignored, axis=1)).take(ignored.cumsum()[at], axis=1)
    precision, peaks = np.zeros((len(hits), len(at) + 1)), []
    np.divide(hits, counted.clip(1), out=precision[:, :-1])
    for line, reached, total in zip(precision, hits, objects.clip(1)):
        peaks.append(np.maximum.reduceat(line, np.searchsorted(reached / total, _RECALLS)))
    return np.maximum.accumulate(np.array(peaks)[:, ::-1], axis=1).mean(1)


def _running(values: np.ndarray) -> np.ndarray:
    """Running sums along each row, starting with 0."""
    sums = np.zeros((len(values), values.shape[1] + 1), values.dtype)
    np.cumsum(values, axis=1, dtype=values.dtype, out=sums[:, 1:])
    return sums


def _counts_above(ranking: np.ndarray, hit: np.ndarray, each: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hits and misses accepted at each threshold on a sorted ranking. Equal values stand or fall together."""
    cuts = np.flatnonzero(np.diff(ranking, prepend=np.nan, append=np.nan) != 0)
    return _running(each * hit).take(cuts, axis=1), _running(each * ~hit).take(cuts, axis=1)


def _least_error(hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
    return (1 - _ratio(hits, hits[:, -1:]) + _ratio(misses, misses[:, -1:])).min(1) / 2


def score_bins(scores: np.ndarray) -> np.ndarray:
    return (scores * ECE_BINS).astype(int).clip(0, ECE_BINS - 1)


def _calibration_error(scores: np.ndarray, hit: np.ndarray, each: np.ndarray) -> np.ndarray:
    bins, gaps = score_bins(scores), scores - hit
    return _ratio(np.array([np.abs(np.bincount(bins, row * gaps)).sum() for row in each]), each.sum(1))


def _mean(values: np.ndarray, each: np.ndarray) -> np.ndarray:
    return _ratio(each @ values.astype(float), each.sum(1))


def _mean_where_defined(rows: np.ndarray) -> np.ndarray:
    return _ratio(np.nansum(rows, axis=0), np.isfinite(rows).sum(0))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)
