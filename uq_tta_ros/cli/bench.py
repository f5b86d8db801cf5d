"""`uq-tta bench`."""

import json
import tempfile
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Any

import typer

from uq_tta_ros.cli.options import Input, Overwrite, Topic, protect, with_settings
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import METHODS

_COMMAND_FRAMES = 5  # times as many frames for the command line, whose start-up must be told from its pace


@with_settings()
def bench(
    settings: dict[str, Any],
    path: Input,
    out: Annotated[Path | None, typer.Option("--out", "--json", help="Also write the figures to this file.")] = None,
    frames: Annotated[int, typer.Option(min=1, max=1000, help="Frames for each timing.")] = 30,
    python_only: Annotated[bool, typer.Option("--python-only", help="Leave out the command line and node.")] = False,
    topic: Topic = None,
    overwrite: Overwrite = False,
) -> None:
    """Time this detector beside its peers, in one run."""
    import os

    import torch

    from uq_tta_ros.cli.running import progress, start_detector
    from uq_tta_ros.evaluation import peers, timing
    from uq_tta_ros.sources import open_source

    protect(overwrite, *([out] if out else []), inputs=(path,))
    with open_source(path, topic) as source:
        images = list(islice(cycle(image for _, image in islice(source.images(), frames)), frames))
    if not images:
        source.raise_problems()
        raise InputError(f"{path} has no frames")
    detector = start_detector(settings)
    contestants: dict[str, Any] = {}
    for method in METHODS:
        with suppress(InputError):  # not every model can run every method
            contestants[method] = detector.changed(method=method, views=(), calibration="auto")
    contestants |= {detector.settings.method: detector, peers.PAPER_LOOP: peers.paper_loop(detector)}
    with tempfile.TemporaryDirectory() as folder:
        contestants |= peers.ultralytics_peers(detector.runtime.device, images[0], Path(folder))
        methods = timing.race(contestants, progress(images, frames, "Methods and peers"))
        for row in methods.values():
            row["gain_on_paper_loop"] = methods[peers.PAPER_LOOP]["median_ms"] / row["median_ms"]
            row["gain_on_predict"] = methods[peers.PREDICT]["median_ms"] / row["median_ms"]
        scenes: dict[str, Any] = {
            name: lambda made, name=name: detector(made[name]) for name in timing.scenes(images[0])
        }
        tables = {
            "methods": methods,
            "stages": timing.stages(detector, images),
            "scenes": timing.race(scenes, map(timing.scenes, progress(images, frames, "Sizes and scenes"))),
            "interfaces": timing.node_work(detector, images[0]),
        }
        if not python_only:
            tables["interfaces"] |= _node(settings, images) | _commands(settings, images, Path(folder))
    device = detector.runtime.device
    about = {"cores": os.cpu_count(), "size": images[0].shape[1::-1], "frames": frames, "note": peers.PEERS_NOTE}
    if device.type == "cuda":
        about |= {
            "gpu": torch.cuda.get_device_name(device),
            "gpu_peak_mb": torch.cuda.max_memory_allocated(device) >> 20,
        }
    _print(tables, about)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(
            json.dumps(about | tables | {"settings": detector.resolved_settings()}, indent=1), encoding="utf-8"
        )


def _commands(settings: dict[str, Any], images: list[Any], folder: Path) -> dict[str, dict[str, float]]:
    import cv2

    from uq_tta_ros.evaluation.timing import command

    (folder / "frames").mkdir()
    for index, image in enumerate(images * _COMMAND_FRAMES):
        cv2.imwrite(str(folder / "frames" / f"{index}.jpg"), image)
    command("bag", str(folder / "frames"), "--out", str(folder / "bag"))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    first, whole_folder, whole_bag = (
        command("detect", str(folder / name), "--out", str(folder / "out.jsonl"), "--overwrite", *flags)
        for name in ("frames/0.jpg", "frames", "bag")
    )
    for row in (whole_folder, whole_bag):
        row["median_ms"] = (row["median_ms"] - first["median_ms"]) / (len(images) * _COMMAND_FRAMES - 1)
    rows = {"uq-tta --help": command("--help"), "detect, start to first answer": first}
    return rows | {"detect, mean for each frame of a folder": whole_folder, "The same for a bag": whole_bag}


def _node(settings: dict[str, Any], images: list[Any]) -> dict[str, dict[str, float]]:
    import time

    from uq_tta_ros.evaluation.timing import summary
    from uq_tta_ros.outputs import messages
    from uq_tta_ros.ros import require_ros

    try:
        require_ros()
    except InputError as error:
        print(f"The node is not timed: {error}")
        return {}
    from uq_tta_ros.ros.client import running_node

    times = []
    with running_node(settings) as client:
        for image in [images[0], *images]:
            message, sent = messages.image_message(image, messages.header(0, "camera")), time.time_ns()
            client.send(message)
            times.append((client.take(client.answers).time_ns - sent) / 1e6)
    return {"Node, publish to answer": summary(times[1:])}


def _print(tables: dict[str, dict[str, dict[str, float]]], about: dict[str, Any]) -> None:
    import rich
    from rich.table import Column, Table

    for title, rows in tables.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        table = Table(Column(title.capitalize(), no_wrap=True), *(column.replace("_", " ") for column in columns))
        for name, row in rows.items():
            table.add_row(name, *(f"{row[column]:.2f}" if column in row else "" for column in columns))
        rich.print(table)
    print(*(f"{key}: {value}" for key, value in about.items()), sep="\n")
