"""`report.html`: the verdict, the tables, the curves and a gallery of mistakes."""

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.detections import CHI2_95
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.metrics import score_bins, scored
from uq_tta_ros.evaluation.run import Run
from uq_tta_ros.formats.result import Pictures
from uq_tta_ros.report.gallery import worst_mistakes
from uq_tta_ros.report.pages import chart, render
from uq_tta_ros.report.verdict import class_verdicts, verdict


def report_page(run: Run, matches: Matches, summary: Json, pictures: Pictures | None) -> str:
    galleries = worst_mistakes(run, matches, pictures) if pictures else None
    findings = {"verdict": verdict(summary), "classes": class_verdicts(summary)}
    return render("report.html", summary=summary, charts=_curves(run, matches), galleries=galleries, **findings)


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
