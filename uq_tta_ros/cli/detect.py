"""`uq-tta detect`."""

from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.cli.options import Cluster, Draw, Inputs, Lens, Names, Overwrite, Topic, Workers, with_settings
from uq_tta_ros.cli.printing import run_and_show
from uq_tta_ros.settings import GivenSettings


@with_settings()
def detect(
    settings: GivenSettings,
    paths: Inputs,
    out: Annotated[Path, typer.Option(help="FILE.jsonl, or a folder's name for a bag of the node's messages.")],
    draw: Draw = None,
    pictures: Annotated[
        bool, typer.Option("--pictures", help="Put the pictures in the bag too, for Foxglove, Lichtblick and RViz.")
    ] = False,
    lens: Lens = "auto",
    topic: Topic = None,
    names: Names = None,
    cluster: Cluster = "auto",
    workers: Workers = 0,
    overwrite: Overwrite = False,
) -> None:
    """Detect objects in images, folders, videos or bags. An unfinished run goes on where it was."""
    from uq_tta_ros.fleet.detect import detect

    run_and_show(
        lambda: detect(
            paths,
            out,
            settings,
            draw=draw,
            pictures=pictures,
            lens=lens,
            topic=topic,
            names=names,
            cluster=cluster,
            workers=workers,
            overwrite=overwrite,
        ),
        lambda count: print(f"Wrote {count} frames to {out}"),
    )
