"""`uq-tta mine`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from uq_tta_ros.cli.options import Cluster, Inputs, Names, Overwrite, Topic, Workers, with_settings
from uq_tta_ros.cli.printing import run_and_show
from uq_tta_ros.settings import GivenSettings

if TYPE_CHECKING:
    from uq_tta_ros.fleet.mine import Mined


@with_settings()
def mine(
    settings: GivenSettings,
    paths: Inputs,
    out: Annotated[Path, typer.Option(help="A folder for images/, annotations.json and ranking.csv.")],
    top: Annotated[int, typer.Option(help="How many frames to choose.")] = 100,
    sample: Annotated[
        Literal["hard", "random"], typer.Option(help="hard has the most mistakes; random is spread out, for calibrate.")
    ] = "hard",
    seed: Annotated[int, typer.Option(min=0, help="Of the random sample.")] = 0,
    topic: Topic = None,
    names: Names = None,
    cluster: Cluster = "auto",
    workers: Workers = 0,
    overwrite: Overwrite = False,
) -> None:
    """Choose the frames that are worth labelling, and write them with pre-labels."""
    from uq_tta_ros.fleet.mine import mine

    run_and_show(
        lambda: mine(
            paths,
            out,
            settings,
            top=top,
            sample=sample,
            seed=seed,
            topic=topic,
            names=names,
            cluster=cluster,
            workers=workers,
            overwrite=overwrite,
        ),
        lambda done: _print(done, top, out),
    )


def _print(done: "Mined", top: int, out: Path) -> None:
    chosen = sum(pick.wrong + pick.missed for pick in done.picks) / max(len(done.picks), 1)
    print(f"Wrote {len(done.picks)} of {done.frames} frames to {out}. Blind frames, left out: {done.blind}.")
    if len(done.picks) < min(top, done.frames - done.blind):
        print("All the others are near-duplicates of these.")
    print(f"Mistakes to expect in each: {chosen:.1f}, against {done.usual_mistakes:.1f} in the average frame.")
    if done.calibration == "none":
        print("The scores are not calibrated, so those figures are only a ranking.")
