"""Finds labels that do not fit their frames, which would otherwise be scored as a bad detector."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from uq_tta_ros.evaluation.matching import Matches

_MOST_FRAMES, _MOST_BOXES = 300, 60  # that are looked at, in all and in each
_CONFIDENT = 0.4
_NEARLY_NOTHING = 0.1  # of what could have matched
_RESIZED = "they were drawn on resized frames: they fit once x is multiplied by {:.2f} and y by {:.2f}"
_READINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "they hold a width and a height where a second corner is meant": lambda b: _from_sides(b),
    "they hold a second corner where a width and a height are meant": lambda b: np.c_[b[:, :2], b[:, 2:] - b[:, :2]],
    "they hold a centre where a corner is meant": lambda b: b - np.tile(b[:, 2:] - b[:, :2], 2) / 2,
    "they hold a corner where a centre is meant": lambda b: b + np.tile(b[:, 2:] - b[:, :2], 2) / 2,
    "their x and y are swapped": lambda b: b[:, [1, 0, 3, 2]],
}


class _Frame(NamedTuple):
    found: np.ndarray  # records, as in `Matches`
    labelled: np.ndarray


def diagnose(matches: Matches, names: Sequence[str]) -> str:
    """What the labels look like and the likely cause, or "" if they seem to fit."""
    frames = _sample(matches)
    possible = sum(min(len(one.found), len(one.labelled)) for one in frames)
    right, overlapping = sum(int(one.found["hit"].sum()) for one in frames), _overlapping(frames)

    def far_better(count: int) -> bool:
        return count >= max(3, 2 * overlapping, 0.3 * possible)

    scale = _likeliest_scale(frames)
    readings = {_RESIZED.format(*scale): lambda boxes: boxes * np.tile(scale, 2)} | _READINGS
    cause = next((text for text, reading in readings.items() if far_better(_overlapping(frames, reading))), "")
    if not cause and possible >= 3 and right <= _NEARLY_NOTHING * possible:
        cause = (
            "they belong to other frames, or to these before a crop or turn; or the model does not know such objects"
        )
        if overlapping > 0.3 * possible:
            (label, taken), _ = Counter(pair for one in frames for pair in _class_pairs(one)).most_common(1)[0]
            cause = f"their class names are wrong or out of order: {names[label]} is detected as {names[taken]}"
    if not cause:
        return ""
    return f"{_looks(matches, names)}, and {right} matched where {possible} could have. Most likely {cause}."


def _sample(matches: Matches) -> list[_Frame]:
    """Frames that have both labels and confident detections, evenly spread."""
    found, labelled = matches
    sure, counted = found["published"] & (found["score"] > _CONFIDENT) & ~found["ignored"], ~labelled["ignored"]
    both = np.intersect1d(found["frame"][sure], labelled["frame"][counted])
    both = both[:: len(both) // _MOST_FRAMES + 1]
    found, labelled = (part[mask & np.isin(part["frame"], both)] for part, mask in zip(matches, (sure, counted)))
    return [_Frame(*(part[part["frame"] == frame][:_MOST_BOXES] for part in (found, labelled))) for frame in both]


def _ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of boxes (..., 4) that broadcast together."""
    shared = (
        (np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])).clip(0).prod(-1)
    )
    areas = sum(np.abs(boxes[..., 2:] - boxes[..., :2]).prod(-1) for boxes in (first, second))
    return shared / np.maximum(areas - shared, 1e-9)


def _overlapping(frames: list[_Frame], reading: Callable[[np.ndarray], np.ndarray] = np.asarray) -> int:
    """How many detections lie on a label of any class."""
    return sum(
        int((_ious(one.found["box"][:, None], reading(one.labelled["box"])) > 0.5).any(1).sum()) for one in frames
    )


def _class_pairs(frame: _Frame) -> list[tuple[int, int]]:
    found, labelled = np.nonzero(_ious(frame.found["box"][:, None], frame.labelled["box"]) > 0.5)
    return list(zip(frame.labelled["class"][labelled].tolist(), frame.found["class"][found].tolist()))


def _likeliest_scale(frames: list[_Frame]) -> np.ndarray:
    """Each pair of a label and a detection votes for the scale that joins their centres, if their sizes then agree."""
    votes = [np.zeros((1, 2))]
    for one in frames:
        found, labelled = one.found["box"][:, None], one.labelled["box"]
        scales = (found[..., :2] + found[..., 2:]).clip(1e-3) / (labelled[:, :2] + labelled[:, 2:]).clip(1e-3)
        votes.append(np.log(scales[_ious(found, labelled * np.tile(scales, 2)) > 0.6]))
    every = np.concatenate(votes)
    near = np.abs(every[:: len(every) // 300 + 1, None] - every).max(2) < 0.02
    return np.exp(np.median(every[near[near.sum(1).argmax()]], axis=0))


def _from_sides(boxes: np.ndarray) -> np.ndarray:
    """Reading has sorted each pair of numbers, and a side is usually the smaller of the two."""
    return np.c_[boxes[:, 2:], boxes[:, :2] + boxes[:, 2:]]


def _looks(matches: Matches, names: Sequence[str]) -> str:
    labelled = matches.labelled[~matches.labelled["ignored"]]
    (left, top), (right, bottom) = labelled["box"][:, :2].min(0), labelled["box"][:, 2:].max(0)
    commonest = names[int(np.bincount(labelled["class"]).argmax())]
    extent = f"from x {left:.0f} to {right:.0f} and y {top:.0f} to {bottom:.0f}"
    return f"the {len(labelled):,} boxes, mostly {commonest}, lie {extent}"
