"""`uq-tta calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uq_tta_ros.cli.options import Input, Labels, Names, Overwrite, Topic, with_settings
from uq_tta_ros.cli.printing import run_and_show
from uq_tta_ros.settings import GivenSettings

if TYPE_CHECKING:
    from uq_tta_ros.fitting.calibrate import Calibrated

_SHOWN = {"map": "mAP", "recall_at_p90": "Recall at P90", "nll": "Box NLL", "coverage": "Coverage", "ece": "ECE"}


@with_settings("calibration", "min_score")
def calibrate(
    settings: GivenSettings,
    path: Input,
    labels: Labels,
    out: Annotated[Path, typer.Option(help="The calibration file to write, FILE.json.")],
    fitted_on: Annotated[str | None, typer.Option(help="What the data is, for the file and the node's log.")] = None,
    licence: Annotated[str, typer.Option(help="The data's licence.")] = "not stated",
    topic: Topic = None,
    names: Names = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a calibration for this model and method to labelled frames."""
    from uq_tta_ros.fitting.calibrate import calibrate

    run_and_show(
        lambda: calibrate(
            path,
            labels,
            out,
            settings,
            fitted_on=fitted_on,
            licence=licence,
            topic=topic,
            names=names,
            overwrite=overwrite,
        ),
        lambda done: _print(done, out),
    )


def _print(done: "Calibrated", out: Path) -> None:
    import rich
    from rich.table import Table

    print(*done.notes, sep="\n")
    table = Table("", "Before", "After", title=f"On held-out groups: {done.frames} frames in {done.groups} groups")
    for key, title in _SHOWN.items():
        digits = 2 if key in ("map", "nll") else 3
        table.add_row(title, done.before[key].text(digits), done.after[key].text(digits))
    rich.print(table)
    print(f"Wrote {out}, for {', '.join(done.classes)}. Use it with --calibration {out}")
