"""`uq-tta detect`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from uq_tta_ros.cli.options import Input, Names, Overwrite, Topic, protect, with_settings
from uq_tta_ros.errors import InputError


@with_settings()
def detect(
    settings: dict[str, Any],
    path: Input,
    out: Annotated[Path, typer.Option(help="FILE.jsonl, or a folder's name for a bag of the node's messages.")],
    draw: Annotated[Path | None, typer.Option(help="A folder for annotated images.")] = None,
    topic: Topic = None,
    names: Names = None,
    overwrite: Overwrite = False,
) -> None:
    """Detect objects in an image, folder, video or bag."""
    from uq_tta_ros.cli.running import detect_all, save_lines, start_detector
    from uq_tta_ros.outputs.bag import require_new_bag, write_bag
    from uq_tta_ros.outputs.pictures import PictureFolder
    from uq_tta_ros.outputs.result import Result
    from uq_tta_ros.sources import open_source

    as_lines = out.suffix.lower() in (".jsonl", ".json", ".ndjson")
    if not as_lines:
        if out.suffix not in ("", ".bag", ".mcap"):
            raise InputError(f"--out {out}: give FILE.jsonl, or a name with no suffix for a bag")
        require_new_bag(out)
    if draw and path.resolve().is_relative_to(draw.resolve()) and (path.is_dir() or path.parent.samefile(draw)):
        raise InputError(f"--draw {draw} holds the input; choose another folder")
    protect(overwrite, out, *([draw] if draw else []), inputs=(path, names))
    with open_source(path, topic, names) as source:
        detector, pictures = start_detector(settings), PictureFolder(draw) if draw else None

        def results() -> Iterator[Result]:
            for result, image in detect_all(detector, source):
                yield result
                if pictures:
                    pictures.draw(result.name, image, result.detections)

        if as_lines:
            count = save_lines(results(), out)
        else:
            with write_bag(out) as bag:
                count = bag.write_results(results(), detector.calibration_name, detector.settings.min_score)
    if count or not source.problems:
        print(f"Wrote {count} frames to {out}")
    source.raise_problems()
