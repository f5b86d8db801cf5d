"""`uq-tta detect`."""

from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.cli.options import Input, Lens, Names, Overwrite, Topic, with_settings
from uq_tta_ros.cli.printing import run_and_show
from uq_tta_ros.settings import GivenSettings


@with_settings()
def detect(
    settings: GivenSettings,
    path: Input,
    out: Annotated[Path, typer.Option(help="FILE.jsonl, or a folder's name for a bag of the node's messages.")],
    draw: Annotated[Path | None, typer.Option(help="A folder for annotated images.")] = None,
    lens: Lens = "auto",
    topic: Topic = None,
    names: Names = None,
    overwrite: Overwrite = False,
) -> None:
    """Detect objects in an image, folder, video or bag."""
    from uq_tta_ros.fleet.detect import detect

    run_and_show(
        lambda: detect(path, out, settings, draw=draw, lens=lens, topic=topic, names=names, overwrite=overwrite),
        lambda count: print(f"Wrote {count} frames to {out}"),
    )
