"""The benchmark: every method beside its peers, and the detector through each interface, in one run."""

import json
import logging
import os
import tempfile
import time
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
from uq_tta_ros.fitting.export import export
from uq_tta_ros.fleet.frames import detect_frames
from uq_tta_ros.formats.images.folders import image_source
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.jsonl import write_jsonl
from uq_tta_ros.formats.protection import files_of, protect
from uq_tta_ros.progress import progress
from uq_tta_ros.research import peers, timing
from uq_tta_ros.research.timing import Row
from uq_tta_ros.research.tracker_timing import tracker_work
from uq_tta_ros.settings import METHODS, GivenSettings

log = logging.getLogger(__name__)
_COMMAND_FRAMES = 5  # times as many frames for the command line, whose start-up must be told from its pace
_OFFLINE_BATCHES = 5  # for each frame that was asked for
_CAMERAS = 6
_SHAPES = [(640, height) for height in range(256, 512, 32)] + [(width, 640) for width in range(256, 384, 32)]
NodeTimer = Callable[[GivenSettings, list[np.ndarray], int], Row]  # as `ros.harness.timing.time_node`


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
    device = detector.plan.runtime.device
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = _save(images * _COMMAND_FRAMES, folder / "frames")
        _settle(detector, images)
        tables = {
            "methods": _methods(detector, images, folder),
            "batches": _batches(detector, images) | _offline(detector, files[:frames], folder),
            "stages": timing.stages(detector, images),
            "scenes": _scenes(detector, images) | _shapes(detector, images[0]),
            "interfaces": timing.node_work(detector, images[0]) | tracker_work(),
        }
        if node:
            tables["interfaces"] |= _nodes(node, settings, images, folder)
        if commands:
            tables["interfaces"] |= _commands(settings, len(files), folder)
    about: Json = {"cores": os.cpu_count(), "size": images[0].shape[1::-1], "frames": frames, "note": peers.PEERS_NOTE}
    about |= {"runtime": detector.engine.description, "fallback": detector.engine.fallback}
    if device.type == "cuda":
        about |= {
            "gpu": torch.cuda.get_device_name(device),
            "gpu_peak_mb": torch.cuda.max_memory_allocated(device) >> 20,
        }
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        content = about | tables | {"settings": detector.engine.resolved_settings()}
        out.write_text(json.dumps(content, indent=1), encoding="utf-8")
    return Benchmark(about, tables)


def _save(images: list[np.ndarray], folder: Path) -> list[Path]:
    folder.mkdir()
    files = [folder / f"{index}.jpg" for index in range(len(images))]
    for file, image in zip(files, images):
        cv2.imwrite(str(file), image)
    return files


def _settle(detector: Detector, images: list[np.ndarray]) -> None:
    """On a GPU, the graphs of the method under test are compiled first, as they are in a run of some minutes."""
    if (most := detector.engine.batch_size) > 1:
        for count in (1, _CAMERAS, most):
            for start in range(timing.WARM_UPS * 2):
                detector.run_batch(_some(images, start, count))
        log.info("Waiting for the compiler, which takes minutes the first time")
        detector.settle()


def _some(images: list[np.ndarray], start: int, count: int) -> list[np.ndarray]:
    return list(islice(cycle(images), start, start + count))


def _methods(detector: Detector, images: list[np.ndarray], folder: Path) -> dict[str, Row]:
    contestants: dict[str, peers.Contestant] = {}
    for method in METHODS:
        with suppress(InputError):  # not every model can run every method
            contestants[method] = detector.changed(method=method, views=(), calibration="auto")
    contestants |= {detector.engine.settings.method: detector, peers.PAPER_LOOP: peers.paper_loop(detector)}
    contestants |= peers.ultralytics_peers(detector.plan.runtime, images[0], folder)
    rows = timing.race(contestants, progress(images, len(images), "Methods and peers"))
    for row in rows.values():
        row["gain_on_paper_loop"] = rows[peers.PAPER_LOOP]["median_ms"] / row["median_ms"]
        row["gain_on_predict"] = rows[peers.PREDICT]["median_ms"] / row["median_ms"]
    return rows


def _batches(detector: Detector, images: list[np.ndarray]) -> dict[str, Row]:
    def run(count: int, start: int) -> object:
        return detector.run_batch(_some(images, start, count))

    contestants = {"One camera": partial(run, 1), f"{_CAMERAS} cameras": partial(run, _CAMERAS)}
    rows = timing.race(contestants, progress(range(len(images)), len(images), "Cameras"))
    return {name: row | {"times_one": row["median_ms"] / rows["One camera"]["median_ms"]} for name, row in rows.items()}


def _offline(detector: Detector, files: list[Path], folder: Path) -> dict[str, Row]:
    def seconds_for(files: list[Path]) -> float:
        start, results = time.perf_counter(), detect_frames(detector, image_source(files, folder))
        write_jsonl(folder / "offline.jsonl", (result for result, _ in results), {})
        return time.perf_counter() - start

    seconds_for(files * detector.engine.batch_size)
    many = files * detector.engine.batch_size * _OFFLINE_BATCHES
    return {"Offline, JPEG files to JSON Lines": {"frames_a_second": len(many) / seconds_for(many)}}


def _scenes(detector: Detector, images: list[np.ndarray]) -> dict[str, Row]:
    def run(name: str, scenes: dict[str, np.ndarray]) -> object:
        return detector.run(scenes[name])

    contestants = {name: partial(run, name) for name in timing.scenes(images[0])}
    return timing.race(contestants, map(timing.scenes, progress(images, len(images), "Sizes and scenes")))


def _shapes(detector: Detector, image: np.ndarray) -> dict[str, Row]:
    """Each frame runs twice: after one of another shape, and then after itself."""
    frames = [cv2.resize(image, shape) for shape in _SHAPES]
    for frame in frames * timing.WARM_UPS:
        detector.run(frame)
    contestants = {f"{len(frames)} shapes in turn": detector.run, "Each after its own shape": detector.run}
    return timing.race(contestants, frames)


def _nodes(node: NodeTimer, settings: GivenSettings, images: list[np.ndarray], folder: Path) -> dict[str, Row]:
    rows = {"Node, publish to answer": node(settings, images, 1)}
    rows[f"The same for {_CAMERAS} cameras at once"] = node(settings, images, _CAMERAS)
    height, width, _ = images[0].shape
    try:
        export(folder / "whole.onnx", settings, width=width, height=height)
    except InputError as error:
        log.warning("No exported file is timed: %s", error)
        return rows
    return rows | {"Node from an exported file": node({"model": folder / "whole.onnx"}, images, 1)}


def _commands(settings: GivenSettings, frames: int, folder: Path) -> dict[str, Row]:
    timing.command("bag", str(folder / "frames"), "--out", str(folder / "bag"))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    first, whole_folder, whole_bag = (
        timing.command("detect", str(folder / name), "--out", str(folder / "out.jsonl"), "--overwrite", *flags)
        for name in ("frames/0.jpg", "frames", "bag")
    )
    for row in (whole_folder, whole_bag):
        row["median_ms"] = (row["median_ms"] - first["median_ms"]) / (frames - 1)
    rows = {"uq-tta --help": timing.command("--help"), "detect, start to first answer": first}
    return rows | {"detect, mean for each frame of a folder": whole_folder, "The same for a bag": whole_bag}
