"""`uq-tta experiment`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.cli.options import ClassNames, Input, Labels, Names, Topic, with_settings
from uq_tta_ros.cli.printing import run_and_show
from uq_tta_ros.settings import GivenSettings


class Which(str, Enum):
    selection = "1"
    thresholds = "2"
    augmentations = "3"
    baselines = "4"
    all = "all"


@with_settings("method", "views", "calibration", "confusable", "focus_x", "focus_y", "min_score")
def experiment(
    settings: GivenSettings,
    which: Annotated[Which, typer.Argument(help="1 selection, 2 thresholds, 3 augmentations, 4 baselines, or all.")],
    path: Input,
    labels: Labels,
    out: Annotated[Path, typer.Option(help="A folder for the results. The same command resumes in it.")],
    class_names: ClassNames = "",
    topic: Topic = None,
    names: Names = None,
) -> None:
    """Repeat the paper's experiments, and make its tables and figures."""
    from uq_tta_ros.research.experiment import run_experiments

    numbers = [1, 2, 3, 4] if which is Which.all else [int(which.value)]
    counts = "{frames} frames. Frames without labels: {unlabelled}. Labels without frames: {unused}."
    run_and_show(
        lambda: run_experiments(
            numbers, path, labels, out, settings, class_names=class_names, topic=topic, names=names
        ),
        lambda about: print(counts.format(**about), f"See {out / 'experiments.html'}", sep="\n"),
    )
