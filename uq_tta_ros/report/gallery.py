"""Pictures of mistakes, for the reports."""

from collections import defaultdict
from typing import NamedTuple

import cv2
import numpy as np

from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.metrics import scored
from uq_tta_ros.evaluation.overlaps import Overlaps, area
from uq_tta_ros.evaluation.run import Run
from uq_tta_ros.evaluation.truth import Truth
from uq_tta_ros.formats.result import Pictures
from uq_tta_ros.report.pages import data_url

GALLERY = 6  # of each kind
GREEN, MAGENTA, AMBER, GREY = (90, 255, 90), (255, 60, 255), (0, 190, 255), (190, 190, 190)  # BGR
_CROP, _WIDEST = 240, 900  # pixels


class Entry(NamedTuple):
    image: str
    caption: str
    name: str


class _Mistake(NamedTuple):
    kind: str
    frame: int
    box: np.ndarray
    ink: tuple[int, int, int]
    caption: str


def worst_mistakes(run: Run, matches: Matches, pictures: Pictures) -> dict[str, list[Entry]]:
    """The largest missed objects, the best-scoring wrong detections, and the right ones furthest outside their gate."""
    found, names, wanted = scored(matches), run.classes.names, defaultdict(list)
    outside, missed = found[found["hit"] & (found["gate_ratio"] > 1)], missed_labels(matches)
    mistakes = [
        _Mistake("misses", one["frame"], one["box"], AMBER, _instead(one, found, names))
        for one in missed[np.argsort(-area(missed["box"]))[:GALLERY]]
    ]
    for kind, some in (("false", found[~found["hit"]]), ("outside", outside[np.argsort(-outside["gate_ratio"])])):
        for one in some[:GALLERY]:
            fault = _fault(one, _of_frame(matches.labelled, one["frame"]), names)
            mistakes.append(
                _Mistake(kind, one["frame"], one["box"], MAGENTA, f"{names[one['class']]} {one['score']:.2f}: {fault}")
            )
    for place, mistake in enumerate(mistakes):
        wanted[run.key(mistake.frame)].append(place)

    entries, galleries = {}, {kind: list[Entry]() for kind in ("misses", "false", "outside")}
    for key, image in pictures(wanted):
        for place in wanted[key]:
            crop = _crop(image, mistakes[place], _of_frame(matches.labelled, mistakes[place].frame))
            entries[place] = Entry(as_url(crop), mistakes[place].caption, " ".join(key))
    for place in sorted(entries):
        galleries[mistakes[place].kind].append(entries[place])
    return galleries


def missed_labels(matches: Matches) -> np.ndarray:
    hits, missed = matches.found[matches.found["hit"] & matches.found["published"]], ~matches.labelled["ignored"]
    missed[np.searchsorted(matches.labelled["frame"], hits["frame"]) + hits["truth"]] = False
    return matches.labelled[missed]


def judged_frame(image: np.ndarray, matches: Matches, frame: int) -> str:
    """Right detections are green, wrong ones magenta, and missed objects amber."""
    own = Matches(*(_of_frame(records, frame) for records in matches))
    canvas, found = shrunk(image), scored(own)
    scale = canvas.shape[1] / image.shape[1]
    _hatch(canvas, scale * own.labelled["box"][own.labelled["ignored"]])
    for records, ink in ((found[found["hit"]], GREEN), (missed_labels(own), AMBER), (found[~found["hit"]], MAGENTA)):
        _outline(canvas, scale * records["box"], ink)
    return as_url(canvas)


def shrunk(image: np.ndarray) -> np.ndarray:
    scale = min(1, _WIDEST / max(image.shape[:2]))
    size = [max(1, round(scale * side)) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def as_url(image: np.ndarray) -> str:
    return data_url(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes(), "jpeg")


def _of_frame(records: np.ndarray, frame: int) -> np.ndarray:
    return records[records["frame"] == frame]


def _best_overlap(box: np.ndarray, others: np.ndarray) -> int:
    """The index of the other record that it matches whatever the class, or -1."""
    (index,), _ = Overlaps(
        box[None], np.zeros(1), Truth(others["box"], np.zeros(len(others)), others["ignored"])
    ).judge()
    return int(index)


def _instead(label: np.void, found: np.ndarray, names: tuple[str, ...]) -> str:
    own = _of_frame(found, label["frame"])
    own = own[~own["hit"]]
    index = _best_overlap(label["box"], own)
    fate = "not found" if index < 0 else f"detected as {names[own['class'][index]]}"
    return f"labelled {names[label['class']]}: {fate}"


def _fault(mistake: np.void, labels: np.ndarray, names: tuple[str, ...]) -> str:
    if mistake["hit"]:
        return f"true box at {mistake['gate_ratio']:.1f}× the gate"
    if (label := _best_overlap(mistake["box"], labels)) < 0:
        return "no label fits"
    return "a duplicate" if labels["class"][label] == mistake["class"] else f"labelled {names[labels['class'][label]]}"


def _crop(image: np.ndarray, mistake: _Mistake, labels: np.ndarray) -> np.ndarray:
    box = mistake.box
    scale = _CROP / max(1.8 * (box[2:] - box[:2]).max(), 48)
    shift = _CROP / 2 - scale * (box[:2] + box[2:]) / 2
    centred = shift + (scale - 1) / 2  # OpenCV counts from pixel centres
    crop = cv2.warpAffine(image, np.array([[scale, 0, centred[0]], [0, scale, centred[1]]]), (_CROP, _CROP))
    boxes = labels["box"] * scale + np.tile(shift, 2)
    _hatch(crop, boxes[labels["ignored"]])
    _outline(crop, boxes[~labels["ignored"]], GREEN)
    _outline(crop, box * scale + np.tile(shift, 2), mistake.ink)
    return crop


def _outline(canvas: np.ndarray, boxes: np.ndarray, ink: tuple[int, int, int]) -> None:
    for start, end in _corners(boxes):
        cv2.rectangle(canvas, start, end, ink, 2)


def _hatch(canvas: np.ndarray, boxes: np.ndarray) -> None:
    """Regions in which nothing counts, so that they cannot be taken for labels."""
    inside = np.zeros(canvas.shape[:2], np.uint8)
    for start, end in _corners(boxes):
        cv2.rectangle(inside, start, end, 1, cv2.FILLED)
    canvas[(inside > 0) & (np.add.outer(*map(np.arange, inside.shape)) % 7 == 0)] = GREY


def _corners(boxes: np.ndarray) -> list:
    return np.reshape(boxes, (-1, 2, 2)).clip(-1e6, 1e6).round().astype(int).tolist()
