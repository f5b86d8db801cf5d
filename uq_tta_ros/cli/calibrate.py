"""`uq-tta calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uq_tta_ros.cli.options import ClassNames, Input, Labels, Map, Names, Overwrite, Topic, label_map, with_settings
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
    pairs: Map = None,
    class_names: ClassNames = "",
    complete: Annotated[
        bool, typer.Option("--complete", help="Every object is labelled, even if it does not look so.")
    ] = False,
    fitted_on: Annotated[str | None, typer.Option(help="What the data is, for the file and the node's log.")] = None,
    licence: Annotated[str, typer.Option(help="The data's licence.")] = "not stated",
    topic: Topic = None,
    names: Names = None,
    overwrite: Overwrite = False,
) -> None:
    """Adapt the general calibration to labelled frames: 20 from five drives are enough."""
    from uq_tta_ros.fitting.calibrate import calibrate

    run_and_show(
        lambda: calibrate(
            path,
            labels,
            out,
            settings,
            mapping=label_map(pairs),
            class_names=class_names,
            complete=complete,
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
    columns = {"Before": done.before} | ({"After, held out": done.after} if done.after else {})
    print(f"Frames: {done.frames}. Groups: {done.groups}. Before is with the default calibration.")
    table = Table("", *columns)
    for key, title in _SHOWN.items():
        table.add_row(title, *(figures[key].text(2 if key in ("map", "nll") else 3) for figures in columns.values()))
    rich.print(table)
    print(f"Wrote {out}. Use it with --calibration {out}")
