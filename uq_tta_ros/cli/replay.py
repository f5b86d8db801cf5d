"""`uq-tta replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from uq_tta_ros.cli.options import Labels, Names, Overwrite, Rate, Topic, protect, with_settings
from uq_tta_ros.errors import InputError


@with_settings()
def replay(
    settings: dict[str, Any],
    path: Annotated[Path, typer.Argument(metavar="BAG", help="A bag; a folder of images or a video will do too.")],
    labels: Labels,
    out: Annotated[Path, typer.Option(help="A folder for detections.jsonl, metrics.json and report.html.")],
    live: Annotated[bool, typer.Option("--live", help="Play to the real node, and report drops and latency.")] = False,
    rate: Rate = None,
    topic: Topic = None,
    names: Names = None,
    overwrite: Overwrite = False,
) -> None:
    """Detect in a bag, and score the result against labels."""
    from uq_tta_ros.cli.running import detect_all, progress, save_lines, start_detector
    from uq_tta_ros.cli.scoring import REPORT_FILES, score
    from uq_tta_ros.evaluation.labels import read_labels
    from uq_tta_ros.evaluation.pairing import Pairing
    from uq_tta_ros.evaluation.truth import ClassMap
    from uq_tta_ros.ros import require_ros
    from uq_tta_ros.sources import open_source
    from uq_tta_ros.sources.results import open_results

    if rate and not live:
        raise InputError("--rate is for --live; without it, frames are read as fast as they are processed")
    lines, more = out / "detections.jsonl", {}
    protect(overwrite, lines, *(out / name for name in REPORT_FILES), inputs=(labels,))
    with open_source(path, topic, names) as source:
        detector = start_detector(settings)
        # Whatever is wrong with the labels should show before the long part.
        frames = read_labels(labels, detector.model.names)
        ClassMap(detector.classes, frames)
        if source.names:
            Pairing(frames).require_any(source.names)
        if live:
            require_ros()
            from uq_tta_ros.ros.live import LiveRun

            run = LiveRun(source, settings, detector.resolved_settings(), rate)
            count = save_lines(progress(run, source.count, "Playing"), lines)
            more["live"] = run.summary()
        else:
            count = save_lines((result for result, _ in detect_all(detector, source, keep_faint=True)), lines)
        if not count:
            source.raise_problems()
            raise InputError(f"{path} has no frames")
        with open_results(lines) as saved:
            score(saved, frames, ("auto",), out, source, **more)
