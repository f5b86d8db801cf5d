"""The report on two runs."""

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.evaluation.comparison import METRICS, mistakes_in_each_frame
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.formats.result import FrameKey, Pictures
from uq_tta_ros.report.gallery import Entry, judged_frame
from uq_tta_ros.report.pages import render
from uq_tta_ros.report.verdict import Finding

_SHOWN = 3  # frames each way
_OUTCOMES = {
    "better": Finding("good", "B is better than A."),
    "worse": Finding("bad", "B is worse than A: a regression."),
    "mixed": Finding("unsure", "B is better than A in some ways, and worse in others."),
    "same": Finding("plain", "No difference was found that chance could not explain."),
    "unknown": Finding("unsure", "These frames are too few to tell a difference from chance."),
}
_MEANINGS = {
    "map": ("finds and places objects better", "finds and places objects less well"),
    "recall": ("finds more of the objects", "misses more of the objects"),
    "precision": ("is wrong less often", "is wrong more often"),
    "nll": (
        "has boxes and error bars that fit the truth better",
        "has boxes and error bars that fit the truth less well",
    ),
    "coverage": ("has error bars that hold more often", "has error bars that are too narrow"),
    "ece": ("has scores that are truer probabilities", "has scores that are further from probabilities"),
}


def comparison_page(summary: Json, both: list[Matches], keys: list[FrameKey], pictures: Pictures | None) -> str:
    a, b = (mistakes_in_each_frame(matches, len(keys)) for matches in both)
    order = np.argsort(a - b, kind="stable")
    frames = [frame for frame in dict.fromkeys([*order[:_SHOWN], *order[::-1][:_SHOWN]]) if a[frame] != b[frame]]
    wanted, shown = {keys[frame]: frame for frame in frames}, {}
    for key, image in pictures(wanted) if pictures else ():
        frame = wanted[key]
        shown[key] = [
            Entry(judged_frame(image, matches, frame), f"{side}: {count[frame]} mistakes", " ".join(key))
            for side, matches, count in zip("AB", both, (a, b))
        ]
    entries = [entry for key in wanted for entry in shown.get(key, ())] if pictures else None
    return render(
        "comparison.html",
        summary=summary,
        verdict=comparison_verdict(summary),
        metrics=METRICS,
        charts={},
        entries=entries,
    )


def comparison_verdict(summary: Json) -> list[Finding]:
    whole, frames = summary["comparison"], summary["frames"]
    findings = [*(Finding("bad", f"Incomplete: {one}") for one in summary["problems"][:3]), _OUTCOMES[whole["outcome"]]]
    for name, part in whole["metrics"].items():
        if part["change"] != "same":
            (title, _, _, digits), worse = METRICS[name], part["change"] == "worse"
            text = f"B {_MEANINGS[name][worse]}: {title} goes from {part['a']:.{digits}f} to {part['b']:.{digits}f}."
            findings.append(Finding("bad" if worse else "good", text))
    text = f"{frames['compared']:,} frames were compared, in {whole['groups']:,} groups."
    if frames["only_in_a"] or frames["only_in_b"]:
        text += f" Left out: {frames['only_in_a']:,} that only A has, and {frames['only_in_b']:,} that only B has."
    return [*findings, Finding("unsure" if "Left out" in text else "plain", text)]
