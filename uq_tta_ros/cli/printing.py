"""Prints what a job returns."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

from uq_tta_ros.checks import Json
from uq_tta_ros.errors import PartialInputError

Returned = TypeVar("Returned")


def run_and_show(job: Callable[[], Returned], show: Callable[[Returned], None]) -> None:
    """A job that could read only part of its input still has a result to show, before it fails."""
    try:
        show(job())
    except PartialInputError as error:
        if error.result is not None:
            show(cast(Returned, error.result))
        raise


def print_verdict(out: Path, summary: Json) -> None:
    from uq_tta_ros.fleet.evaluate import PAGE
    from uq_tta_ros.report.track_verdict import track_verdict
    from uq_tta_ros.report.verdict import verdict

    findings = track_verdict(summary) if "tracks" in summary else verdict(summary)
    print(*(finding.text for finding in findings), f"See {out / PAGE}", sep="\n")
