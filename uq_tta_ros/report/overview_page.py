"""The report on a run that has no labels."""

from dataclasses import replace

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.drawing.boxes import draw
from uq_tta_ros.evaluation.expected import Expected
from uq_tta_ros.evaluation.unlabelled import SERIES, Overview, Timeline
from uq_tta_ros.formats.result import Pictures, Result
from uq_tta_ros.report.gallery import Entry, as_url, shrunk
from uq_tta_ros.report.pages import chart, render
from uq_tta_ros.report.verdict import Finding

MOST_CHARTS = 24
_LEAST_JUDGED = 30  # detections
_USUAL_UNFAMILIAR = 0.05
_USUAL_DOUBT = 0.65  # BDD100K's fitting frames have 0.45, the dark ones 0.58, and upside down 0.72 or more
_FAULTS = {"blind": "black", "frozen": "C9", "lost": "C3"}  # with their colours


def overview_page(overview: Overview, summary: Json, pictures: Pictures | None) -> str:
    charts: dict[str, str] = {}
    timelines = sorted(overview.timelines.items(), key=lambda item: -item[1].bins[:, -len(_FAULTS) :].sum())
    for (source, camera), timeline in sorted(timelines[:MOST_CHARTS], key=lambda item: item[0]):
        _chart(charts, f"{source} {camera}".strip() or "The frames", timeline)
    hardest = _pictured(overview.hardest(), pictures) if pictures else None
    return render("overview.html", summary=summary, verdict=overview_verdict(summary), charts=charts, hardest=hardest)


def overview_verdict(summary: Json) -> list[Finding]:
    whole, findings = summary["unlabelled"], [Finding("bad", f"Incomplete: {one}") for one in summary["problems"][:3]]
    seen = max(whole["frames"] - whole["blind"], 1)
    text = f"{whole['frames']:,} frames hold {whole['objects']:,} detections, {whole['objects'] / seen:.1f} in each."
    text += f" Expect {whole['expected_mistakes'] / seen:.1f} mistakes in each"
    text += ", besides objects of which it saw no trace." if whole["has_faint"] else ", besides every missed object."
    faults = [f"{whole[name]:,} {name}" for name in _FAULTS if whole[name]]
    health = (
        Finding("bad", f"Frames: {', '.join(faults)}.")
        if faults
        else Finding("good", "No frame is known to be blind, frozen or lost.")
    )
    return [*findings, Finding("plain", text), health, _familiarity(whole)]


def _familiarity(whole: Json) -> Finding:
    share, advice = whole["unfamiliar_share"], "Label a random sample from 'uq-tta mine', and calibrate."
    if whole["uncalibrated"] > whole["objects"] / 2:
        return Finding(
            "bad", f"Most detections are not calibrated, so the mistakes to expect are a rough guess. {advice}"
        )
    if whole["objects"] < _LEAST_JUDGED:
        return Finding("unsure", "These are too few detections to say whether the calibration has seen such data.")
    signs = []
    if share is not None and share > _USUAL_UNFAMILIAR:
        signs.append(f"{share:.0%} of the detections are unlike any that it was fitted on")
    if (whole["doubt"] or 0) > _USUAL_DOUBT:
        signs.append(
            f"the detector is unusually unsure, with {whole['doubt']:.2f} mistakes to expect for each detection"
        )
    if signs:
        return Finding("bad", f"The data lies outside what the calibration has seen: {', and '.join(signs)}. {advice}")
    return Finding(
        "plain",
        "Nothing shows that the data is new to the calibration. Only labels can prove that its numbers hold.",
    )


def _chart(charts: dict[str, str], title: str, timeline: Timeline) -> None:
    used = np.flatnonzero(timeline.bins.any(1))
    times, sums = used * timeline.step, dict(zip(SERIES, timeline.bins[used].T))
    seen = np.where(sums["frames"] > sums["blind"], sums["frames"] - sums["blind"], np.nan)
    with chart(charts, title, "Seconds" if timeline.stamped else "Frame", "In each frame") as axes:
        for name in ("objects", "expected_mistakes"):
            axes.plot(times, sums[name] / seen, ".-", markersize=2, linewidth=1, label=name.replace("_", " "))
        top = max(axes.get_ylim()[1], 1)
        for row, (name, ink) in enumerate(_FAULTS.items(), 1):
            if sums[name].any():
                marked = times[sums[name] > 0]
                axes.plot(marked, np.full(len(marked), -0.05 * row * top), "|", color=ink, label=name)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)


def _pictured(results: list[Result], pictures: Pictures) -> list[Entry]:
    by_key, entries = {(result.camera, result.name): result for result in results}, {}
    for key, image in pictures(by_key):
        small, found = shrunk(image), by_key[key].detections
        scale = small.shape[1] / image.shape[1]
        found = replace(found, boxes=found.boxes * scale, covariances=found.covariances * scale**2)
        caption = f"{Expected.of(by_key[key]).mistakes:.1f} mistakes to expect, with {len(found)} detections"
        entries[key] = Entry(as_url(draw(small, found)), caption, " ".join(key))
    return [entries[key] for key in by_key if key in entries]
