"""Measures the ranges that let a model run in int8, and tries them."""

import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from uq_tta_ros.checks import readable
from uq_tta_ros.detector import Detector
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.protection import files_of, protect, write_whole
from uq_tta_ros.progress import progress
from uq_tta_ros.runtimes.agreement import SURE, count_alike
from uq_tta_ros.runtimes.ranges import measure_ranges
from uq_tta_ros.settings import GivenSettings

LEAST_FRAMES = 20
_TRIED_EVERY = 15  # of the frames that are measured on
_LEAST_ALIKE = 0.9  # of the confident objects


class Quantised(NamedTuple):
    frames: int
    objects: int  # the confident ones in the frames that it was tried on
    alike: int  # those of them that int8 has too


def quantise(
    path: Path,
    out: Path,
    settings: GivenSettings | None = None,
    *,
    frames: int = 300,
    topic: str | None = None,
    overwrite: bool = False,
) -> Quantised:
    """On `frames` frames spread over the input, one view of each. Ranges that spoil the answers are not written."""
    protect(overwrite, out, inputs=(path, *files_of(settings)))
    if not find_spec("openvino"):
        raise InputError("int8 runs with OpenVINO, which is not installed: pip install openvino")
    with open_source(path, topic) as source:
        plain = Detector(**{**(settings or {}), "device": "cpu", "runtime": "eager", "precision": "full", "ranges": ""})
        plan, numbers, used = plain.plan, count(), 0
        if not plan.model.traceable:
            raise InputError(f"{plan.settings.model} runs only at its own precision")
        step, samples = max(1, (source.count or 0) // frames), list[np.ndarray]()

        def views() -> Iterator[Tensor]:
            nonlocal used
            spread = source.images(lambda _: next(numbers) % step == 0)
            for _, image in progress(spread, source.count and source.count // step, "Measuring"):
                pipeline, frame = plan.pipeline(*image.shape[1::-1]), plan.runtime.upload([image])
                if not pipeline.unseen(frame):  # a blind frame would narrow every range
                    samples.extend([image] if used % _TRIED_EVERY == 0 and used < frames else [])
                    yield pipeline.views(frame)[:, used % len(pipeline.layout.views)]
                    used += 1

        ranges = measure_ranges(plan.model, views(), readable(path.resolve().name))
    if used < min(LEAST_FRAMES, frames):
        raise InputError(f"{path} has {used} usable frames, and ranges need {LEAST_FRAMES}")
    text = ranges.model_copy(update={"measured_on": f"{used} frames of {ranges.measured_on}"}).text()
    done = Quantised(used, *_try(plain, text, samples))
    if done.alike < _LEAST_ALIKE * done.objects:
        raise InputError(f"int8 does not suit these weights: it finds {done.alike} of {done.objects} confident objects")
    write_whole(out, text)
    source.raise_problems(done)
    return done


def _try(plain: Detector, ranges: str, images: list[np.ndarray]) -> tuple[int, int]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ranges.json").write_text(ranges, encoding="utf-8")
        fast = plain.changed(runtime="openvino", precision="int8", ranges=Path(folder, "ranges.json"))
    objects = alike = 0
    for image in images:
        found, theirs = plain.run(image).found, fast.run(image)
        sure = found[found.scores > SURE]
        objects, alike = objects + len(sure), alike + count_alike(sure, theirs.found + theirs.faint)
    return objects, alike
