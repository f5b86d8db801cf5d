"""`uq-tta demo`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uq_tta_ros.cli.options import Overwrite, Topic, with_settings
from uq_tta_ros.settings import GivenSettings

if TYPE_CHECKING:
    from uq_tta_ros.formats.result import Result


@with_settings()
def demo(
    settings: GivenSettings,
    path: Annotated[Path | None, typer.Argument(metavar="[INPUT]", help="Your own frames, not the samples.")] = None,
    out: Annotated[Path | None, typer.Option(help="Where to save; by default a new folder in out/.")] = None,
    topic: Topic = None,
    overwrite: Overwrite = False,
) -> None:
    """Play pictures to the real node over DDS, print what comes back, and save the annotated images."""
    from uq_tta_ros.ros import require_ros

    require_ros(private=True)
    from uq_tta_ros.ros.harness.demo import play_demo, with_a_model

    settings, notice = with_a_model(settings)
    _announce(notice)
    for result, picture in play_demo(path, out, settings, topic=topic, overwrite=overwrite):
        _print(result)
        print(f"  saved {picture}")
    _announce(notice)


def _announce(notice: str) -> None:
    from rich.console import Console

    if notice:
        console = Console(markup=False, highlight=False, soft_wrap=True)
        console.rule("NOT THE DEFAULT MODEL", style="bold yellow")
        console.print(notice)
        console.rule(style="bold yellow")


def _print(result: "Result") -> None:
    from uq_tta_ros.detections import to_centre_size

    found = result.detections
    counts = ", ".join(f"{count} {label}" for label, count in Counter(found.labels).items())
    nothing = f"no answer, since the frame is {found.blind_cause}" if found.blind else "nothing found"
    print(f"{result.name}: {counts or nothing}")
    for label, score, box, covariance in zip(
        found.labels, found.scores, *to_centre_size(found.boxes, found.covariances)
    ):
        values = zip("xywh", box, covariance.diagonal() ** 0.5)
        print(f"  {label:<12} {score:.2f} ", *(f"{name} {value:4.0f} ±{sigma:<5.1f}" for name, value, sigma in values))
