"""Prints what a job returns."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

from uq_tta_ros.checks import Json
from uq_tta_ros.errors import PartialInputError

Returned = TypeVar("Returned")


def run_and_show(job: Callable[[], Returned], show: Callable[[Returned], None]) -> Returned:
    """A job that could read only part of its input still has a result to show, before it fails."""
    try:
        show(result := job())
    except PartialInputError as error:
        if error.result is not None:
            show(cast(Returned, error.result))
        raise
    return result


def print_verdict(out: Path, summary: Json) -> None:
    from uq_tta_ros.fleet.evaluate import PAGE
    from uq_tta_ros.report.comparison_page import comparison_verdict
    from uq_tta_ros.report.overview_page import overview_verdict
    from uq_tta_ros.report.track_verdict import track_verdict
    from uq_tta_ros.report.verdict import verdict

    kinds = {
        "tracks": track_verdict,
        "unlabelled": overview_verdict,
        "comparison": comparison_verdict,
        "overall": verdict,
    }
    findings = next(judge(summary) for key, judge in kinds.items() if key in summary)
    print(*(finding.text for finding in findings), f"See {out / PAGE}", sep="\n")
