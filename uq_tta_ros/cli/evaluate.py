"""`uq-tta evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.cli.options import ClassNames, Images, Map, Names, Overwrite, Topic, label_map
from uq_tta_ros.cli.printing import print_verdict, run_and_show


def evaluate(
    path: Annotated[
        Path, typer.Argument(metavar="FILE", help="JSON Lines of detections or tracks, or a bag with ~/detections.")
    ],
    out: Annotated[Path, typer.Option(help="A folder for metrics.json and report.html.")],
    labels: Annotated[
        Path | None, typer.Option(help="A file or folder of labels. Without any, it says what to expect.")
    ] = None,
    images: Images = None,
    classes: Annotated[str, typer.Option(help="The classes to score. auto takes the run's own.")] = "auto",
    pairs: Map = None,
    class_names: ClassNames = "",
    topic: Topic = None,
    names: Names = None,
    overwrite: Overwrite = False,
) -> None:
    """Report on saved detections or tracks, with labels or without."""
    from uq_tta_ros.fleet.evaluate import evaluate

    run_and_show(
        lambda: evaluate(
            path,
            labels,
            out,
            images=images,
            classes=classes,
            mapping=label_map(pairs),
            class_names=class_names,
            topic=topic,
            names=names,
            overwrite=overwrite,
        ),
        lambda summary: print_verdict(out, summary),
    )
