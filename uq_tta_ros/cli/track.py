"""`uq-tta track`."""

from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.cli.options import Draw, Input, Names, Overwrite, with_settings
from uq_tta_ros.cli.printing import run_and_show
from uq_tta_ros.settings import GivenSettings
from uq_tta_ros.track_settings import TrackSettings


@with_settings()
@with_settings(kind=TrackSettings, into="tracking")
def track(
    settings: GivenSettings,
    tracking: GivenSettings,
    path: Input,
    out: Annotated[Path, typer.Option(help="FILE.jsonl.")],
    draw: Draw = None,
    points: Annotated[
        str, typer.Option(help="Topics of point clouds or aligned depth images, auto, or none.")
    ] = "auto",
    rate: Annotated[
        float | None, typer.Option(min=0.001, max=1e6, help="Frames a second, for a folder or video.")
    ] = None,
    topic: Annotated[str | None, typer.Option(help="One camera of a bag, in place of all.")] = None,
    names: Names = None,
    overwrite: Overwrite = False,
) -> None:
    """Give objects identities, positions and velocities, in a bag, video or folder."""
    from uq_tta_ros.fleet.track import track

    run_and_show(
        lambda: track(
            path,
            out,
            settings,
            tracking=tracking,
            draw=draw,
            points=points,
            rate=rate,
            topic=topic,
            names=names,
            overwrite=overwrite,
        ),
        lambda count: print(f"Wrote {count} frames to {out}"),
    )
