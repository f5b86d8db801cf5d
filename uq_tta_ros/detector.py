"""The pipeline: frame → views → network → candidates → clusters → distributions → calibration → detections."""

import copy
import threading
import warnings
from typing import Any

import cv2
import numpy as np
import torch

from uq_tta_ros.checks import check_frame_size
from uq_tta_ros.core.calibration_file import Binding, choose_calibration
from uq_tta_ros.core.clustering import PAPER_MAX_CENTRES, group_classes, score_floor
from uq_tta_ros.core.dropout import seeded_dropout
from uq_tta_ros.core.fusion import Fusion
from uq_tta_ros.core.views import Layout, lay_out
from uq_tta_ros.detections import Candidates, Detections
from uq_tta_ros.errors import InputError
from uq_tta_ros.models import load_model
from uq_tta_ros.models.classes import confusable_classes, published_classes
from uq_tta_ros.runtimes import beside, start_runtime
from uq_tta_ros.settings import Method, Settings


class Detector:
    """Finds objects, with their uncertainty, in BGR images. The keywords are those of `Settings`."""

    def __init__(self, **settings: Any) -> None:
        checked = Settings.of(settings)
        self.model = load_model(checked.model)
        self.runtime = start_runtime(self.model, checked)
        self._running = threading.Lock()  # a runtime's buffers hold one frame at a time
        self._configure(checked)

    def __call__(self, image: np.ndarray) -> Detections:
        """The detections in an 8-bit image: BGR (H, W, 3), or grey (H, W)."""
        return self.filter(self.fuse(self.candidates(image)))

    def candidates(self, image: np.ndarray, method: Method | None = None) -> Candidates:
        """The boxes of every view, in source pixels. An experiment may name another method's views."""
        method = method or self.fusion.method
        frame, layout = self.prepare(image, method)
        dropout, parts, done = seeded_dropout(method.dropout), [], 0
        with self._running, beside(self.runtime):
            for outputs in self.runtime(frame, layout):
                for sample in range(method.samples):
                    boxes, scores, view = self.model.decode(outputs, layout.canvas, score_floor(method), dropout)
                    parts.append((boxes, scores, (done + view) * method.samples + sample))
                done += len(outputs[0])
            boxes, scores, passes = (torch.cat(column) for column in zip(*parts))
            return layout.to_source(boxes, scores, passes, method.samples)

    def prepare(self, image: np.ndarray, method: Method) -> tuple[torch.Tensor, Layout]:
        frame, focus = _to_rgb(image), (self.settings.focus_x, self.settings.focus_y)
        return frame, lay_out(method.views, frame.shape[1], frame.shape[0], self.binding.size, self.model.stride, focus)

    def fuse(self, candidates: Candidates) -> Detections:
        """Every object among the candidates, before `classes` and `min_score` filter them."""
        with beside(self.runtime):
            found = self.fusion(candidates)
        full = self.fusion.method.fusion == "paper" and len(found) == PAPER_MAX_CENTRES
        if full and found.scores[-1] > self.settings.min_score:
            warnings.warn(
                f"{self.settings.method} keeps {len(found)} objects at most; balanced has no limit", stacklevel=1
            )
        return found

    def filter(self, found: Detections, min_score: float | None = None) -> Detections:
        least = self.settings.min_score if min_score is None else min_score
        return found[(found.scores > least) & np.isin(found.labels, self.classes)]

    def changed(self, **changes: Any) -> "Detector":
        """A detector with other settings, which shares this one's loaded network if it can."""
        settings = Settings.of(dict(self.settings) | changes)
        if settings.needs_reload(self.settings):
            return Detector(**dict(settings))
        other = copy.copy(self)
        other._configure(settings)
        return other

    def describe(self) -> list[str]:
        """What is running, as lines for a log."""
        settings, file = self.settings, self.calibration
        state = f"Calibration {file.name}, fitted on {file.fitted_on}. Licence: {file.licence}" if file else None
        return [
            f"Method {settings.method} with {settings.model} on {self.runtime.description}",
            state or "Not calibrated: scores and covariances carry no promise. 'uq-tta calibrate' fits them",
        ]

    @property
    def calibration_name(self) -> str:
        return self.calibration.name if self.calibration else ""

    def resolved_settings(self) -> dict[str, Any]:
        """The settings with every `auto` decided, as a run saves them."""
        decided = {"classes": list(self.classes), "calibration": self.calibration_name or "none"}
        decided |= {"device": str(self.runtime.device), "runtime": self.runtime.description}
        facts = self.binding.model_dump(exclude={"method"}) | {"model_classes": list(self.model.names)}
        views = [view.model_dump(exclude_defaults=True) for view in self.fusion.method.views]
        return self.settings.model_dump(mode="json") | decided | facts | {"views": views}

    def _configure(self, settings: Settings) -> None:
        method, names, device = settings.resolved_method(), self.model.names, self.runtime.device
        self.model.check_method(settings)
        self.settings = settings
        self.classes = published_classes(settings, names)
        self.binding = Binding(
            weights_sha256=self.model.digest,
            method=method,
            size=settings.size or self.model.size,
            confusable=confusable_classes(settings, names),
        )
        self.calibration = choose_calibration(settings.calibration, settings.method, self.binding)
        groups = group_classes(names, self.binding.confusable).to(device)
        self.fusion = Fusion(method, names, groups, self.calibration.load(names, device) if self.calibration else None)


def _to_rgb(image: np.ndarray) -> torch.Tensor:
    if not isinstance(image, np.ndarray):
        raise InputError(f"the image must be a NumPy array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,)):
        raise InputError(f"the image must be uint8 with shape (H, W, 3) or (H, W), not {image.dtype} {image.shape}")
    check_frame_size(image.shape[1], image.shape[0])
    return torch.from_numpy(cv2.cvtColor(image, cv2.COLOR_BGR2RGB if image.shape[2:] == (3,) else cv2.COLOR_GRAY2RGB))
