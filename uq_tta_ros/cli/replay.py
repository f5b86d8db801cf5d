"""`uq-tta replay`."""

from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.cli.options import (
    ClassNames,
    Labels,
    Lens,
    Map,
    Names,
    Overwrite,
    Rate,
    Topic,
    label_map,
    with_settings,
)
from uq_tta_ros.cli.printing import print_verdict, run_and_show
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import GivenSettings


@with_settings()
def replay(
    settings: GivenSettings,
    path: Annotated[Path, typer.Argument(metavar="BAG", help="A bag; a folder of images or a video will do too.")],
    labels: Labels,
    out: Annotated[Path, typer.Option(help="A folder for detections.jsonl, metrics.json and report.html.")],
    live: Annotated[bool, typer.Option("--live", help="Play to the real node, and report drops and latency.")] = False,
    rate: Rate = None,
    pairs: Map = None,
    class_names: ClassNames = "",
    labelled_only: Annotated[
        bool, typer.Option("--labelled-only", help="Run only the frames that have labels.")
    ] = False,
    lens: Lens = "auto",
    topic: Topic = None,
    names: Names = None,
    overwrite: Overwrite = False,
) -> None:
    """Detect in a bag, and score the result against labels."""
    from uq_tta_ros.fleet.replay import replay
    from uq_tta_ros.ros import require_ros

    run = None
    if live:
        require_ros(private=True)
        from uq_tta_ros.ros.harness.live import LiveRun

        run = LiveRun(rate)
    elif rate:
        raise InputError("--rate is for --live; without it, frames are read as fast as they are processed")
    run_and_show(
        lambda: replay(
            path,
            labels,
            out,
            settings,
            live=run,
            mapping=label_map(pairs),
            class_names=class_names,
            labelled_only=labelled_only,
            lens=lens,
            topic=topic,
            names=names,
            overwrite=overwrite,
        ),
        lambda summary: print_verdict(out, summary),
    )
