"""The benchmark: every method beside its peers, and the detector through each interface, in one run."""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from uq_tta_ros.checks import Json
from uq_tta_ros.detector import Detector, start_detector
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.protection import files_of, protect
from uq_tta_ros.progress import progress
from uq_tta_ros.research import peers, timing
from uq_tta_ros.research.timing import Row
from uq_tta_ros.settings import METHODS, GivenSettings

_COMMAND_FRAMES = 5  # times as many frames for the command line, whose start-up must be told from its pace
NodeTimer = Callable[[GivenSettings, list[np.ndarray]], list[float]]  # as `ros.harness.live.answer_times`


class Benchmark(NamedTuple):
    about: Json
    tables: dict[str, dict[str, Row]]


def bench(
    path: Path,
    out: Path | None = None,
    settings: GivenSettings | None = None,
    *,
    frames: int = 30,
    commands: bool = True,
    node: NodeTimer | None = None,
    topic: str | None = None,
    overwrite: bool = False,
) -> Benchmark:
    protect(overwrite, out, inputs=(path, *files_of(settings)))
    with open_source(path, topic) as source:
        images = list(islice(cycle(image for _, image in islice(source.images(), frames)), frames))
    if not images:
        source.raise_problems()
        raise InputError(f"{path} has no frames")
    settings, detector = settings or {}, start_detector(settings)
    with tempfile.TemporaryDirectory() as folder:
        tables = {
            "methods": _methods(detector, images, Path(folder)),
            "stages": timing.stages(detector, images),
            "scenes": _scenes(detector, images),
            "interfaces": timing.node_work(detector, images[0]),
        }
        if node:
            tables["interfaces"]["Node, publish to answer"] = timing.summary(node(settings, images))
        if commands:
            tables["interfaces"] |= _commands(settings, images, Path(folder))
    about: Json = {"cores": os.cpu_count(), "size": images[0].shape[1::-1], "frames": frames, "note": peers.PEERS_NOTE}
    if (device := detector.runtime.device).type == "cuda":
        about |= {
            "gpu": torch.cuda.get_device_name(device),
            "gpu_peak_mb": torch.cuda.max_memory_allocated(device) >> 20,
        }
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        content = about | tables | {"settings": detector.plan.resolved_settings()}
        out.write_text(json.dumps(content, indent=1), encoding="utf-8")
    return Benchmark(about, tables)


def _methods(detector: Detector, images: list[np.ndarray], folder: Path) -> dict[str, Row]:
    contestants: dict[str, peers.Contestant] = {}
    for method in METHODS:
        with suppress(InputError):  # not every model can run every method
            contestants[method] = detector.changed(method=method, views=(), calibration="auto")
    contestants |= {detector.plan.settings.method: detector, peers.PAPER_LOOP: peers.paper_loop(detector)}
    contestants |= peers.ultralytics_peers(detector.runtime.device, images[0], folder)
    rows = timing.race(contestants, progress(images, len(images), "Methods and peers"))
    for row in rows.values():
        row["gain_on_paper_loop"] = rows[peers.PAPER_LOOP]["median_ms"] / row["median_ms"]
        row["gain_on_predict"] = rows[peers.PREDICT]["median_ms"] / row["median_ms"]
    return rows


def _scenes(detector: Detector, images: list[np.ndarray]) -> dict[str, Row]:
    def run(name: str, scenes: dict[str, np.ndarray]) -> object:
        return detector.run(scenes[name])

    contestants = {name: partial(run, name) for name in timing.scenes(images[0])}
    return timing.race(contestants, map(timing.scenes, progress(images, len(images), "Sizes and scenes")))


def _commands(settings: GivenSettings, images: list[np.ndarray], folder: Path) -> dict[str, Row]:
    (folder / "frames").mkdir()
    for index, image in enumerate(images * _COMMAND_FRAMES):
        cv2.imwrite(str(folder / "frames" / f"{index}.jpg"), image)
    timing.command("bag", str(folder / "frames"), "--out", str(folder / "bag"))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    first, whole_folder, whole_bag = (
        timing.command("detect", str(folder / name), "--out", str(folder / "out.jsonl"), "--overwrite", *flags)
        for name in ("frames/0.jpg", "frames", "bag")
    )
    for row in (whole_folder, whole_bag):
        row["median_ms"] = (row["median_ms"] - first["median_ms"]) / (len(images) * _COMMAND_FRAMES - 1)
    rows = {"uq-tta --help": timing.command("--help"), "detect, start to first answer": first}
    return rows | {"detect, mean for each frame of a folder": whole_folder, "The same for a bag": whole_bag}
