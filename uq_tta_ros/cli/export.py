"""`uq-tta export`."""

from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.cli.options import Overwrite, with_settings
from uq_tta_ros.settings import GivenSettings


@with_settings()
def export(
    settings: GivenSettings,
    out: Annotated[Path, typer.Option(help="FILE.onnx.")],
    width: Annotated[int, typer.Option(min=1, help="Of the frames that the file will take.")] = 1280,
    height: Annotated[int, typer.Option(min=1, help="Of the frames that the file will take.")] = 720,
    overwrite: Overwrite = False,
) -> None:
    """Write the whole pipeline, calibration included, as one ONNX file."""
    from uq_tta_ros.fitting.export import export

    export(out, settings, width=width, height=height, overwrite=overwrite)
    print(f"Wrote {out}, for frames of {width}×{height}")
