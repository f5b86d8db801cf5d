"""From two saved runs to a paired comparison."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.errors import InputError
from uq_tta_ros.evaluation.comparison import compare_matches
from uq_tta_ros.evaluation.diagnosis import diagnose
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.pairing import Pairing
from uq_tta_ros.evaluation.run import Run
from uq_tta_ros.evaluation.summary import FORMAT
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.fleet.evaluate import METRICS, PAGE, data_names, save_report, scored_classes
from uq_tta_ros.fleet.pictures import find_pictures
from uq_tta_ros.formats.labels import LabelMap, check_mapping, read_labels
from uq_tta_ros.formats.labels.frame_labels import ClassNames, FrameLabels
from uq_tta_ros.formats.protection import protect
from uq_tta_ros.formats.saved import open_results
from uq_tta_ros.report.comparison_page import comparison_page
from uq_tta_ros.settings import Settings


def compare(
    a: Path,
    b: Path,
    labels: Path,
    out: Path,
    *,
    images: Path | None = None,
    classes: str | Sequence[str] = "auto",
    mapping: LabelMap | None = None,
    class_names: ClassNames = (),
    overwrite: bool = False,
) -> Json:
    """On the labelled frames that both have, and on A's classes. Returns the content of `metrics.json`."""
    protect(overwrite, out / METRICS, out / PAGE, inputs=(a, b, labels))
    frames, chosen = read_labels(labels, mapping, class_names), Settings.of({"classes": classes}).classes
    with open_results(_run_in(a)) as first, open_results(_run_in(b)) as second:
        check_mapping(mapping, first.model_classes)
        pictures = find_pictures(first, images) or find_pictures(second, None)
        scored = ClassMap(scored_classes(first, chosen), frames)
        runs = [Run(scored, Pairing(frames), saved.settings) for saved in (first, second)]
        whole = [run.match(saved).published for run, saved in zip(runs, (first, second))]

    common = {*runs[0].labels} & {*runs[1].labels}
    shared = [frame for frame in runs[0].labels if frame in common]
    if not shared:
        raise InputError(f"{a} and {b} have no labelled frame in common")
    both = [_on(matches, run.labels, shared) for matches, run in zip(whole, runs)]
    if all(faults := [diagnose(matches, scored.names) for matches in both]):
        raise InputError(f"the labels do not seem to fit the frames: {faults[0]}")
    counts = {"compared": len(shared)} | {
        f"only_in_{side}": len(run.labels) - len(shared) for side, run in zip("ab", runs)
    }
    summary = {"format": FORMAT, "comparison": compare_matches(both[0], both[1], shared), "frames": counts}
    summary |= {"problems": first.problems + second.problems, "settings": _settings(first.settings, second.settings)}
    summary |= data_names(a=a, b=b, labels=labels)
    keys = [runs[0].key(index) for index, frame in enumerate(runs[0].labels) if frame in common]
    return save_report(out, summary, comparison_page(summary, both, keys, pictures))


def regressed(summary: Json) -> bool:
    """A B that lacks some of A's frames cannot pass on the others."""
    return summary["comparison"]["outcome"] in ("worse", "mixed") or summary["frames"]["only_in_a"] > 0


def _run_in(path: Path) -> Path:
    """The folder of a `replay` or `mine` stands for its detections."""
    return path / "detections.jsonl" if (path / "detections.jsonl").is_file() else path


def _on(matches: Matches, own: list[FrameLabels], shared: list[FrameLabels]) -> Matches:
    """Only the shared frames, numbered and ordered as they are."""
    places = {frame: place for place, frame in enumerate(shared)}
    numbers, parts = np.array([places.get(frame, -1) for frame in own]), []
    for records in matches:
        kept = records[numbers[records["frame"]] >= 0]
        kept["frame"] = numbers[kept["frame"]]
        parts.append(kept[np.argsort(kept["frame"], kind="stable")])
    return Matches(*parts)


def _settings(a: Json, b: Json) -> Json:
    """Those that differ come first."""
    differing = {key: {"A": a.get(key), "B": b.get(key)} for key in a | b if a.get(key) != b.get(key)}
    return differing | {key: value for key, value in a.items() if key not in differing}
