"""`uq-tta quantise`."""

from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.cli.options import Input, Overwrite, Topic, with_settings
from uq_tta_ros.cli.printing import run_and_show
from uq_tta_ros.settings import GivenSettings


@with_settings("device", "runtime", "precision", "ranges")
def quantise(
    settings: GivenSettings,
    path: Input,
    out: Annotated[Path, typer.Option(help="FILE.json, for the setting 'ranges'.")],
    frames: Annotated[int, typer.Option(min=1, help="How many of the input's frames to measure on.")] = 300,
    topic: Topic = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure on unlabelled frames what other weights need to run in int8 on a CPU."""
    from uq_tta_ros.fitting.quantise import quantise

    run_and_show(
        lambda: quantise(path, out, settings, frames=frames, topic=topic, overwrite=overwrite),
        lambda done: print(
            f"Wrote {out}, from {done.frames} frames. Use it with --ranges {out}\n"
            f"In some of them, int8 found {done.alike} of the {done.objects} confident objects much as fp32 did. "
            "With labels, 'uq-tta replay' shows what it costs"
        ),
    )
