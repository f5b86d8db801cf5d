"""`uq-tta compare`."""

from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.checks import Json
from uq_tta_ros.cli.options import ClassNames, Images, Labels, Map, Overwrite, label_map
from uq_tta_ros.cli.printing import print_verdict, run_and_show

REGRESSION = 3  # the exit status; 1 is any error, and 2 a wrong flag


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="The run before: JSON Lines, a bag, or a replay's folder.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The run after.")],
    labels: Labels,
    out: Annotated[Path, typer.Option(help="A folder for metrics.json and report.html.")],
    images: Images = None,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help=f"Exit with {REGRESSION} if B is really worse in any way.")
    ] = False,
    classes: Annotated[str, typer.Option(help="The classes to score. auto takes A's.")] = "auto",
    pairs: Map = None,
    class_names: ClassNames = "",
    overwrite: Overwrite = False,
) -> None:
    """Set two runs side by side on the same frames, and say whether they really differ."""
    from uq_tta_ros.fleet.compare import compare, regressed

    def job() -> Json:
        options = {"classes": classes, "mapping": label_map(pairs), "class_names": class_names}
        return compare(a, b, labels, out, images=images, overwrite=overwrite, **options)  # type: ignore[arg-type]

    summary = run_and_show(job, lambda summary: print_verdict(out, summary))
    if fail_on_regression and regressed(summary):
        raise typer.Exit(REGRESSION)
