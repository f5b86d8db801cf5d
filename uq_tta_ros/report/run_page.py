"""`report.html`: the verdict, the tables, the curves and a gallery of mistakes."""

from itertools import islice

import cv2
import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.detections import CHI2_95
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.metrics import score_bins, scored
from uq_tta_ros.evaluation.overlaps import Overlaps
from uq_tta_ros.evaluation.run import Run
from uq_tta_ros.evaluation.truth import Truth
from uq_tta_ros.formats.frames import Source
from uq_tta_ros.report.pages import chart, data_url, render
from uq_tta_ros.report.verdict import verdict

GALLERY = 6  # of each kind of mistake


def report_page(run: Run, matches: Matches, summary: Json, images: Source | None) -> str:
    gallery = _gallery(run, matches, images) if images else None
    return render(
        "report.html", summary=summary, verdict=verdict(summary), charts=_curves(run, matches), gallery=gallery
    )


def _curves(run: Run, matches: Matches) -> dict[str, str]:
    charts: dict[str, str] = {}
    with chart(charts, "Precision and recall, at IoU above 0.5", "Recall", "Precision") as axes:
        objects = np.bincount(matches.labelled["class"], ~matches.labelled["ignored"], len(run.classes.names))
        commonest = [index for index in np.argsort(-objects)[:9] if objects[index]]
        for index in commonest:
            hits = scored(matches.where("class", [index]))["hit"].cumsum()
            axes.plot(hits / objects[index], hits / np.arange(1, len(hits) + 1))
        axes.legend(axes.lines, [f" {run.classes.names[index]:.24}" for index in commonest], loc="upper right")
        axes.set(xlim=(0, 1), ylim=(0, 1.02))

    found = scored(matches)
    hit, bins = found["hit"], score_bins(found["score"])
    with chart(charts, "Reliability: on the line, a score is a probability", "Score", "Share that were right") as axes:
        axes.plot([0, 1], [0, 1], ":", color="grey")
        points = np.reshape(
            [(found["score"][bins == b].mean(), hit[bins == b].mean()) for b in np.unique(bins)], (-1, 2)
        )
        axes.plot(*points.T, "o-")

    title = "Coverage: below the line, error bars are too narrow"
    with chart(charts, title, "Region's stated probability", "Share of true boxes inside") as axes:
        axes.plot([0, 1], [0, 1], ":", color="grey")
        distances = np.append(np.linspace(0, 16, 80), CHI2_95)
        ratios = np.sort(found["gate_ratio"][hit])
        stated = 1 - np.exp(-distances / 2) * (1 + distances / 2)  # χ² with four degrees of freedom
        inside = np.searchsorted(ratios, distances / CHI2_95, side="right") / (len(ratios) or np.nan)
        axes.plot(stated[:-1], inside[:-1], "C0", stated[-1], inside[-1], "C0o")
    return charts


def _gallery(run: Run, matches: Matches, images: Source) -> list[dict[str, str]]:
    """The best-scoring wrong detections, and the right ones that are furthest outside their gate."""
    found = scored(matches)
    outside = found[found["hit"] & (found["gate_ratio"] > 1)]
    mistakes = [*found[~found["hit"]][:GALLERY], *outside[np.argsort(-outside["gate_ratio"])][:GALLERY]]
    wanted, entries = {run.names[mistake["frame"]] for mistake in mistakes}, {}
    for frame, image in islice(images.images(lambda frame: frame.name in wanted), len(wanted)):
        for place, mistake in enumerate(mistakes):
            if run.names[mistake["frame"]] == frame.name:
                labels = matches.labelled[matches.labelled["frame"] == mistake["frame"]]
                fault = _fault(mistake, labels, run.classes.names)
                caption = f"{run.classes.names[mistake['class']]} {mistake['score']:.2f}: {fault}"
                entries[place] = {
                    "image": _crop(image, mistake["box"], labels["box"]),
                    "caption": caption,
                    "name": frame.name,
                }
    return [entries[place] for place in sorted(entries)]


def _fault(mistake: np.void, labels: np.ndarray, names: tuple[str, ...]) -> str:
    if mistake["hit"]:
        return f"true box at {mistake['gate_ratio']:.1f}× the gate"
    any_class = Truth(labels["box"], np.zeros(len(labels)), labels["ignored"])
    (label,), _ = Overlaps(mistake["box"][None], np.zeros(1), any_class).judge()
    if label < 0:
        return "no label fits"
    return "a duplicate" if labels["class"][label] == mistake["class"] else f"labelled {names[labels['class'][label]]}"


def _crop(image: np.ndarray, box: np.ndarray, labels: np.ndarray, side: int = 240) -> str:
    scale = side / max(1.8 * (box[2:] - box[:2]).max(), 48)
    shift = side / 2 - scale * (box[:2] + box[2:]) / 2
    centred = shift + (scale - 1) / 2  # OpenCV counts from pixel centres
    crop = cv2.warpAffine(image, np.array([[scale, 0, centred[0]], [0, scale, centred[1]]]), (side, side))
    for boxes, ink in ((labels, (90, 255, 90)), ([box], (255, 60, 255))):
        for start, end in (np.reshape(boxes, (-1, 2, 2)) * scale + shift).round().astype(int).tolist():
            cv2.rectangle(crop, start, end, ink, 2)
    return data_url(cv2.imencode(".jpg", crop)[1].tobytes(), "jpeg")
