"""`uq-tta bag`."""

from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.cli.options import Input, Topic
from uq_tta_ros.cli.printing import run_and_show


def bag(
    path: Input,
    out: Annotated[Path, typer.Option(help="The folder of the new bag.")],
    rate: Annotated[float, typer.Option(min=0.001, max=1e6, help="Frames a second.")] = 10.0,
    raw: Annotated[bool, typer.Option("--raw", help="Store pixels, not the JPEG and PNG files as they are.")] = False,
    topic: Topic = None,
) -> None:
    """Turn frames into a rosbag2 MCAP that keeps their names."""
    from uq_tta_ros.fleet.bag import make_bag

    run_and_show(
        lambda: make_bag(path, out, rate=rate, raw=raw, topic=topic),
        lambda count: print(f"Wrote {count} frames to {out}"),
    )
