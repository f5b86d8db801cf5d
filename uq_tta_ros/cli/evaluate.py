"""`uq-tta evaluate`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.cli.options import Labels, Names, Overwrite, Topic, protect
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import Settings


def evaluate(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="JSON Lines, or a bag with ~/detections.")],
    labels: Labels,
    out: Annotated[Path, typer.Option(help="A folder for metrics.json and report.html.")],
    images: Annotated[Path | None, typer.Option(help="The frames, for the gallery of mistakes.")] = None,
    classes: Annotated[str | None, typer.Option(help="The classes to score, in place of the run's own.")] = None,
    topic: Topic = None,
    names: Names = None,
    overwrite: Overwrite = False,
) -> None:
    """Score saved detections against labels."""
    from uq_tta_ros.cli.scoring import REPORT_FILES, score
    from uq_tta_ros.evaluation.labels import read_labels
    from uq_tta_ros.sources import open_source
    from uq_tta_ros.sources.bag import is_bag
    from uq_tta_ros.sources.results import open_results

    protect(overwrite, *(out / name for name in REPORT_FILES), inputs=(path, labels))
    if (topic or names) and not is_bag(path):
        raise InputError(f"--topic and --names are for bags, and {path} is not one")
    with ExitStack() as stack:
        saved = stack.enter_context(open_results(path, topic, names))
        frames = stack.enter_context(open_source(images, None, names if is_bag(images) else None)) if images else None
        chosen = Settings.of({"classes": classes or "auto"}).classes
        score(saved, read_labels(labels, saved.model_classes), chosen, out, frames)
