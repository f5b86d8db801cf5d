"""What the settings mean for one model, with every `auto` decided, and the pipelines that follow from that."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from uq_tta_ros.calibrations import NAMES, choose_calibration, users_file
from uq_tta_ros.calibrations.file import Binding
from uq_tta_ros.checks import Json
from uq_tta_ros.classes import choose_classes, confusable_classes
from uq_tta_ros.core.blindness import SightCheck
from uq_tta_ros.core.boxes import FrameSize
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.clustering import ClassGroups
from uq_tta_ros.core.features import Evidence
from uq_tta_ros.core.fusion import Fusion
from uq_tta_ros.core.mask import Mask, read_mask
from uq_tta_ros.core.pipeline import Pipeline
from uq_tta_ros.core.sizes import Exact
from uq_tta_ros.core.views import lay_out
from uq_tta_ros.detections import Detections
from uq_tta_ros.engine import Engine
from uq_tta_ros.models import load_model
from uq_tta_ros.pictures import Picture, to_bgr
from uq_tta_ros.runtimes.choice import Runtimes
from uq_tta_ros.runtimes.eager import Runtime, to_host
from uq_tta_ros.runtimes.ranges import read_ranges
from uq_tta_ros.settings import Method, Settings
from uq_tta_ros.stopwatch import Lap, untimed
from uq_tta_ros.tables import Table, read_objects

_MOST_PIPELINES = 64
_NO_PROMISE = "Not calibrated: scores and covariances carry no promise. 'uq-tta calibrate' fits them"


class Plan(Engine):
    def __init__(self, settings: Settings, runtimes: Runtimes) -> None:
        self.model, self._runtimes = runtimes.model, runtimes
        self.model.check_settings(settings)
        super().__init__(settings, self.model.names)
        self.binding = binding = Binding(
            weights_sha256=self.model.digest,
            method=settings.resolved_method(),
            size=settings.size or self.model.size,
            confusable=confusable_classes(settings, self.names),
        )
        self.calibration = file = choose_calibration(
            settings.calibration, settings.method, binding, self.model.redundant
        )
        self.calibration_name, self.calibration_note = file.name if file else "", _NO_PROMISE
        if file:
            origin = f"Calibration {file.name}, fitted on {file.fitted_on}. Licence: {file.licence}"
            borrowed = f". It is borrowed from other weights or views. {_NO_PROMISE}"
            self.calibration_note = origin + borrowed * file.borrowed
        self.hidden = read_mask(Path(settings.mask).expanduser()) if settings.mask else None
        self.frame_size = (1280, 720) if self.hidden is None else (self.hidden.shape[1], self.hidden.shape[0])

        facts = binding, settings.focus_x, settings.focus_y, settings.blind_check, file and file.model_dump_json()
        self._digest = hashlib.sha256(f"{facts}{self.frame_size}".encode() + _bytes(self.hidden)).hexdigest()
        self._pipelines: dict[tuple, Pipeline] = {}
        groups = ClassGroups.of(self.names, binding.confusable, runtimes.device)
        self.fusion = Fusion(binding.method, groups, file.load(self.names, runtimes.device) if file else None)
        self.runtime, self._fallback = runtimes.choose(settings, self._sample_pipeline)
        self.batch_size, self.decodes_jpeg = (
            self.runtime.batch_size(self.fusion.method, binding.size),
            self.runtime.decodes_jpeg,
        )

    @classmethod
    def load(cls, settings: Settings) -> "Plan":
        """Whatever can be refused is refused before the network is converted, which takes far longer."""
        if settings.calibration not in NAMES:
            users_file(settings.calibration)
        if settings.mask:
            read_mask(Path(settings.mask).expanduser())
        ranges = read_ranges(Path(settings.ranges).expanduser()) if settings.ranges else None
        model = load_model(settings.model, settings.device)
        choose_classes(settings.classes, model.names)
        return cls(settings, Runtimes(model, settings, ranges))

    @property
    def description(self) -> str:
        return self.runtime.description

    @property
    def fallback(self) -> str:
        return self._fallback or self.runtime.trouble

    def table(self, pictures: Sequence[Picture], lap: Lap = untimed) -> Table:
        height, width, _ = pictures[0].shape
        with self.runtime.running():
            return self.runtime.table(self.pipeline(width, height), pictures, self.chosen, lap)

    def settle(self) -> None:
        self.runtime.settle()

    def pipeline(self, width: int, height: int, method: Method | None = None) -> Pipeline:
        """An experiment may name another method."""
        key = width, height, method
        if key not in self._pipelines:
            if len(self._pipelines) >= _MOST_PIPELINES:
                del self._pipelines[next(iter(self._pipelines))]
            self._pipelines[key] = self.build(self.runtime, width, height, method)
        return self._pipelines[key]

    def build(self, runtime: Runtime, width: int, height: int, method: Method | None = None) -> Pipeline:
        fusion, settings = replace(self.fusion, method=method or self.fusion.method), self.settings
        canvas, scale = self.model.fit(width, height, self.binding.size)
        size = FrameSize.of(width, height, scale, torch.zeros(0, dtype=runtime.geometry, device=runtime.device))
        return Pipeline(
            layout=lay_out(fusion.method.views, size, canvas, (settings.focus_x, settings.focus_y)),
            pixels=runtime.pixels,
            network=runtime.network,
            decode=self.model.decode,
            fusion=fusion,
            mask=None if self.hidden is None else Mask.of(self.hidden, size),
            sight=SightCheck.of(size, self.hidden) if settings.blind_check else None,
            key=f"{self._digest} {width}×{height} {method}",
        )

    def candidates(self, image: np.ndarray, method: Method | None = None) -> Candidates:
        """The first half of the pipeline, for one frame."""
        image = to_bgr(image)
        with self.runtime.running():
            pipeline = self.pipeline(image.shape[1], image.shape[0], method)
            return pipeline.candidates(self.runtime.upload([image]), Exact())

    def fuse(self, candidates: Candidates, method: Method | None = None) -> Detections:
        """The second half: every object among them, whatever its class and score."""
        with self.runtime.running():
            table = replace(self.fusion, method=method or self.fusion.method)(candidates, Exact())
        return read_objects(to_host(table), 0, self.names)

    def finish(self, candidates: Candidates, image: np.ndarray) -> Table:
        """The same as `table` gives for the image, from its candidates."""
        image = to_bgr(image)
        with self.runtime.running():
            unseen = self.pipeline(image.shape[1], image.shape[0]).unseen(self.runtime.upload([image]))
            return to_host(self.fusion(candidates, Exact()) | {"unseen": unseen})

    def evidence(self, candidates: Candidates) -> Evidence:
        """What a calibration is given for these candidates, to fit one on."""
        with self.runtime.running():
            return self.fusion.evidence(candidates).cpu()

    def changed(self, settings: Settings) -> "Plan":
        return type(self)(settings, self._runtimes)

    def resolved_settings(self) -> Json:
        decided = {"classes": list(self.classes), "calibration": self.calibration_name or "none"}
        decided |= {"device": str(self.runtime.device), "runtime": self.description}
        facts = self.binding.model_dump(exclude={"method"}) | {"model_classes": list(self.names)}
        views = [view.model_dump(exclude_defaults=True) for view in self.fusion.method.views]
        return self.settings.model_dump(mode="json") | decided | facts | {"views": views}

    def _sample_pipeline(self, runtime: Runtime) -> Pipeline:
        return self.build(runtime, *self.frame_size)


def _bytes(array: np.ndarray | None) -> bytes:
    return b"" if array is None else array.tobytes()
